// Checking and rewriting the bytes of one file, whatever container it is.
//
// Both functions are thread-safe, print nothing, and give the same answer for any number of jobs.
// Bad input and refusals come back in FileReport::failures.
#pragma once

#include "driver/files/results.h"
#include "rewriter/rewrite.h"

namespace restep::driver {

struct Input {
  Bytes bytes;
  std::string path; ///< Only for the report.
  /// It was met in a tree, where most files hold no GPU code. Someone who asks about one file
  /// expects some, so there an unknown format is bad input, and a file in which nothing could be
  /// examined is refused.
  bool inTree = false;
  /// Files within packages to leave as they are, as TreeOptions has them.
  ArrayRef<std::string> excludes;
  bool wantsHash = false;
};

struct Options {
  /// `rewrite.jobs` is for the whole file.
  rewrite::Options rewrite;
  /// See rewriteChecked().
  bool verifies = true;
  /// Fill ObjectReport::addresses.
  bool keepAddresses = false;
  /// Fills ObjectReport::siteTexts. The caller brings it, since it needs a disassembler.
  std::function<std::vector<SiteText>(Bytes object, ArrayRef<rewrite::Site>)> describeSites;
  /// For `checkPaths`: the object that a named file assembles to, or nothing if it is no assembly.
  std::function<Expected<std::optional<std::string>>(StringRef path, Bytes contents)> assemble;
  /// Fills ObjectReport::loopSamples.
  std::function<std::vector<LoopSample>(Bytes object, const rewrite::Rewritten &)> sampleLoops;
  MemoryGate *gate = nullptr; ///< See containers::WalkOptions.
};

FileReport checkBytes(const Input &input, const Options &options);

struct RewrittenFile {
  FileReport report;
  /// Unset after a failure, or if there was nothing to fix. It refers to the input's bytes.
  std::optional<Image> output;
};

RewrittenFile rewriteBytes(const Input &input, const Options &options);

} // namespace restep::driver
