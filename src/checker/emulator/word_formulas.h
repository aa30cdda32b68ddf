// Instructions on 32-bit words, written once for two kinds of word.
//
// The emulator runs these formulas on numbers. The verifier runs them on terms, and so reasons
// about the very semantics that the emulator executes. A formula therefore never branches: it has
// C's operators and the few functions below, which terms have too.
#pragma once

#include "support/e5m3.h"

#include <bit>
#include <cstdint>

namespace restep::emulator::words {

inline uint32_t choose(uint32_t condition, uint32_t ifSet, uint32_t ifZero) {
  return condition ? ifSet : ifZero;
}
// These give 0 or 1.
inline uint32_t isEqual(uint32_t a, uint32_t b) { return a == b; }
inline uint32_t isLess(uint32_t a, uint32_t b) { return a < b; }
inline uint32_t shiftSigned(uint32_t a, uint32_t by) { return static_cast<int32_t>(a) >> by; }
inline uint32_t multiplyHigh(uint32_t a, uint32_t b) { return uint64_t{a} * b >> 32; }

constexpr uint32_t signBit = 0x8000'0000, infinity = 0x7F80'0000;

template <bool isSigned, typename W> W precedes(W a, W b) {
  return isSigned ? isLess(a ^ signBit, b ^ signBit) : isLess(a, b);
}
template <bool isSigned, typename W> W least(W a, W b) {
  return choose(precedes<isSigned>(b, a), b, a);
}
template <bool isSigned, typename W> W most(W a, W b) {
  return choose(precedes<isSigned>(a, b), b, a);
}
template <bool isSigned, typename W> W low24(W a) {
  return isSigned ? shiftSigned(a << 8u, 8u) : a & 0xFF'FFFFu;
}
/// `count` ones, for a count below 32.
template <typename W> W ones(W count) { return ~(~0u << count); }

template <typename W> W permutedByte(W high, W low, W selector) {
  W byte = choose(selector & 4u, high, low) >> ((selector & 3u) << 3u);
  // The sign of a 16-bit part.
  W sign = shiftSigned(choose(selector & 2u, high, low) << ((~selector & 1u) << 4u), 31u);
  W other = choose(isLess(selector, 12u), sign, choose(isEqual(selector, 12u), 0u, 0xFFu));
  return choose(isLess(selector, 8u), byte, other) & 0xFFu;
}

/// The f32 that a UE5M3 code stands for.
template <typename W> W fromE5m3(W code) {
  constexpr uint32_t nan = 0x7FA3'D000;
  // A subnormal code counts steps of 2^-17.
  W subnormal =
      choose(code & 4u, (111u << 23) + (code << 21u),
             choose(code & 2u, (110u << 23) + (code << 22u), choose(code, 110u << 23, 0u)));
  return choose(isEqual(code, 0xFFu), nan,
                choose(isLess(code, 8u), subnormal, (code << 20u) + (112u << 23)));
}

/// The UE5M3 code of an f32. Without a seed it rounds to the nearest, and ties to even.
template <typename W> W toE5m3(W real, const W *seed, E5m3Reading reading, W saturates) {
  constexpr uint32_t leastNormal = 113u << 23, halfOfLeast = 109u << 23;
  W size = real & ~signBit, isSubnormal = isLess(size, leastNormal);
  W exact = choose(isSubnormal, (size & 0x7F'FFFFu) | 0x80'0000u, size - (112u << 23));
  W dropped = choose(isSubnormal, (133u - (size >> 23u)) & 31u, 20u);
  W push =
      seed ? *seed >> ((32u - dropped) & 31u) : (ones(dropped) >> 1u) + (exact >> dropped & 1u);
  W code = choose(isLess(size, halfOfLeast), 0u, (exact + push) >> dropped);
  bool clamps = reading == E5m3Reading::clamp;
  code = choose(isLess(0xFEu, code), clamps ? W(0xFEu) : choose(saturates, 0xFEu, 0xFFu), code);
  return choose(isLess(infinity, size), 0xFFu, clamps ? choose(real & signBit, 0u, code) : code);
}

/// A name lacks its "v_" and its type. `is` says whether that is signed.
template <bool is, typename Visit> void forEachOrdering(const Visit &visit) {
  visit("min_", [](auto a, auto b) { return least<is>(a, b); });
  visit("max_", [](auto a, auto b) { return most<is>(a, b); });
  visit("min3_", [](auto a, auto b, auto c) { return least<is>(least<is>(a, b), c); });
  visit("max3_", [](auto a, auto b, auto c) { return most<is>(most<is>(a, b), c); });
  visit("minmax_", [](auto a, auto b, auto c) { return most<is>(least<is>(a, b), c); });
  visit("maxmin_", [](auto a, auto b, auto c) { return least<is>(most<is>(a, b), c); });
  visit("med3_", [](auto a, auto b, auto c) {
    return most<is>(least<is>(a, b), least<is>(most<is>(a, b), c));
  });
}

/// These have a 16-bit form too. The name lacks its width.
template <typename Visit> void forEachLogic(const Visit &visit) {
  visit("v_mov_b", [](auto a) { return a; });
  visit("v_not_b", [](auto a) { return ~a; });
  visit("v_and_b", [](auto a, auto b) { return a & b; });
  visit("v_or_b", [](auto a, auto b) { return a | b; });
  visit("v_xor_b", [](auto a, auto b) { return a ^ b; });
}

/// Each comes with what it does when its clamp bit is set.
template <typename Visit> void forEachSum(Visit visit) {
  visit(
      "v_add_nc_u32", [](auto a, auto b) { return a + b; },
      [](auto a, auto b) { return a + least<false>(b, ~a); });
  visit(
      "v_sub_nc_u32", [](auto a, auto b) { return a - b; },
      [](auto a, auto b) { return a - least<false>(a, b); });
  visit(
      "v_subrev_nc_u32", [](auto a, auto b) { return b - a; },
      [](auto a, auto b) { return b - least<false>(a, b); });
}

template <typename Visit> void forEachVectorFormula(const Visit &visit) {
  visit("v_xnor_b32", [](auto a, auto b) { return ~(a ^ b); });
  visit("v_or3_b32", [](auto a, auto b, auto c) { return a | b | c; });
  visit("v_xor3_b32", [](auto a, auto b, auto c) { return a ^ b ^ c; });
  visit("v_and_or_b32", [](auto a, auto b, auto c) { return (a & b) | c; });
  visit("v_bfi_b32", [](auto a, auto b, auto c) { return (a & b) | (~a & c); });
  visit("v_add3_u32", [](auto a, auto b, auto c) { return a + b + c; });
  visit("v_xad_u32", [](auto a, auto b, auto c) { return (a ^ b) + c; });
  visit("v_add_lshl_u32", [](auto a, auto b, auto c) { return (a + b) << (c & 31u); });
  visit("v_lshl_add_u32", [](auto a, auto b, auto c) { return (a << (b & 31u)) + c; });
  visit("v_lshl_or_b32", [](auto a, auto b, auto c) { return a << (b & 31u) | c; });
  visit("v_lshlrev_b32", [](auto a, auto b) { return b << (a & 31u); });
  visit("v_lshrrev_b32", [](auto a, auto b) { return b >> (a & 31u); });
  visit("v_ashrrev_i32", [](auto a, auto b) { return shiftSigned(b, a & 31u); });
  visit("v_bfe_u32", [](auto a, auto b, auto c) { return a >> (b & 31u) & ones(c & 31u); });
  visit("v_bfe_i32", [](auto a, auto b, auto c) {
    auto rest = (32u - c) & 31u;
    return choose(rest, shiftSigned(shiftSigned(a, b & 31u) << rest, rest), 0u);
  });
  visit("v_bfm_b32", [](auto a, auto b) { return ones(a & 31u) << (b & 31u); });
  visit("v_mul_lo_u32", [](auto a, auto b) { return a * b; });
  visit("v_mul_u32_u24", [](auto a, auto b) { return low24<false>(a) * low24<false>(b); });
  visit("v_mul_i32_i24", [](auto a, auto b) { return low24<true>(a) * low24<true>(b); });
  visit("v_mad_u32_u24",
        [](auto a, auto b, auto c) { return low24<false>(a) * low24<false>(b) + c; });
  visit("v_mad_i32_i24",
        [](auto a, auto b, auto c) { return low24<true>(a) * low24<true>(b) + c; });
  visit("v_perm_b32", [](auto a, auto b, auto c) {
    auto byte = [&](uint32_t shift) { return permutedByte(a, b, c >> shift & 0xFFu) << shift; };
    return byte(0) | byte(8) | byte(16) | byte(24);
  });
}

/// These leave SCC alone.
template <typename Visit> void forEachScalarFormula(Visit visit) {
  visit("s_mul_i32", [](auto a, auto b) { return a * b; });
  visit("s_mul_hi_u32", [](auto a, auto b) { return multiplyHigh(a, b); });
  visit("s_pack_ll_b32_b16", [](auto a, auto b) { return (a & 0xFFFFu) | b << 16u; });
  visit("s_pack_lh_b32_b16", [](auto a, auto b) { return (a & 0xFFFFu) | (b & ~0xFFFFu); });
  visit("s_pack_hl_b32_b16", [](auto a, auto b) { return a >> 16u | b << 16u; });
  visit("s_pack_hh_b32_b16", [](auto a, auto b) { return a >> 16u | (b & ~0xFFFFu); });
}

/// Calls a formula with as many of three sources as it takes.
template <typename Lambda, typename W> W apply(W a, W b, W c) {
  if constexpr (requires { Lambda{}(a); })
    return Lambda{}(a);
  else if constexpr (requires { Lambda{}(a, b); })
    return Lambda{}(a, b);
  else
    return Lambda{}(a, b, c);
}

} // namespace restep::emulator::words
