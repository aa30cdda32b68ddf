#include "driver/files/mirror.h"

#include "driver/files/attributes.h"
#include "driver/files/batch.h"
#include "support/file_mapping.h"

#include <llvm/ADT/StringSet.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Path.h>

#include <climits>
#include <fcntl.h>
#include <unistd.h>

namespace restep::driver {
namespace {

namespace fs = llvm::sys::fs;

/// Whether the root of the copy is one that some run made. Any other, such as /tmp, keeps its mode
/// and its owner.
bool isOwnRoot(const struct stat &copy, const struct stat &source) {
  return (copy.st_mode | S_IRWXU) == (source.st_mode | S_IRWXU) &&
         (copy.st_uid == source.st_uid || copy.st_uid == geteuid());
}

std::vector<std::string> namesIn(const std::string &folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator at(folder, error, false), end; !error && at != end;
       at.increment(error))
    names.push_back(StringRef(at->path()).rsplit('/').second.str());
  llvm::sort(names);
  return names;
}

class Mirror {
public:
  Mirror(Tree &tree, StringRef destination, bool removesAll)
      : tree(tree), destination(destination), removesAll(removesAll) {
    for (const auto *nodes : {&tree.files, &tree.others, &tree.folders})
      for (const TreeNode &node : *nodes)
        for (const std::string &name : node.names)
          isFolder[name] = nodes == &tree.folders;
  }

  Error begin() {
    if (isInside(destination, tree.root))
      return within(destination, badInput("cannot write: it lies inside the input; "
                                          "choose another place, or use --in-place"));
    for (const TreeNode &folder : tree.folders)
      if (std::string path = pathOf(folder.name()); fs::equivalent(path, tree.root))
        return within(path, badInput("cannot write: it is the input; choose another place"));
    for (const TreeNode &folder : tree.folders)
      TRY(makeFolder(folder));
    for (const TreeNode &node : tree.others)
      TRY(copySpecial(node));
    for (const TreeNode &node : tree.others)
      if (!node.excluded && fs::exists(pathOf(node.name())) &&
          isInside(pathOf(node.name()), tree.root))
        tree.blindSpots.push_back(
            {.path = tree.pathOf(node.name()),
             .warnings = {"in the copy, this link still leads into the input, which is not "
                          "rewritten; point it at the copy"}});
    return Error::success();
  }

private:
  std::string pathOf(StringRef name) const { return joinPath(destination, name); }

  Error makeFolder(const TreeNode &source) {
    const std::string path = pathOf(source.name());
    const bool isRoot = source.name().empty();
    struct stat status{};
    if (!mkdir(path.c_str(), S_IRWXU)) {
      if (isRoot)
        chmod(path.c_str(), source.status.st_mode | S_IRWXU);
    } else if (errno != EEXIST) {
      return systemError(path, "write");
    } else if ((isRoot ? stat : lstat)(path.c_str(), &status) || !S_ISDIR(status.st_mode)) {
      return within(path, badInput("cannot write: it is not a directory, and the input is one"));
    } else if ((status.st_mode & S_IRWXU) != S_IRWXU &&
               (!isRoot || isOwnRoot(status, source.status))) {
      chmod(path.c_str(), status.st_mode | S_IRWXU);
    }

    std::vector<std::string> names = namesIn(path);
    if (FileDescriptor folder; names.empty() && folder.open(path, O_RDONLY | O_DIRECTORY))
      markAsCopy(folder.number);
    bool isOwn = !names.empty() && isMarkedAsCopy(path, status);
    for (const std::string &name : names)
      removeIfStale(joinPath(source.name(), name), isOwn);
    return Error::success();
  }

