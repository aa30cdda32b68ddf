// Vector compares, and scalar floating-point ones. A predicate is the set of outcomes it accepts.
#include "checker/emulator/lanewise.h"

#include <cmath>

namespace restep::emulator {
namespace {

enum Outcome : uint32_t { less = 1, equal = 2, greater = 4, unordered = 8 };

constexpr std::pair<const char *, uint32_t> predicates[] = {
    {"lt", less},
    {"eq", equal},
    {"le", less | equal},
    {"gt", greater},
    {"lg", less | greater},
    {"ne", less | greater},
    {"ge", greater | equal},
    {"o", less | equal | greater},
    {"u", unordered},
    {"nge", unordered | less},
    {"nlg", unordered | equal},
    {"ngt", unordered | less | equal},
    {"nle", unordered | greater},
    {"neq", unordered | less | greater},
    {"nlt", unordered | greater | equal},
};

template <typename T> Formula comparison() {
  return formula([](T a, T b, Lane lane) -> bool {
    return lane.parameter & (a < b ? less : a == b ? equal : a > b ? greater : unordered);
  });
}

/// The bit of `v_cmp_class`'s mask that stands for an IEEE value.
unsigned classOf(uint64_t bits, unsigned width, unsigned mantissaBits) {
  uint64_t magnitude = bits & lowBits(width - 1),
           infinity = lowBits(width - 1) ^ lowBits(mantissaBits);
  if (magnitude > infinity)
    return magnitude >> (mantissaBits - 1) & 1; // Signalling, then quiet.
  unsigned size = magnitude == infinity ? 3 : magnitude >> mantissaBits ? 2 : magnitude != 0;
  return bits >> (width - 1) & 1 ? 5 - size : 6 + size;
}

/// The two forms differ only in their destination, which the decoder supplies.
void addBoth(Table &table, const Twine &suffix, const Formula &test) {
  add(table, "v_cmp_" + suffix, test);
  add(table, "v_cmpx_" + suffix, test);
}

void addClassTests(Table &table) {
  // They see denormals whatever MODE says, so they take the bits.
  auto signedBits = [](Formula test) { return test.takesSignModifiers = true, test; };
  addBoth(table, "class_f16", signedBits(formula([](uint32_t a, uint32_t mask) -> bool {
                                return mask >> classOf(a, 16, 10) & 1;
                              })).halved());
  addBoth(table, "class_f32", signedBits(formula([](uint32_t a, uint32_t mask) -> bool {
            return mask >> classOf(a, 32, 23) & 1;
          })));
  addBoth(table, "class_f64", signedBits(formula([](uint64_t a, uint32_t mask, Lane lane) -> bool {
            bool highHalfOnly = lane.context.operand(Role::src0).number == mc::code::literal &&
                                lane.context.operand(Role::src0).kind == mc::Kind::literal;
            return mask >> classOf(highHalfOnly ? a << 32 : a, 64, 52) & 1;
          })));
}

} // namespace

void addCompares(Table &table) {
  const std::pair<const char *, Formula> types[] = {
      {"_u16", comparison<uint32_t>().halved()},
      {"_i16", comparison<int32_t>().halved()},
      {"_u32", comparison<uint32_t>()},
      {"_i32", comparison<int32_t>()},
      {"_u64", comparison<uint64_t>()},
      {"_i64", comparison<int64_t>()},
      {"_f16", comparison<float>().as(type::f16)},
      {"_f32", comparison<float>()},
      {"_f64", comparison<double>()},
  };
  for (const auto &[suffix, compare] : types)
    for (auto [name, accepted] : predicates) {
      bool real = compare.stored[0].isFloat();
      if (real || accepted < (less | equal | greater))
        addBoth(table, Twine(name) + suffix, compare.withParameter(accepted));
      if (real)
        add(table, "s_cmp_" + Twine(name) + suffix, compare.withParameter(accepted));
    }
  addClassTests(table);
}

} // namespace restep::emulator
