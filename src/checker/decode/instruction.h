// A decoded gfx1250 instruction, free of LLVM's types.
//
// Forms that differ only in how they are encoded look alike here. `v_cndmask_b32` has its mask as
// src2 and `v_cmp_*` its result as sdst, even where VCC is implied. `v_fmac_*`, `v_fmamk_*` and
// `v_fmaak_*` have the three sources of an FMA, in that order.
#pragma once

#include "support/bytes.h"

#include <llvm/ADT/SmallVector.h>

#include <array>

namespace restep::mc {

enum class Format : uint8_t {
  invalid,
  sopp,
  sopc,
  sop1,
  sopk,
  sop2,
  smem,
  vop1,
  vop2,
  vopc,
  vop3,
  vop3p,
  vop3px2, ///< A scale prefix and its WMMA.
  vopd,
  vopd3,
  ds,
  flat,
  scratch,
  global,
  buffer,
  tensor,
};

constexpr bool isScalarAlu(Format format) {
  return format >= Format::sopp && format <= Format::sop2;
}
constexpr bool isVectorAlu(Format format) {
  return format >= Format::vop1 && format <= Format::vopd3;
}
/// Flat, scratch, global and buffer instructions.
constexpr bool isVectorMemory(Format format) {
  return format >= Format::flat && format <= Format::buffer;
}

/// Operand codes beyond s0 to s105.
namespace code {
constexpr unsigned vcc = 106, vccHi = 107, ttmp0 = 108, null = 124, m0 = 125, exec = 126,
                   execHi = 127;
constexpr unsigned scratchBaseLo = 230, scratchBaseHi = 231, sharedBase = 235, sharedLimit = 236,
                   privateBase = 237, privateLimit = 238, vccz = 251, execz = 252, scc = 253;
constexpr unsigned literal64 = 254, literal = 255;
} // namespace code

enum class Role : uint8_t {
  vdst, ///< A vector result.
  sdst, ///< A scalar result, carry or lane mask.
  src0,
  src1,
  src2,
  scaleA,
  scaleB,
  vaddr,      ///< The vector address of any memory instruction, DS included.
  saddr,      ///< The scalar base or buffer descriptor of any memory instruction, SMEM included.
  soffset,    ///< Also the count register of a scalar prefetch.
  data0,      ///< What a store or atomic writes.
  data1,      ///< The second data operand of DS.
  ldsAddress, ///< Of an async load or store.
  group0,     ///< The four parts of a tensor descriptor.
  group1,
  group2,
  group3,
  implied, ///< M0, EXEC or VCC, used without being named.
};

enum class Kind : uint8_t {
  vgpr,
  sgpr,     ///< Any code below 128 but null: also VCC, a trap temporary, M0 or EXEC.
  null,     ///< Reads as zero and drops writes.
  special,  ///< A read-only value such as `src_scc` or `src_flat_scratch_base_lo`.
  constant, ///< Inline.
  literal,
};

/// Which field of `s_set_vgpr_msb` extends a VGPR number, in the order of its immediate.
enum class Bank : uint8_t { src0, src1, src2, dst, none };

struct Operand {
  /// Of a constant, as wide as the operand reads it. A literal is as encoded, not extended.
  uint64_t value = 0;
  /// The first VGPR before its bank is added, or else the operand code.
  uint16_t number = 0;
  Role role = Role::implied;
  Kind kind = Kind::null;
  Bank bank = Bank::none;
  uint8_t dwords = 1;
  uint8_t part = 0; ///< 1 in the second operation of a VOPD.
  bool read = false, written = false;
  /// A write that may keep some of the old value in an active lane: a 16-bit result, a conditional
  /// move, a DPP form and the like. It does not kill the register.
  bool partial = false;
  bool is16 = false, highHalf = false;

  bool isRegister() const { return kind == Kind::vgpr || kind == Kind::sgpr; }
  /// The register, given the low byte of the last `s_set_vgpr_msb`.
  unsigned physical(unsigned banks) const {
    if (bank == Bank::none)
      return number;
    return number + 256 * (banks >> 2 * static_cast<unsigned>(bank) & 3);
  }
};

/// Masks have bit 0 for src0. In a VOPD3, bits 3 to 5 of `neg` are for the second operation.
struct Modifiers {
  uint8_t neg = 0;
  uint8_t abs = 0; ///< In VOP3P this is `neg_hi`.
  uint8_t opSel = 0, opSelHi = 0, omod = 0;
  bool clamp = false;
};

struct Dpp {
  enum class Kind : uint8_t { none, dpp16, dpp8 } kind = Kind::none;
  uint8_t rowMask = 15, bankMask = 15;
  bool boundControl = false, fetchInactive = false;
  uint32_t control = 0; ///< For DPP8, eight lane numbers of three bits.
};

struct Instruction {
  /// Without `_e32`, `_e64` or `_dpp`. It lives as long as the process.
  StringRef mnemonic;
  StringRef secondMnemonic; ///< Of a VOPD.
  /// LLVM's opcode. Instructions that share it share their mnemonic, so it can key a cache.
  uint16_t opcode = 0;
  Format format = Format::invalid;
  uint8_t size = 0;
  bool readsExec = false, readsScc = false, writesScc = false, loads = false, stores = false;
  /// The `s_movrel*`, `v_movrel*` and `v_swaprel` families: M0 moves their registers.
  bool indexed = false;
  Modifiers modifiers;
  Dpp dpp;
  /// The 16 bits of SOPP and SOPK, sign-extended, or a memory instruction's offset field.
  int32_t immediate = 0;
  std::array<uint32_t, 4> words{}; ///< As they lie in the file, then zeros.
  llvm::SmallVector<Operand, 6> operands;

  const Operand *find(Role role, unsigned part = 0) const {
    for (const Operand &operand : operands)
      if (operand.role == role && operand.part == part)
        return &operand;
    return nullptr;
  }

  /// A field of the encoding, counted from bit 0 of the first word. It may not span two words.
  uint32_t bits(unsigned high, unsigned low) const {
    return words[low / 32] >> low % 32 & (~0u >> (31 - (high - low)));
  }
  bool bit(unsigned index) const { return bits(index, index); }
};

} // namespace restep::mc
