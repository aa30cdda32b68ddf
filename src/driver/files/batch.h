// Replacing files of which there is no other copy.
//
// A file system may record a rename before it has written the new file, and a power cut then leaves
// neither version. So new files reach the disk first. Waiting for the disk once for each would make
// a tree slow, so they are held back, still without names, and a whole batch waits once.
#pragma once

#include "driver/files/originals.h"
#include "support/output_file.h"

#include <chrono>
#include <map>
#include <mutex>

namespace restep::driver {

struct FileStep {
  std::vector<std::string> paths; ///< They become hard links to one file.
  std::optional<OutputFile> file; ///< Unset: the paths are removed.
  /// What is there now. If another program changes that, the step fails.
  std::optional<struct stat> expected;
};

/// Steps that are taken in order, up to the first that fails.
struct Transaction {
  std::vector<std::string> subjects; ///< The names by which a failure is looked up.
  std::vector<FileStep> steps;
  std::vector<RecordedChange> records;
  std::vector<std::string> syncFirst; ///< Other files and folders that the steps rely on.
};

class Batch {
public:
  /// `originals`, if given, gets each transaction's records before its steps are taken.
  explicit Batch(Originals *originals = nullptr) : originals(originals) {}

  /// Any thread may call it.
  void add(Transaction transaction);
  /// Takes the steps that still wait, and returns all failures by subject.
  std::map<std::string, Failure> finish();

private:
  using Clock = std::chrono::steady_clock;

  void flush();
  Error prepare();

  Originals *originals;
  std::mutex mutex;
  std::vector<Transaction> waiting;
  Clock::time_point oldest;
  std::map<std::string, Failure> failures;
};

/// Makes the other paths hard links to the first, each in one step.
Error linkToFirst(ArrayRef<std::string> paths);

} // namespace restep::driver
