// What each register operand of an opcode is for.
//
// LLVM's public tables give an operand's register class, and whether it is a result or tied to one,
// but not its name. Within one format the operands always come in the same order, so that is
// enough.
#pragma once

#include "checker/decode/instruction.h"

#include <optional>

namespace restep::mc {

struct RegisterOperand {
  unsigned index = 0; ///< In the MCInst.
  unsigned bits = 0;
  bool vector = false, defined = false;
  int tiedTo = -1;
  /// Nothing for an operand that only repeats a result.
  std::optional<Role> role;
  uint8_t part = 0;
};

/// Fills in `role` and `part`, from the format and the mnemonics of `instruction`.
void assignRoles(const Instruction &instruction, llvm::MutableArrayRef<RegisterOperand> operands);

} // namespace restep::mc
