// Whether anything can still read the value that a register holds.
#pragma once

#include "checker/verify/graph/block_table.h"
#include "checker/verify/graph/program.h"

#include <unordered_map>

namespace restep::verify {

/// What a question is about.
enum class Interest : uint8_t {
  whole,
  activeLanes,   ///< Of a VGPR.
  multicastMask, ///< The low half of an SGPR, which a tensor load is not taken to read.
  /// An address in an SGPR. Jumps and prefetches do not count, nor do a callee's saves of it.
  address,
  /// The same, of code. What we cannot see is taken to call it, and so is no reader.
  codeAddress,
  /// An address in any register. Only arithmetic and memory accesses through it count,
  /// and only those that we can see.
  dataAddress,
};

struct Reader {
  Pos at = noPos; ///< noPos if there is none.
  /// Only code that we cannot see may read it, after this instruction has led there.
  bool isUnseen = false;

  explicit operator bool() const { return at != noPos; }
};

class Liveness {
public:
  /// Called for an instruction that reads the register. True if the caller takes it from there.
  using Excuse = llvm::function_ref<bool(const Node &, const Access &, Register)>;

  explicit Liveness(const Program &program) : program(program) {}

  /// An instruction that may read what `name` holds just before `start`. What an excuse has passed
  /// once is not met again, so all questions of one interest must bring the same.
  Reader readerOf(Pos start, Register name, Interest interest = Interest::whole,
                  Excuse excuse = nullptr);

private:
  class Search;
  struct Answers {
    BlockTable<uint16_t> searched;            ///< A bit for each state.
    llvm::DenseMap<uint64_t, Reader> readers; ///< Of those states that lead to one.
  };

  bool writes(uint32_t function, Register name);

  const Program &program;
  std::unordered_map<uint32_t, Answers> answers; ///< By register and interest.
  std::vector<llvm::SmallVector<BlockId, 0>> blocksOf;
  llvm::DenseMap<uint32_t, std::bitset<registerCount>> written;
};

} // namespace restep::verify
