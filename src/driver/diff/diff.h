// What a rewrite changed, as old and new disassembly.
//
// The code is worked out from the two files alone, so it shows what is there and not what the
// rewriter meant to put there.
#pragma once

#include "driver/cost/loops.h"

namespace restep::report {

struct Line {
  uint64_t address = 0;
  std::string text;
};

/// One change, between unchanged lines that no other hunk shows.
struct Hunk {
  StringRef rule; ///< Empty for a wait or jump that no one rule explains.
  uint64_t address = 0;
  std::string source;
  std::vector<Line> leading, removed, added, trailing;
};

struct FunctionDiff {
  std::string name;
  uint64_t address = 0;
  bool isKernel = false;
  rewrite::SiteCounts counts{};
  rewrite::FunctionCost cost;
  std::vector<Hunk> hunks;
  std::vector<cost::Loop> loops; ///< By address; only with DiffFilter::loops.
};

struct ObjectDiff {
  std::string location;
  std::vector<FunctionDiff> functions; ///< Those that changed, by address.
  std::optional<verify::Result> verified;

  bool hasKernel = false; ///< The one that the filter names, changed or not.
};

struct FileDiff : driver::FileOutcome {
  Status status() const { return failureStatus(); }
  std::vector<ObjectDiff> objects;
};

struct DiffFilter {
  /// A symbol, or a C++ name with or without its scope and arguments, or a shell pattern.
  std::string kernel;
  std::optional<rules::Rule> rule;
  bool loops = false;
};

Expected<ObjectDiff> describeChanges(driver::Comparison comparison, const DiffFilter &filter);

void printDiff(llvm::raw_ostream &out, const driver::Reports<FileDiff> &reports, bool colour);

/// One page that needs no other file and no network.
void writeDiffPage(llvm::raw_ostream &out, const driver::Reports<FileDiff> &reports,
                   StringRef input, StringRef output);

} // namespace restep::report
