// Learns an opcode's operands from LLVM's disassembler, by changing one field at a time and
// watching which register changes.
#pragma once

#include "rewriter/isa/generator/families.h"

#include <optional>
#include <string>

namespace restep::isa::generator {

struct ProbedOp {
  std::string name;
  OpInfo info;
};

/// Nothing if LLVM knows no such opcode.
std::optional<ProbedOp> probe(const FamilyLayout &layout, unsigned opcode);

/// Adds what LLVM's descriptions leave out or get wrong, and the class.
void completeTraits(ProbedOp &op);

} // namespace restep::isa::generator
