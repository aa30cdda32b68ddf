#include "driver/files/tree.h"

#include "support/memory_gate.h"
#include "support/output_file.h"
#include "support/parallel.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/FileSystem.h>

#include <fnmatch.h>
#include <numeric>

namespace restep::driver {
namespace {

namespace fs = llvm::sys::fs;

class Lister {
public:
  Lister(Tree &tree, ArrayRef<std::string> excludes, bool keepExcluded)
      : tree(tree), excludes(excludes), keepExcluded(keepExcluded) {
    std::ignore = fs::real_path(tree.root, realRoot);
  }

  void addFolder(const TreeNode &folder) {
    tree.folders.push_back(folder);
    std::string path = tree.pathOf(folder.name());
    std::vector<std::string> names;
    std::error_code error;
    for (fs::directory_iterator at(path, error, /*follow_symlinks=*/false), end;
         !error && at != end; at.increment(error))
      names.push_back(StringRef(at->path()).rsplit('/').second.str());
    if (error)
      cannotRead(path, within(path, badInput("cannot read: {0}", error.message())));
    llvm::sort(names);
    for (const std::string &name : names)
      add(folder, name);
  }

private:
  void add(const TreeNode &folder, StringRef name) {
    TreeNode node{{joinPath(folder.name(), name)}};
    std::string path = tree.pathOf(node.name());
    if (isAbandonedTemporary(name))
      return tree.leftovers.push_back(path);
    // The folders above the root are not the tree's, so their names exclude nothing by themselves.
    node.excluded = folder.excluded || isExcluded(node.name(), excludes) ||
                    llvm::any_of(excludes, [&](StringRef pattern) {
                      return pattern.starts_with(tree.root) &&
                             !fnmatch(pattern.rtrim('/').str().c_str(), path.c_str(), 0);
                    });
    if (node.excluded && !keepExcluded)
      return;
    if (lstat(path.c_str(), &node.status))
      return cannotRead(path, systemError(path, "read"));
    if (S_ISDIR(node.status.st_mode))
      return addFolder(node);
    if (S_ISREG(node.status.st_mode))
      return addFile(std::move(node));
    if (S_ISLNK(node.status.st_mode) && !node.excluded && leadsOutside(path))
      tree.blindSpots.push_back({path, 0, {{"", "a link that leads out of the tree"}}});
    tree.others.push_back(std::move(node));
  }

  void addFile(TreeNode node) {
    if (node.status.st_nlink > 1) {
      auto [known, isNew] = linked.try_emplace(
          {node.status.st_dev, node.status.st_ino, node.excluded}, tree.files.size());
      if (!isNew)
        return tree.files[known->second].names.push_back(node.name());
    }
    tree.files.push_back(std::move(node));
  }

  bool leadsOutside(StringRef link) const {
    llvm::SmallString<256> target;
    return !fs::real_path(link, target) &&
           !StringRef(joinPath(target, "/")).starts_with(joinPath(realRoot, "/"));
  }

  void cannotRead(StringRef path, Error error) {
    addPlacedFailure(tree.blindSpots.emplace_back(path.str()), std::move(error));
  }

  Tree &tree;
  ArrayRef<std::string> excludes;
  bool keepExcluded;
  llvm::SmallString<256> realRoot;
  std::map<std::tuple<dev_t, ino_t, bool>, size_t> linked;
};

} // namespace

Tree Tree::list(StringRef root, ArrayRef<std::string> excludes, bool keepExcluded) {
  Tree tree{root.str()};
  TreeNode top{{""}};
  stat(tree.root.c_str(), &top.status);
  Lister(tree, excludes, keepExcluded).addFolder(top);
  return tree;
}

std::string Tree::pathOf(StringRef name) const { return joinPath(root, name); }

std::string joinPath(StringRef folder, StringRef name) {
  if (folder.empty() || name.empty())
    return (folder + name).str();
  return (folder.rtrim('/') + "/" + name.ltrim('/')).str();
}

bool isDirectory(StringRef path) { return path != "-" && fs::is_directory(path); }

bool isExcluded(StringRef path, ArrayRef<std::string> patterns) {
  for (StringRef pattern : patterns) {
    pattern.consume_front("./");
    std::string text = pattern.rtrim('/').str();
    for (StringRef rest = path; !rest.empty(); rest = rest.split('/').second)
      if (!fnmatch(text.c_str(), rest.str().c_str(), 0))
        return true;
  }
  return false;
}

void forEachFile(ArrayRef<TreeNode> files, unsigned jobs, const TreeOptions &options,
                 llvm::function_ref<void(size_t index, unsigned jobs)> work) {
  std::vector<uint64_t> sizes;
  for (const TreeNode &file : files)
    sizes.push_back(file.status.st_size);
  std::vector<size_t> order(files.size());
  std::iota(order.begin(), order.end(), 0);
  llvm::sort(order,
             [&](size_t a, size_t b) { return std::tie(sizes[b], a) < std::tie(sizes[a], b); });

  WorkShares shares(sizes, jobs);
  MemoryGate gate;
  std::mutex mutex;
  Progress progress{0, files.size(), 0, std::reduce(sizes.begin(), sizes.end())};
  llvm::cantFail(parallelFor(files.size(), shares.workers(), [&](size_t turn, unsigned) {
    uint64_t size = sizes[order[turn]];
    {
      MemoryGate::Pass pass(gate, size);
      // A file that fills much of the gate keeps others out, so it gets their threads.
      unsigned ofGate =
          std::min(size, limits::bytesInFlight) * shares.workers() / limits::bytesInFlight;
      work(order[turn], std::max(shares.jobsFor(size), ofGate));
    }
    std::scoped_lock lock(mutex);
    ++progress.files;
    progress.bytes += size;
    if (options.progress)
      options.progress(progress);
    return Error::success();
  }));
}

void attempt(FileOutcome &file, llvm::function_ref<Error()> work) {
  try {
    Error error = work();
    addPlacedFailure(file, std::move(error));
  } catch (const std::bad_alloc &) {
    addFailure(file, badInput("there is not enough memory; try fewer --jobs"));
  }
}

} // namespace restep::driver
