// What a rule works with: the instruction, scratch registers, and a list to add code to.
//
// Rules name physical registers and never wait for them. Saves, bank switches and waits are added
// when the replacement is made.
#pragma once

#include "rewriter/edit/pass.h"

namespace restep::edit {

class Replacement {
public:
  Replacement(Pass &pass, Pos at)
      : program(pass.program), settings(pass.settings), at(at), modes(program.modes.before(at)),
        original(program.text.decode(at, modes.banks)), scratch(pass.registers, at, pass.needs),
        pass(pass) {
    scratch.exclude(original);
    scratch.keepsWaves = !settings.cautious;
  }

  void emit(const isa::Inst &inst) { code.push_back(inst); }
  void emit(isa::Op op, std::initializer_list<isa::Operand> operands = {}) {
    emit(isa::make(op, operands));
  }

  bool isLiveBefore(const isa::Operand &registers) {
    return pass.registers.liveness.before(at).active.overlaps(registers);
  }
  bool isLiveAfter(const isa::Operand &registers) {
    return pass.registers.liveness.before(program.graph.blockAt(at), at + original.size)
        .active.overlaps(registers);
  }

  /// If both save the same VGPRs, and nothing between needs them, keeps only the first's saves and
  /// this one's restores.
  void shareSpillsWith(Replacement &earlier);
  /// Completes the code, and puts it in the function.
  Error make(Rule rule);

  const analysis::Program &program;
  const Settings &settings;
  const Pos at;
  const analysis::Modes modes;
  const isa::Inst original;
  analysis::Scratch scratch;
  llvm::SmallVector<isa::Inst, 8> code;
  /// The code goes in front of the original, which stays. It is complete as the rule wrote it.
  bool keepsOriginal = false;

private:
  Pass &pass;
};

} // namespace restep::edit
