#include "driver/files/image_folders.h"

#include "support/output_file.h"
#include "support/spool.h"

#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Path.h>

#include <filesystem>
#include <set>

namespace restep::driver {
namespace {

bool isBelow(StringRef name, StringRef folder) {
  return folder.empty() || (name.consume_front(folder) && name.starts_with("/"));
}

/// Empty for what cannot be a document. Reading it again later says why, if that was an error.
ByteVector readSmallFile(const std::string &path) {
  struct stat status{};
  if (stat(path.c_str(), &status) || !S_ISREG(status.st_mode) ||
      static_cast<uint64_t>(status.st_size) > packages::largestImageDocument)
    return {};
  std::optional<InputFile> file = llvm::expectedToOptional(openInput(path));
  return file ? file->bytes().vec() : ByteVector();
}

} // namespace

std::vector<std::string> findImageFolders(const Tree &tree) {
  std::set<std::string> marked;
  for (const TreeNode &file : tree.files)
    for (StringRef name : file.names)
      if (!file.excluded && packages::mayMarkImage(name) &&
          packages::marksImage(readSmallFile(tree.pathOf(name))))
        marked.insert(name.contains('/') ? name.rsplit('/').first.str() : "");
  std::vector<std::string> folders;
  for (const std::string &folder : marked)
    if (llvm::none_of(folders, [&](StringRef outer) { return isBelow(folder, outer); }))
      folders.push_back(folder);
  return folders;
}

Tree takeFilesBelow(Tree &tree, StringRef folder) {
  Tree taken{tree.root};
  for (TreeNode &file : tree.files) {
    for (std::string &name : std::exchange(file.names, {})) {
      if (isBelow(name, folder))
        taken.files.push_back({{std::move(name)}, file.status, file.excluded});
      else
        file.names.push_back(std::move(name));
    }
  }
  llvm::erase_if(tree.files, [](const TreeNode &file) { return file.names.empty(); });
  return taken;
}

ImageFolder::ImageFolder(const Tree &tree, StringRef folder) {
  for (const TreeNode &node : tree.files) {
    for (const std::string &name : node.names) {
      if (!isBelow(name, folder))
        continue;
      ByteVector bytes = node.excluded ? ByteVector() : readSmallFile(tree.pathOf(name));
      if (packages::isImageDocument(name, bytes))
        files.push_back({name, documents.emplace_back(std::move(bytes)), true});
      else
        files.push_back({name});
    }
  }
}

void noteMissingLayers(Tree &tree) {
  for (const std::string &folder : findImageFolders(tree)) {
    ImageFolder image(tree, folder);
    std::vector<std::string> names = tree.excluded;
    for (const packages::ImageFile &file : image.files)
      names.push_back(file.name);
    for (const TreeNode &link : tree.others)
      names.push_back(link.name());
    FileOutcome spot{tree.pathOf(folder)};
    for (const std::string &layer : packages::findMissingLayers(image.files, names))
      spot.unexamined.push_back({layer, packages::missingLayer.str()});
    if (!spot.unexamined.empty())
      tree.blindSpots.push_back(std::move(spot));
  }
}

Error updateImageFiles(const Tree &image, llvm::MutableArrayRef<NewFile> files,
                       ArrayRef<TreeNode> links) {
  ImageFolder folder(image, "");
  std::vector<std::shared_ptr<Spool>> layers;
  for (auto [part, file] : llvm::zip(folder.files, files)) {
    if (!file.contents)
      continue;
    TRY_ASSIGN(layers.emplace_back(), Spool::of(*file.contents));
    file.contents = imageOf(layers.back());
    part.bytes = file.input.bytes();
    part.replacement = layers.back()->bytes();
  }
  TRY_ASSIGN(packages::ImageUpdate update, packages::updateImage(folder.files));
  for (auto &[index, contents] : update.documents) {
    TRY_ASSIGN(files[index].input, openInput(files[index].sources[0]));
    files[index].contents.emplace(std::move(contents));
  }

  auto cannotRename = [](StringRef name) {
    return refuse("'{0}' would need another link or folder; pack the image with tar, and rewrite "
                  "that",
                  name);
  };
  for (auto [node, file] : llvm::zip(image.files, files)) {
    std::string name = update.rename(node.name());
    if (name == node.name())
      continue;
    if (folderOf(name) != folderOf(node.name()) || !file.contents ||
        llvm::sys::fs::is_symlink_file(image.pathOf(node.name())))
      return cannotRename(node.name());
    file.targets[0] = joinPath(folderOf(file.targets[0]), llvm::sys::path::filename(name));
  }
  for (const TreeNode &link : links) {
    std::error_code error;
    std::string target = std::filesystem::read_symlink(image.pathOf(link.name()), error);
    if (update.rename(target) != target)
      return cannotRename(link.name());
  }
  return Error::success();
}

void orderForReplacing(std::vector<NewFile> &files) {
  // New names harm nothing. An old layer stays to the end: it is how a run knows what to update.
  std::ranges::sort(files, {}, [](const NewFile &file) {
    bool isDocument = packages::isImageDocument(file.sources[0], file.input.bytes());
    return file.targets != file.sources ? 0 + isDocument : 3 - isDocument;
  });
}

packages::ImageUpdate findNewNames(const Tree &tree, StringRef output) {
  packages::ImageUpdate names;
  for (const std::string &folder : findImageFolders(tree)) {
    ImageFolder image(tree, folder);
    // Each document that is found leads to the new names of those below it.
    std::set<std::string> done;
    for (size_t before = SIZE_MAX; std::exchange(before, done.size()) != done.size();)
      for (const packages::ImageFile &file : image.files)
        if (std::string path = joinPath(output, names.rename(file.name));
            file.isDocument && llvm::sys::fs::exists(path) && done.insert(path).second)
          names.digests.merge(packages::pairDigests(file.bytes, readSmallFile(path)));
  }
  return names;
}

Error compareImageDocuments(const Tree &tree, StringRef folder, StringRef output,
                            const packages::ImageUpdate &names) {
  auto differs = [](const std::string &cause) { return makeError({Status::finding, cause}); };
  ImageFolder image(tree, folder);
  std::vector<InputFile> layers;
  for (packages::ImageFile &file : image.files) {
    std::string path = joinPath(output, names.rename(file.name));
    if (file.isDocument || !llvm::sys::fs::exists(path))
      continue;
    TRY_ASSIGN(InputFile before, openInput(tree.pathOf(file.name)));
    TRY_ASSIGN(InputFile after, openInput(path));
    if (sameBytes(before.bytes(), after.bytes()))
      continue;
    file.bytes = layers.emplace_back(before).bytes();
    file.replacement = layers.emplace_back(after).bytes();
  }
  TRY_ASSIGN(packages::ImageUpdate update, packages::updateImage(image.files));
  for (auto [index, file] : llvm::enumerate(image.files)) {
    std::string path = joinPath(output, update.rename(file.name));
    if (file.replacement && !llvm::sys::fs::exists(path))
      return differs("the output's layer " + names.rename(file.name) + " has a stale digest");
    Bytes expected = update.documents.contains(index) ? Bytes(update.documents[index]) : file.bytes;
    if (file.isDocument && Bytes(readSmallFile(path)) != expected)
      return differs(path + " is missing, has stale digests, or has changed in another way");
  }
  return Error::success();
}

} // namespace restep::driver
