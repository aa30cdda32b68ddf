// Whether anything can still read the value that a register holds.
#pragma once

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
  /// An address in any register. Only arithmetic and memory accesses through it count.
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
  static constexpr size_t pageSize = 256;
  using Page = std::array<uint16_t, pageSize>;
  using Marks = std::vector<std::unique_ptr<Page>>;

  bool writes(uint32_t function, Register name);

  const Program &program;
  /// For each register, interest and block, a bit for each state of a search that found no reader.
  std::unordered_map<uint32_t, Marks> deadStates;
  std::vector<llvm::SmallVector<BlockId, 0>> blocksOf;
  llvm::DenseMap<uint32_t, std::bitset<registerCount>> written;
};

} // namespace restep::verify
