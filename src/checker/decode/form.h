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
