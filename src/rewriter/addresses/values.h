// Constant propagation of one PC value through the registers, an instruction at a time.
#pragma once

#include "rewriter/cfg/text.h"

#include <llvm/ADT/SmallVector.h>

namespace restep::analysis {

/// What a 32-bit register holds. Addresses are relative to where the object is loaded, so the carry
/// out of a low half is known only as a symbol.
struct Value {
  enum class Kind : uint8_t {
    constant,
    carry,   ///< In SCC: the carry or borrow of adding `step` to the low half of `bits`.
    low,     ///< Of the address `bits`.
    high,    ///< Likewise.
    derived, ///< Computed from the address `bits` and something unknown.
  };
  bool isAddress() const { return kind >= Kind::low; }

  Kind kind{};
  uint64_t bits = 0;
  int64_t step = 0;
  Pos definedAt = noPos;
};

class Values {
public:
  struct Slot {
    uint16_t code = 0;
    int8_t lane = -1; ///< Or all lanes.
    Value value;
  };

  /// What an instruction did that the caller may want to know.
  struct Effect {
    /// An address was completed by a constant addition, in these two instructions.
    std::optional<uint64_t> completed;
    Pos lowDefinedAt = noPos;
    /// A constant was added to a low half, whether or not the high half will follow.
    bool movedLowHalf = false;
    /// An address was compared, say, or went into a VGPR, where a write under another EXEC may
    /// hide it from us.
    std::optional<Value> observed;
  };

  /// `literal` stands in for the instruction's own, where a relocation fills that in.
  Effect execute(const isa::Inst &inst, Pos at, std::optional<uint64_t> literal);

  void setAddress(const isa::Operand &pair, uint64_t address, Pos at);
  /// The address in a register pair, if both halves are of the same one.
  std::optional<uint64_t> addressIn(const isa::Operand &pair) const;
  /// Any address value in these registers.
  const Value *anyAddressIn(const isa::Operand &registers) const;
  std::optional<uint32_t> constantIn(const isa::Operand &operand) const;
  bool holdsAddress() const;
  /// Returns whether there were any.
  bool forgetConstants();

  llvm::SmallVector<Slot, 8> slots;
  /// Turns every further addition into a derived value, so that a loop's walk ends.
  bool widened = false;

private:
  std::optional<Value> get(unsigned code, int lane = -1) const;
  void set(unsigned code, std::optional<Value> value, int lane = -1);
  bool addToPair(const isa::Inst &inst, Pos at, std::optional<uint64_t> literal, Effect &effect);
  bool addToHalf(const isa::Inst &inst, Pos at, Effect &effect);
  bool fold(const isa::Inst &inst);
  bool moveLane(const isa::Inst &inst, Effect &effect);
  void spread(const isa::Inst &inst, Effect &effect);
};

} // namespace restep::analysis
