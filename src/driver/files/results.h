// What checking or rewriting a whole file found. Nothing here refers to the file's bytes.
#pragma once

#include "driver/checked/checked.h"
#include "driver/files/coverage.h"
#include "driver/files/loop_code.h"
#include "formats/elf/address_map.h"
#include "formats/elf/provenance.h"
#include "rewriter/results.h"

namespace restep::driver {

inline void addCounts(rewrite::SiteCounts &total, const rewrite::SiteCounts &counts) {
  for (size_t rule = 0; rule < total.size(); ++rule)
    total[rule] += counts[rule];
}

struct SiteText {
  std::string instruction; ///< Empty for a site in the metadata.
  std::string source;      ///< "gemm.cl:42", or empty.
};

/// One gfx1250 code object.
struct ObjectReport {
  std::string location; ///< As containers::FoundObject has it.
  bool embedded = false;
  uint64_t size = 0;
  rewrite::Findings findings;
  /// One for each of `findings.sites`, if Options::describeSites was given.
  std::vector<SiteText> siteTexts;
  std::vector<object::Provenance> provenance; ///< Of earlier rewrites.

  /// Set if the object was rewritten.
  std::optional<rewrite::Costs> costs;
  uint64_t newSize = 0;
  Verified verified = Verified::no;
  object::AddressMap addresses;        ///< Only with Options::keepAddresses.
  std::vector<LoopSample> loopSamples; ///< Only with Options::sampleLoops.
};

/// What every command reports about a file.
struct FileOutcome {
  /// The worst of the failures.
  Status failureStatus() const {
    Status status = Status::ok;
    for (const Failure &failure : failures)
      status = worse(status, failure.status);
    return status;
  }

  std::string path; ///< Empty for bytes in memory.
  size_t otherGpuObjects = 0;
  std::vector<containers::Unexamined> unexamined;
  /// About the file. Each object has its own in its findings.
  std::vector<std::string> warnings;
  /// One for each object that was refused or is malformed, and one if the file itself is. Their
  /// contexts start with `path`. A file with a failure has no output.
  std::vector<Failure> failures;

  std::string sha256; ///< Only with Input::wantsHash.
  // For pairing libraries with their kpack archives.
  bool wasRead = false;
  bool isRefusedAsUnexamined = false; ///< That is then the first of `failures`.
  std::vector<std::string> kpackBinaries;
};

struct FileReport : FileOutcome {
  /// The worst of the failures; without any, `finding` if the file still needs rewriting.
  Status status() const {
    if (!failures.empty())
      return failureStatus();
    return rewritten || counts() == rewrite::SiteCounts{} ? Status::ok : Status::finding;
  }

  /// The sites of all objects.
  rewrite::SiteCounts counts() const {
    rewrite::SiteCounts total{};
    for (const ObjectReport &object : objects)
      addCounts(total, object.findings.counts);
    return total;
  }

  std::vector<ObjectReport> objects;
  bool isAssembly = false; ///< Its one object was assembled in order to check it.
  bool rewritten = false;
  std::string outputSha256;         ///< Only with Input::wantsHash.
  Verified verified = Verified::no; ///< The least of its objects, or more with `--verify`.
};

/// Why `--strict` fails the run, if it does.
template <typename File>
std::optional<Failure> strictFailureOf(ArrayRef<File> files, const Coverage &coverage) {
  // A file that failed has said why, and may be the one with the code.
  if (!coverage.isStrict ||
      llvm::any_of(files, [](const File &file) { return file.failureStatus() > Status::finding; }))
    return std::nullopt;
  return LeftOut::of(files, coverage).strictFailure();
}

template <typename File> Status statusOf(ArrayRef<File> files, const Coverage &coverage = {}) {
  Status status = strictFailureOf(files, coverage) ? Status::refused : Status::ok;
  for (const File &file : files)
    status = worse(status, file.status());
  return status;
}

/// What a command found under the paths that it was given.
template <typename File> struct Reports {
  Status status() const { return statusOf(ArrayRef(files), coverage); }
  LeftOut leftOut() const { return LeftOut::of(ArrayRef(files), coverage); }
  std::optional<Failure> strictFailure() const {
    return strictFailureOf(ArrayRef(files), coverage);
  }

  /// In order of path. Of a tree, only those that hold GPU code or could not be examined.
  std::vector<File> files;
  size_t filesRead = 0;
  bool isOneFile = false;
  Coverage coverage;
};

} // namespace restep::driver
