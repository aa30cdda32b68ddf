// Typed encoders for the instructions that restep generates.
#pragma once

#include "rewriter/isa/instruction.h"

#include <initializer_list>

namespace restep::isa {

/// Any instruction, from its operands in the order of OpInfo::fields. At most one is a literal.
Inst make(Op op, std::initializer_list<Operand> operands = {});
/// A SOPP or SOPK instruction, or an LDS access with its offset.
Inst withImm16(Op op, uint16_t immediate, std::initializer_list<Operand> operands = {});

/// Modifier bits of VOP3.
namespace vop3 {
constexpr unsigned absBit = 8, opSelBit = 11, clampBit = 15, omodBit = 59, negBit = 61;
} // namespace vop3

/// Integer results saturate.
Inst saturating(Inst inst);
/// A 16-bit source is the upper half of its register.
Inst withHighHalf(Inst inst, unsigned source);
Inst withAbsolute(Inst inst, unsigned source);
Inst withNegated(Inst inst, unsigned source);
/// Moves the first source of `original`, a VOP3 instruction with DPP, across lanes as it does.
Inst moveWithDppOf(const Inst &original, const Operand &destination, const Operand &source);

/// To and from the lane's private memory, at `offset` from the SGPR `base`, which may be null.
Inst privateStore(const Operand &data, const Operand &base, uint32_t offset);
Inst privateLoad(const Operand &data, const Operand &base, uint32_t offset);

/// Adds to an SGPR pair and leaves SCC alone. It takes 2 words if `shortForm`, which needs an
/// addend from 0 to 2^31 - 1, and otherwise 3.
Inst addToPair(const Operand &pair, int64_t addend, bool shortForm = false);

constexpr uint32_t nopWord = 0xbf800000, codeEndWord = 0xbf9f0000;

/// Whether a direct branch that ends at address 0 reaches `distance` bytes.
constexpr bool branchReaches(int64_t distance) {
  return distance >= -0x20000 && distance < 0x20000;
}
/// `distance` counts bytes from the end of the branch.
Inst branch(Op op, int64_t distance);
Op oppositeBranch(Op conditional);

Inst switchBanks(uint8_t from, uint8_t to);

/// A bit field of a hardware register.
struct HardwareField {
  static constexpr unsigned mode = 1, schedulingMode = 26;
  static HardwareField of(const Inst &inst) {
    return {inst.bits(0, 6), inst.bits(6, 5), inst.bits(11, 5) + 1};
  }
  uint16_t encoded() const { return id | offset << 6 | (size - 1) << 11; }
  uint32_t mask() const { return static_cast<uint32_t>(((uint64_t{1} << size) - 1) << offset); }

  unsigned id, offset, size;
};
constexpr HardwareField fp16Overflow = {HardwareField::mode, 23, 1};

bool writesMode(const Inst &inst);

/// What an instruction can wait for.
enum class Counter : uint8_t {
  vectorLoad,
  lds,
  scalarLoad,
  translation,  ///< XCNT: addresses not yet translated, whose instructions may be replayed.
  valuResult,   ///< va_vdst.
  memorySource, ///< vm_vsrc: VGPRs that a memory instruction has yet to read.
  /// No real counter: the operands of a transcendental, which are busy for one more VALU slot.
  transcendental,
};
constexpr unsigned counterCount = 7;

/// Waits until `counter` is 0.
Inst waitFor(Counter counter);
bool drains(const Inst &inst, Counter counter);

/// va_vdst counts no more than this, so that a wait for as many is no wait.
constexpr unsigned mostValuResults = 15;
Inst waitForValuResults(unsigned left);
/// How many VALU results an instruction lets stay unfinished.
unsigned valuResultsLeftBy(const Inst &inst);
/// Waits until every scalar instruction has written its result.
Inst waitForScalarResults();

/// The same, and for what vector instructions write to SGPRs.
Inst waitForSgprWrites();

/// Only some instructions may come directly after it. v_nop is one of them.
inline bool needsSafeFollower(Op op) {
  return op == Op::v_perm_pk16_b4_u4 || op == Op::v_perm_pk16_b6_u4 || op == Op::v_perm_pk16_b8_u4;
}

/// The three instructions with which a gfx12.5 kernel should start. They write s[64:65].
std::array<Inst, 3> entryPrologue();

} // namespace restep::isa
