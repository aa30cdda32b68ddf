// Two objects, read and lined up: what every check starts from.
#pragma once

#include "checker/verify/alignment.h"

namespace restep::verify {

class Comparison {
public:
  /// Both objects must outlive it. The addresses of a relocatable `after` are changed.
  Comparison(const object::CodeObject &before, object::CodeObject &after);

  /// A node of the output, with the input's instruction that best explains it.
  NodePair placeOf(NodeId id) const;

private:
  DecodeCache cache;
  /// Every instruction of the input, if it has a jump that could land on any.
  std::vector<uint64_t> landings;
  Program readInput(const object::CodeObject &object);

public:
  const Program input, output;
  Findings findings;
  const Alignment alignment;
  /// For each node of the output that lies within an edit, one such edit.
  llvm::DenseMap<NodeId, const Edit *> editAround;
};

/// The loader's rules, and everything outside the code.
void checkObject(Comparison &comparison);
/// The output holds nothing that A0 gets wrong.
void checkTriggers(Comparison &comparison);
/// Every gap and wait after a matrix instruction suits A0.
void checkMatrixTiming(Comparison &comparison);
/// No edit lets an instruction run into one that is still in flight.
void checkHazards(Comparison &comparison);

/// The bytes of each lane's scratch that an edit uses to save registers.
struct Spill {
  NodePair at;
  uint64_t begin = 0, end = 0;
  bool isOnStack = false; ///< The offsets count from the stack pointer.
};
/// Each edit does what the code that it stands for did. Counts its work in `result`.
std::vector<Spill> checkEdits(Comparison &comparison, const Options &options, Result &result);
/// The kernels declare the registers and scratch that the edits use.
void checkResources(Comparison &comparison, ArrayRef<Spill> spills);

} // namespace restep::verify
