#include "driver/files/companions.h"

#include "formats/packages/packages.h"

#include <llvm/Support/FileSystem.h>

namespace restep::driver {
namespace {

std::optional<std::string> findBeside(StringRef path, ArrayRef<StringRef> suffixes) {
  for (StringRef suffix : suffixes)
    if (uint64_t size = 0; !llvm::sys::fs::file_size(path + suffix, size) && size)
      return (path + suffix).str();
  return std::nullopt;
}

std::optional<std::string> logOf(StringRef path, Bytes contents) {
  if (packages::openerFor(contents) != packages::openDatabase)
    return std::nullopt;
  return findBeside(path, {"-wal", "-journal"});
}

} // namespace

void noteDatabaseLog(StringRef path, Bytes contents, FileOutcome &file) {
  if (logOf(path, contents))
    file.unexamined.push_back({"", "its log; close the program that has the database open"});
}

Error checkCompanions(StringRef path, Bytes contents, bool staysTogether) {
  if (std::optional<std::string> log = logOf(path, contents))
    return refuse("the database has changes in {0}; close the program that has it open, or open "
                  "it once with sqlite3",
                  *log);
  if (!staysTogether || !containers::isPackage(contents))
    return Error::success();
  if (std::optional<std::string> signature = findBeside(path, {".asc", ".sig", ".sigstore.json"}))
    return refuse("it is signed by {0}, and {1}", *signature,
                  packages::installThenRewrite("a signed package"));
  return Error::success();
}

} // namespace restep::driver
