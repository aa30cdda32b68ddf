// Listing a tree.
//
// A link that stays within the tree needs nothing: what it leads to is listed anyway. One that
// leads out is a blind spot or, if links are followed, becomes the file or folder that it leads to.
// That is then part of the tree, so a second link to it stays a link, and no loop can form.
#include "driver/files/backups.h"
#include "driver/files/originals.h"
#include "driver/files/tree.h"
#include "support/output_file.h"

#include <llvm/Support/FileSystem.h>

#include <filesystem>
#include <fnmatch.h>

namespace restep::driver {
namespace {

namespace fs = llvm::sys::fs;
using Kind = containers::Unexamined::Kind;

class Lister {
public:
  Lister(Tree &tree, const TreeOptions &options, const Tree::ListOptions &how)
      : tree(tree), options(options), keepExcluded(how.keepExcluded) {
    reached[realPath(tree.root)] = "";
    for (const std::string &root : how.otherRoots)
      otherRoots[realPath(root)];
    otherRoots.erase("");
  }

  void addRoot() {
    TreeNode root{{""}};
    stat(tree.root.c_str(), &root.status);
    root.excluded = isBackup(tree.root);
    if (root.excluded)
      tree.backups.push_back(tree.root);
    addFolder(root);
  }

private:
  using Places = std::map<std::string, std::string, std::less<>>;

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
    BackupList backups =
        llvm::binary_search(names, backupListName) ? BackupList(path) : BackupList();
    for (const std::string &name : names)
      add(folder, name, backups);
  }

  /// The folders above the root are not the tree's, so their names exclude nothing by themselves.
  bool matchesExclude(StringRef name, const std::string &path) const {
    return isExcluded(name, options.excludes) ||
           llvm::any_of(options.excludes, [&](StringRef pattern) {
             return pattern.starts_with(tree.root) &&
                    !fnmatch(pattern.rtrim('/').str().c_str(), path.c_str(), 0);
           });
  }

  void add(const TreeNode &folder, StringRef name, const BackupList &backups) {
    TreeNode node{.names = {joinPath(folder.name(), name)},
                  .excluded = true,
                  .isBehindLink = folder.isBehindLink};
    std::string path = tree.pathOf(node.name());
    if (isAbandonedTemporary(name))
      return tree.leftovers.push_back(path);
    if (folder.excluded || name == backupListName)
      ; // It is counted with its folder, or is restep's own.
    else if (matchesExclude(node.name(), path))
      tree.excluded.push_back(path);
    else if (backups.holds(name) || holdsOriginals(path) || isUnlistedBackup(path))
      tree.backups.push_back(path);
    else
      node.excluded = false;
    if (node.excluded && !keepExcluded)
      return;
    if (lstat(path.c_str(), &node.status))
      return cannotRead(path, systemError(path, "read"));
    if (S_ISLNK(node.status.st_mode) && !node.excluded)
      resolveLink(node, path);
    else if (S_ISDIR(node.status.st_mode) && node.isBehindLink)
      if (auto known = reached.find(realPath(path)); known != reached.end())
        pointAt(node, known->second);

    if (S_ISDIR(node.status.st_mode) && node.linkTarget.empty())
      addFolder(node);
    else if (S_ISREG(node.status.st_mode))
      addFile(std::move(node));
    else
      tree.others.push_back(std::move(node));
  }

  void resolveLink(TreeNode &node, const std::string &path) {
    std::string real = realPath(path);
    struct stat target{};
    if (real.empty() || stat(real.c_str(), &target))
      return;
    if (isBackup(real))
      return blindSpot(path, "a link to a backup, which is B0 code");
    if (std::optional<std::string> name = nameWithin(reached, real)) {
      if (node.isBehindLink || !isInside(real, tree.root))
        pointAt(node, *name);
      return;
    }
    if (nameWithin(otherRoots, real))
      return;
    if (!options.followLinks)
      return blindSpot(path, "a link that leads out of the tree");
    if (S_ISDIR(target.st_mode) || S_ISREG(target.st_mode)) {
      reached[real] = node.name();
      node.status = target;
      node.isBehindLink = true;
    }
  }

  static void pointAt(TreeNode &node, const std::string &name) {
    std::filesystem::path from = "/" + node.name();
    node.linkTarget = std::filesystem::path("/" + name).lexically_relative(from.parent_path());
  }

  static std::optional<std::string> nameWithin(const Places &places, StringRef real) {
    for (StringRef outer = real; !outer.empty(); outer = outer.rsplit('/').first)
      if (auto found = places.find(outer); found != places.end())
        return joinPath(found->second, real.drop_front(outer.size()).ltrim('/'));
    auto top = places.find("/");
    return top == places.end() ? std::nullopt
                               : std::optional(joinPath(top->second, real.drop_front()));
  }

  void addFile(TreeNode node) {
    if (node.status.st_nlink > 1 || node.isBehindLink) {
      auto [known, isNew] = linked.try_emplace(
          {node.status.st_dev, node.status.st_ino, node.excluded}, tree.files.size());
      if (!isNew) {
        tree.files[known->second].isBehindLink |= node.isBehindLink;
        return tree.files[known->second].names.push_back(node.name());
      }
    }
    tree.files.push_back(std::move(node));
  }

  void blindSpot(const std::string &path, StringRef reason) {
    tree.blindSpots.push_back({.path = path, .unexamined = {{"", reason.str(), Kind::link}}});
  }

  void cannotRead(StringRef path, Error error) {
    addPlacedFailure(tree.blindSpots.emplace_back(path.str()), std::move(error));
  }

  Tree &tree;
  const TreeOptions &options;
  bool keepExcluded;
  Places reached; ///< The root and what was followed: its name in the tree, by its real path.
  Places otherRoots;
  std::map<std::tuple<dev_t, ino_t, bool>, size_t> linked;
};

} // namespace

Tree Tree::list(StringRef root, const TreeOptions &options, const ListOptions &how) {
  Tree tree{root.str()};
  Lister(tree, options, how).addRoot();
  return tree;
}

} // namespace restep::driver
