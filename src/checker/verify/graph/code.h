// The executable sections of one object, readable as instructions at any word.
#pragma once

#include "checker/verify/graph/bitmap.h"
#include "checker/verify/graph/registers.h"
#include "formats/elf/code_object.h"
#include "support/large_vector.h"

namespace restep::verify {

/// For each section of `from`, its counterpart in `to` or null. Sections keep their names and
/// order, but some may be dropped or added.
std::vector<const object::Section *> matchSections(const object::CodeObject &from,
                                                   const object::CodeObject &to);

/// Gives the sections of a relocatable `output` the addresses that they have in `input`.
void adoptAddresses(object::CodeObject &output, const object::CodeObject &input);

/// Where a descriptor holds the distance to its entry.
inline uint64_t entryFieldOf(const object::Kernel &kernel) {
  return kernel.descriptorAddress + offsetof(object::Descriptor, entryOffset);
}

bool usesGot(const object::Relocation &relocation);
/// Whether the relocation gives a distance from its own place, rather than an address.
bool isPcRelative(const object::Relocation &relocation);
/// The address that a relocation refers to, if it lies in this object.
std::optional<uint64_t> targetOf(const object::Relocation &relocation);

/// Whether it tells an unwind table where a function lies, which gives no code a pointer to it.
bool describesFrame(const object::CodeObject &object, const object::Relocation &relocation);
/// Whether it fills in a table of offsets to code. Its target then lies past a function's entry, by
/// the slot's distance from the start of the table.
bool isInOffsetTable(const object::CodeObject &object, const object::Relocation &relocation);
/// Whether a symbol in the code stands for a place where execution may start.
bool isEntrySymbol(const object::Symbol &symbol);

/// An instruction in its place.
///
/// A far jump is one node too, with the flow of a jump or call: s_get_pc_i64, constants added to
/// it, and s_set_pc_i64 or an s_swap_pc_i64 that links in the same pair. Its parts may be strung
/// together by s_branch, as when many sites share one gateway.
struct Node : Instruction {
  Pos at = noPos;
  Pos next = noPos;   ///< Also where a call returns to.
  Pos target = noPos; ///< Of a direct jump, branch or call that stays in the code.
  Flow flow = Flow::next;

  bool isCall() const { return flow == Flow::call || flow == Flow::indirectCall; }
  bool isIndirect() const { return flow == Flow::indirectJump || flow == Flow::indirectCall; }
  bool hasTarget() const { return flow >= Flow::jump && flow <= Flow::call; }
  bool isFar() const { return flow != Flow::next && form->isGetPc; }
  /// A filler, or a jump that is sure to lead to more code.
  bool computesNothing() const {
    return form->filler != Filler::no || (flow == Flow::jump && target != noPos);
  }
  /// The node after one that does not branch.
  Pos following() const { return flow == Flow::jump ? target : next; }
};

class Code {
public:
  /// The PC-relative relocations of a relocatable object are applied, as a linker would.
  /// It remembers the forms in its first `rememberedWords`, at two bytes for each.
  Code(const object::CodeObject &object, DecodeCache &cache, Pos rememberedWords = noPos);

  /// A word of padding follows each section that no other follows at once.
  Pos size() const { return wordCount; }
  /// noPos unless a word of the code starts there.
  Pos find(uint64_t address) const;
  bool contains(uint64_t address) const { return find(address & ~uint64_t{3}) != noPos; }
  uint64_t addressOf(Pos at) const;
  /// Up to the end of its section.
  Bytes bytesFrom(Pos at) const {
    const Part &part = partOf(at);
    return part.bytes.drop_front(std::min(size_t{at - part.first} * 4, part.bytes.size()));
  }

  [[gnu::always_inline]] Node operator[](Pos at) const {
    Instruction instruction = instructionAt(at);
    Node node{instruction, at, at + instruction->words, noPos, instruction->flow};
    if (node.hasTarget() || instruction->isGetPc)
      findTarget(node);
    return node;
  }
  [[gnu::always_inline]] const Form &formAt(Pos at) const {
    const uint16_t known = at < forms.size() ? forms[at] : 0;
    return known ? cache.formNumbered(known) : findForm(at);
  }
  /// Marks the instructions from `at` on, up to one that is notable or runs into a known start.
  /// Returns that one.
  Pos passPlain(Pos at, Bitmap &starts, Bitmap &bankSwitches) const;
  [[gnu::always_inline]] Instruction instructionAt(Pos at) const {
    return Instruction::of(formAt(at), wordsAt(bytesFrom(at)));
  }
  /// Saves decoding `words` that are known to be those at `from` in `other`.
  void shareForms(Pos at, const Code &other, Pos from, Pos words);
  /// Where a direct jump, branch or call goes, even if that is outside the code.
  uint64_t targetAddressOf(const Node &node) const;
  /// The instructions that make up a node.
  llvm::SmallVector<Pos, 4> partsOf(const Node &node) const;

  const object::CodeObject &object;
  DecodeCache &cache;

private:
  struct Part {
    uint64_t address = 0;
    Bytes bytes;
    Pos first = 0, words = 0;
  };
  struct FarJump {
    uint64_t target = 0;
    bool calls = false;
    llvm::SmallVector<Pos, 4> parts;
  };

  const Part *partAt(uint64_t address) const;
  const Part &partOf(Pos at) const {
    return at - recent->first < recent->words ? *recent : seek(at);
  }
  const Part &seek(Pos at) const;

  const Form &findForm(Pos at) const;
  void findTarget(Node &node) const;
  std::optional<FarJump> farJumpAt(const Node &getPc) const;

  std::vector<Part> parts;
  mutable const Part *recent = nullptr;
  std::deque<ByteVector> linked;
  Pos wordCount = 0;
  /// Form::number of what was decoded at each word.
  mutable ZeroedArray<uint16_t> forms;
};

} // namespace restep::verify
