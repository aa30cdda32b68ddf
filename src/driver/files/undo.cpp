#include "driver/files/undo.h"

#include "driver/files/attributes.h"
#include "driver/files/batch.h"
#include "driver/files/tree.h"
#include "formats/packages/digest.h"
#include "support/file_mapping.h"

#include <set>

namespace restep::driver {
namespace {

using enum UndoneFile::Outcome;

/// One path, as it is now and as it is to be.
struct Plan {
  bool isRemoval() const { return target->before.empty(); }

  UndoneFile *file = nullptr;
  std::optional<struct stat> status; ///< Unset if nothing is there.
  const RecordedChange *target = nullptr;
};

/// The SHA-256 of the file at `path`, in the form that RecordedChange has.
Expected<std::string> stateOf(const std::string &path, std::optional<struct stat> &status) {
  if (lstat(path.c_str(), &status.emplace())) {
    status.reset();
    if (errno != ENOENT && errno != ENOTDIR)
      return systemError(path, "read");
    return isDirectory(folderOf(path)) ? "" : "no folder";
  }
  if (!S_ISREG(status->st_mode))
    return "no file";
  TRY_ASSIGN(InputFile file, openInput(path));
  return packages::sha256Of(file.bytes());
}

/// A file may have been rewritten again, so this goes back as far as the changes join up.
Error choose(Plan &plan, ArrayRef<const RecordedChange *> changes) {
  TRY_ASSIGN(const std::string now, stateOf(plan.file->path, plan.status));
  StringRef state = now;
  for (const RecordedChange *change : llvm::reverse(changes)) {
    if (change->after == state) {
      plan.target = change;
      state = change->before;
    }
  }
  if (state != now)
    plan.file->outcome = restored;
  else if (llvm::none_of(changes, [&](auto *change) { return change->before == now; }))
    plan.file->outcome = changed;
  return Error::success();
}

/// `plans` are for hard links to one file.
Expected<FileStep> stepFor(ArrayRef<Plan> plans, const Originals &originals) {
  const Plan &plan = plans.front();
  FileStep step{.expected = plan.status};
  for (const Plan &each : plans)
    step.paths.push_back(each.file->path);
  if (plan.isRemoval())
    return step;

  std::string stored = originals.pathOf(plan.target->before);
  TRY_ASSIGN(InputFile contents, openInput(stored));
  if (packages::sha256Of(contents.bytes()) != plan.target->before)
    return within(stored, badInput("the stored original is damaged"));
  TRY(OutputFile::replace(step.paths[0], S_IRUSR | S_IWUSR).moveInto(step.file));
  TRY(step.file->write(streamedImage(contents.bytes())));
  // The rewrite kept these, so they are the original's or what the user has made of them since.
  if (plan.status)
    copyAttributes(step.paths[0], *plan.status, step.file->descriptor());
  else
    fchmod(step.file->descriptor(), plan.target->mode & ACCESSPERMS);
  setModified(step.file->descriptor(), plan.target->modified);
  return step;
}

void fail(UndoneFile &file, Failure failure) {
  file.outcome = failed;
  file.failure = std::move(failure);
}

/// `plans` are for hard links to one file, or for the files of one image.
void restore(std::vector<Plan> plans, bool isImage, const Originals &originals, Batch &batch) {
  // What is missing comes back before anything names it, and nothing goes while it is named.
  auto rank = [](const Plan &plan) { return plan.isRemoval() ? 2 : plan.status ? 1 : 0; };
  std::ranges::sort(plans, {}, rank);
  Transaction transaction;
  for (const Plan &plan : plans)
    transaction.subjects.push_back(plan.file->path);
  for (size_t index = 0; index < (isImage ? plans.size() : 1); ++index) {
    Expected<FileStep> step =
        stepFor(isImage ? ArrayRef(plans[index]) : ArrayRef(plans), originals);
    if (!step) {
      Failure failure = takeFailure(step.takeError());
      for (const Plan &plan : plans)
        fail(*plan.file, failure);
      return;
    }
    transaction.steps.push_back(std::move(*step));
  }
  batch.add(std::move(transaction));
}

} // namespace

Expected<std::vector<UndoneFile>> undo(StringRef originalsFolder) {
  Originals originals;
  TRY(originals.open(originalsFolder, Originals::Use::existing));
  std::map<StringRef, std::vector<const RecordedChange *>> changesByPath;
  for (const RecordedChange &change : originals.changes)
    changesByPath[change.path].push_back(&change);

  std::vector<UndoneFile> files;
  files.reserve(changesByPath.size());
  std::map<StringRef, std::vector<Plan>> images;
  std::set<StringRef> changedImages;
  std::map<std::tuple<dev_t, ino_t, StringRef>, std::vector<Plan>> others;
  for (const auto &[path, changes] : changesByPath) {
    Plan plan{&files.emplace_back(path.str())};
    if (Error error = choose(plan, changes))
      fail(*plan.file, takeFailure(std::move(error)));
    StringRef image = changes.back()->image;
    if (plan.file->outcome == changed || plan.file->outcome == failed)
      changedImages.insert(image);
    else if (plan.file->outcome == restored && image.empty() && plan.status)
      others[{plan.status->st_dev, plan.status->st_ino, plan.target->before}].push_back(plan);
    else if (plan.file->outcome == restored)
      images[image].push_back(plan);
  }

  Batch batch;
  for (auto &[file, plans] : others)
    restore(plans, /*isImage=*/false, originals, batch);
  for (auto &[image, plans] : images) {
    if (!changedImages.contains(image))
      restore(plans, /*isImage=*/true, originals, batch);
    else // Half of an image would be no image.
      for (const Plan &plan : plans)
        plan.file->outcome = changed;
  }
  std::map<std::string, Failure> failures = batch.finish();
  for (UndoneFile &file : files)
    if (auto found = failures.find(file.path); found != failures.end())
      fail(file, found->second);
  return files;
}

} // namespace restep::driver
