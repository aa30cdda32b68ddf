// Instructions that compute each lane's result from that lane's sources.
//
// A family states such an instruction as a lambda over C++ numbers:
//
//   add(table, "v_xor3_b32", [](uint32_t a, uint32_t b, uint32_t c) { return a ^ b ^ c; });
//
// Only the loop over the lanes is compiled for each lambda. Constants, DPP, halves, modifiers, MODE
// and EXEC are handled once, in lanewise.cpp. So is the step between the type in the registers and
// the lambda's, which lets one lambda serve f16, bf16, f32 and f64, and the packed and scalar
// forms.
#pragma once

#include "checker/emulator/semantics.h"
#include "checker/emulator/small_float.h"

namespace restep::emulator {

struct Type {
  enum Kind : uint8_t { none, laneMask, unsignedInteger, signedInteger, ieee, bfloat } kind = none;
  uint16_t bits = 0;

  constexpr bool isFloat() const { return kind >= ieee; }
  constexpr unsigned dwords() const { return (bits + 31) / 32; }
  bool operator==(const Type &) const = default;
};

namespace type {
constexpr Type u16{Type::unsignedInteger, 16}, i16{Type::signedInteger, 16};
constexpr Type f16{Type::ieee, 16}, bf16{Type::bfloat, 16}, f32{Type::ieee, 32};
constexpr Type f64{Type::ieee, 64};
} // namespace type

/// Between a double and the bits of a 16- or 32-bit float. `how` applies to 16 bits only.
double decodeAs(Type real, uint32_t bits);
uint32_t encodeAs(Type real, double value, Narrowing how = {});

/// What MODE.FP16_OVFL makes of a result that is too large.
inline Saturate overflowOf(const Wave &wave, Saturate ifSet = Saturate::overflow) {
  return wave.mode & mode::fp16Overflow ? ifSet : Saturate::nothing;
}

/// A source or result of more than 64 bits.
template <size_t count> using Dwords = std::array<uint32_t, count>;
constexpr unsigned maxDwords = 16;

/// A result, and the lane's bit of a carry mask.
template <typename T> struct Flagged {
  T value;
  bool flag;
};

/// A lambda may take this as its last parameter.
struct Lane {
  unsigned index;
  uint32_t parameter; ///< The formula's.
  const Context &context;

  const mc::Modifiers &modifiers() const { return context.instruction.modifiers; }
};

struct Results {
  alignas(64) Lanes values[maxDwords];
  uint32_t flags = 0;
};

struct Formula {
  using Sources = std::array<const Lanes *, 3>;
  using Loop = void (*)(const Sources &, Lane, Results &);
  static constexpr unsigned result = 3;

  Loop loop = nullptr;
  /// Runs instead when an integer instruction has its clamp bit set.
  Loop saturatingLoop = nullptr;
  /// Of the three sources and the result: as the lambda has them, and as the registers do.
  std::array<Type, 4> computed, stored;
  bool hasFlag = false;
  /// Its sources take `neg` and `abs` although they are not numbers.
  bool takesSignModifiers = false;
  /// Its result needs no rounding, so the host's rounding mode, which is slow to set, can stay.
  bool isExact = false;
  uint32_t parameter = 0;

  Loop loopFor(const mc::Modifiers &modifiers) const {
    return modifiers.clamp && saturatingLoop ? saturatingLoop : loop;
  }

