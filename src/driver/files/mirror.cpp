#include "driver/files/mirror.h"

#include "driver/files/attributes.h"
#include "support/output_file.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/FileSystem.h>

#include <climits>
#include <fcntl.h>
#include <unistd.h>

namespace restep::driver {
namespace {

namespace fs = llvm::sys::fs;

/// Whether `path` is the folder, or will lie somewhere inside it.
bool isInside(StringRef path, StringRef folder) {
  llvm::SmallString<256> real, realFolder;
  StringRef parent = path.rtrim('/').contains('/') ? path.rtrim('/').rsplit('/').first : ".";
  if (fs::real_path(path, real) && fs::real_path(joinPath(parent, "/."), real))
    return false;
  return !fs::real_path(folder, realFolder) &&
         StringRef(joinPath(real, "/")).starts_with(joinPath(realFolder, "/"));
}

/// Whether the root of the copy is one that some run made. Any other, such as /tmp, keeps its mode
/// and its owner.
bool isOwnRoot(const struct stat &copy, const struct stat &source) {
  return (copy.st_mode | S_IRWXU) == (source.st_mode | S_IRWXU) &&
         (copy.st_uid == source.st_uid || copy.st_uid == geteuid());
}

Error makeFolder(const std::string &path, const TreeNode &source) {
  const bool isRoot = source.name().empty();
  if (!mkdir(path.c_str(), S_IRWXU)) {
    if (isRoot)
      chmod(path.c_str(), source.status.st_mode | S_IRWXU);
    return Error::success();
  }
  if (errno != EEXIST)
    return systemError(path, "write");
  struct stat status{};
  if ((isRoot ? stat : lstat)(path.c_str(), &status) || !S_ISDIR(status.st_mode))
    return within(path, badInput("cannot write: it is not a directory, and the input is one"));
  if ((status.st_mode & S_IRWXU) != S_IRWXU && (!isRoot || isOwnRoot(status, source.status)))
    chmod(path.c_str(), status.st_mode | S_IRWXU);

  std::error_code error;
  for (fs::directory_iterator at(path, error, false), end; !error && at != end; at.increment(error))
    if (isAbandonedTemporary(StringRef(at->path()).rsplit('/').second))
      unlink(at->path().c_str());
  return Error::success();
}

Error copySpecial(const std::string &source, const struct stat &status, const std::string &path) {
  std::string target(PATH_MAX, '\0');
  if (S_ISLNK(status.st_mode) && readlink(source.c_str(), target.data(), target.size() - 1) < 0)
    return systemError(source, "read");
  TRY(replaceWith(path, [&](const char *temporary) {
    return S_ISLNK(status.st_mode) ? symlink(target.c_str(), temporary)
                                   : mknod(temporary, status.st_mode, status.st_rdev);
  }));
  // As with `cp -a`, only root can give things away.
  std::ignore = lchown(path.c_str(), status.st_uid, status.st_gid);
  return Error::success();
}

} // namespace

Error beginMirror(const Tree &tree, StringRef destination) {
  if (isInside(destination, tree.root))
    return within(destination, badInput("cannot write: it lies inside the input; "
                                        "choose another place, or use --in-place"));
  for (const TreeNode &folder : tree.folders) {
    std::string path = joinPath(destination, folder.name());
    if (fs::equivalent(path, tree.root))
      return within(path, badInput("cannot write: it is the input; choose another place"));
    TRY(makeFolder(path, folder));
  }
  for (const TreeNode &node : tree.others)
    TRY(copySpecial(tree.pathOf(node.name()), node.status, joinPath(destination, node.name())));
  return Error::success();
}

std::vector<FileOutcome> findLinksBack(const Tree &tree, StringRef destination) {
  std::vector<FileOutcome> links;
  for (const TreeNode &node : tree.others)
    if (!node.excluded && isInside(joinPath(destination, node.name()), tree.root))
      links.push_back({.path = tree.pathOf(node.name()),
                       .warnings = {"in the copy, this link still leads into the input, which is "
                                    "not rewritten; point it at the copy"}});
  return links;
}

void finishMirror(const Tree &tree, StringRef destination) {
  for (const TreeNode &folder : llvm::reverse(tree.folders)) {
    int descriptor =
        open(joinPath(destination, folder.name()).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0)
      continue;
    struct stat status{};
    if (!folder.name().empty() ||
        (!fstat(descriptor, &status) && isOwnRoot(status, folder.status))) {
      copyAttributes(tree.pathOf(folder.name()), folder.status, descriptor);
      copyTimes(folder.status, descriptor);
    }
    close(descriptor);
  }
}

Error replaceWithHardLink(const std::string &path, const std::string &existing) {
  return replaceWith(path,
                     [&](const char *temporary) { return link(existing.c_str(), temporary); });
}

} // namespace restep::driver
