#include "checker/verify/proof/terms.h"

#include "checker/emulator/word_formulas.h"

namespace restep::verify {
namespace {

namespace words = emulator::words;

uint32_t fold(Op op, uint32_t a, uint32_t b, uint32_t c) {
  switch (op) {
  case Op::add: return a + b;
  case Op::subtract: return a - b;
  case Op::multiply: return a * b;
  case Op::multiplyHigh: return words::multiplyHigh(a, b);
  case Op::bitAnd: return a & b;
  case Op::bitOr: return a | b;
  case Op::bitXor: return a ^ b;
  case Op::shiftLeft: return a << b % 32;
  case Op::shiftRight: return a >> b % 32;
  case Op::shiftSigned: return words::shiftSigned(a, b % 32);
  case Op::isLess: return words::isLess(a, b);
  case Op::isEqual: return words::isEqual(a, b);
  case Op::choose: return words::choose(a, b, c);
  case Op::ballot: return a ? ~0u : 0;
  default: return a; // atLane.
  }
}

Bits knownOf(Op op, Term first, Term second, Term third) {
  Bits a = first.known(), b = second.known(), c = third.known();
  uint32_t by = b.ones % 32;
  switch (op) {
  case Op::lane: return {~31u};
  case Op::isLess:
  case Op::isEqual: return {~1u};
  case Op::floatToHalf: return {~0xFFFFu};
  case Op::atLane: return a;
  case Op::bitAnd: return {a.zeros | b.zeros, a.ones & b.ones};
  case Op::bitOr: return {a.zeros & b.zeros, a.ones | b.ones};
  case Op::bitXor:
    return {(a.zeros & b.zeros) | (a.ones & b.ones), (a.zeros & b.ones) | (a.ones & b.zeros)};
  case Op::shiftLeft: return b.unknown() ? Bits{} : Bits{~(~a.zeros << by), a.ones << by};
  case Op::shiftRight: return b.unknown() ? Bits{} : Bits{~(~a.zeros >> by), a.ones >> by};
  case Op::choose: return {b.zeros & c.zeros, b.ones & c.ones};
  default: return {};
  }
}

bool commutes(Op op) {
  return op == Op::add || op == Op::isEqual || (op >= Op::multiply && op <= Op::bitXor);
}

/// Whether it is the opposite of its first argument, and both are 0 or 1.
bool isNegation(Term term) {
  return term.is(Op::bitXor) && term[1] == Term(1) && (term[0].known().zeros | 1) == ~0u;
}

std::optional<Term> simplifyWithConstant(Op op, Term a, uint32_t b) {
  bool regroups = op == Op::add || (op >= Op::bitAnd && op <= Op::bitXor);
  if (regroups && a.is(op) && a[1].isConstant())
    return make(op, a[0], fold(op, a[1].value(), b, 0));
  switch (op) {
  case Op::subtract: return a + (0 - b);
  case Op::multiply: return b > 1 ? std::nullopt : std::optional(b ? a : 0);
  case Op::bitAnd:
    if (a.is(Op::bitOr) && ((a[0].known().zeros & b) == b || (a[1].known().zeros & b) == b))
      return (a[0] & b) | (a[1] & b);
    return (a.known().zeros | b) == ~0u ? std::optional(a) : std::nullopt;
  case Op::shiftLeft:
    if (b && a.is(Op::shiftRight) && a[1] == Term(b))
      return a[0] & (~0u << b % 32);
    [[fallthrough]];
  case Op::add:
  case Op::bitOr:
  case Op::bitXor:
  case Op::shiftRight:
  case Op::shiftSigned: return b ? std::nullopt : std::optional(a);
  case Op::atLane:
    if (a.is(Op::choose) && a[0].is(Op::isEqual) && a[0][0].is(Op::lane) && a[0][1].isConstant())
      return make(op, a[a[0][1].value() == b ? 1 : 2], b);
    return std::nullopt;
  default: return std::nullopt;
  }
}

std::optional<Term> simplify(Op op, Term &a, Term &b, Term &c) {
  if (commutes(op) && std::pair(a.isConstant(), a.value()) > std::pair(b.isConstant(), b.value()))
    std::swap(a, b);
  if (op == Op::choose) {
    if (a.isConstant() || a.known().ones)
      return a.known().ones ? b : c;
    if (isNegation(a))
      return choose(a[0], c, b);
    b = b.is(Op::choose) && b[0] == a ? b[1] : b;
    c = c.is(Op::choose) && c[0] == a ? c[2] : c;
    return b == c ? std::optional(b) : std::nullopt;
  }
  if (op == Op::atLane && a.isUniform())
    return a;
  if (a == Term(~0u) && (op == Op::subtract || op == Op::isLess))
    return op == Op::subtract ? ~b : 0;
  if (a == b && (op == Op::bitAnd || op == Op::bitOr))
    return a;
  if (a == b && (op == Op::subtract || op == Op::bitXor || op == Op::isLess || op == Op::isEqual))
    return Term(op == Op::isEqual);
  return b.isConstant() ? simplifyWithConstant(op, a, b.value()) : std::nullopt;
}

} // namespace

bool Term::is(Op op) const { return owner && owner->entries[bits].op == op; }
Op Term::op() const { return owner->entries[bits].op; }
Bits Term::known() const { return owner ? owner->entries[bits].known : Bits::of(bits); }
bool Term::isUniform() const { return !owner || owner->entries[bits].isUniform; }
unsigned Term::depth() const { return owner ? owner->entries[bits].depth : 0; }

Term Term::operator[](unsigned argument) const {
  const Terms::Entry &entry = owner->entries[bits];
  return {entry.constants >> argument & 1 ? nullptr : owner, entry.arguments[argument]};
}

uint32_t &Terms::slotOf(const Entry &entry) {
  uint64_t hash = static_cast<unsigned>(entry.op) << 4 | entry.constants;
  for (uint32_t argument : entry.arguments)
    hash = (hash + argument) * 0x9E3779B97F4A7C15;
  for (size_t index = hash >> 32;; ++index) {
    uint32_t &slot = table[index & (table.size() - 1)];
    if (slot == ~0u ||
        (entries[slot].op == entry.op && entries[slot].constants == entry.constants &&
         entries[slot].arguments == entry.arguments))
      return slot;
  }
}

Term Terms::operator()(Op op, Term a, Term b, Term c, Term d) {
  Entry entry{{a.bits, b.bits, c.bits, d.bits}, op, 0, true, 0, knownOf(op, a, b, c)};
  if (!entry.known.unknown())
    return entry.known.ones;
  for (auto [index, argument] : llvm::enumerate(std::array{a, b, c, d})) {
    entry.constants |= argument.isConstant() << index;
    entry.isUniform &= argument.isUniform();
    entry.depth = std::max(entry.depth, argument.depth() + 1);
  }
  if (op == Op::vectorInput || op == Op::lane || op == Op::ofLane || op == Op::ofWave)
    entry.isUniform = false;
  entry.isUniform |= op == Op::atLane || op == Op::ballot || op == Op::scalarOfWave;

  if (uint32_t known = slotOf(entry); known != ~0u)
    return {this, known};
  if (2 * entries.size() >= table.size()) {
    table.assign(4 * table.size(), ~0u);
    for (auto [number, older] : llvm::enumerate(entries))
      slotOf(older) = number;
  }
  slotOf(entry) = entries.size();
  entries.push_back(entry);
  return {this, static_cast<uint32_t>(entries.size() - 1)};
}

Term Terms::list(ArrayRef<Term> items) {
  Term head = static_cast<uint32_t>(items.size());
  for (size_t index = 0; index < items.size(); index += 3) {
    auto item = [&](size_t at) { return at < items.size() ? items[at] : 0; };
    head = (*this)(Op::list, head, item(index), item(index + 1), item(index + 2));
  }
  return head;
}

std::vector<Term> Terms::inputs() {
  std::vector<Term> all;
  for (auto [number, entry] : llvm::enumerate(entries))
    if (entry.op <= Op::vectorInput)
      all.push_back({this, static_cast<uint32_t>(number)});
  return all;
}

Term make(Op op, Term a, Term b, Term c) {
  Terms *owner = a.owner ? a.owner : b.owner ? b.owner : c.owner;
  if (!owner)
    return fold(op, a.bits, b.bits, c.bits);
  if (std::optional<Term> simpler = simplify(op, a, b, c))
    return *simpler;
  return (*owner)(op, a, b, c);
}

Term assuming(Term condition, Term term) {
  bool isNegated = isNegation(condition);
  if (term.is(Op::choose) && term[0] == (isNegated ? condition[0] : condition))
    return term[isNegated ? 2 : 1];
  return term;
}

std::string shapeOf(Term left, Term right, bool forSolver) {
  llvm::SmallVector<uint64_t, 256> text = {forSolver};
  llvm::SmallDenseMap<uint32_t, uint32_t, 128> numbers;
  auto write = [&](auto &self, Term term) -> void {
    if (term.isConstant())
      return text.push_back(term.value());
    auto [known, isNew] = numbers.try_emplace(term.value(), numbers.size());
    const uint64_t kind = 1 + (isNew ? 1 + static_cast<uint64_t>(term.op()) : 0);
    text.push_back(kind << 32 | known->second);
    const bool isInput =
        term.op() <= Op::lane || (forSolver && (term.is(Op::ofWave) || term.is(Op::scalarOfWave)));
    for (unsigned index = 0; isNew && !isInput && index < 4; ++index)
      self(self, term[index]);
  };
  write(write, left);
  write(write, right);
  return {reinterpret_cast<const char *>(text.data()), text.size() * sizeof text[0]};
}

} // namespace restep::verify
