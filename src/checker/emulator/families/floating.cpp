// Floating-point arithmetic: vector, packed, mixed-precision and scalar.
//
// Most formulas are written once, for doubles. Narrowing a double result is exact for the simple
// ones, and well within hardware's error for the transcendental ones, whose last bit may differ.
#include "checker/emulator/lanewise.h"
#include "checker/emulator/real.h"

#include <numbers>

namespace restep::emulator {
namespace {

constexpr std::pair<const char *, Type> realTypes[] = {
    {"_f16", type::f16}, {"_bf16", type::bf16}, {"_f32", type::f32}, {"_f64", type::f64}};

/// Adds every form that one type of an operation may have. The decoder knows which of them exist.
void addForms(Table &table, const Twine &name, const Formula &typed) {
  for (const char *prefix : {"v_", "s_", "v_s_"})
    add(table, prefix + name, typed);
  if (typed.stored[0] != type::f64)
    addPacked(table, "v_pk_" + name, typed);
}

/// `single`, if given, replaces the formula for f32.
void addTypes(Table &table, const char *stem, const Formula &general,
              std::optional<Formula> single = {}) {
  for (auto [suffix, real] : realTypes)
    addForms(table, Twine(stem) + suffix, real == type::f32 && single ? *single : general.as(real));
}

/// For an operation whose result is always a value of its sources' type.
void addExact(Table &table, const char *stem, const Formula &general) {
  addTypes(table, stem, general.exact());
}

#if defined(__x86_64__)
// The baseline of x86-64 has no FMA, and a library call for each lane is what a GEMM would wait on.
[[gnu::target("avx,fma")]] void fusedWithAvx(const Formula::Sources &sources, Lane,
                                             Results &__restrict results) {
  const Lanes &a = *sources[0], &b = *sources[1], &c = *sources[2];
  for (unsigned lane = 0; lane < waveSize; ++lane)
    results.values[0][lane] = std::bit_cast<uint32_t>(
        __builtin_fmaf(std::bit_cast<float>(a[lane]), std::bit_cast<float>(b[lane]),
                       std::bit_cast<float>(c[lane])));
}
#endif

Formula fusedSingle() {
  Formula fused = formula([](float a, float b, float c) { return std::fma(a, b, c); });
#if defined(__x86_64__)
  if (__builtin_cpu_supports("fma"))
    fused.loop = fusedWithAvx;
#endif
  return fused;
}

/// For sources of at most 32 bits, whose product is exact, and a result to be narrowed.
Formula fusedNarrow() {
  return formula([](double a, double b, double c) { return ExactSum(a * b, c).sticky(); });
}

/// An FMA whose sources are each an f32, or either half of a register.
struct MixedFma final : Semantics {
  MixedFma(Type half, Type result, bool high)
      : half(half), high(high), fma(fusedNarrow().with(Formula::result, result)) {}

  void execute(Context &context) const override {
    const mc::Modifiers &modifiers = context.instruction.modifiers;
    std::array<Source, 3> sources;
    Lanes buffers[3];
    for (unsigned index = 0; index < 3; ++index) {
      Operand operand = context.operand(static_cast<Role>(static_cast<int>(Role::src0) + index));
      Type type = modifiers.opSelHi >> index & 1 ? half : type::f32;
      if (operand.kind == mc::Kind::constant)
        operand.value = inlineConstant(operand.number, type);
      sources[index] = {fetch(context, operand, type, &buffers[index]), type,
                        (modifiers.opSel >> index & 1) != 0, (modifiers.neg >> index & 1) != 0,
                        (modifiers.abs >> index & 1) != 0};
    }
    Results results;
    evaluate(context, fma, sources, results);
    if (fma.stored[Formula::result] == type::f32)
      merge(*context.vgprs(Role::vdst), results.values[0], context.enabled);
    else
      mergeHalf(*context.vgprs(Role::vdst), results.values[0], high, context.enabled);
  }

