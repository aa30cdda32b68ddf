#include "rewriter/isa/registers.h"

namespace restep::isa {
namespace {

constexpr unsigned firstNegative = 193, lastNegative = 208, firstFloat = 240;
/// 0.5, 1, 2 and 4 with both signs, and 1 / 2 pi.
constexpr uint32_t floats[] = {0x3f000000, 0xbf000000, 0x3f800000, 0xbf800000, 0x40000000,
                               0xc0000000, 0x40800000, 0xc0800000, 0x3e22f983};

} // namespace

std::optional<uint32_t> Operand::constant() const {
  if (code == code::literal)
    return literal;
  if (code == code::null)
    return 0;
  if (code >= code::zero && code < firstNegative)
    return code - code::zero;
  if (code >= firstNegative && code <= lastNegative)
    return firstNegative - 1 - code;
  if (code - firstFloat < std::size(floats))
    return floats[code - firstFloat];
  return std::nullopt;
}

Operand imm(uint32_t value) {
  if (value < firstNegative - code::zero)
    return {static_cast<uint16_t>(code::zero + value)};
  if (-value <= lastNegative - firstNegative + 1)
    return {static_cast<uint16_t>(firstNegative - 1 - value)};
  return {code::literal, 1, Role::none, value};
}

Operand immFloat(float value) {
  auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t *found = std::ranges::find(floats, bits);
  return found == std::end(floats) ? imm(bits) : sgpr(firstFloat + (found - floats));
}

void RegisterSet::addRange(unsigned first, unsigned end) {
  for (; first < end; first += 32)
    add(sgpr(first, std::min(end - first, 32U)));
}

unsigned RegisterSet::endWithin(unsigned first, unsigned end) const {
  for (; end > first; end = (end - 1) & ~63U)
    if (uint64_t below = words[(end - 1) / 64] << (63 - (end - 1) % 64))
      return std::max(first, end - std::countl_zero(below));
  return first;
}

unsigned RegisterSet::nextAbsent(unsigned code) const {
  for (; code < capacity; code = (code | 63) + 1)
    if (uint64_t absent = ~words[code / 64] >> code % 64)
      return code + std::countr_zero(absent);
  return capacity;
}

} // namespace restep::isa