  /// With every float in the registers as `real`.
  Formula as(Type real) const;
  /// With every 32-bit integer in the registers as a 16-bit one.
  Formula halved() const;
  /// With one source, or the result, in the registers as `type`.
  Formula with(unsigned index, Type type) const;
  Formula exact() const;
  Formula withParameter(uint32_t value) const;
  Formula saturatingAs(const Formula &other) const;
};

/// One source as it lies in registers, and what to do to it first.
struct Source {
  const Lanes *lanes = nullptr;
  Type type;
  bool high = false, neg = false, abs = false;
};

/// The bits of an inline constant, by its operand code, as a 16- or 32-bit float source reads it.
uint32_t inlineConstant(unsigned code, Type type);
/// Each lane's view of a source operand: constants are spread over `buffer`, and DPP is applied.
const Lanes *fetch(Context &context, const Operand &operand, Type type, Lanes *buffer);
/// Leaves the results in their stored type, a 16-bit one in the low half.
void evaluate(const Context &context, const Formula &formula, const std::array<Source, 3> &sources,
              Results &results);

/// The plain forms: VOP1, VOP2, VOPC, VOP3, a half of a VOPD, and scalar floating point.
struct Lanewise final : Semantics {
  explicit Lanewise(const Formula &formula);
  void execute(Context &context) const override;

private:
  bool executePlain(Context &context) const;
  void executeInGeneral(Context &context) const;
  void compute(Context &context, unsigned part, Results &results) const;
  void commit(Context &context, unsigned part, const Results &results) const;
  Formula formula;
  bool isOfWords; ///< Its sources and its result are 32-bit integers.
};

void add(Table &table, const Twine &mnemonic, const Formula &formula);
/// The form that applies a formula to two 16- or 32-bit elements in each lane.
void addPacked(Table &table, const Twine &mnemonic, const Formula &formula);

namespace detail {

template <typename T> struct Flagless {
  using Value = T;
};
template <typename T> struct Flagless<Flagged<T>> {
  using Value = T;
};

template <typename T> constexpr Type typeOf() {
  if constexpr (std::is_same_v<T, Lane>)
    return {};
  else if constexpr (std::is_same_v<T, bool>)
    return {Type::laneMask, 32};
  else if constexpr (std::is_floating_point_v<T>)
    return {Type::ieee, sizeof(T) * 8};
  else
    return {std::is_signed_v<T> ? Type::signedInteger : Type::unsignedInteger, sizeof(T) * 8};
}

template <typename T> T take(const Lanes *source, const Lane &lane) {
  if constexpr (std::is_same_v<T, Lane>) {
    return lane;
  } else if constexpr (std::is_same_v<T, bool>) {
    return source[0][0] >> lane.index & 1;
  } else {
    Dwords<sizeof(T) / 4> words;
    for (unsigned word = 0; word < words.size(); ++word)
      words[word] = source[word][lane.index];
    return std::bit_cast<T>(words);
  }
}

template <typename T> void put(Results &results, unsigned lane, const T &value) {
  if constexpr (std::is_same_v<T, bool>) {
    results.flags |= uint32_t{value} << lane;
  } else if constexpr (!std::is_same_v<T, typename Flagless<T>::Value>) {
    put(results, lane, value.value);
    put(results, lane, value.flag);
  } else {
    auto words = std::bit_cast<Dwords<sizeof(T) / 4>>(value);
    for (unsigned word = 0; word < words.size(); ++word)
      results.values[word][lane] = words[word];
  }
}

template <typename Lambda, typename... Parameters, size_t... index>
void loop(const Formula::Sources &given, Lane lane, Results &__restrict results,
          std::index_sequence<index...>) {
  Formula::Sources sources = given;
#pragma GCC unroll 1
  for (lane.index = 0; lane.index < waveSize; ++lane.index)
    put(results, lane.index, Lambda{}(take<Parameters>(sources[index % 3], lane)...));
}

template <typename Lambda, typename Result, typename... Parameters>
constexpr Formula formulaOf(Result (Lambda::*)(Parameters...) const) {
  using Value = typename Flagless<Result>::Value;
  std::array<Type, 4> types = {typeOf<Parameters>()...};
  types[Formula::result] = typeOf<Value>();
  auto run = [](const Formula::Sources &sources, Lane lane, Results &results) {
    loop<Lambda, Parameters...>(sources, lane, results, std::index_sequence_for<Parameters...>{});
  };
  return {.loop = run,
          .computed = types,
          .stored = types,
          .hasFlag = std::is_same_v<Result, bool> || !std::is_same_v<Result, Value>};
}

} // namespace detail

/// `Lambda` captures nothing. A `bool` is the lane's bit of a scalar mask.
template <typename Lambda> constexpr Formula formula(Lambda) {
  return detail::formulaOf(&Lambda::operator());
}

template <typename Lambda> void add(Table &table, const char *mnemonic, Lambda lambda)
  requires std::is_empty_v<Lambda>
{
  add(table, mnemonic, formula(lambda));
}

} // namespace restep::emulator
