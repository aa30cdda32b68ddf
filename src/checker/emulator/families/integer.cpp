// Vector integer and bit instructions, with their 16-bit and packed forms.
#include "checker/emulator/lanewise.h"
#include "checker/emulator/word_formulas.h"

#include <llvm/ADT/bit.h>
#include <llvm/Support/MathExtras.h>

namespace restep::emulator {
namespace {

using U32 = uint32_t;
using I32 = int32_t;
using U64 = uint64_t;
using I64 = int64_t;

template <typename T, typename Wide> T saturated(Wide exact) {
  return std::clamp<Wide>(exact, std::numeric_limits<T>::min(), std::numeric_limits<T>::max());
}

U64 low24(U32 value) { return value & 0xFF'FFFF; }
I64 low24(I32 value) { return llvm::SignExtend32<24>(value); }

/// One of word_formulas.h, with sources and result of type `T`.
template <typename T = U32, typename Lambda> Formula ofWords(Lambda) {
  if constexpr (std::is_invocable_v<Lambda, U32>)
    return formula([](T a) -> T { return Lambda{}(U32(a)); });
  else if constexpr (std::is_invocable_v<Lambda, U32, U32>)
    return formula([](T a, T b) -> T { return Lambda{}(U32(a), U32(b)); });
  else
    return formula([](T a, T b, T c) -> T { return Lambda{}(U32(a), U32(b), U32(c)); });
}

/// The 16-bit form of a formula, and the packed form of that.
void addHalves(Table &table, const Twine &stem, const Formula &whole) {
  add(table, "v_" + stem, whole.halved());
  addPacked(table, "v_pk_" + stem, whole.halved());
}

/// The clamp bit makes a negative result zero.
template <typename T> T rectified(T value, const Lane &lane) {
  return lane.modifiers().clamp ? std::max<T>(value, 0) : value;
}

/// `letter` is "u" or "i", as in the mnemonics.
template <typename T> void addOrderings(Table &table, const std::string &letter) {
  using Wide = std::conditional_t<std::is_signed_v<T>, I64, U64>;
  words::forEachOrdering<std::is_signed_v<T>>([&](const char *stem, auto ordering) {
    add(table, "v_" + Twine(stem) + letter + "32", ofWords<T>(ordering));
    addHalves(table, Twine(stem) + letter + "16", ofWords<T>(ordering));
  });
  // Only the packed forms of these take the clamp bit.
  addPacked(table, "v_pk_min3_" + letter + "16", formula([](T a, T b, T c, Lane lane) {
                                                   return rectified(std::min({a, b, c}), lane);
                                                 }).halved());
  addPacked(table, "v_pk_max3_" + letter + "16", formula([](T a, T b, T c, Lane lane) {
                                                   return rectified(std::max({a, b, c}), lane);
                                                 }).halved());
  add(table, "v_min_" + letter + "64", formula([](Wide a, Wide b) { return std::min(a, b); }));
  add(table, "v_max_" + letter + "64", formula([](Wide a, Wide b) { return std::max(a, b); }));

  // The sum saturates at the width of the instruction. Bit 0 of the parameter selects the maximum.
  Formula addThenOrder = formula([](T a, T b, T c, Lane lane) {
    using Half = std::conditional_t<std::is_signed_v<T>, int16_t, uint16_t>;
    T sum = lane.parameter & 2 ? saturated<Half>(I64{a} + b) : saturated<T>(I64{a} + b);
    return rectified(lane.parameter & 1 ? std::max(sum, c) : std::min(sum, c), lane);
  });
  for (auto [stem, maximum] : {std::pair{"add_min_", 0}, {"add_max_", 1}}) {
    add(table, "v_" + Twine(stem) + letter + "32", addThenOrder.withParameter(maximum));
    addPacked(table, "v_pk_" + Twine(stem) + letter + "16",
              addThenOrder.withParameter(2 | maximum).halved());
  }
}

template <typename T> void addArithmetic(Table &table, const std::string &letter) {
  using Wide = std::conditional_t<std::is_signed_v<T>, I64, U64>;
  Formula sum = formula([](T a, T b) -> T { return U32(a) + b; });
  Formula difference = formula([](T a, T b) -> T { return U32(a) - b; });
  if constexpr (std::is_signed_v<T>) {
    add(table, "v_add_nc_i32",
        sum.saturatingAs(formula([](T a, T b) { return saturated<T>(I64{a} + b); })));
    add(table, "v_sub_nc_i32",
        difference.saturatingAs(formula([](T a, T b) { return saturated<T>(I64{a} - b); })));
  }
  // 16-bit sources give an exact 32-bit result, which is then saturated.
  for (auto [stem, exact] : {std::pair{"add_", sum}, {"sub_", difference}}) {
    add(table, "v_" + Twine(stem) + "nc_" + letter + "16", exact.saturatingAs(exact).halved());
    addPacked(table, "v_pk_" + Twine(stem) + letter + "16", exact.saturatingAs(exact).halved());
  }

  Formula mad = formula([](T a, T b, T c) -> T { return U32(a) * b + c; });
  Type half = mad.halved().stored[0];
  addHalves(table, "mad_" + letter + "16", mad.saturatingAs(formula([](T a, T b, T c) {
    return saturated<I32>(I64{a} * b + c);
  })));
  add(table, "v_mad_" + letter + "32", mad);
  add(table, "v_mad_" + letter + "32_" + letter + "16", mad.with(0, half).with(1, half));

  std::string of24 = letter + "32_" + letter + "24", of32 = letter + "64_" + letter + "32";
  add(table, "v_mul_hi_" + of24, formula([](T a, T b) -> T { return low24(a) * low24(b) >> 32; }));
  add(table, "v_mul_hi_" + letter + "32", formula([](T a, T b) -> T { return Wide{a} * b >> 32; }));
  add(table, "v_mad_nc_" + of32,
      formula([](T a, T b, Wide c) -> Wide { return Wide{a} * b + U64(c); }));
  add(table, "v_mad_co_" + of32, formula([](T a, T b, Wide c) {
        __int128_t exact = __int128_t{a} * b + c;
        return Flagged<Wide>{static_cast<Wide>(exact), static_cast<bool>(exact >> 64 & 1)};
      }));
}

/// Wraps around, or saturates if the clamp bit is set.
template <typename T> T narrowed(I64 exact, const Lane &lane) {
  return lane.modifiers().clamp ? saturated<T>(exact) : static_cast<T>(exact);
}

Flagged<U32> carrying(I64 exact, const Lane &lane) {
  return {narrowed<U32>(exact, lane), static_cast<bool>(exact >> 32)};
}

void addUnsignedArithmetic(Table &table) {
  words::forEachSum([&](const char *mnemonic, auto wrapping, auto saturating) {
    add(table, mnemonic, ofWords(wrapping).saturatingAs(ofWords(saturating)));
  });
  add(table, "v_add_co_u32", [](U32 a, U32 b, Lane lane) { return carrying(I64{a} + b, lane); });
  add(table, "v_sub_co_u32", [](U32 a, U32 b, Lane lane) { return carrying(I64{a} - b, lane); });
  add(table, "v_subrev_co_u32", [](U32 a, U32 b, Lane lane) { return carrying(I64{b} - a, lane); });
  add(table, "v_add_co_ci_u32",
      [](U32 a, U32 b, bool carry, Lane lane) { return carrying(I64{a} + b + carry, lane); });
  add(table, "v_sub_co_ci_u32",
      [](U32 a, U32 b, bool borrow, Lane lane) { return carrying(I64{a} - b - borrow, lane); });
  add(table, "v_subrev_co_ci_u32",
      [](U32 a, U32 b, bool borrow, Lane lane) { return carrying(I64{b} - a - borrow, lane); });
  add(table, "v_add_nc_u64",
      formula([](U64 a, U64 b) {
        return a + b;
      }).saturatingAs(formula([](U64 a, U64 b) { return a + std::min(b, ~a); })));
  add(table, "v_sub_nc_u64",
      formula([](U64 a, U64 b) {
        return a - b;
      }).saturatingAs(formula([](U64 a, U64 b) { return a - std::min(a, b); })));

  addHalves(table, "mul_lo_u16", formula([](U32 a, U32 b) { return a * b; }));
  add(table, "v_mul_u64", [](U64 a, U64 b) { return a * b; });
  add(table, "v_lshl_add_u64",
      [](U64 a, U32 b, U64 c) { return (a << (b % 8 <= 4 ? b % 8 : 0)) + c; });
}

/// Bit 4a + 2b + c of `truth` is the result for those three bits.
U32 applyTruthTable(U32 truth, U32 a, U32 b, U32 c) {
  auto select = [](U32 mask, U32 set, U32 clear) { return (mask & set) | (~mask & clear); };
  auto byC = [&](unsigned row) {
    return select(c, -(truth >> (row + 1) & 1), -(truth >> row & 1));
  };
  return select(a, select(b, byC(6), byC(4)), select(b, byC(2), byC(0)));
}

void addLogic(Table &table) {
  Formula select = formula([](U32 a, U32 b, bool second) { return second ? b : a; });
  select.takesSignModifiers = true;
  auto addBothWidths = [&](const char *stem, const Formula &logic) {
    add(table, Twine(stem) + "32", logic);
    add(table, Twine(stem) + "16", logic.halved());
  };
  words::forEachLogic([&](const char *stem, auto logic) { addBothWidths(stem, ofWords(logic)); });
  addBothWidths("v_cndmask_b", select);
  addBothWidths("v_bitop3_b", formula([](U32 a, U32 b, U32 c, Lane lane) {
                  const mc::Modifiers &bits = lane.modifiers(); // The table lies in their fields.
                  return applyTruthTable(bits.omod << 6 | bits.abs << 3 | bits.neg, a, b, c);
                }));
  add(table, "v_bitop2_b32", [](U32 a, U32 b, Lane lane) { // Only in a VOPD3.
    return applyTruthTable(lane.context.instruction.bits(87, 80), a, b, 0);
  });
  add(table, "v_mov_b64", [](U64 a) { return a; });
  add(table, "v_prng_b32", [](U32 a) { return nextRandom(a); });
}

void addShifts(Table &table) {
  addHalves(table, "lshlrev_b16", formula([](U32 a, U32 b) { return b << (a & 15); }));
  addHalves(table, "lshrrev_b16", formula([](U32 a, U32 b) { return b >> (a & 15); }));
  addHalves(table, "ashrrev_i16", formula([](U32 a, I32 b) { return b >> (a & 15); }));
  add(table, "v_lshlrev_b64", [](U32 a, U64 b) { return b << (a & 63); });
  add(table, "v_lshrrev_b64", [](U32 a, U64 b) { return b >> (a & 63); });
  add(table, "v_ashrrev_i64", [](U32 a, I64 b) { return b >> (a & 63); });
  Formula align = formula([](U32 a, U32 b, U32 c, Lane lane) -> U32 {
                    return join(a, b) >> (c * lane.parameter & 31);
                  }).with(2, type::u16);
  add(table, "v_alignbit_b32", align.withParameter(1));
  add(table, "v_alignbyte_b32", align.withParameter(8));
}

void addBitFields(Table &table) {
  add(table, "v_bfrev_b32", [](U32 a) { return llvm::reverseBits(a); });
  add(table, "v_bcnt_u32_b32", [](U32 a, U32 b) { return std::popcount(a) + b; });
  add(table, "v_clz_i32_u32", [](U32 a) { return a ? std::countl_zero(a) : -1; });
  add(table, "v_ctz_i32_b32", [](U32 a) { return a ? std::countr_zero(a) : -1; });
  add(table, "v_cls_i32", [](I32 a) {
    U32 folded = a ^ a >> 31;
    return folded ? std::countl_zero(folded) : -1;
  });
  add(table, "v_mbcnt_lo_u32_b32",
      [](U32 a, U32 b, Lane lane) { return std::popcount(a & lowBits(lane.index)) + b; });
  add(table, "v_mbcnt_hi_u32_b32", [](U32, U32 b) { return b; });
}

/// Looks up sixteen 4-bit indices in a table of `count` dwords.
template <size_t count> Dwords<count> lookUp(const Dwords<count> &entries, U64 indices) {
  constexpr unsigned width = 2 * count;
  Dwords<count> found{};
  for (unsigned slot = 0; slot < 16; ++slot)
    putBits(found.data(), slot * width, width,
            bitsOf(entries.data(), (indices >> 4 * slot & 15) * width, width));
  return found;
}

void addPermutes(Table &table) {
  add(table, "v_perm_pk16_b4_u4", [](U32 a, U32 b, U64 c) { return lookUp<2>({b, a}, c); });
  add(table, "v_perm_pk16_b6_u4",
      [](U32 a, Dwords<2> b, U64 c) { return lookUp<3>({b[0], b[1], a}, c); });
  add(table, "v_perm_pk16_b8_u4",
      [](Dwords<2> a, Dwords<2> b, U64 c) { return lookUp<4>({b[0], b[1], a[0], a[1]}, c); });
}

I32 element(U32 packed, unsigned shift, unsigned width, bool isSigned) {
  return isSigned ? llvm::SignExtend32(packed >> shift, width) : packed >> shift & lowBits(width);
}

/// The sum of absolute differences. If `masked`, zero elements of `b` are left out.
I64 differences(U32 a, U32 b, unsigned width, bool masked = false) {
  I64 sum = 0;
  for (unsigned shift = 0; shift < 32; shift += width)
    if (I32 reference = element(b, shift, width, false); reference || !masked)
      sum += std::abs(element(a, shift, width, false) - reference);
  return sum;
}

void addDifferences(Table &table) {
  add(table, "v_sad_u8",
      [](U32 a, U32 b, U32 c, Lane lane) { return narrowed<U32>(differences(a, b, 8) + c, lane); });
  add(table, "v_sad_hi_u8", [](U32 a, U32 b, U32 c, Lane lane) {
    return narrowed<U32>((differences(a, b, 8) << 16) + c, lane);
  });
  add(table, "v_sad_u16", [](U32 a, U32 b, U32 c, Lane lane) {
    return narrowed<U32>(differences(a, b, 16) + c, lane);
  });
  add(table, "v_sad_u32",
      [](U32 a, U32 b, U32 c, Lane lane) { return narrowed<U32>(std::abs(I64{a} - b) + c, lane); });
  add(table, "v_msad_u8", [](U32 a, U32 b, U32 c, Lane lane) {
    return narrowed<U32>(differences(a, b, 8, true) + c, lane);
  });
  Formula sliding = formula([](U64 a, U32 b, U64 c, Lane lane) {
    U64 sums = 0;
    for (unsigned at = 0; at < 4; ++at) {
      I64 sum = differences(a >> 8 * at, b, 8, lane.parameter) + (c >> 16 * at & 0xFFFF);
      sums |= U64{narrowed<uint16_t>(sum, lane)} << 16 * at;
    }
    return sums;
  });
  add(table, "v_qsad_pk_u16_u8", sliding);
  add(table, "v_mqsad_pk_u16_u8", sliding.withParameter(true));
  add(table, "v_mqsad_u32_u8", [](U64 a, U32 b, Dwords<4> sums, Lane lane) {
    for (unsigned at = 0; at < 4; ++at)
      sums[at] = narrowed<U32>(sums[at] + differences(a >> 8 * at, b, 8, true), lane);
    return sums;
  });
  add(table, "v_lerp_u8", [](U32 a, U32 b, U32 c) {
    U32 result = 0;
    for (unsigned at = 0; at < 32; at += 8)
      result |= ((a >> at & 0xFF) + (b >> at & 0xFF) + (c >> at & 1)) / 2 << at;
    return result;
  });
}

/// The parameter is the width of an element. `neg` says which source is signed.
template <typename T> T dotProduct(U32 a, U32 b, T c, const Lane &lane) {
  unsigned width = lane.parameter, signs = std::is_signed_v<T> ? lane.modifiers().neg : 0;
  I64 sum = c;
  for (unsigned shift = 0; shift < 32; shift += width)
    sum += element(a, shift, width, signs & 1) * element(b, shift, width, signs & 2);
  return narrowed<T>(sum, lane);
}

void addDotProducts(Table &table) {
  Formula mixed = formula([](U32 a, U32 b, I32 c, Lane lane) { return dotProduct(a, b, c, lane); });
  Formula plain = formula([](U32 a, U32 b, U32 c, Lane lane) { return dotProduct(a, b, c, lane); });
  add(table, "v_dot4_i32_iu8", mixed.withParameter(8));
  add(table, "v_dot8_i32_iu4", mixed.withParameter(4));
  add(table, "v_dot4_u32_u8", plain.withParameter(8));
  add(table, "v_dot8_u32_u4", plain.withParameter(4));
}

/// Saturates each element of `packed` to half its width.
U32 narrowEach(U32 packed, unsigned width, bool fromSigned, bool toSigned) {
  I32 lowest = toSigned ? -(1 << (width / 2 - 1)) : 0, highest = lowest + lowBits(width / 2);
  U32 result = 0;
  for (unsigned shift = 0; shift < 32; shift += width)
    putBits(&result, shift / 2, width / 2,
            std::clamp(element(packed, shift, width, fromSigned), lowest, highest));
  return result;
}

template <typename Narrow, typename T> U32 packSaturated(T low, T high) {
  constexpr unsigned width = 8 * sizeof(Narrow);
  return (saturated<Narrow, I64>(low) & lowBits(width)) |
         (saturated<Narrow, I64>(high) & lowBits(width)) << width;
}

void addNarrowing(Table &table) {
  const std::pair<const char *, Formula> toHalf[] = {
      {"v_sat_pk_u8_i16", formula([](U32 a) { return narrowEach(a, 16, true, false); })},
      {"v_sat_pk4_i4_i8", formula([](U32 a) { return narrowEach(a, 8, true, true); })},
      {"v_sat_pk4_u4_u8", formula([](U32 a) { return narrowEach(a, 8, false, false); })},
      {"v_ashr_pk_i8_i32", formula([](I32 a, I32 b, U32 c) {
         return packSaturated<int8_t>(a >> (c & 31), b >> (c & 31));
       })},
      {"v_ashr_pk_u8_i32", formula([](I32 a, I32 b, U32 c) {
         return packSaturated<uint8_t>(a >> (c & 31), b >> (c & 31));
       })},
  };
  for (const auto &[mnemonic, narrowing] : toHalf)
    add(table, mnemonic, narrowing.with(Formula::result, type::u16));
  add(table, "v_cvt_pk_i16_i32", [](I32 a, I32 b) { return packSaturated<int16_t>(a, b); });
  add(table, "v_cvt_pk_u16_u32", [](U32 a, U32 b) { return packSaturated<uint16_t>(a, b); });
  Formula same = formula([](U32 a) { return a; });
  add(table, "v_cvt_i32_i16", same.with(0, type::i16));
  add(table, "v_cvt_u32_u16", same.with(0, type::u16));
}

} // namespace

void addIntegers(Table &table) {
  words::forEachVectorFormula(
      [&](const char *mnemonic, auto lambda) { add(table, mnemonic, ofWords(lambda)); });
  addOrderings<U32>(table, "u");
  addOrderings<I32>(table, "i");
  addArithmetic<U32>(table, "u");
  addArithmetic<I32>(table, "i");
  addUnsignedArithmetic(table);
  addLogic(table);
  addShifts(table);
  addBitFields(table);
  addPermutes(table);
  addDifferences(table);
  addDotProducts(table);
  addNarrowing(table);
}

} // namespace restep::emulator
