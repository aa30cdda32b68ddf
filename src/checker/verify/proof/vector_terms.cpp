// Vector instructions as terms. Those on words take their formulas from the emulator. Those on
// floats are IEEE operations here as there, with the same modifiers and flushing around them.
#include "checker/emulator/small_float.h"
#include "checker/emulator/word_formulas.h"
#include "checker/verify/proof/machine.h"

#include <llvm/ADT/StringMap.h>
#include <llvm/ADT/StringSwitch.h>

namespace restep::verify {
namespace {

namespace words = emulator::words;
using words::infinity;
using words::signBit;

struct WordFormula {
  using Function = Term (*)(Term, Term, Term);
  Function plain = nullptr, saturating = nullptr;
};

const llvm::StringMap<WordFormula> &wordFormulas() {
  static const auto *all = [] {
    auto *table = new llvm::StringMap<WordFormula>; // Never freed: other threads may outlive main.
    auto named = [table](const std::string &prefix, const std::string &suffix) {
      return [=]<typename Lambda>(const char *stem, Lambda) {
        (*table)[prefix + stem + suffix].plain = words::apply<Lambda, Term>;
      };
    };
    words::forEachVectorFormula(named("", ""));
    words::forEachLogic(named("", "32"));
    words::forEachOrdering<false>(named("v_", "u32"));
    words::forEachOrdering<true>(named("v_", "i32"));
    words::forEachSum(
        [&]<typename Plain, typename Saturating>(const char *name, Plain, Saturating) {
          (*table)[name] = {words::apply<Plain, Term>, words::apply<Saturating, Term>};
        });
    return table;
  }();
  return *all;
}

/// `keeps` is the bit of MODE that keeps denormals.
Term flushed(Term bits, Term keeps, uint32_t exponent = infinity, uint32_t sign = signBit) {
  return keeps == Term(1) ? bits : choose(keeps | (bits & exponent), bits, bits & sign);
}

/// -0 comes before +0. Neither may be a NaN.
Term precedesAsFloat(Term a, Term b) {
  auto rank = [](Term bits) { return bits ^ (shiftSigned(bits, 31u) | signBit); };
  return isLess(rank(a), rank(b));
}

/// One step of `v_min*`, `v_max*` and their combinations, which it takes off the front of `name`.
std::optional<Term> order(Terms &terms, StringRef &name, bool prefersNumbers, Term a, Term b) {
  bool isLeast = name.starts_with("min");
  if (!name.consume_front("min") && !name.consume_front("max"))
    return std::nullopt;
  name.consume_front("imum");
  Term number = choose(isLeast ? precedesAsFloat(a, b) : precedesAsFloat(b, a), a, b);
  Term nan = terms(Op::ofLane, terms.list({a, b})) | 0x7FC0'0000u;
  if (prefersNumbers)
    return choose(isNan(b), choose(isNan(a), nan, a), choose(isNan(a), b, number));
  return choose(isNan(a) | isNan(b), nan, number);
}

} // namespace

Term isNan(Term bits, Real real) {
  return real == Real::f16 ? isLess(0x7C00u, bits & 0x7FFFu) : isLess(infinity, bits & ~signBit);
}

Term widened(Terms &terms, Term bits) {
  bits = bits & 0xFFFFu;
  if (!bits.isConstant())
    return terms(Op::halfToFloat, bits);
  return std::bit_cast<uint32_t>(static_cast<float>(decode(emulator::format::f16, bits.value())));
}

Term Machine::withSign(Term value, unsigned index, uint32_t sign) const {
  const mc::Modifiers &modifiers = instruction.modifiers;
  return (value & ~(modifiers.abs >> index & 1 ? sign : 0)) ^
         (modifiers.neg >> index & 1 ? sign : 0);
}

std::optional<Term> Machine::computeWord(const Sources &sources) {
  auto [a, b, c] = sources;
  StringRef name = instruction.mnemonic;
  if (auto found = wordFormulas().find(name); found != wordFormulas().end()) {
    WordFormula formula = found->second;
    WordFormula::Function function =
        instruction.modifiers.clamp ? formula.saturating : formula.plain;
    return function ? std::optional(function(a, b, c)) : std::nullopt;
  }
  if (instruction.modifiers.clamp)
    return std::nullopt;
  if (name == "v_cndmask_b32")
    return choose(bitOfLane(c), withSign(b, 1), withSign(a, 0));
  if (name == "v_mbcnt_lo_u32_b32" && a == Term(~0u))
    return lane() + b;
  return name == "v_mbcnt_hi_u32_b32" ? std::optional(b) : std::nullopt;
}

std::optional<Term> Machine::computeFloat(const Sources &sources) {
  StringRef name = instruction.mnemonic.drop_front(2);
  if (!name.consume_back("_f32") || instruction.modifiers.clamp || instruction.modifiers.opSel)
    return std::nullopt;
  auto real = [&](unsigned index) {
    return flushed(withSign(sources[index], index), floats >> 4u & 1u);
  };
  Term a = real(0), b = real(1), c = real(2), rounding = floats & 3u;
  if (name == "cvt_u32")
    return terms(Op::floatToUnsigned, a);

  // The roundings of MODE: to the nearest, up, down, and toward zero.
  std::optional<uint32_t> toInteger = llvm::StringSwitch<std::optional<uint32_t>>(name)
                                          .Case("rndne", 0)
                                          .Case("ceil", 1)
                                          .Case("floor", 2)
                                          .Case("trunc", 3)
                                          .Default(std::nullopt);
  std::optional<Term> result;
  if (toInteger) {
    result = terms(Op::floatRound, a, *toInteger);
  } else if (name == "add" || name == "sub" || name == "subrev") {
    result = terms(Op::floatAdd, name == "subrev" ? a ^ signBit : a,
                   name == "sub" ? b ^ signBit : b, rounding);
  } else if (name == "mul") {
    result = terms(Op::floatMultiply, a, b, rounding);
  } else if (name == "fma" || name == "fmac" || name == "fmaak" || name == "fmamk") {
    result = terms(Op::floatFma, a, b, c, rounding);
  } else if (name == "ldexp") {
    result = terms(Op::floatScale, a, sources[1], rounding);
  } else {
    bool prefersNumbers = name.consume_back("_num");
    StringRef again = name;
    result = order(terms, name, prefersNumbers, a, b);
    if (result && !name.empty())
      result = order(terms, name == "3" ? again : name, prefersNumbers, *result, c);
  }
  return result ? std::optional(flushed(*result, floats >> 5u & 1u)) : std::nullopt;
}

std::optional<Term> Machine::convert(const Sources &sources) {
  StringRef name = instruction.mnemonic;
  const mc::Modifiers &modifiers = instruction.modifiers;
  const mc::Operand &target = operand(Role::vdst);
  auto inserted = [&](Term part, uint32_t mask, uint32_t shift) {
    return (assuming(enabled, whole(target)) & ~(mask << shift)) | part << shift;
  };
  auto toByte = [&](unsigned index, const Term *seed) {
    return words::toE5m3(withSign(sources[index], index), seed, e5m3, saturates());
  };
  uint32_t halfShift = target.highHalf || modifiers.opSel & 8 ? 16 : 0;
  if ((*node)->site == Rule::e5m3Unpack) // The two bits that select a byte are swapped.
    return words::fromE5m3(
        sources[0] >> ((modifiers.opSel & 1u) * 16 + (modifiers.opSel & 2u) * 4) & 0xFFu);
  if ((*node)->site == Rule::e5m3Pack)
    return inserted(toByte(0, nullptr) | toByte(1, nullptr) << 8u, 0xFFFF, halfShift);
  if ((*node)->site == Rule::e5m3Sr)
    return inserted(toByte(0, &sources[1]), 0xFF, (modifiers.opSel >> 2) * 8);
  if (modifiers.clamp)
    return std::nullopt;

  if (name == "v_cvt_pk_fp8_f32" && sources[0].isConstant() && sources[1].isConstant() &&
      !isNan(sources[0]).value() && !isNan(sources[1]).value()) {
    auto codes = [&](emulator::Saturate saturate) {
      auto code = [&](unsigned index) {
        return encode(emulator::format::fp8,
                      std::bit_cast<float>(withSign(sources[index], index).value()),
                      {.saturate = saturate});
      };
      return code(0) | code(1) << 8;
    };
    return inserted(choose(saturates(), codes(emulator::Saturate::overflowAndInfinity),
                           codes(emulator::Saturate::nothing)),
                    0xFFFF, halfShift);
  }
  if (name == "v_cvt_f32_f16" && operand(Role::src0).isRegister()) {
    Term half =
        sources[0] >> (operand(Role::src0).highHalf || modifiers.opSel & 1 ? 16u : 0u) & 0xFFFFu;
    return widened(terms, flushed(withSign(half, 0, 0x8000), floats >> 6u & 1u, 0x7C00, 0x8000));
  }
  if (name == "v_cvt_pk_f16_f32") {
    auto narrow = [&](unsigned index) {
      Term real = withSign(sources[index], index), half = terms(Op::floatToHalf, real, 0);
      Term overflows = isEqual(half & 0x7FFFu, 0x7C00u) & isLess(real & ~signBit, infinity);
      return flushed(half - (overflows & saturates()), floats >> 7u & 1u, 0x7C00, 0x8000);
    };
    return narrow(0) | narrow(1) << 16u;
  }
  if (name.consume_front("v_cvt_f32_ubyte"))
    return terms(Op::unsignedToFloat, sources[0] >> 8u * (name[0] - '0') & 0xFFu, 0);
  if (name == "v_cvt_f32_u32")
    return terms(Op::unsignedToFloat, sources[0], floats & 3u);
  return std::nullopt;
}

bool Machine::executeCompare(const Sources &sources) {
  StringRef name = instruction.mnemonic;
  bool isSigned = name.consume_back("_i32");
  if (!name.consume_front("v_cmp_") || (!isSigned && !name.consume_back("_u32")))
    return false;
  Term a = sources[0] ^ (isSigned ? signBit : 0), b = sources[1] ^ (isSigned ? signBit : 0);
  Term holds = name == "eq" || name == "ne"   ? isEqual(a, b)
               : name == "lt" || name == "ge" ? isLess(a, b)
                                              : isLess(b, a);
  holds = holds ^ uint32_t{name == "ne" || name == "ge" || name == "le"};
  write(Role::sdst, make(Op::ballot, holds & enabled));
  return true;
}

bool Machine::executeAcrossLanes() {
  Term chosen = whole(operand(Role::src1)) & 31u, value = whole(operand(Role::src0));
  if (instruction.mnemonic == "v_readlane_b32") {
    write(Role::sdst, make(Op::atLane, value, chosen));
  } else if (instruction.mnemonic == "v_writelane_b32") {
    enabled = isEqual(lane(), chosen);
    write(Role::vdst, value);
  } else {
    return false;
  }
  return true;
}

bool Machine::executeVector() {
  if (executeAcrossLanes())
    return true;
  if (!instruction.secondMnemonic.empty() || instruction.modifiers.omod ||
      instruction.format == mc::Format::vop3p)
    return false;
  Sources sources = {source(Role::src0), source(Role::src1), source(Role::src2)};
  Term unchanged = enabled;
  if (const mc::Dpp &dpp = instruction.dpp; dpp.kind != mc::Dpp::Kind::none) {
    // Which lane it fetches from, and whether it finds one, depend on its controls and on EXEC.
    Term controls = terms.list({uint32_t(dpp.kind), dpp.control, dpp.rowMask, dpp.bankMask,
                                dpp.boundControl, dpp.fetchInactive, read(mc::code::exec)});
    sources[0] = terms(Op::ofWave, terms.list({controls, whole(operand(Role::src0))}));
    enabled = enabled & terms(Op::ofWave, controls) & 1u;
  }
  if (executeCompare(sources))
    return true;
  std::optional<Term> result = computeWord(sources);
  result = result ? result : convert(sources);
  result = result ? result : computeFloat(sources);
  // Write under EXEC on the outside, which shows at a glance that other lanes are left alone.
  if (result && enabled != unchanged)
    result = choose(enabled, *result, assuming(unchanged, whole(operand(Role::vdst))));
  enabled = unchanged;
  if (result)
    write(Role::vdst, *result);
  return result.has_value();
}

} // namespace restep::verify
