#include "driver/cost/timing.h"

namespace restep::cost {
namespace {

using mc::Format;
using Inst = const mc::Instruction &;

bool named(Inst inst, std::initializer_list<StringRef> parts) {
  return llvm::any_of(parts, [&](StringRef part) { return inst.mnemonic.contains(part); });
}

bool isWmma(Inst inst, StringRef shape) {
  return inst.mnemonic.starts_with("v_wmma") && inst.mnemonic.contains(shape);
}

/// Of an f8f6f4 WMMA: the bits in an element of the wider input.
unsigned widestElement(Inst inst) {
  return std::max(inst.find(mc::Role::src0)->dwords, inst.find(mc::Role::src1)->dwords) / 2;
}

bool isTranscendental(Inst inst) {
  return named(inst, {"_exp_f", "_exp_bf", "_log_", "_rcp_", "_rsq_", "_sqrt_", "_sin_", "_cos_",
                      "_tanh_"}) &&
         !named(inst, {"frexp"});
}

constexpr StringRef llvm22 = "LLVM 22's scheduling model";
constexpr StringRef steppings = "ROCm/llvm-project PR 2915";

const Timing timings[] = {
    {16, 16, "Integer WMMA and SWMMAC", llvm22,
     [](Inst inst) { return named(inst, {"wmma"}) && named(inst, {"_iu8"}); }},
    {4, 8, "WMMA, FP8 or BF8 with K=64", steppings,
     [](Inst inst) { return isWmma(inst, "16x16x64_"); }},
    {4, 8, "WMMA, f8f6f4 with both inputs FP4", steppings,
     [](Inst inst) { return isWmma(inst, "f8f6f4") && widestElement(inst) == 4; }},
    {8, 8, "WMMA, f8f6f4 with 6-bit inputs", steppings,
     [](Inst inst) { return isWmma(inst, "f8f6f4") && widestElement(inst) == 6; }},
    {8, 16, "WMMA, 8-bit inputs with K=128, or M=32", steppings,
     [](Inst inst) { return isWmma(inst, "16x128_"); }},
    {16, 16, "WMMA, f32", llvm22, [](Inst inst) { return isWmma(inst, "16x16x4_"); }},
    {8, 8, "Other WMMA and SWMMAC", llvm22, [](Inst inst) { return named(inst, {"wmma"}); }},
    {38, 38, "Transcendental, f64", llvm22,
     [](Inst inst) { return isTranscendental(inst) && named(inst, {"_f64"}); }},
    {7, 7, "Transcendental", llvm22, isTranscendental},
    {32, 32, "f64 arithmetic", llvm22, [](Inst inst) { return named(inst, {"_f64"}); }},
    {11, 11, "32-bit and 64-bit integer multiplication", llvm22,
     [](Inst inst) {
       return named(inst, {"v_mul_lo_u32", "v_mul_hi_u32", "v_mul_hi_i32", "v_mul_u64", "64_u32",
                           "64_i32"}) &&
              !named(inst, {"cvt"});
     }},
    {5, 5, "Other VALU", llvm22, [](Inst inst) { return mc::isVectorAlu(inst.format); }},
    {56, 56, "LDS", "Assumed; LLVM has 20", [](Inst inst) { return inst.format == Format::ds; }},
    {20, 20, "Scalar memory", llvm22, [](Inst inst) { return inst.format == Format::smem; }},
    {320, 320, "Vector memory and tensors", llvm22,
     [](Inst inst) { return inst.format >= Format::flat; }},
    {32, 32, "Jump or call, until the next instruction", llvm22,
     [](Inst inst) {
       return named(inst, {"s_branch", "s_set_pc", "s_add_pc", "s_swap_pc", "s_call"});
     }},
    {2, 2, "SALU", llvm22, [](Inst) { return true; }},
};

} // namespace

ArrayRef<Timing> allTimings() { return timings; }

const Timing &timingOf(const mc::Instruction &instruction) {
  return *llvm::find_if(timings, [&](const Timing &row) { return row.covers(instruction); });
}

} // namespace restep::cost
