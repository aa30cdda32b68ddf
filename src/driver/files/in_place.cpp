#include "driver/files/in_place.h"

#include "driver/files/attributes.h"
#include "driver/files/backups.h"
#include "formats/packages/digest.h"

#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Path.h>

namespace restep::driver {
namespace {

namespace fs = llvm::sys::fs;

/// The file itself need not exist.
std::string absolute(StringRef path) {
  return joinPath(realPath(folderOf(path)), llvm::sys::path::filename(path));
}

} // namespace

Error InPlaceWriter::open(const RewriteRequest &request) {
  backupSuffix = request.backupSuffix;
  if (!request.originalsFolder.empty()) {
    if (!fs::exists(request.input))
      return within(request.input, badInput("cannot read: No such file or directory"));
    if (isInside(request.originalsFolder, request.input))
      return within(request.originalsFolder,
                    badInput("the originals cannot be kept inside the input; choose a folder "
                             "outside it"));
    TRY(originals.emplace().open(request.originalsFolder, Originals::Use::create));
  }
  batch.emplace(originals ? &*originals : nullptr);
  return Error::success();
}

Error InPlaceWriter::replace(ArrayRef<NewFile> files, std::vector<std::string> subjects,
                             unsigned jobs, std::vector<std::string> &warnings, StringRef image) {
  Transaction transaction{std::move(subjects)};
  std::vector<FileStep> removals;
  for (const NewFile &file : files) {
    TRY_ASSIGN(OutputFile output, OutputFile::replace(file.targets[0], S_IRUSR | S_IWUSR));
    TRY(output.write(*file.contents, jobs));
    for (const std::string &lost :
         copyAttributes(file.sources[0], file.status, output.descriptor()))
      warnings.push_back("its " + lost + " could not be kept");
    if (image.empty())
      warnOfOtherLinks(file, warnings);
    TRY(keepOriginal(file, image, transaction));
    TRY(file.input.checkUnchanged());
    bool isRenamed = file.targets != file.sources;
    transaction.steps.push_back(
        {file.targets, std::move(output), isRenamed ? std::nullopt : std::optional(file.status)});
    if (isRenamed)
      removals.push_back({file.sources, std::nullopt, file.status});
  }
  // A layer comes before the documents that name it, and goes after them.
  llvm::move(llvm::reverse(removals), std::back_inserter(transaction.steps));
  batch->add(std::move(transaction));
  return Error::success();
}

Error InPlaceWriter::keepOriginal(const NewFile &file, StringRef image,
                                  Transaction &transaction) const {
  for (size_t index = 0; !backupSuffix.empty() && index < file.sources.size(); ++index) {
    TRY_ASSIGN(std::vector<std::string> written,
               makeBackup(file.sources[index], backupSuffix, file.input.bytes(), file.status));
    llvm::append_range(transaction.syncFirst, written);
  }
  if (!originals)
    return Error::success();
  TRY_ASSIGN(std::string before, originals->keep(file.input.bytes()));
  transaction.syncFirst.push_back(originals->pathOf(before));
  std::string after = packages::sha256Of(*file.contents), folder = realPath(image);
  for (auto [source, target] : llvm::zip(file.sources, file.targets)) {
    transaction.records.push_back({absolute(source), before, source == target ? after : "",
                                   file.status.st_mode & ALLPERMS, modifiedAt(file.status),
                                   folder});
    if (!fs::exists(target))
      transaction.records.push_back({.path = absolute(target), .after = after, .image = folder});
  }
  return Error::success();
}

void InPlaceWriter::warnOfOtherLinks(const NewFile &file,
                                     std::vector<std::string> &warnings) const {
  uint64_t known = file.sources.size(), links = file.status.st_nlink;
  // A run that was stopped may have made the backup already.
  for (const std::string &path : file.sources)
    known += !backupSuffix.empty() && fs::equivalent(path, path + backupSuffix);
  if (links > known)
    warnings.push_back(llvm::formatv("{0} other hard link{1} will keep the old bytes; "
                                     "look for inode {2} with 'find -inum', and rewrite that too",
                                     links - known, links - known > 1 ? "s" : "",
                                     file.status.st_ino));
}

void InPlaceWriter::finish(Reports<FileReport> &reports) {
  std::map<std::string, Failure> failures = batch->finish();
  for (FileReport &report : reports.files) {
    if (auto found = failures.find(report.path); found != failures.end()) {
      report.rewritten = false;
      report.failures.push_back(found->second);
    }
  }
}

} // namespace restep::driver