  Type half;
  bool high;
  Formula fma;
};

void addFused(Table &table) {
  for (const char *stem : {"fma", "fmac", "fmaak", "fmamk"}) {
    addTypes(table, stem, formula([](double a, double b, double c) { return std::fma(a, b, c); }),
             fusedSingle());
    addForms(table, Twine(stem) + "_bf16", fusedNarrow().as(type::bf16));
  }
  table.add<MixedFma>("v_fma_mix_f32", type::f16, type::f32, false);
  table.add<MixedFma>("v_fma_mix_f32_bf16", type::bf16, type::f32, false);
  for (auto [suffix, half] : {realTypes[0], realTypes[1]}) {
    table.add<MixedFma>("v_fma_mixlo" + Twine(suffix), half, half, false);
    table.add<MixedFma>("v_fma_mixhi" + Twine(suffix), half, half, true);
  }
}

void addArithmetic(Table &table) {
  addTypes(table, "add", formula([](double a, double b) { return a + b; }),
           formula([](float a, float b) { return a + b; }));
  addTypes(table, "sub", formula([](double a, double b) { return a - b; }),
           formula([](float a, float b) { return a - b; }));
  addTypes(table, "mul", formula([](double a, double b) { return a * b; }),
           formula([](float a, float b) { return a * b; }));
  addTypes(table, "subrev", formula([](double a, double b) { return b - a; }));
  // In these, zero times anything is zero.
  add(table, "v_mul_dx9_zero_f32", [](float a, float b) { return a == 0 || b == 0 ? 0 : a * b; });
  add(table, "v_fma_dx9_zero_f32",
      [](float a, float b, float c) { return a == 0 || b == 0 ? c : std::fma(a, b, c); });
  add(table, "v_mullit_f32", [](float a, float b, float c) {
    constexpr float lowest = std::numeric_limits<float>::lowest();
    return b > lowest && c > 0 ? a * b : lowest;
  });
}

double median(double a, double b, double c) {
  if (std::isunordered(a, b) || std::isnan(c))
    return minimumNumber(minimumNumber(a, b), c);
  return maximumNumber(minimumNumber(a, b), minimumNumber(maximumNumber(a, b), c));
}

template <double (*first)(double, double), double (*second)(double, double)> Formula nested() {
  return formula([](double a, double b, double c) { return second(first(a, b), c); });
}

void addOrderings(Table &table) {
  addExact(table, "min_num", formula([](double a, double b) { return minimumNumber(a, b); }));
  addExact(table, "max_num", formula([](double a, double b) { return maximumNumber(a, b); }));
  addExact(table, "minimum", formula([](double a, double b) { return minimum(a, b); }));
  addExact(table, "maximum", formula([](double a, double b) { return maximum(a, b); }));
  addExact(table, "min3_num", nested<minimumNumber, minimumNumber>());
  addExact(table, "max3_num", nested<maximumNumber, maximumNumber>());
  addExact(table, "minmax_num", nested<minimumNumber, maximumNumber>());
  addExact(table, "maxmin_num", nested<maximumNumber, minimumNumber>());
  addExact(table, "minimum3", nested<minimum, minimum>());
  addExact(table, "maximum3", nested<maximum, maximum>());
  addExact(table, "minimummaximum", nested<minimum, maximum>());
  addExact(table, "maximumminimum", nested<maximum, minimum>());
  addExact(table, "med3_num",
           formula([](double a, double b, double c) { return median(a, b, c); }));
}

void addParts(Table &table) {
  addExact(table, "floor", formula([](double a) { return std::floor(a); }));
  addExact(table, "ceil", formula([](double a) { return std::ceil(a); }));
  addExact(table, "trunc", formula([](double a) { return std::trunc(a); }));
  addExact(table, "rndne", formula([](double a) { return roundEven(a); }));

  // The result stays below 1 in a type whose precision is the parameter.
  Formula fraction = formula([](double a, Lane lane) {
    return std::min(a - std::floor(a), 1 - std::ldexp(1.0, -static_cast<int>(lane.parameter)));
  });
  add(table, "v_fract_f16", fraction.as(type::f16).withParameter(11));
  add(table, "v_fract_f32", fraction.as(type::f32).withParameter(24));
  add(table, "v_fract_f64", fraction.withParameter(53));

  addTypes(table, "frexp_mant", formula([](double a) {
             int exponent = 0;
             return std::frexp(a, &exponent);
           }));
  Formula exponent =
      formula([](double a) { return std::isfinite(a) && a != 0 ? std::ilogb(a) + 1 : 0; });
  addTypes(table, "frexp_exp_i32", exponent);
  add(table, "v_frexp_exp_i16_f16", exponent.as(type::f16).halved());
  Formula scale = formula([](double a, int32_t b) { return timesPowerOfTwo(a, b); });
  addTypes(table, "ldexp", scale);
  add(table, "v_ldexp_f16", scale.as(type::f16).halved());
}

float flushed(float value) {
  return std::fpclassify(value) == FP_SUBNORMAL ? std::copysign(0.0f, value) : value;
}

/// The f32 forms of these treat denormals as zero whatever MODE says.
template <double (*function)(double)> void addFlushing(Table &table, const char *stem) {
  addTypes(table, stem, formula([](double a) { return function(a); }),
           formula([](float a) { return flushed(static_cast<float>(function(flushed(a)))); }));
}

/// The sine of an angle in turns, exact at each quarter.
double sineOfTurns(double turns) {
  double angle = std::remainder(turns, 1.0);
  if (std::fabs(angle) > 0.25)
    angle = std::copysign(0.5, angle) - angle;
  return std::sin(2 * std::numbers::pi * angle);
}

void addTranscendentals(Table &table) {
  addFlushing<+[](double a) { return 1 / a; }>(table, "rcp");
  addFlushing<+[](double a) { return 1 / a; }>(table, "rcp_iflag");
  addFlushing<+[](double a) { return std::sqrt(a); }>(table, "sqrt");
  addFlushing<+[](double a) { return 1 / std::sqrt(a); }>(table, "rsq");
  addFlushing<+[](double a) { return std::exp2(a); }>(table, "exp");
  addFlushing<+[](double a) { return std::log2(a); }>(table, "log");
  addTypes(table, "tanh", formula([](double a) { return std::tanh(a); }));
  addTypes(table, "sin", formula([](double a) { return sineOfTurns(a); }));
  addTypes(table, "cos",
           formula([](double a) { return sineOfTurns(0.25 - std::remainder(a, 1.0)); }));
}

/// A direction's face of a cube map, its two coordinates there, and twice its major axis.
std::array<float, 4> onCube(float x, float y, float z) {
  if (std::fabs(z) >= std::fabs(x) && std::fabs(z) >= std::fabs(y))
    return {z < 0 ? 5.0f : 4.0f, z < 0 ? -x : x, -y, 2 * z};
  if (std::fabs(y) >= std::fabs(x))
    return {y < 0 ? 3.0f : 2.0f, x, y < 0 ? -z : z, 2 * y};
  return {x < 0 ? 1.0f : 0.0f, x < 0 ? z : -z, -y, 2 * x};
}

void addCubeMaps(Table &table) {
  Formula cube =
      formula([](float x, float y, float z, Lane lane) { return onCube(x, y, z)[lane.parameter]; });
  unsigned part = 0;
  for (const char *mnemonic : {"v_cubeid_f32", "v_cubesc_f32", "v_cubetc_f32", "v_cubema_f32"})
    add(table, mnemonic, cube.withParameter(part++));
}

} // namespace

void addFloating(Table &table) {
  addArithmetic(table);
  addFused(table);
  addOrderings(table);
  addParts(table);
  addTranscendentals(table);
  addCubeMaps(table);
}

} // namespace restep::emulator
