// What checking or rewriting a whole file found. Nothing here refers to the file's bytes.
#pragma once

#include "containers/walk.h"
#include "object/address_map.h"
#include "rewrite/results.h"

namespace restep::driver {

/// One gfx1250 code object.
struct ObjectReport {
  std::string location; ///< As containers::FoundObject has it.
  bool embedded = false;
  uint64_t size = 0;
  rewrite::Findings findings;
  /// The disassembly of each of `findings.sites`, if Options::describeSites was given.
  std::vector<std::string> instructions;

  /// Set if the object was rewritten.
  std::optional<rewrite::Costs> costs;
  uint64_t newSize = 0;
  object::AddressMap addresses; ///< Only with Options::keepAddresses.
};

struct FileReport {
  /// The worst of the failures; without any, `finding` if the file still needs rewriting.
  Status status() const;
  /// The sites of all objects.
  rewrite::SiteCounts counts() const;

  std::string path; ///< Empty for bytes in memory.
  std::vector<ObjectReport> objects;
  size_t otherGpuObjects = 0;
  std::vector<containers::Unexamined> unexamined;
  /// About the file. Each object has its own in its findings.
  std::vector<std::string> warnings;
  /// One for each object that was refused or is malformed, and one if the file itself is. Their
  /// contexts start with `path`. A file with a failure has no output.
  std::vector<Failure> failures;
  bool rewritten = false;
};

} // namespace restep::driver
