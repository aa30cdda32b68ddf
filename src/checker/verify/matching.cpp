#include "checker/verify/matching.h"

#include "checker/decode/encoding.h"

namespace restep::verify {
namespace {

using mc::Format;

constexpr uint32_t reuseBits = 3 << 13;

bool areOpposites(const Decoded &first, const Decoded &second) {
  // The conditions come in pairs, from s_cbranch_scc0 to s_cbranch_execnz.
  constexpr unsigned firstCondition = 33, conditions = 6;
  unsigned one = first.bits(22, 16) - firstCondition, other = second.bits(22, 16) - firstCondition;
  return one < conditions && other == (one ^ 1);
}

bool differsOnlyInConstants(const Decoded &before, const Decoded &after) {
  return before.opcode == after.opcode &&
         std::ranges::equal(before.operands, after.operands, [](const auto &was, const auto &is) {
           return was.kind >= mc::Kind::constant ? is.kind >= mc::Kind::constant
                                                 : was.kind == is.kind && was.number == is.number;
         });
}

Match matchMatrix(const Decoded &before, const Decoded &after) {
  constexpr uint32_t unusedField = 0x1FF << 18;
  const mc::Words &was = before.words, &is = after.words;
  if (before.is("v_wmma_f32_16x16x128_f8f6f4")) {
    mc::Words withUnitScales = {0xCC350000, 0x04010080, was[0], was[1]};
    return is == withUnitScales ? Match::scaleAdded : Match::no;
  }
  uint32_t cleared = reuseHintsOf(before) & ~is[0];
  uint32_t freeBits = before.format == Format::vop3px2 ? unusedField : 0;
  if ((was[0] & ~cleared) != is[0] || ((was[1] ^ is[1]) & ~freeBits) || was[2] != is[2] ||
      was[3] != is[3])
    return Match::no;
  return was[1] != is[1] ? Match::scaleFieldSet : Match::hintsCleared;
}

} // namespace

uint32_t reuseHintsOf(const Decoded &instruction) {
  bool holdsFormats = instruction.format == Format::vop3p && instruction.mnemonic.ends_with("f4");
  return instruction.isMatrix && !holdsFormats ? instruction.words[0] & reuseBits : 0;
}

Match matchOf(const Program &input, NodeId anchor, const Program &output, NodeId candidate) {
  const Decoded &before = *input[anchor].instruction, &after = *output[candidate].instruction;
  if (&before == &after)
    return Match::same;
  if (before.flow == Flow::branch && after.flow == Flow::branch) {
    if (areOpposites(before, after))
      return Match::inverted;
    return before.opcode == after.opcode ? Match::same : Match::no;
  }
  if (before.flow == Flow::call && output[candidate].isCall() &&
      before.resultPair() == after.resultPair()) {
    if (after.flow == Flow::call)
      return Match::same;
    bool known = !output[candidate].isOpen && output.targetsOf(candidate).size() == 1;
    return known ? Match::farCall : Match::no;
  }
  if (before.flow != after.flow)
    return Match::no;
  if (before.flow == Flow::padding)
    return Match::same;
  if (before.isMatrix && after.isMatrix)
    return matchMatrix(before, after);
  if (before.isPrefetch && before.format == Format::smem && before.words[0] == after.words[0] &&
      before.bits(63, 56) == after.bits(63, 56))
    return Match::same;
  if (before.words[0] == clusterSignalIsFirst && after.words[0] == clusterSignal)
    return Match::sccDropped;
  if (mc::isScalarAlu(before.format) && input.addressSteps.contains(input[anchor].address) &&
      output.addressSteps.contains(output[candidate].address) &&
      differsOnlyInConstants(before, after))
    return Match::addressFixed;
  return Match::no;
}

} // namespace restep::verify