  /// A link cannot have a mark, and holds no data, so it goes by that of its folder.
  void removeIfStale(const std::string &name, bool inOwnFolder) {
    const std::string path = pathOf(name);
    struct stat status{};
    auto wanted = isFolder.find(name);
    if (lstat(path.c_str(), &status) ||
        (wanted != isFolder.end() && wanted->second == S_ISDIR(status.st_mode)))
      return;
    bool canHaveMark = S_ISDIR(status.st_mode) || S_ISREG(status.st_mode);
    bool isOwn = canHaveMark ? isMarkedAsCopy(path, status) : inOwnFolder;
    if (!(isOwn || removesAll || isAbandonedTemporary(llvm::sys::path::filename(path))) ||
        (canHaveMark && isInput(path)))
      return leave(path, "it is in the copy, and is not known to have come from the input; "
                         "--delete removes it");
    size_t spots = tree.blindSpots.size();
    if (S_ISDIR(status.st_mode)) {
      chmod(path.c_str(), status.st_mode | S_IRWXU);
      for (const std::string &inner : namesIn(path))
        removeIfStale(joinPath(name, inner), isOwn);
    }
    if (remove(path.c_str()) && tree.blindSpots.size() == spots)
      addPlacedFailure(tree.blindSpots.emplace_back(path), systemError(path, "remove"));
  }

  /// The input may lie within the destination, and so may what its links lead to.
  bool isInput(const std::string &path) {
    if (inputs.empty()) {
      inputs.insert(realPath(tree.root));
      for (const auto *nodes : {&tree.files, &tree.others, &tree.folders})
        for (const TreeNode &node : *nodes)
          if (node.isBehindLink || nodes == &tree.others)
            inputs.insert(realPath(tree.pathOf(node.name())));
    }
    return inputs.contains(realPath(path));
  }

  void leave(const std::string &path, StringRef reason) {
    tree.blindSpots.push_back({.path = path, .unexamined = {{"", reason.str()}}});
  }

  Error copySpecial(const TreeNode &node) const {
    const std::string source = tree.pathOf(node.name()), path = pathOf(node.name());
    const struct stat &status = node.status;
    llvm::SmallString<256> target(node.linkTarget);
    if (target.empty() && S_ISLNK(status.st_mode)) {
      target.resize(PATH_MAX);
      if (readlink(source.c_str(), target.data(), target.size() - 1) < 0)
        return systemError(source, "read");
    }
    TRY(replaceWith(path, [&](const char *temporary) {
      return target.empty() ? mknod(temporary, status.st_mode, status.st_rdev)
                            : symlink(target.c_str(), temporary);
    }));
    // As with `cp -a`, only root can give things away.
    std::ignore = lchown(path.c_str(), status.st_uid, status.st_gid);
    return Error::success();
  }

  Tree &tree;
  StringRef destination;
  bool removesAll;
  llvm::StringMap<bool> isFolder; ///< For each name in the input.
  llvm::StringSet<> inputs;       ///< Real paths.
};

} // namespace

Error beginMirror(Tree &tree, StringRef destination, bool removesAll) {
  return Mirror(tree, destination, removesAll).begin();
}

Error copyFile(const NewFile &file, unsigned jobs, std::vector<std::string> &warnings) {
  TRY_ASSIGN(OutputFile copy, OutputFile::replace(file.targets[0], S_IRUSR | S_IWUSR));
  TRY(writeNew(copy, file, jobs));
  // Python's caches, for one, go by the time of their source.
  if (!file.contents)
    copyTimes(file.status, copy.descriptor());
  markAsCopy(copy.descriptor());
  for (const std::string &lost : copyAttributes(file.sources[0], file.status, copy.descriptor()))
    if (lost != "owner") // As with `cp -a`, a copy may belong to whoever makes it.
      warnings.push_back("its " + lost + " could not be kept");
  TRY(file.input.checkUnchanged());
  TRY(copy.commit());
  return linkToFirst(file.targets);
}

Error writeNew(OutputFile &output, const NewFile &file, unsigned jobs) {
  Bytes old = file.input.bytes();
  output.reserve(file.contents ? file.contents->size() : old.size());
  if (file.contents)
    return output.write(*file.contents, jobs);
  return output.write(containers::isPackage(old) ? streamedImage(old) : Image::viewOf(old));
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

} // namespace restep::driver
