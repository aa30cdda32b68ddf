// Registers, operands and VGPR banks.
//
// One numbering serves throughout: the hardware's 9-bit source code, with VGPRs running on past
// 511 so that each of the 1,024 physical ones has its own number.
#pragma once

#include "rewriter/isa/schema.h"

#include <algorithm>
#include <array>
#include <bit>
#include <optional>

namespace restep::isa {

constexpr unsigned sgprCount = 106, vgprCount = 1024, bankSize = 256;

namespace code {
constexpr uint16_t vcc = 106, ttmp0 = 108, null = 124, m0 = 125, exec = 126, zero = 128;
constexpr uint16_t scratchBaseLo = 230, scratchBaseHi = 231;
constexpr uint16_t dpp8 = 233, dpp8FetchInactive = 234, dpp16 = 250;
constexpr uint16_t vccZero = 251, execZero = 252, scc = 253, literal64 = 254, literal = 255;
constexpr uint16_t vgpr0 = 256;
} // namespace code

/// Consecutive registers, or a constant.
struct Operand {
  uint16_t code = code::null;
  uint8_t count = 1;
  /// Set for a VGPR whose bank is not known. `code` then names it as if the bank were 0, and it
  /// keeps its meaning only in this role.
  Role unknownBank = Role::none;
  uint32_t literal = 0;

  bool hasUnknownBank() const { return unknownBank != Role::none; }
  bool isVgpr() const { return code >= code::vgpr0; }
  /// An SGPR, or a scalar register with a name, such as M0.
  bool isScalarRegister() const { return code < code::zero && code != code::null; }
  bool isRegister() const { return isVgpr() || isScalarRegister() || code == code::scc; }
  unsigned vgpr() const { return code - code::vgpr0; }
  unsigned end() const { return code + count; }

  Operand slice(unsigned first, unsigned length) const {
    return {static_cast<uint16_t>(code + first), static_cast<uint8_t>(length), unknownBank};
  }
  Operand operator[](unsigned index) const { return slice(index, 1); }

  /// The value of a constant, as a 32-bit operand.
  std::optional<uint32_t> constant() const;
  bool mayOverlap(const Operand &other) const {
    if (unknownBank == other.unknownBank)
      return code < other.end() && other.code < end() && isRegister() && other.isRegister();
    return isVgpr() && other.isVgpr() &&
           (unsigned(other.code - code) % bankSize < count ||
            unsigned(code - other.code) % bankSize < other.count);
  }
  /// A bit for each 16 VGPRs that it may touch. Operands overlap only if these do.
  uint64_t vgprGroups() const {
    if (!isVgpr() || hasUnknownBank())
      return isVgpr() ? ~uint64_t{0} : 0;
    const unsigned first = vgpr() / 16, last = (vgpr() + count - 1) / 16;
    return std::rotl((uint64_t{2} << ((last - first) & 63)) - 1, first);
  }

  bool operator==(const Operand &) const = default;
};

constexpr Operand sgpr(unsigned index, unsigned count = 1) {
  return {static_cast<uint16_t>(index), static_cast<uint8_t>(count)};
}
constexpr Operand vgpr(unsigned index, unsigned count = 1) {
  return sgpr(code::vgpr0 + index, count);
}
/// An inline constant if there is one for the value, and a literal otherwise.
Operand imm(uint32_t value);
Operand immFloat(float value);

constexpr Operand m0 = {code::m0}, scc = {code::scc}, vcc = {code::vcc, 2};

/// The bank of each role, as s_set_vgpr_msb packs them, where it is known.
struct Banks {
  uint8_t value = 0, known = 0xff;

  static constexpr Banks unknown() { return {0, 0}; }
  static constexpr unsigned shiftOf(Role role) { return 2 * static_cast<unsigned>(role); }
  bool knows(Role role) const { return (known >> shiftOf(role) & 3) == 3; }
  unsigned of(Role role) const { return value >> shiftOf(role) & 3; }
  void set(Role role, unsigned bank) {
    value = (value & ~(3U << shiftOf(role))) | bank << shiftOf(role);
    known |= 3U << shiftOf(role);
  }
  /// Whether no role is known to differ between the two.
  bool agreesWith(Banks other) const { return !((value ^ other.value) & known & other.known); }
  bool operator==(const Banks &) const = default;
};

class RegisterSet {
public:
  /// Tuples may run a little past the last VGPR.
  static constexpr unsigned capacity = code::vgpr0 + vgprCount + 64;

  static RegisterSet all() {
    RegisterSet set;
    set.words.fill(~uint64_t{0});
    return set;
  }

  bool has(unsigned code) const { return words[code / 64] >> code % 64 & 1; }
  /// Adds every register that `operand` may be.
  void add(const Operand &operand) {
    forEachWord(operand, [&](unsigned word, uint64_t mask) { words[word] |= mask; });
  }
  /// Removes the registers that `operand` certainly is.
  void remove(const Operand &operand) {
    if (!operand.hasUnknownBank())
      forEachWord(operand, [&](unsigned word, uint64_t mask) { words[word] &= ~mask; });
  }
  bool overlaps(const Operand &operand) const {
    uint64_t found = 0;
    forEachWord(operand, [&](unsigned word, uint64_t mask) { found |= words[word] & mask; });
    return found;
  }
  /// Adds the codes from `first` up to `end`.
  void addRange(unsigned first, unsigned end);
  void copyVgprsFrom(const RegisterSet &other) {
    std::copy(other.words.begin() + firstVgprWord, other.words.end(),
              words.begin() + firstVgprWord);
  }
  /// One more than the highest code from `first` up to `end` in the set, or `first` if none is.
  unsigned endWithin(unsigned first, unsigned end) const;
  /// The first code from `code` on that is not in the set, or else `capacity`.
  unsigned nextAbsent(unsigned code) const;

  bool empty() const { return *this == RegisterSet(); }
  /// Returns whether the set grew.
  bool merge(const RegisterSet &other) {
    uint64_t added = 0;
    for (size_t index = 0; index < words.size(); ++index) {
      added |= other.words[index] & ~words[index];
      words[index] |= other.words[index];
    }
    return added;
  }
  void intersect(const RegisterSet &other) {
    for (size_t index = 0; index < words.size(); ++index)
      words[index] &= other.words[index];
  }
  void subtract(const RegisterSet &other) {
    for (size_t index = 0; index < words.size(); ++index)
      words[index] &= ~other.words[index];
  }
  bool operator==(const RegisterSet &) const = default;

private:
  static constexpr unsigned firstVgprWord = code::vgpr0 / 64;

  /// An operand has at most 32 registers, so in each bank it lies within two words.
  template <typename Visit> static void forEachWord(const Operand &operand, Visit visit) {
    uint64_t ones = (uint64_t{1} << operand.count) - 1;
    unsigned word = operand.code / 64, shift = operand.code % 64;
    for (unsigned banks = operand.hasUnknownBank() ? 4 : 1; banks--; word += bankSize / 64) {
      visit(word, ones << shift);
      if (shift + operand.count > 64)
        visit(word + 1, ones >> (64 - shift));
    }
  }

  std::array<uint64_t, capacity / 64> words{};
};

} // namespace restep::isa
