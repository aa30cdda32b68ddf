// What a scalar register holds, found by searching backwards for the instructions that made it.
//
// A search passes through copies, also by way of VGPR lanes, however many there are. Whatever it
// cannot work out, or gives up on, counts as computed.
#pragma once

#include "checker/verify/graph/block_table.h"
#include "checker/verify/graph/program.h"
#include <llvm/ADT/DenseSet.h>

namespace restep::verify {

/// One dword, as if the object were loaded at address 0.
struct Value {
  enum class Part : uint8_t {
    constant,
    low,  ///< Of the address in `bits`, which is made from the PC.
    high, ///< Likewise.
    /// SCC after the lower half of `bits` was added to a low part, or taken from it. The upper half
    /// of `bits` is that part.
    carry,
    borrow,
    unaligned, ///< The output has no counterpart yet of an instruction that makes it.
  };
  Part part = Part::constant;
  uint64_t bits = 0;

  bool operator==(const Value &) const = default;
};

/// What may be in a register, over all paths.
struct Possible {
  llvm::SmallVector<Value, 2> values;
  bool isOpaque = false;     ///< It may come from memory, a caller or a callee.
  bool isComputed = false;   ///< It may come from arithmetic on something unknown,
  bool isFromCode = false;   ///< and on an address in the code.
  bool isLostInCall = false; ///< That is because some callee is not known to keep a register.

  bool isKnown() const { return !isOpaque && !isComputed; }
};

/// How the output differs from the input in making addresses.
struct Counterparts {
  virtual ~Counterparts() = default;
  /// What the counterpart of an s_get_pc_i64 or a far jump leaves in its pair.
  virtual std::optional<uint64_t> pcOf(Pos input) const = 0;
  /// The counterpart of a scalar instruction, which may add another constant.
  virtual std::optional<Instruction> stepOf(const Node &input) const = 0;
};

class Values {
public:
  explicit Values(const Program &program) : program(program) {}

  /// What `name` holds just before `at`. With `output`, it is what the counterpart of that place
  /// holds: the values then come in the same order.
  Possible before(Pos at, Register name, const Counterparts *output = nullptr);
  /// What `node` leaves in `name`.
  Possible after(const Node &node, Register name, const Counterparts *output = nullptr);
  /// The whole addresses that an indirect jump or call may go to, as low parts or constants.
  Possible targetsOf(const Node &jump, const Counterparts *output = nullptr);
  Bits bitsOf(Pos at, Register name, unsigned depth = 8);
  /// Unlike bitsOf(), this sees through loops.
  bool hasZeroLowHalf(Pos at, Register name);

private:
  static constexpr uint8_t allLanes = 0xFF;
  struct Location {
    Register name = 0;
    uint8_t lane = allLanes;
  };
  /// The result of an instruction, or with `at` noPos a constant.
  struct Definition {
    Pos at = noPos;
    uint32_t nameOrValue = 0;

    auto operator<=>(const Definition &) const = default;
  };
  struct Definitions {
    llvm::SmallVector<Definition, 1> all;
    bool isOpaque = false, isLostInCall = false;
    /// It is an even SGPR, and the next one is made by the same instructions.
    bool areOfPair = false;
  };
  class Search;

  /// Just before `at`, or with `isAfter` just after it.
  Definitions definitionsOf(Pos at, Register name, bool isAfter = false);
  Bits bitsFromBlock(Pos at, Register name) const;
  bool calleeKeeps(BlockId call, Register name);
  std::bitset<128> writtenFrom(BlockId entry, unsigned depth);
  Possible evaluate(Pos at, Register name, bool isAfter = false);
  Possible evaluate(const Node &node, Register name);
  Possible evaluate(const Node &node, const mc::Operand &source, unsigned dword);

  const Program &program;
  /// For each location and the start of each block: an index into `answers`, from 1.
  llvm::DenseMap<uint32_t, BlockTable<uint32_t>> remembered;
  std::vector<Definitions> answers;
  /// The last question, and its answer.
  std::tuple<Pos, Register, bool> recentQuestion{noPos, 0, false};
  Definitions recentAnswer;
  llvm::DenseMap<BlockId, std::bitset<128>> writtenByCallee;
  llvm::DenseSet<std::pair<Pos, unsigned>> zeroLowHalves;
  // The question in hand.
  const Counterparts *counterparts = nullptr;
  unsigned stepsLeft = 0;
};

} // namespace restep::verify
