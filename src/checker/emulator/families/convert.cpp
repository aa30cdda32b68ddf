// Conversions among integers and floats of 16 bits or more.
#include "checker/emulator/lanewise.h"
#include "checker/emulator/real.h"

#include <llvm/Support/MathExtras.h>

namespace restep::emulator {
namespace {

using U32 = uint32_t;
using I32 = int32_t;

/// The vector form, and the scalar one where there is such.
void addConversion(Table &table, const Twine &types, const Formula &conversion) {
  add(table, "v_cvt_" + types, conversion);
  add(table, "s_cvt_" + types, conversion);
}

U32 pack(U32 low, U32 high) { return (low & 0xFFFF) | high << 16; }

void addBetweenFloats(Table &table) {
  Formula same = formula([](double a) { return a; });
  auto between = [&](Type to, Type from) { return same.with(Formula::result, to).with(0, from); };
  addConversion(table, "f16_f32", between(type::f16, type::f32));
  addConversion(table, "f32_f16", between(type::f32, type::f16));
  addConversion(table, "f32_bf16", between(type::f32, type::bf16));
  addConversion(table, "f32_f64", between(type::f32, type::f64));
  addConversion(table, "f64_f32", between(type::f64, type::f32));
  add(table, "s_cvt_hi_f32_f16",
      [](U32 a) { return static_cast<float>(decode(format::f16, a >> 16)); });

  Formula halves = formula([](U32 a, U32 b) { return pack(a, b); });
  halves.takesSignModifiers = true;
  add(table, "v_pack_b32_f16", halves.with(0, type::u16).with(1, type::u16));
}

/// An f16 in the given rounding. MODE decides only on denormals and overflow.
U32 toHalf(float value, Rounding rounding, const Lane &lane) {
  U32 code = encode(format::f16, value, {rounding, overflowOf(lane.context.wave)});
  bool keepsDenormals = lane.context.wave.mode >> mode::denormal16And64Shift & 2;
  return keepsDenormals || code & 0x7C00 ? code : code & 0x8000;
}

void addPackedFloats(Table &table) {
  Formula halves = formula([](float a, float b, Lane lane) {
    auto rounding = static_cast<Rounding>(lane.parameter);
    return pack(toHalf(a, rounding, lane), toHalf(b, rounding, lane));
  });
  addConversion(table, "pk_f16_f32", halves.withParameter(U32(Rounding::nearestEven)));
  addConversion(table, "pk_rtz_f16_f32", halves.withParameter(U32(Rounding::towardZero)));

  // bf16 keeps its denormals whatever MODE says, so these take the bits.
  Formula bfloats = formula([](U32 a, U32 b, Lane lane) {
    Narrowing how{.saturate = overflowOf(lane.context.wave)};
    return pack(encode(format::bf16, std::bit_cast<float>(a), how),
                encode(format::bf16, std::bit_cast<float>(b), how));
  });
  bfloats.takesSignModifiers = true;
  add(table, "v_cvt_pk_bf16_f32", bfloats);

  Formula stochastic = formula([](float a, float b, U32 seeds, Lane lane) {
    FloatFormat to = lane.parameter ? format::bf16 : format::f16;
    return pack(
        encode(to, a, {Rounding::stochastic, overflowOf(lane.context.wave), seeds << 16}),
        encode(to, b, {Rounding::stochastic, overflowOf(lane.context.wave), seeds & 0xFFFF'0000}));
  });
  add(table, "v_cvt_sr_pk_f16_f32", stochastic);
  add(table, "v_cvt_sr_pk_bf16_f32", stochastic.withParameter(true));
}

/// `letter` is "u" or "i", as in the mnemonics.
template <typename T, typename Half> void addWithIntegers(Table &table, const std::string &letter) {
  Formula toReal = formula([](T a) { return static_cast<double>(a); });
  Formula fromReal = formula([](double a) { return toInteger<T>(a); });
  for (auto [name, real] : {std::pair{"f32", type::f32}, {"f64", type::f64}}) {
    addConversion(table, Twine(name) + "_" + letter + "32", toReal.as(real));
    addConversion(table, Twine(letter) + "32_" + name, fromReal.as(real));
  }
  addConversion(table, "f16_" + letter + "16", toReal.as(type::f16).halved());
  addConversion(table, letter + "16_f16",
                formula([](float a) -> T { return toInteger<Half>(a); }).as(type::f16).halved());
  addConversion(table, "pk_" + letter + "16_f32", formula([](float a, float b) {
                  return pack(toInteger<Half>(a), toInteger<Half>(b));
                }));

  static constexpr auto normalised = [](double value) -> T {
    return toInteger<Half>(
        roundEven(std::clamp(value, -1.0, 1.0) * std::numeric_limits<Half>::max()));
  };
  Formula pair = formula([](float a, float b) { return pack(normalised(a), normalised(b)); });
  addConversion(table, "pk_norm_" + letter + "16_f32", pair);
  addConversion(table, "pk_norm_" + letter + "16_f16", pair.as(type::f16));
  addConversion(table, "norm_" + letter + "16_f16",
                formula([](float a) { return normalised(a); }).as(type::f16).halved());
}

void addSpecialIntegers(Table &table) {
  add(table, "v_cvt_floor_i32_f32", [](float a) { return toInteger<I32>(std::floor(a)); });
  add(table, "v_cvt_nearest_i32_f32", [](float a) { return toInteger<I32>(std::floor(a + 0.5)); });
  add(table, "v_cvt_off_f32_i4", [](U32 a) { return llvm::SignExtend32<4>(a) / 16.0f; });
  Formula ofByte =
      formula([](U32 a, Lane lane) -> float { return a >> 8 * lane.parameter & 0xFF; });
  for (unsigned byte = 0; byte < 4; ++byte)
    add(table, "v_cvt_f32_ubyte" + Twine(byte), ofByte.withParameter(byte));
  add(table, "v_cvt_pk_u8_f32", [](float a, U32 byte, U32 others) {
    unsigned shift = byte % 4 * 8;
    return (others & ~(0xFFu << shift)) | U32{toInteger<uint8_t>(roundEven(a))} << shift;
  });
}

} // namespace

void addConversions(Table &table) {
  addBetweenFloats(table);
  addPackedFloats(table);
  addWithIntegers<U32, uint16_t>(table, "u");
  addWithIntegers<I32, int16_t>(table, "i");
  addSpecialIntegers(table);
}

} // namespace restep::emulator
