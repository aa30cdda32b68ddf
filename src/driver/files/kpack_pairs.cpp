#include "driver/files/kpack_pairs.h"

#include "driver/files/tree.h"
#include "formats/containers/container.h"

#include <llvm/ADT/StringSet.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Path.h>

#include <glob.h>
#include <set>

namespace restep::driver {
namespace {

namespace fs = llvm::sys::fs;

std::string withoutWildcards(StringRef text) {
  std::string escaped;
  for (char c : text)
    escaped.append(StringRef("*?[\\").contains(c), '\\').push_back(c);
  return escaped;
}

std::vector<std::string> pathsThatMatch(const std::string &pattern) {
  glob_t found{};
  glob(pattern.c_str(), 0, nullptr, &found);
  std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return paths;
}

fs::UniqueID idOf(StringRef path) {
  fs::UniqueID id(0, 0);
  std::ignore = fs::getUniqueID(path, id);
  return id;
}

} // namespace

std::optional<std::vector<std::string>>
findKpackArchives(StringRef library, const containers::KpackReference &reference) {
  constexpr StringRef placeholder = "@GFXARCH@";
  std::string real = realPath(library);
  if (real.empty())
    return std::nullopt;
  std::optional<std::vector<std::string>> archives;
  for (StringRef searched : reference.searchPaths) {
    auto [before, after] = searched.split(placeholder);
    std::string start = searched.starts_with("/")
                            ? before.str()
                            : (llvm::sys::path::parent_path(real) + "/" + before).str();
    bool varies = searched.contains(placeholder);
    for (StringRef path :
         pathsThatMatch(withoutWildcards(start) + (varies ? "*" : "") + withoutWildcards(after))) {
      if (!archives)
        archives.emplace();
      StringRef gpu = path.substr(start.size()).drop_back(after.size());
      if (!varies || containers::claimOf(gpu) == containers::Claim::gfx1250)
        archives->push_back(realPath(path));
    }
  }
  return archives;
}

void pairKpacks(ArrayRef<FileOutcome *> files) {
  llvm::StringSet<> binaries;
  std::set<fs::UniqueID> seen;
  auto isWaiting = [](const FileOutcome *file) {
    return llvm::any_of(file->unexamined, [](auto &part) { return part.kpack.has_value(); });
  };
  if (llvm::none_of(files, isWaiting))
    return;
  for (const FileOutcome *file : files) {
    binaries.insert_range(file->kpackBinaries);
    if (file->wasRead)
      seen.insert(idOf(file->path));
  }

  for (FileOutcome *file : llvm::make_filter_range(files, isWaiting)) {
    auto isPaired = [&](containers::Unexamined &part) {
      if (!part.location.empty() || !file->wasRead)
        return binaries.contains(part.kpack->binary);
      auto archives = findKpackArchives(file->path, *part.kpack);
      if (!archives)
        return false;
      auto unseen =
          llvm::find_if(*archives, [&](auto &path) { return !seen.contains(idOf(path)); });
      if (unseen != archives->end())
        part.reason = "its GPU code is in " + *unseen + ", which was not among the files";
      return unseen == archives->end();
    };
    for (containers::Unexamined &part : std::exchange(file->unexamined, {}))
      if (!part.kpack || !isPaired(part))
        file->unexamined.push_back(std::move(part));
    if (file->failures.size() == 1 && std::exchange(file->isRefusedAsUnexamined, false)) {
      file->failures.pop_back();
      refuseIfUnexamined(*file);
    }
  }
}

} // namespace restep::driver
