// Conversions to and from floats of 8, 6 and 4 bits.
//
// No UE5M3 result has been measured on hardware. E5m3Reading selects between the two public ones.
#include "checker/emulator/lanewise.h"
#include "checker/emulator/word_formulas.h"

#include <cmath>

namespace restep::emulator {
namespace {

using U32 = uint32_t;

constexpr U32 fp8Nan = 0xFFC0'0000;

/// The parameter of the formulas below.
enum Byte : U32 { fp8, bf8, fp8OrE5m3 };

bool isE5m3(const Lane &lane) { return lane.parameter == fp8OrE5m3 && lane.modifiers().clamp; }
FloatFormat byteFormat(const Lane &lane) {
  return lane.parameter == bf8 ? format::bf8 : format::fp8;
}

U32 toByte(double value, const Lane &lane, Rounding rounding = Rounding::nearestEven,
           U32 seed = 0) {
  Narrowing how{rounding, overflowOf(lane.context.wave, Saturate::overflowAndInfinity), seed};
  if (!isE5m3(lane))
    return encode(byteFormat(lane), std::isnan(value) ? -NAN : value, how);
  return words::toE5m3<U32>(std::bit_cast<U32>(static_cast<float>(value)),
                            rounding == Rounding::stochastic ? &seed : nullptr,
                            lane.context.machine.e5m3, how.saturate != Saturate::nothing);
}

/// The bits of an f32, which keep the clamp bit and MODE from acting on the result.
U32 fromByte(U32 code, const Lane &lane) {
  if (isE5m3(lane))
    return words::fromE5m3<U32>(code & 0xFF);
  float value = decode(byteFormat(lane), code);
  return std::isnan(value) ? fp8Nan : std::bit_cast<U32>(value);
}

U32 halfFromByte(U32 code, const Lane &lane) {
  return encode(format::f16, std::bit_cast<float>(fromByte(code, lane)));
}

/// The two bits that select a source byte are swapped.
U32 selectedByte(U32 source, const Lane &lane) {
  unsigned opSel = lane.modifiers().opSel;
  return source >> ((opSel & 1) * 16 + (opSel & 2) * 4);
}

U32 withRoundedByte(double value, U32 seed, const Lane &lane) {
  unsigned shift = (lane.modifiers().opSel >> 2) * 8;
  U32 old = (*lane.context.vgprs(Role::vdst))[lane.index];
  return (old & ~(0xFFu << shift)) | toByte(value, lane, Rounding::stochastic, seed) << shift;
}

void addUnscaled(Table &table, const std::string &name, Byte plain, Byte extended) {
  auto addAs = [&](const Twine &mnemonic, const Formula &conversion, Byte byte) {
    add(table, "v_cvt_" + mnemonic, conversion.withParameter(byte));
  };
  addAs("f32_" + name,
        formula([](U32 a, Lane lane) { return fromByte(selectedByte(a, lane), lane); }), extended);
  addAs("f16_" + name, formula([](U32 a, Lane lane) {
                         return halfFromByte(selectedByte(a, lane), lane);
                       }).with(Formula::result, type::u16),
        plain);
  addAs("pk_f32_" + name, formula([](U32 a, Lane lane) {
                            return join(fromByte(a >> 8, lane), fromByte(a, lane));
                          }).with(0, type::u16),
        plain);
  addAs("pk_f16_" + name, formula([](U32 a, Lane lane) {
                            return halfFromByte(a, lane) | halfFromByte(a >> 8, lane) << 16;
                          }).with(0, type::u16),
        plain);

  addAs("pk_" + name + "_f32", formula([](float a, float b, Lane lane) {
                                 return toByte(a, lane) | toByte(b, lane) << 8;
                               }).with(Formula::result, type::u16),
        extended);
  addAs("pk_" + name + "_f16", formula([](U32 a, Lane lane) {
                                 return toByte(decode(format::f16, a), lane) |
                                        toByte(decode(format::f16, a >> 16), lane) << 8;
                               }).with(Formula::result, type::u16),
        plain);
  Formula stochastic =
      formula([](float a, U32 seed, Lane lane) { return withRoundedByte(a, seed, lane); });
  addAs("sr_" + name + "_f32", stochastic, extended);
  addAs("sr_" + name + "_f16", stochastic.as(type::f16), plain);
}

/// A conversion of 8 or 16 values a lane, with a power of two as their scale.
struct ScaledConversion : Semantics {
  ScaledConversion(FloatFormat narrow, Type wide)
      : narrow(narrow), wide(wide), count(narrow.bits() == 6 ? 16 : 8) {}

  using Values = Dwords<maxDwords>;
  /// `scale` is the last source, and `seed` the one between if there are three.
  virtual Values convert(const Context &context, unsigned lane, const Values &source, U32 seed,
                         const Lanes &scale) const = 0;

