// Every gfx1250 opcode, under the name that LLVM prints for it.
#pragma once

#include "rewriter/isa/schema.h"

#include <cstddef>

namespace restep::isa {

/// Each pair of dual operations also has a value, but no name.
enum class Op : uint16_t {
#include "isa/opcodes.inc"
};

extern const OpInfo opTable[];
extern const size_t opCount;

inline const OpInfo &infoOf(Op op) { return opTable[static_cast<size_t>(op)]; }

inline bool isScalarAlu(Family family) { return family >= Family::sop1 && family <= Family::sopk; }
inline bool isVectorAlu(Family family) { return family >= Family::vop1 && family <= Family::vopd3; }
/// Flat, scratch, global and buffer instructions: those that translate a vector of addresses.
inline bool isVectorMemory(Family family) {
  return family >= Family::flat && family <= Family::buffer;
}
inline bool isMemory(Family family) { return family == Family::smem || family >= Family::ds; }

} // namespace restep::isa
