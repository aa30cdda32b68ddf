#include "driver/files/backups.h"

#include "driver/files/attributes.h"
#include "driver/files/originals.h"
#include "driver/files/tree.h"
#include "formats/packages/digest.h"
#include "support/file_mapping.h"
#include "support/output_file.h"

#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Path.h>

namespace restep::driver {
namespace {

namespace fs = llvm::sys::fs;
using llvm::sys::path::filename;

std::string lineFor(StringRef name, Bytes contents) {
  return packages::sha256Of(contents) + "  " + name.str() + "\n";
}

bool isRegularFile(const std::string &path) {
  return fs::get_file_type(path, /*Follow=*/false) == fs::file_type::regular_file;
}

Error addToList(const std::string &list, StringRef backup, Bytes contents) {
  FileDescriptor file;
  if (!file.open(list, O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW, 0644) ||
      !writeAll(file.number, asBytes(lineFor(filename(backup), contents))) || !file.close())
    return systemError(list, "write");
  return Error::success();
}

} // namespace

BackupList::BackupList(StringRef folder) : folder(folder) {
  std::string path = joinPath(folder, backupListName);
  if (!isRegularFile(path))
    return;
  if (std::optional<InputFile> list = llvm::expectedToOptional(InputFile::open(path)))
    llvm::copy_if(list->bytes(), std::back_inserter(lines), [](char c) { return c != '\r'; });
}

bool BackupList::holds(StringRef name) const {
  if (lines.empty() || !StringRef(lines).contains(("  " + name + "\n").str()) ||
      !isRegularFile(joinPath(folder, name)))
    return false;
  std::optional<InputFile> file = llvm::expectedToOptional(InputFile::open(joinPath(folder, name)));
  return file && StringRef(lines).contains(lineFor(name, file->bytes()));
}

bool isUnlistedBackup(StringRef path) {
  constexpr StringRef suffixes[] = {".orig", ".bak", ".backup", ".old", ".b0", "~"};
  StringRef live = path;
  if (llvm::none_of(suffixes, [&](StringRef suffix) { return live.consume_back(suffix); }) ||
      !isRegularFile(path.str()) || !isRegularFile(live.str()))
    return false;
  auto before = llvm::expectedToOptional(openInput(path));
  auto after = llvm::expectedToOptional(openInput(live));
  bool anyRewritten = false;
  auto visit = [&](const containers::FoundObject &object, Bytes now) -> Error {
    if (object.bytes == now)
      return Error::success();
    TRY_ASSIGN(rewrite::Findings was, rewrite::checkObject(object.bytes, {}));
    TRY_ASSIGN(rewrite::Findings is, rewrite::checkObject(now, {}));
    anyRewritten = is.safe() && is.kernelCount == was.kernelCount &&
                   llvm::all_of(object::readProvenance(now),
                                [](auto &past) { return past.inputHash.empty(); });
    return anyRewritten ? Error::success() : refuse("it is another object");
  };
  return before && after &&
         !llvm::errorToBool(
             containers::forEachObjectPair(before->bytes(), after->bytes(), visit).takeError()) &&
         anyRewritten;
}

void adoptUnlistedBackup(const std::string &path) {
  if (!isRegularFile(path) || BackupList(folderOf(path)).holds(filename(path)))
    return;
  // If that fails, it is no worse off than before.
  if (std::optional<InputFile> file = llvm::expectedToOptional(openInput(path)))
    llvm::consumeError(addToList(joinPath(folderOf(path), backupListName), path, file->bytes()));
}

bool isBackup(StringRef path) {
  std::string real = realPath(path);
  return !real.empty() &&
         (holdsOriginals(real) || holdsOriginals(folderOf(real)) ||
          BackupList(folderOf(real)).holds(filename(real)) || isUnlistedBackup(real));
}

Expected<std::vector<std::string>> makeBackup(const std::string &path, StringRef suffix,
                                              Bytes contents, const struct stat &status) {
  std::string backup = path + suffix.str(), list = joinPath(folderOf(path), backupListName);
  struct stat other{};
  bool exists = !lstat(backup.c_str(), &other);
  if (exists) { // A run that was stopped may have made it.
    std::optional<InputFile> file;
    if (S_ISREG(other.st_mode))
      TRY(InputFile::open(backup).moveInto(file));
    if (!file || file->bytes() != contents)
      return within(backup, badInput("a different backup is already there; remove it, choose "
                                     "another --backup suffix, or use --keep-originals"));
  }
  // The list comes first, so that no kill leaves a backup that is not on it.
  if (!exists || !BackupList(folderOf(path)).holds(filename(backup)))
    TRY(addToList(list, backup, contents));
  // The backup is the old file itself, under a second name, where the file system allows that.
  if (!exists && link(path.c_str(), backup.c_str())) {
    TRY_ASSIGN(OutputFile file, OutputFile::replace(backup, S_IRUSR | S_IWUSR));
    TRY(file.write(streamedImage(contents)));
    copyAttributes(path, status, file.descriptor());
    copyTimes(status, file.descriptor());
    TRY(file.commit());
  }
  return std::vector{backup, list, folderOf(path)};
}

} // namespace restep::driver