  void execute(Context &context) const override {
    const Operand &first = context.operand(Role::src0), &target = context.operand(Role::vdst);
    bool seeded = context.operation.has(Role::src2);
    Lanes buffer[maxDwords], seedBuffer, scaleBuffer, results[maxDwords];
    const Lanes *source =
        fetch(context, first, {Type::unsignedInteger, uint16_t(32 * first.dwords)}, buffer);
    const Lanes &seeds = *fetch(context, context.operand(Role::src1), type::f32, &seedBuffer);
    const Lanes &scale =
        seeded ? *fetch(context, context.operand(Role::src2), type::f32, &scaleBuffer) : seeds;
    forEachLane(context.enabled, [&](unsigned lane) {
      Values values{};
      for (unsigned word = 0; word < first.dwords; ++word)
        values[word] = source[word][lane];
      values = convert(context, lane, values, seeds[lane], scale);
      for (unsigned word = 0; word < target.dwords; ++word)
        results[word][lane] = values[word];
    });
    for (unsigned word = 0; word < target.dwords; ++word)
      merge(context.vgprs(target)[word], results[word], context.enabled);
  }

  FloatFormat narrow;
  Type wide;
  unsigned count;
};

struct ScaledUnpack final : ScaledConversion {
  using ScaledConversion::ScaledConversion;

  /// `scale_sel` names the half of the wave that holds the scales, and a byte for each half.
  uint8_t scaleFor(unsigned lane, unsigned select, const Lanes &scales) const {
    unsigned ownHalf = lane / 16, half = select & 1, byte = (select & 2) + ownHalf;
    if (narrow.bits() < 8 && select & 4)
      byte = (select >> 1 & 1) + 2 * ownHalf;
    else if (narrow.bits() == 8 && select & 8)
      half = select >> 1 & 1, byte = 2 * (select & 1) + ownHalf;
    else if (narrow.bits() == 8)
      byte = (select & 2) + (select >> 2);
    return scales[lane % 16 + 16 * half] >> 8 * byte;
  }

  Values convert(const Context &context, unsigned lane, const Values &source, U32,
                 const Lanes &scales) const override {
    double scale = decodeE8m0(scaleFor(lane, context.instruction.modifiers.opSel, scales));
    Values result{};
    for (unsigned slot = 0; slot < count; ++slot) {
      double value = decode(narrow, bitsOf(source.data(), slot * narrow.bits(), narrow.bits()));
      putBits(result.data(), slot * wide.bits, wide.bits,
              encodeAs(wide, value * scale, {.saturate = overflowOf(context.wave)}));
    }
    return result;
  }
};

struct ScaledPack final : ScaledConversion {
  using ScaledConversion::ScaledConversion;

  Values convert(const Context &context, unsigned lane, const Values &source, U32 seed,
                 const Lanes &scales) const override {
    double scale = decodeE8m0(scales[lane] >> 23);
    Rounding rounding =
        context.operation.has(Role::src2) ? Rounding::stochastic : Rounding::nearestEven;
    Values result{};
    for (unsigned slot = 0; slot < count; ++slot) {
      double value = decodeAs(wide, bitsOf(source.data(), slot * wide.bits, wide.bits));
      // Each seed serves two values, with one half each.
      Narrowing how{rounding, overflowOf(context.wave), slot % 2 ? seed & 0xFFFF'0000 : seed << 16};
      putBits(result.data(), slot * narrow.bits(), narrow.bits(),
              encode(narrow, value / scale, how));
      if (slot % 2)
        seed = nextRandom(seed);
    }
    return result;
  }
};

void addScaled(Table &table) {
  constexpr std::pair<const char *, FloatFormat> narrowFormats[] = {{"fp8", format::fp8},
                                                                    {"bf8", format::bf8},
                                                                    {"fp6", format::fp6},
                                                                    {"bf6", format::bf6},
                                                                    {"fp4", format::fp4}};
  for (auto [narrowName, narrow] : narrowFormats)
    for (auto [wideName, wide] :
         {std::pair{"f32", type::f32}, {"f16", type::f16}, {"bf16", type::bf16}}) {
      const char *count = narrow.bits() == 6 ? "pk16_" : "pk8_";
      table.add<ScaledUnpack>("v_cvt_scale_" + Twine(count) + wideName + "_" + narrowName, narrow,
                              wide);
      for (const char *stem : {"v_cvt_scalef32_", "v_cvt_scalef32_sr_"})
        table.add<ScaledPack>(Twine(stem) + count + narrowName + "_" + wideName, narrow, wide);
    }
}

} // namespace

void addNarrowFloats(Table &table) {
  addUnscaled(table, "fp8", fp8, fp8OrE5m3);
  addUnscaled(table, "bf8", bf8, bf8);
  addScaled(table);
}

} // namespace restep::emulator
