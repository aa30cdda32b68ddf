// Gathering the results of a walk over one file, from any number of threads.
#pragma once

#include "driver/files/driver.h"

#include <map>
#include <mutex>

namespace restep::driver {

/// Adds `error`, if it is one, with the file's path in front.
void addFailure(FileOutcome &file, Error error);
/// For an error that already says where it happened.
void addPlacedFailure(FileOutcome &file, Error error);

/// Whether one of the shell patterns fits `path`, or the end of it from any `/` on.
bool isExcluded(StringRef path, ArrayRef<std::string> patterns);
/// `options`, with the input's exclusions.
containers::WalkOptions walkOptionsFor(const Input &input, containers::WalkOptions options);

/// Refuses the file for the first part of it that could not be opened, if there is one.
void refuseIfUnexamined(FileOutcome &file);

/// Records how a walk ended. It fails a file that was asked about by name and showed nothing.
void addInventory(FileOutcome &file, const Input &input, Expected<containers::Inventory> inventory,
                  bool foundGfx1250);

/// Holds a result or a failure for each object. One failure does not hide the others.
template <typename Result> class Collector {
public:
  void add(const containers::FoundObject &object, Expected<Result> result) {
    std::scoped_lock lock(mutex);
    if (result)
      results.emplace(object.position, std::move(*result));
    else
      failures.emplace(object.position,
                       takeFailure(object.location.empty()
                                       ? result.takeError()
                                       : within(object.location, result.takeError())));
  }

  void addOtherGpu() {
    std::scoped_lock lock(mutex);
    ++otherGpuObjects;
  }

  /// Fills in `file`, and returns the results in the order of the objects.
  std::vector<Result> finish(FileOutcome &file, const Input &input,
                             Expected<containers::Inventory> inventory) {
    file.path = input.path;
    file.otherGpuObjects = otherGpuObjects;
    for (auto &[position, failure] : failures)
      addFailure(file, makeError(std::move(failure)));
    addInventory(file, input, std::move(inventory), !results.empty() || !failures.empty());
    std::vector<Result> ordered;
    ordered.reserve(results.size());
    for (auto &[position, result] : results)
      ordered.push_back(std::move(result));
    return ordered;
  }

private:
  std::mutex mutex;
  std::map<std::vector<uint32_t>, Result> results;
  std::map<std::vector<uint32_t>, Failure> failures;
  size_t otherGpuObjects = 0;
};

} // namespace restep::driver
