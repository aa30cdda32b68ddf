// Container images that lie in a tree as folders; see formats/packages/container_image.h.
#pragma once

#include "driver/files/tree.h"
#include "formats/packages/container_image.h"

namespace restep::driver {

/// The names of the tree's folders that are images. None lies within another.
std::vector<std::string> findImageFolders(const Tree &tree);

/// Moves the files below `folder` to a tree of their own, each name as a file by itself.
Tree takeFilesBelow(Tree &tree, StringRef folder);

/// The files of an image. Only the documents are read.
struct ImageFolder {
  ImageFolder(const Tree &tree, StringRef folder);

  std::vector<packages::ImageFile> files; ///< By their names in the tree.
  std::vector<ByteVector> documents;      ///< What `files` refer to.
};

/// Adds to the tree's blind spots the layers that its images name and do not hold.
void noteMissingLayers(Tree &tree);

/// `files` are those of `image`, in order, with the new contents of any layers. Gives them their
/// new names, and the documents their new contents. `links` are those of the tree around them.
Error updateImageFiles(const Tree &image, llvm::MutableArrayRef<NewFile> files,
                       ArrayRef<TreeNode> links);
/// Sorts an image's changed files so that, if a run is stopped after any, the next can finish.
void orderForReplacing(std::vector<NewFile> &files);

/// How the files of the tree's images are named in `output`, a rewritten copy.
packages::ImageUpdate findNewNames(const Tree &tree, StringRef output);

/// Fails with a finding unless each document in `output` is what that copy's layers call for.
Error compareImageDocuments(const Tree &tree, StringRef folder, StringRef output,
                            const packages::ImageUpdate &names);

} // namespace restep::driver
