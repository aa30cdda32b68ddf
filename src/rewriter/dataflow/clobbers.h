// What a function may overwrite because the calling convention lets it.
//
// A caller that goes through a pointer, or is outside the object, gives up every temporary. One
// that calls by name need not: LLVM keeps values in those that it knows the callee to leave alone.
#pragma once

#include "rewriter/dataflow/headroom.h"
#include "rewriter/dataflow/liveness.h"

namespace restep::analysis {

/// For one thread. It is quickest when asked in order of position.
class Clobbers {
public:
  explicit Clobbers(const Program &program)
      : program(program), liveness(program, Window::Width::wide, Liveness::Calls::conventional) {}

  /// The registers that neither the function nor a caller needs, in the lanes active at `at`.
  isa::RegisterSet freeAt(Pos at);
  /// Whether the memory at the stack pointer is free throughout the function at `at`.
  bool isFramelessLeaf(Pos at);
  /// The VGPRs that exist in whichever kernel calls the function at `at`.
  unsigned certainVgprs(Pos at);

private:
  void moveTo(Pos at);
  isa::RegisterSet keptByCallers();

  const Program &program;
  Liveness liveness;
  uint32_t function = ~0U;
  std::optional<NamedRegisters> registers;
  isa::RegisterSet allowed;
  bool isLeaf = false;
};

} // namespace restep::analysis
