// Terms become bit vectors and floats, in one lane whose number is free. Where a term looks at
// another lane, the inputs there are free too. That can only make a difference appear, never hide
// one, and the emulator confirms each before it is reported.
#include "checker/solver/z3_solver.h"

#include "checker/verify/proof/solver.h"

#include <dlfcn.h>
#include <z3.h>

#include <map>

namespace restep::verify {
namespace {

// clang-format off
#define Z3_FUNCTIONS(X)                                                                            \
  X(global_param_set) X(mk_config) X(del_config) X(mk_context) X(del_context)                      \
  X(mk_bv_sort) X(mk_fpa_sort) X(mk_unsigned_int) X(mk_fresh_const) X(mk_ite) X(mk_eq) X(mk_not)   \
  X(mk_and) X(mk_implies) X(mk_bvadd) X(mk_bvsub) X(mk_bvmul) X(mk_bvand) X(mk_bvor) X(mk_bvxor)   \
  X(mk_bvshl) X(mk_bvlshr) X(mk_bvashr) X(mk_bvult) X(mk_bvslt) X(mk_extract) X(mk_concat)         \
  X(mk_zero_ext) X(mk_fpa_rne) X(mk_fpa_rtp) X(mk_fpa_rtn) X(mk_fpa_rtz) X(mk_fpa_to_fp_bv)        \
  X(mk_fpa_to_fp_float) X(mk_fpa_to_fp_unsigned) X(mk_fpa_to_ieee_bv) X(mk_fpa_is_nan)             \
  X(mk_fpa_add) X(mk_fpa_mul) X(mk_fpa_eq)  X(mk_fpa_round_to_integral) X(mk_tactic)               \
  X(tactic_inc_ref) X(mk_solver_from_tactic) X(solver_inc_ref) X(solver_dec_ref) X(tactic_dec_ref) \
  X(solver_assert) X(solver_check) X(solver_get_model) X(model_inc_ref) X(model_dec_ref)           \
  X(model_eval) X(get_numeral_uint) X(set_error_handler) X(mk_fpa_rounding_mode_sort)
// clang-format on

struct Library {
#define DECLARE(name) decltype(&Z3_##name) name = nullptr; // NOLINT(bugprone-macro-parentheses)
  Z3_FUNCTIONS(DECLARE)
#undef DECLARE
};

const Library *library() {
  static const std::optional<Library> loaded = []() -> std::optional<Library> {
    void *handle = dlopen("libz3.so.4", RTLD_NOW | RTLD_LOCAL);
    Library z3;
    if (!handle)
      return std::nullopt;
#define LOAD(name)                                                                                 \
  z3.name = reinterpret_cast<decltype(z3.name)>(dlsym(handle, "Z3_" #name));                       \
  if (!z3.name)                                                                                    \
    return std::nullopt;
    Z3_FUNCTIONS(LOAD)
#undef LOAD
    // Every case that IEEE 754 leaves open is decided here before Z3 meets it.
    z3.global_param_set("rewriter.hi_fp_unspecified", "true");
    // A limit on work and not on time, so that an answer does not depend on the machine.
    z3.global_param_set("rlimit", "100000000");
    return z3;
  }();
  return loaded ? &*loaded : nullptr;
}

class Query {
public:
  explicit Query(const Library &z3) : z3(z3) {
    Z3_config config = z3.mk_config();
    context = z3.mk_context(config);
    z3.del_config(config);
    z3.set_error_handler(context, nullptr);
    word = z3.mk_bv_sort(context, 32);
    single = z3.mk_fpa_sort(context, 8, 24);
    ownLane = call(z3.mk_bvand, fresh(), number(31));
  }
  ~Query() { z3.del_context(context); }
  Query(const Query &) = delete;

  Solution compare(Term left, Term right, ArrayRef<Term> probes) {
    Z3_ast differs = call(z3.mk_not, equal(translate(left, ownLane), translate(right, ownLane)));
    Z3_tactic tactic = z3.mk_tactic(context, "qffpbv");
    z3.tactic_inc_ref(context, tactic);
    Z3_solver solver = z3.mk_solver_from_tactic(context, tactic);
    z3.solver_inc_ref(context, solver);
    z3.solver_assert(context, solver, differs);
    for (Z3_ast fact : facts)
      z3.solver_assert(context, solver, fact);
    Z3_lbool found = z3.solver_check(context, solver);
    Solution solution{found == Z3_L_FALSE  ? Solution::equal
                      : found == Z3_L_TRUE ? Solution::different
                                           : Solution::unknown};
    if (solution.kind == Solution::different) {
      Z3_model model = z3.solver_get_model(context, solver);
      z3.model_inc_ref(context, model);
      for (Term probe : probes) {
        Z3_ast value = nullptr;
        unsigned bits = 0;
        if (z3.model_eval(context, model, translate(probe, ownLane), true, &value))
          z3.get_numeral_uint(context, value, &bits);
        solution.probes.push_back(bits);
      }
      z3.model_dec_ref(context, model);
    }
    z3.solver_dec_ref(context, solver);
    z3.tactic_dec_ref(context, tactic);
    return solution;
  }

private:
  template <typename Function, typename... Args> Z3_ast call(Function function, Args... args) {
    return function(context, args...);
  }
  Z3_ast number(uint32_t value) { return call(z3.mk_unsigned_int, value, word); }
  Z3_ast fresh() { return call(z3.mk_fresh_const, "x", word); }
  Z3_ast equal(Z3_ast a, Z3_ast b) { return call(z3.mk_eq, a, b); }
  Z3_ast either(Z3_ast condition, Z3_ast a, Z3_ast b) { return call(z3.mk_ite, condition, a, b); }
  Z3_ast asWord(Z3_ast condition) { return either(condition, number(1), number(0)); }
  Z3_ast masked(Z3_ast bits, uint32_t mask) { return call(z3.mk_bvand, bits, number(mask)); }
  Z3_ast isBelow(Z3_ast bits, uint32_t limit) { return call(z3.mk_bvult, bits, number(limit)); }
  Z3_ast real(Z3_ast bits) { return call(z3.mk_fpa_to_fp_bv, bits, single); }

  /// Z3 4.8 aborts on a choice between roundings, so it gets a variable that facts settle.
  Z3_ast rounding(Term term, Z3_ast lane) {
    const std::array ways{z3.mk_fpa_rne, z3.mk_fpa_rtp, z3.mk_fpa_rtn, z3.mk_fpa_rtz};
    if (term.isConstant())
      return call(ways[term.value() % 4]);
    Z3_ast mode = translate(term, lane);
    Z3_ast &known = roundings[mode];
    if (known)
      return known;
    known = call(z3.mk_fresh_const, "r", z3.mk_fpa_rounding_mode_sort(context));
    for (auto [index, make] : llvm::enumerate(ways))
      facts.push_back(
          call(z3.mk_implies, equal(masked(mode, 3), number(index)), equal(known, call(make))));
    return known;
  }

  Z3_ast bitsOf(Z3_ast value, bool isHalf = false) {
    Z3_ast nan = masked(call(z3.mk_bvor, fresh(), number(isHalf ? 0x7E00 : 0x7FC0'0000)),
                        isHalf ? 0xFFFF : ~0u);
    Z3_ast bits = call(z3.mk_fpa_to_ieee_bv, value);
    return either(call(z3.mk_fpa_is_nan, value), nan,
                  isHalf ? call(z3.mk_zero_ext, 16u, bits) : bits);
  }

  /// In a format with exponents to spare, scaling only adds to the exponent.
  Z3_ast scale(Z3_ast bits, Z3_ast power, Z3_ast mode) {
    constexpr uint32_t farthest = 400, exponentBits = 11, mantissaBits = 23;
    Z3_sort wide = z3.mk_fpa_sort(context, exponentBits, mantissaBits + 1);
    power = either(call(z3.mk_bvslt, power, number(-farthest)), number(-farthest),
                   either(call(z3.mk_bvslt, number(farthest), power), number(farthest), power));
    Z3_ast step = call(z3.mk_concat, call(z3.mk_extract, exponentBits, 0u, power),
                       call(z3.mk_extract, mantissaBits - 1, 0u, number(0)));
    Z3_ast widened = call(z3.mk_fpa_to_ieee_bv,
                          call(z3.mk_fpa_to_fp_float, call(z3.mk_fpa_rne), real(bits), wide));
    Z3_ast scaled = call(z3.mk_fpa_to_fp_bv, call(z3.mk_bvadd, widened, step), wide);
    Z3_ast isOrdinary =
        isBelow(call(z3.mk_bvsub, masked(bits, 0x7FFF'FFFF), number(1)), 0x7F7F'FFFF);
    return bitsOf(
        either(isOrdinary, call(z3.mk_fpa_to_fp_float, mode, scaled, single), real(bits)));
  }

  /// Z3 4.8 aborts on its own FMA. The product is exact in a wider format, and a sum that is
  /// rounded to odd there can be rounded again without harm.
  Z3_ast fuse(Z3_ast a, Z3_ast b, Z3_ast c, Z3_ast mode) {
    Z3_sort wide = z3.mk_fpa_sort(context, 10, 48);
    Z3_ast nearest = call(z3.mk_fpa_rne);
    auto widen = [&](Z3_ast bits) {
      return call(z3.mk_fpa_to_fp_float, nearest, real(bits), wide);
    };
    Z3_ast product = call(z3.mk_fpa_mul, nearest, widen(a), widen(b));
    auto sum = [&](Z3_ast way) { return call(z3.mk_fpa_add, way, product, widen(c)); };
    Z3_ast down = sum(call(z3.mk_fpa_rtn)), up = sum(call(z3.mk_fpa_rtp));
    auto lastBit = [&](Z3_ast bits) { return call(z3.mk_extract, 0u, 0u, bits); };
    Z3_ast isOdd = equal(lastBit(call(z3.mk_fpa_to_ieee_bv, down)), lastBit(number(1)));
    // The two differ in the sign of an exact zero, which only rounding down makes negative.
    Z3_ast takesDown =
        either(call(z3.mk_fpa_eq, down, up), equal(mode, call(z3.mk_fpa_rtn)), isOdd);
    return bitsOf(call(z3.mk_fpa_to_fp_float, mode, either(takesDown, down, up), single));
  }

  /// It truncates and saturates, and a NaN gives 0.
  Z3_ast toUnsigned(Z3_ast bits) {
    Z3_ast significand = call(z3.mk_bvor, call(z3.mk_bvshl, bits, number(8)), number(0x8000'0000));
    Z3_ast shift = call(z3.mk_bvsub, number(158), call(z3.mk_bvlshr, bits, number(23)));
    return either(isBelow(bits, 0x4F80'0000), call(z3.mk_bvlshr, significand, shift),
                  either(isBelow(bits, 0x7F80'0001), number(~0u), number(0)));
  }

  /// The same function of equal arguments gives equal results.
  Z3_ast applyInLane(Term term, Z3_ast lane) {
    std::vector<uint32_t> key = {term[1].value()};
    std::vector<Z3_ast> arguments = {lane};
    auto gather = [&](auto &self, Term part) -> void {
      for (unsigned index = 0; part.is(Op::list) && index < 4; ++index)
        self(self, part[index]);
      if (!part.is(Op::list))
        arguments.push_back(translate(part, lane));
    };
    gather(gather, term[0]);
    key.push_back(arguments.size());
    Z3_ast result = fresh();
    for (const auto &[others, otherResult] : applications[key]) {
      std::vector<Z3_ast> same;
      for (auto [one, other] : llvm::zip(arguments, others))
        same.push_back(equal(one, other));
      facts.push_back(call(z3.mk_implies,
                           call(z3.mk_and, static_cast<unsigned>(same.size()), same.data()),
                           equal(result, otherResult)));
    }
    applications[key].emplace_back(std::move(arguments), result);
    return result;
  }

  Z3_ast translate(Term term, Z3_ast lane) {
    if (term.isConstant())
      return number(term.value());
    lane = term.isUniform() ? ownLane : lane;
    Z3_ast &known = translated[{term.value(), lane}];
    return known ? known : known = build(term, lane);
  }

  Z3_ast build(Term term, Z3_ast lane) {
    auto at = [&](unsigned index) { return translate(term[index], lane); };
    auto binary = [&](auto function) { return call(function, at(0), at(1)); };
    auto shift = [&](auto function) { return call(function, at(0), masked(at(1), 31)); };
    switch (term.op()) {
    case Op::lane: return lane;
    case Op::add: return binary(z3.mk_bvadd);
    case Op::subtract: return binary(z3.mk_bvsub);
    case Op::multiply: return binary(z3.mk_bvmul);
    case Op::multiplyHigh:
      return call(
          z3.mk_extract, 63u, 32u,
          call(z3.mk_bvmul, call(z3.mk_zero_ext, 32u, at(0)), call(z3.mk_zero_ext, 32u, at(1))));
    case Op::bitAnd: return binary(z3.mk_bvand);
    case Op::bitOr: return binary(z3.mk_bvor);
    case Op::bitXor: return binary(z3.mk_bvxor);
    case Op::shiftLeft: return shift(z3.mk_bvshl);
    case Op::shiftRight: return shift(z3.mk_bvlshr);
    case Op::shiftSigned: return shift(z3.mk_bvashr);
    case Op::isLess: return asWord(binary(z3.mk_bvult));
    case Op::isEqual: return asWord(binary(z3.mk_eq));
    case Op::choose: return either(equal(at(0), number(0)), at(2), at(1));
    case Op::atLane: return translate(term[0], term[1].isConstant() ? at(1) : masked(at(1), 31));
    case Op::ballot: {
      Z3_ast mask = number(0);
      for (uint32_t each = 0; each < 32; ++each)
        mask = call(z3.mk_bvor, mask,
                    either(equal(translate(term[0], number(each)), number(0)), number(0),
                           number(1u << each)));
      return mask;
    }
    case Op::ofLane: return applyInLane(term, lane);
    case Op::floatAdd:
      return bitsOf(call(z3.mk_fpa_add, rounding(term[2], lane), real(at(0)), real(at(1))));
    case Op::floatMultiply:
      return bitsOf(call(z3.mk_fpa_mul, rounding(term[2], lane), real(at(0)), real(at(1))));
    case Op::floatFma: return fuse(at(0), at(1), at(2), rounding(term[3], lane));
    case Op::floatScale: return scale(at(0), at(1), rounding(term[2], lane));
    case Op::floatRound:
      return bitsOf(call(z3.mk_fpa_round_to_integral, rounding(term[1], lane), real(at(0))));
    case Op::floatToUnsigned: return toUnsigned(at(0));
    case Op::unsignedToFloat:
      return bitsOf(call(z3.mk_fpa_to_fp_unsigned, rounding(term[1], lane), at(0), single));
    case Op::halfToFloat: {
      Z3_ast half = call(z3.mk_fpa_to_fp_bv, call(z3.mk_extract, 15u, 0u, at(0)),
                         z3.mk_fpa_sort(context, 5, 11));
      return bitsOf(call(z3.mk_fpa_to_fp_float, call(z3.mk_fpa_rne), half, single));
    }
    case Op::floatToHalf:
      return bitsOf(call(z3.mk_fpa_to_fp_float, rounding(term[1], lane), real(at(0)),
                         z3.mk_fpa_sort(context, 5, 11)),
                    true);
    default: return fresh();
    }
  }

  const Library &z3;
  Z3_context context;
  Z3_sort word, single;
  Z3_ast ownLane;
  std::map<std::pair<uint32_t, Z3_ast>, Z3_ast> translated;
  std::map<std::vector<uint32_t>, std::vector<std::pair<std::vector<Z3_ast>, Z3_ast>>> applications;
  std::map<Z3_ast, Z3_ast> roundings;
  std::vector<Z3_ast> facts;
};

struct Z3Solver final : Solver {
  Solution compare(Term left, Term right, ArrayRef<Term> probes) const override {
    return library() ? Query(*library()).compare(left, right, probes) : Solution{};
  }
};

} // namespace

const Solver &z3Solver() {
  static const Z3Solver solver;
  return solver;
}

bool hasZ3() { return library(); }

} // namespace restep::verify
