// New code as a list of differences from the old, so that plain runs are copied and never stored.
#pragma once

#include "rewriter/cfg/text.h"
#include "support/image.h"

#include <llvm/Support/MathExtras.h>

namespace restep::layout {

using analysis::Pos;
using Words = llvm::SmallVector<uint32_t, 12>;

/// Instruction prefetch runs this far past the last instruction, so code ends with as much padding.
constexpr uint64_t tailBytes = 384, tailAlignment = 128, kernelAlignment = 256;

inline ArrayRef<uint32_t> wordsOf(const isa::Inst &inst) { return {inst.words.data(), inst.size}; }

inline void append(Words &words, const isa::Inst &inst) {
  for (uint32_t word : wordsOf(inst))
    words.push_back(word);
}

inline Words wordsOf(ArrayRef<isa::Inst> code) {
  Words words;
  for (const isa::Inst &inst : code)
    append(words, inst);
  return words;
}

/// A recipe for a stretch of output.
class Splices {
public:
  explicit Splices(const analysis::Text &text) : file(text.bytesAt(0)) {}

  /// Old code, as it is.
  void copy(Pos begin, Pos end);
  void add(ArrayRef<uint32_t> added);
  void add(const isa::Inst &inst) { add(wordsOf(inst)); }
  void fill(uint32_t word, size_t count);
  /// Changes the word at `offset`, which may be yet to come. In order of offset; a later patch
  /// of the same word wins.
  void patch(uint32_t offset, uint32_t word) { patches.emplace_back(offset, word); }
  /// In words.
  uint32_t size() const { return total; }

  /// Moves the recipe to `image`, in parts that suit one thread each.
  void appendTo(Image &image) &&;

private:
  struct Part {
    enum class Kind : uint8_t { old, added, repeated } kind;
    uint32_t source, count; ///< A position, an index into `words`, or the word itself.
  };

  void push(Part part);
  void write(ArrayRef<Part> some, uint32_t offset, uint8_t *out) const;

  const uint8_t *file;
  std::vector<Part> parts;
  std::vector<uint32_t> words;
  std::vector<std::pair<uint32_t, uint32_t>> patches;
  uint32_t total = 0;
};

} // namespace restep::layout
