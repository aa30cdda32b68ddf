// Two objects, read and lined up: what every check starts from.
#pragma once

#include "checker/verify/align/alignment.h"
#include "checker/verify/proof/effects.h"

namespace restep::verify {

struct Verdicts;

/// What is worth keeping from one object to the next. One thread uses it at a time.
struct Workspace {
  /// One that no other thread has. It goes back to the others when it is released.
  static std::shared_ptr<Workspace> borrow();

  DecodeCache forms;
  std::shared_ptr<Verdicts> verdicts; ///< On edits, by their instructions.
};

class Comparison {
public:
  /// Both objects must outlive it. The addresses of a relocatable `after` are changed.
  Comparison(const object::CodeObject &before, object::CodeObject &after, const Options &options);

  std::shared_ptr<Workspace> workspace;
  Options options;
  Program input, output;
  const Discovery discovery;
  Findings findings;
  const Alignment alignment;
};

/// Scratch that an edit uses to save registers.
struct Spill {
  Pair at;
  SpillRange range;
};

/// What the other checks need to know of the edits.
struct EditSummary {
  std::vector<Spill> spills;
  /// The edits that use a register in some way that their originals do not.
  std::vector<const Edit *> intrusive;
};

/// Whether the object has the note with which restep has marked its outputs since 0.2.0.
bool saysWhichRestep(const object::CodeObject &object);

/// The loader's rules, and everything outside the code.
void checkObject(Comparison &comparison);
/// The output holds nothing that A0 gets wrong.
void checkTriggers(Comparison &comparison);
/// Every gap and wait after a matrix instruction suits A0.
void checkMatrixTiming(Comparison &comparison);
/// Each edit does what the code that it stands for did. Counts its work in `result`.
EditSummary checkEdits(Comparison &comparison, Result &result);
/// No edit lets an instruction run into one that is still in flight.
void checkHazards(Comparison &comparison, const EditSummary &edits);
/// The kernels declare the registers and scratch that the edits use.
void checkResources(Comparison &comparison, const EditSummary &edits);

} // namespace restep::verify
