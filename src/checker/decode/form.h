// Decoding without asking LLVM about every instruction.
//
// Most instructions differ from thousands of others only in register numbers and constants. Putting
// a stand-in in each such field gives the *form*, which LLVM decodes once. Every field has a
// stand-in of its own, so the result also shows which operand comes from which field:
//
//   v_add_f32 v7, s3, v200   ->   v_add_f32 v16, s8, v24
#pragma once

#include "checker/decode/decoder.h"
#include "checker/decode/encoding.h"

namespace restep::mc {

/// The form of the instruction that starts with `words`. The words past its end are zero.
Words formOf(Words words, Shape shape);
inline Words formOf(Words words) { return formOf(words, shapeOf(words)); }

/// `words` with zeros where they name a register.
Words withoutRegisters(Words words);

/// Whether it is s_delay_alu or a branch, of which all immediates have one form.
constexpr bool hasFreeImmediate(uint32_t word) {
  return (word >> 16 == 0xBF87) | ((word >> 16) - 0xBFA0 < 7);
}

/// A key for a cache in front of formOf(). It is made from tables, since the formats follow each
/// other in an order that no processor predicts.
class FormKeys {
public:
  struct Key {
    uint64_t head = 0;
    uint32_t tail = 0;

    bool operator==(const Key &) const = default;
  };

  static const FormKeys &get();

  [[gnu::always_inline]] Key of(const Words &words) const {
    const Row &row = rows[words[0] >> 23];
    const uint64_t head = words[0] | uint64_t{words[1]} << 32;
    Key key{row.head.reduce(head & ~uint64_t{hasFreeImmediate(words[0]) * 0xFFFFu}),
            row.tail.reduce(words[2])};
#pragma GCC unroll 4
    for (auto [mask, table, low] : row.codes)
      key.head |= uint64_t{standIns[table + (head >> low & mask)]} << low;
    return key;
  }
  /// Whether every instruction with the same key has the same form and shape.
  bool identify(const Words &words) const;

private:
  template <typename Word> struct Masks {
    /// Of each VGPR's number, only whether it is 0 is left, in its top bit.
    Word reduce(Word word) const {
      return (word & kept) | ((((word & belowTops) + belowTops) | word) & tops);
    }
    Word kept = 0, belowTops = 0, tops = 0;
  };
  /// A field whose stand-in is looked up.
  struct Code {
    uint16_t mask = 0, table = 0;
    uint8_t low = 0;
  };
  /// For one value of the top nine bits.
  struct alignas(64) Row {
    Masks<uint64_t> head;
    Masks<uint32_t> tail;
    std::array<Code, 4> codes;
    uint8_t words = 0;
  };

  FormKeys();

  std::array<Row, 512> rows;
  /// A table of 512 for each kind of field, and scale.
  std::array<uint16_t, 8 * 512> standIns{};
};

class Form {
public:
  /// Where the number of one of the sample's operands lies in an instruction of this form.
  struct Source {
    uint16_t base = 0;
    uint8_t word = 0, shift = 0, mask = 0, scale = 0;

    unsigned in(const Words &words) const { return base + (words[word] >> shift & mask) * scale; }
  };

  /// `form` comes from formOf(). False if LLVM rejects it, or a stand-in became no operand: then
  /// each instruction of the form has to be decoded by itself.
  bool decode(Decoder &decoder, const Words &form);
  /// Makes this the form of one instruction only. False if LLVM rejects it.
  bool decodeExactly(Decoder &decoder, const Words &words);

  /// What Decoder::decode() gives for an instruction of this form.
  Instruction instantiate(const Words &words) const;
  /// One of its operands.
  Operand operandIn(const Words &words, size_t index) const;

  Instruction sample;
  llvm::SmallVector<Source, 6> sources; ///< One for each operand.
  bool isExact = false;
};

} // namespace restep::mc
