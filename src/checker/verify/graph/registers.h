// The physical registers that an instruction touches, which depend on the mode it runs in.
#pragma once

#include "checker/verify/graph/instruction.h"
#include "formats/elf/kernel.h"

namespace restep::verify {

/// Scalar registers go by their operand codes, with SCC among them. VGPRs follow.
using Register = uint16_t;
constexpr Register sgprCount = 106, returnAddress = 30, stackPointer = 32, scc = mc::code::scc,
                   firstVgpr = 256;
constexpr Register registerCount = firstVgpr + 1024;

std::string registerName(Register name);

/// Whether LLVM's calling convention lets a function change it, and passes nothing in it.
bool isCallerSaved(Register name);
/// Whether that convention has a function leave it as it was.
bool isCalleeSaved(Register name);

/// The bits of a value that are the same on every path.
struct Bits {
  uint32_t zeros = 0, ones = 0;

  static Bits of(uint32_t value) { return {~value, value}; }
  uint32_t unknown() const { return ~(zeros | ones); }
};

/// What is known of the wave's mode at one instruction, over all paths to it.
struct Mode {
  uint8_t banks = 0;        ///< As s_set_vgpr_msb has them.
  uint8_t unknownBanks = 0; ///< Both bits of each field that differs by path. These are 0 above.
  bool mayReplay = false;   ///< Multi-group XNACK replay, in which software protects sources.
  bool mayBeExpert = false;
  uint8_t floats = 0; ///< The rounding and denormal fields, where they are known.
  uint8_t unknownFloats = 0xFF;

  static Mode atEntryOf(const object::Descriptor &descriptor);
  /// `written` is what is known of the value that an s_setreg writes.
  Mode after(const Instruction &instruction, Bits written) const;
  Mode after(const Instruction &instruction) const;
  Mode joined(Mode other) const;
  auto operator<=>(const Mode &) const = default;
};

struct Access {
  Register first = 0, count = 1;
  mc::Role role = mc::Role::implied;
  bool read = false, written = false;
  /// Nothing of the old value is left, in the lanes that are active.
  bool overwritten = false;

  unsigned end() const { return first + count; }
  bool isVector() const { return first >= firstVgpr; }
  bool covers(Register name) const { return name >= first && name < end(); }
  bool overlaps(const Access &other) const { return first < other.end() && other.first < end(); }
};
using Accesses = llvm::SmallVector<Access, 8>;

/// Everything that the instruction may touch, SCC and EXEC included.
Accesses accessesOf(const Instruction &instruction, Mode mode);

/// A bit for each 16 VGPRs among `count` from `first`. Accesses overlap only if these do.
inline uint64_t vgprGroups(unsigned first, unsigned count) {
  const unsigned span = (first % 16 + count - 1) / 16;
  return span < 63 ? std::rotl((uint64_t{2} << span) - 1, first / 16) : ~uint64_t{0};
}

inline uint64_t vgprGroupsOf(const Access &access) {
  return access.isVector() ? vgprGroups(access.first - firstVgpr, access.count) : 0;
}

/// The groups of all that accessesOf() would give, for a fraction of its cost.
inline uint64_t vgprGroupsOf(const Instruction &instruction, Mode mode) {
  uint64_t groups = mode.unknownBanks || instruction->sample.indexed ? ~uint64_t{0} : 0;
  for (auto [source, dwords, shift, isWritten] : instruction->vectors)
    groups |= vgprGroups(source.in(instruction.words) + 256 * (mode.banks >> shift & 3), dwords);
  return groups;
}

} // namespace restep::verify
