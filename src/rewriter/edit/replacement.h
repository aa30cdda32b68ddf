// What a rule works with: the instruction, scratch registers, and a list to add code to.
//
// Rules name physical registers and never wait for them. `hazards` adds bank switches and waits.
#pragma once

#include "rewriter/edit/scratch.h"
#include "rewriter/errata/sites.h"
#include "rewriter/isa/encode.h"

namespace restep::rules {

class Replacement {
public:
  Replacement(analysis::Registers &registers, const Settings &settings, Pos at,
              analysis::Resources &needs)
      : program(registers.program), settings(settings), at(at), modes(program.modes.before(at)),
        original(program.text.decode(at, modes.banks)), scratch(registers, at, needs),
        liveness(registers.liveness) {
    scratch.exclude(original);
  }

  void emit(const isa::Inst &inst) { code.push_back(inst); }
  void emit(isa::Op op, std::initializer_list<isa::Operand> operands = {}) {
    emit(isa::make(op, operands));
  }

  bool isLiveBefore(const isa::Operand &registers) {
    return liveness.before(at).active.overlaps(registers);
  }
  bool isLiveAfter(const isa::Operand &registers) {
    return liveness.before(program.graph.blockAt(at), at + original.size)
        .active.overlaps(registers);
  }

  const analysis::Program &program;
  const Settings &settings;
  const Pos at;
  const analysis::Modes modes;
  const isa::Inst original;
  analysis::Scratch scratch;
  llvm::SmallVector<isa::Inst, 8> code;
  /// The code goes in front of the original, which stays.
  bool keepsOriginal = false;

private:
  analysis::Liveness &liveness;
};

/// Runs the rule, and wraps its code in whatever saves and restores its scratch registers.
Error apply(Rule rule, Replacement &site);

} // namespace restep::rules
