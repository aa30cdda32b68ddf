// Everything that makes an address: kernels, symbols, relocations and reads of the PC.
//
// The same bits are always right as data. Different bits are right where only jumps see them, and
// then lead to the counterpart. Wherever the same bits may be jumped to, the old address has to
// lead there. That a place leads to another is shown by handing the two to the aligner.
#pragma once

#include "checker/verify/align/aligner.h"
#include "checker/verify/graph/liveness.h"
#include "checker/verify/graph/values.h"

namespace restep::verify {

/// The value by which each function is known in the output. Pointers to it may be compared.
class Pointers {
public:
  void add(uint64_t before, uint64_t after, Pair from, Findings &findings);

private:
  llvm::DenseMap<uint64_t, uint64_t> values;
};

/// Compares kernels, symbols and relocations.
class Roots {
public:
  Roots(Aligner &aligner, Pointers &pointers)
      : aligner(aligner), pointers(pointers), input(aligner.input), output(aligner.output),
        findings(aligner.findings) {}

  void require();
  /// When all is lined up: relocations in the code moved with their instructions.
  void checkPatchedCode();

private:
  void compareSymbols(ArrayRef<object::Symbol> before, ArrayRef<object::Symbol> after);
  void compareSymbol(const object::Symbol &before, const object::Symbol &after);
  void compareRelocations();
  void compareTargets(uint64_t before, uint64_t after, uint64_t place);

  Aligner &aligner;
  Pointers &pointers;
  const Program &input, &output;
  Findings &findings;
  /// The places of absolute relocations in the code, before and after.
  std::vector<std::pair<uint64_t, uint64_t>> patchedCode;
};

/// Compares what is made from the PC.
class PcValues final : Counterparts {
public:
  PcValues(Aligner &aligner, Pointers &pointers, bool pinsEntries)
      : aligner(aligner), pointers(pointers), input(aligner.input), output(aligner.output),
        findings(aligner.findings), values(input), liveness(input), pinsEntries(pinsEntries),
        plainSums(input.code.size()) {}

  /// Requires the targets of the indirect jumps that the aligner has passed since the last call.
  void followJumps();
  /// Follows the values that it has passed since the last call, to whatever sees them.
  void followValues();

private:
  std::optional<uint64_t> pcOf(Pos at) const override;
  std::optional<Instruction> stepOf(const Node &node) const override;

  bool followJump(Pair jump);
  void followRead(PcRead read);
  void followResult(const Node &node, Register name);
  void judge(const Node &node, Register name, uint64_t before, uint64_t after);
  void judgeSameBits(const Node &node, Register name, uint64_t address);
  Reader observerOf(const Node &node, Register name, Interest interest = Interest::address);
  Reader dataUseOf(Pos start, Register name);

  Aligner &aligner;
  Pointers &pointers;
  const Program &input, &output;
  Findings &findings;
  Values values;
  Liveness liveness;
  bool pinsEntries;
  Bitmap plainSums; ///< Those that were followed together with their s_get_pc_i64.
  llvm::DenseMap<Pos, uint64_t, ByLocality> pcs;
  size_t readsIndexed = 0, readsFollowed = 0, jumpsFollowed = 0, sumsFollowed = 0;
  std::vector<Pair> waitingJumps;
  std::vector<std::pair<Pos, Register>> results;
  llvm::DenseSet<std::pair<Pos, Register>> seenResults;
};

/// The bytes that the program has at an address, as far as its section goes.
Bytes bytesAt(const Program &program, uint64_t address, uint64_t size);

/// Requires that the old address of an entry still leads to it.
void requirePinned(Aligner &aligner, Pos entry, StringRef why,
                   Verdict otherwise = Verdict::differs);

} // namespace restep::verify
