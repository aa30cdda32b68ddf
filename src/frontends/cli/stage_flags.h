// The flags with which `rewrite` shows what its pipeline does.
#pragma once

#include "frontends/cli/command.h"
#include "rewriter/rewrite.h"

#include <llvm/ADT/MapVector.h>

#include <mutex>

namespace restep::cli {

/// --print-after, --print-only and --time-stages. They print on standard error.
class StageArguments {
public:
  void declare(Arguments &arguments);
  /// It refers to this object, and may be used from several threads.
  rewrite::Observer observer();
  /// With --time-stages, prints the sums over all objects since observer() was called.
  void printTimes() const;

private:
  void print(const rewrite::Listing &listing);

  std::string printAfter, printOnly;
  bool timesStages = false;
  std::mutex mutex;
  llvm::MapVector<StringRef, StageTime> times;
  StageTimer whole;
};

} // namespace restep::cli
