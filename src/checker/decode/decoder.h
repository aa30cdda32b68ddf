// LLVM's gfx1250 decoder and printer, made safe for any bytes and complete for real code.
#pragma once

#include "checker/decode/instruction.h"

#include <memory>
#include <optional>
#include <string>

namespace restep::mc {

/// One thread uses a decoder at a time. LLVM is set up on the first call, not on construction.
class Decoder {
public:
  Decoder();
  ~Decoder();
  Decoder(Decoder &&) noexcept;
  Decoder &operator=(Decoder &&) noexcept;

  /// Decodes the instruction at the start of `bytes`. If there is none, the result is false and
  /// only `size` and `words` are set: `size` is how far to skip so as not to land inside it, at
  /// least 4 unless fewer bytes are left.
  bool decode(Bytes bytes, Instruction &instruction);
  std::optional<Instruction> decode(Bytes bytes);

  /// Assembly as LLVM prints it, with 16-bit halves named and VGPRs before their bank is added.
  /// What did not decode is shown as `.long` words.
  std::string text(const Instruction &instruction);

private:
  struct Llvm;
  Llvm &state();
  std::unique_ptr<Llvm> lazy;
};

} // namespace restep::mc
