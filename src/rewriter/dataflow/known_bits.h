// The bits of a register that the instructions before its use settle, as a mask does.
#pragma once

#include "rewriter/cfg/graph.h"

#include <llvm/Support/KnownBits.h>

namespace restep::analysis {

/// Of a 32-bit operand of the instruction at `at`, where `banks` are in force. Whatever lies too
/// far back is unknown.
llvm::KnownBits knownBitsOf(const Text &text, const Graph &graph, Pos at,
                            const isa::Operand &operand, isa::Banks banks);

} // namespace restep::analysis
