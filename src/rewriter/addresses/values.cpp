#include "rewriter/addresses/values.h"

namespace restep::analysis {
namespace {

using isa::Inst;
using isa::Op;
using isa::Operand;
using Kind = Value::Kind;

Value constant(uint32_t bits) { return {Kind::constant, bits}; }

bool sameLowHalf(uint64_t first, uint64_t second) { return uint32_t(first) == uint32_t(second); }

/// The source fields that feed the destination field `index`.
std::pair<unsigned, unsigned> sourcesOf(const Inst &inst, unsigned index) {
  unsigned count = inst.fields().size();
  if (inst.family() != isa::Family::vopd && inst.family() != isa::Family::vopd3)
    return {0, count};
  constexpr unsigned secondSourceBit = 32;
  unsigned split = 2;
  while (split < count && inst.fields()[split].bit != secondSourceBit)
    ++split;
  return index == 0 ? std::pair(2U, split) : std::pair(split, count);
}

} // namespace

std::optional<Value> Values::get(unsigned code, int lane) const {
  for (const Slot &slot : slots)
    if (slot.code == code && (slot.lane == lane || slot.lane < 0 || lane < 0))
      return slot.value;
  return std::nullopt;
}

void Values::set(unsigned code, std::optional<Value> value, int lane) {
  llvm::erase_if(slots, [&](const Slot &slot) {
    return slot.code == code && (lane < 0 || slot.lane == lane);
  });
  if (value)
    slots.push_back({static_cast<uint16_t>(code), static_cast<int8_t>(lane), *value});
}

void Values::setAddress(const Operand &pair, uint64_t address, Pos at) {
  set(pair.code, Value{Kind::low, address, 0, at});
  set(pair.code + 1, Value{Kind::high, address, 0, at});
}

std::optional<uint64_t> Values::addressIn(const Operand &pair) const {
  std::optional<Value> low = get(pair.code), high = get(pair.code + 1);
  if (pair.count == 2 && low && high && low->kind == Kind::low && high->kind == Kind::high &&
      sameLowHalf(low->bits, high->bits))
    return high->bits;
  return std::nullopt;
}

const Value *Values::anyAddressIn(const Operand &registers) const {
  const Value *found = nullptr;
  for (const Slot &slot : slots)
    if (slot.value.isAddress() && unsigned(slot.code - registers.code) < registers.count &&
        (!found || slot.value.kind > found->kind))
      found = &slot.value;
  return found;
}

std::optional<uint32_t> Values::constantIn(const Operand &operand) const {
  if (!operand.isRegister())
    return operand.constant();
  std::optional<Value> value = get(operand.code);
  return value && value->kind == Kind::constant ? std::optional<uint32_t>(value->bits)
                                                : std::nullopt;
}

bool Values::holdsAddress() const {
  return llvm::any_of(slots, [](const Slot &slot) { return slot.value.isAddress(); });
}

bool Values::forgetConstants() {
  size_t before = slots.size();
  llvm::erase_if(slots, [](const Slot &slot) { return slot.value.kind == Kind::constant; });
  return slots.size() != before;
}

Values::Effect Values::execute(const Inst &original, Pos at, std::optional<uint64_t> literal) {
  Inst inst = original;
  if (literal)
    inst.words[1] = *literal;
  Effect effect;
  if (!isa::isScalarAlu(inst.family()) && llvm::none_of(isa::Uses(inst), [&](const isa::Use &use) {
        return llvm::any_of(slots, [&](const Slot &slot) {
          return unsigned(slot.code - use.registers.code) < use.registers.count;
        });
      }))
    return effect;
  if (!addToPair(inst, at, literal, effect) && !addToHalf(inst, at, effect) && !fold(inst) &&
      !moveLane(inst, effect))
    spread(inst, effect);
  return effect;
}

bool Values::addToPair(const Inst &inst, Pos at, std::optional<uint64_t> literal, Effect &effect) {
  bool adds = inst.op == Op::s_add_nc_u64;
  if ((!adds && inst.op != Op::s_sub_nc_u64) || widened)
    return false;
  unsigned other = adds && addressIn(inst.operand(2)) ? 1 : 2;
  std::optional<uint64_t> base = addressIn(inst.operand(3 - other));
  std::optional<uint64_t> step = inst.size == 3 && literal ? literal : inst.constant64(other);
  if (Operand pair = inst.operand(other); pair.isScalarRegister())
    if (auto low = constantIn(pair[0]), high = constantIn(pair[1]); low && high)
      step = *low | uint64_t{*high} << 32;
  if (!base || !step)
    return false;
  effect = {adds ? *base + *step : *base - *step, at};
  setAddress(inst.operand(0), *effect.completed, at);
  return true;
}

bool Values::addToHalf(const Inst &inst, Pos at, Effect &effect) {
  bool adds = inst.op == Op::s_add_co_u32 || inst.op == Op::s_add_co_ci_u32;
  bool isLow = inst.op == Op::s_add_co_u32 || inst.op == Op::s_sub_co_u32;
  if ((!adds && !isLow && inst.op != Op::s_sub_co_ci_u32) || widened)
    return false;
  unsigned other = adds && anyAddressIn(inst.operand(2)) ? 1 : 2;
  std::optional<Value> half = get(inst.operand(3 - other).code), carry = get(isa::code::scc);
  std::optional<uint32_t> amount = constantIn(inst.operand(other));
  if (!half || !amount || half->kind != (isLow ? Kind::low : Kind::high))
    return false;

  int64_t step = adds ? int64_t{*amount} : -int64_t{*amount};
  if (isLow) {
    set(inst.operand(0).code, Value{Kind::low, half->bits + step, 0, at});
    set(isa::code::scc, Value{Kind::carry, half->bits, step, at});
    effect.movedLowHalf = true;
    return true;
  }
  if (!carry || carry->kind != Kind::carry || !sameLowHalf(carry->bits, half->bits) ||
      (carry->step && (carry->step > 0) != adds))
    return false;
  effect = {half->bits + carry->step + (static_cast<uint64_t>(step) << 32), carry->definedAt};
  set(inst.operand(0).code, Value{Kind::high, *effect.completed, 0, at});
  set(isa::code::scc, std::nullopt);
  // Only now is it known which address the low half belongs to.
  for (Slot &slot : slots)
    if (slot.value.kind == Kind::low && slot.value.definedAt == carry->definedAt)
      slot.value.bits = *effect.completed;
  return true;
}

/// The scalar arithmetic that goes into building an offset.
bool Values::fold(const Inst &inst) {
  if (!isa::isScalarAlu(inst.family()) || inst.fields().empty())
    return false;
  unsigned firstSource = inst.family() == isa::Family::sopc ? 0 : 1;
  uint32_t source[2] = {};
  for (unsigned index = firstSource; index < inst.fields().size(); ++index) {
    std::optional<uint32_t> value = constantIn(inst.operand(index));
    if (inst.op == Op::s_mov_b64 && inst.constant64(index))
      continue;
    if (!value || inst.operand(index).count != 1)
      return false;
    source[index - firstSource] = *value;
  }

  auto [a, b] = source;
  auto compared = [&](bool result) { return set(isa::code::scc, constant(result)), true; };
  auto gives = [&](uint32_t result) {
    set(inst.operand(0).code, constant(result));
    if (inst.has(isa::writesScc))
      set(isa::code::scc, std::nullopt);
    return true;
  };
  switch (inst.op) {
  case Op::s_mov_b64:
    set(inst.operand(0).code + 1, constant(*inst.constant64(1) >> 32));
    return gives(*inst.constant64(1));
  case Op::s_mov_b32: return gives(a);
  case Op::s_movk_i32: return gives(static_cast<int16_t>(inst.imm16()));
  case Op::s_add_co_i32:
  case Op::s_add_co_u32: return gives(a + b);
  case Op::s_sub_co_i32:
  case Op::s_sub_co_u32: return gives(a - b);
  case Op::s_abs_i32: return gives(int32_t(a) < 0 ? -a : a);
  case Op::s_lshl_b32: return gives(a << b % 32);
  case Op::s_ashr_i32: return gives(int32_t(a) >> b % 32);
  case Op::s_cmp_ge_i32: return compared(int32_t(a) >= int32_t(b));
  case Op::s_cmp_gt_i32: return compared(int32_t(a) > int32_t(b));
  case Op::s_cmp_le_i32: return compared(int32_t(a) <= int32_t(b));
  case Op::s_cmp_lt_i32: return compared(int32_t(a) < int32_t(b));
  default: return false;
  }
}

bool Values::moveLane(const Inst &inst, Effect &effect) {
  if (inst.op != Op::v_readlane_b32 && inst.op != Op::v_writelane_b32)
    return false;
  std::optional<uint32_t> number = inst.operand(2).constant();
  int lane = number ? static_cast<int>(*number % 32) : -1;
  bool reads = inst.op == Op::v_readlane_b32;
  std::optional<Value> value = get(inst.operand(1).code, reads ? lane : -1);
  if (value && !value->isAddress())
    value.reset();
  if (reads || value || lane >= 0)
    set(inst.operand(0).code, value, reads ? -1 : lane);
  if (!reads)
    effect.observed = value;
  return true;
}

/// Any other instruction: a copy passes an address on, and arithmetic derives from it.
void Values::spread(const Inst &inst, Effect &effect) {
  llvm::SmallVector<Slot, 4> results;
  std::optional<Value> source;
  for (const isa::Use &use : isa::Uses(inst))
    if (const Value *value = use.reads() ? anyAddressIn(use.registers[0]) : nullptr;
        value && (!source || value->kind != Kind::high))
      source = *value;
  bool computes = isa::isScalarAlu(inst.family()) || isa::isVectorAlu(inst.family());
  for (unsigned index = 0; computes && index < inst.fields().size(); ++index) {
    isa::Access access = inst.fields()[index].access;
    if (access == isa::Access::read)
      break;
    Operand target = inst.operand(index);
    // Older code sign-extends the high half of the PC, which changes nothing here.
    bool copies =
        inst.has(index ? isa::secondCopies : isa::copies) || inst.op == Op::s_sext_i32_i16;
    bool isLaneMask = isa::isVectorAlu(inst.family()) && !target.isVgpr() && !copies;
    if (isLaneMask || !target.isRegister())
      continue;
    for (auto [from, end] = sourcesOf(inst, index); from < end; ++from) {
      Operand operand = inst.operand(from);
      if (inst.fields()[from].access == isa::Access::write || !anyAddressIn(operand))
        continue;
      for (unsigned part = 0; part < target.count; ++part)
        if (const Value *value = anyAddressIn(copies ? operand[part] : operand))
          results.push_back(
              {target[part].code, -1, copies ? *value : Value{Kind::derived, value->bits}});
    }
  }

  for (const isa::Use &use : isa::Uses(inst))
    if (use.writes())
      llvm::erase_if(slots, [&](const Slot &slot) {
        return unsigned(slot.code - use.registers.code) < use.registers.count &&
               (!use.reads() || !slot.value.isAddress());
      });
  if (inst.has(isa::indexed)) {
    // It may read any of them.
    forgetConstants();
    for (const Slot &slot : slots)
      source = slot.value.kind == Kind::low ? slot.value : source;
  }

  for (size_t index = 0; index < results.size(); ++index) {
    Slot result = results[index];
    // A choice between two addresses of one read is more than one correction can serve.
    for (const Slot &earlier : ArrayRef(results).take_front(index))
      if (earlier.code == result.code && earlier.value.bits != result.value.bits)
        result.value.kind = Kind::derived;
    set(result.code, result.value);
  }
  // Only what a scalar operation makes of it is followed for certain. The tracer sees to memory.
  bool isFollowed = isa::isScalarAlu(inst.family()) && !results.empty() && !inst.has(isa::indexed);
  if (computes && source && !isFollowed)
    effect.observed = source;
}

} // namespace restep::analysis
