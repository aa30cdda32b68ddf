#include "rewriter/errata/matrix.h"

#include "rewriter/isa/matrix.h"

namespace restep::rules {
namespace {

using analysis::Modes;
using isa::Format;
using isa::imm;
using isa::Inst;
using isa::Op;
using isa::Operand;
using isa::ScaledWmma;
using isa::ScalePrefix;

/// Each group of four runs fp8_fp8, fp8_bf8, bf8_fp8, bf8_bf8.
std::optional<std::array<Format, 2>> formatsInGroup(Op op, Op first) {
  unsigned index = static_cast<unsigned>(op) - static_cast<unsigned>(first);
  if (index >= 4)
    return std::nullopt;
  return std::array{static_cast<Format>(index / 2), static_cast<Format>(index % 2)};
}

/// A prefix that stands apart would apply to whatever replaces the WMMA after it.
Error checkNoDetachedPrefix(const Replacement &site) {
  ArrayRef<analysis::Event> before =
      site.program.text.eventsIn(site.program.functionAt(site.at).begin, site.at);
  for (const analysis::Event &event : llvm::reverse(before))
    if (event.kind == isa::Class::matrix)
      return isa::isWmma(site.program.text.decode(event.at))
                 ? Error::success()
                 : refuse("a scale prefix stands before it, but is not part of it");
  return Error::success();
}

Expected<ScaledWmma> wmmaOf(const Replacement &site, std::array<Format, 2> formats) {
  const Inst &inst = site.original;
  TRY(checkNoDetachedPrefix(site));
  if (isa::hasUndefinedModifiers(inst))
    return refuse("it has a modifier set whose meaning for this WMMA is undefined");
  ScalePrefix prefix =
      inst.isScaled() ? ScalePrefix::of(inst).withUnusedFieldV0() : ScalePrefix::neutral();
  ScaledWmma wmma{prefix,
                  formats,
                  inst.operand(0),
                  inst.operand(1),
                  inst.operand(2),
                  inst.operand(3),
                  isa::AccumulatorModifiers::of(inst)};
  if (!wmma.a.isVgpr() || !wmma.b.isVgpr() || (!wmma.c.isVgpr() && !wmma.c.constant()))
    return refuse("an operand is not of a kind that a matrix can be");
  for (const Operand &operand : {wmma.d, wmma.a, wmma.b, wmma.c})
    if (operand.end() > isa::code::vgpr0 + isa::vgprCount)
      return refuse("an operand runs past the last VGPR");
  return wmma;
}

/// Runs `convert` with rounding to nearest even and 16-bit denormals kept, as a WMMA has them.
void withMatrixFloatMode(Replacement &site, auto convert) {
  constexpr uint16_t floatMode = Modes::rounding | Modes::denormals, halfDenormals = 0xc0;
  const Modes &modes = site.modes;
  if (modes.has(Modes::rounding | halfDenormals, halfDenormals))
    return convert();

  std::optional<Operand> saved;
  Inst save = isa::withImm16(Op::s_getreg_b32,
                             isa::HardwareField{isa::HardwareField::mode, 0, 32}.encoded());
  save.banks = modes.banks;
  if ((modes.known & floatMode) != floatMode) {
    save.setOperand(0, saved.emplace(site.scratch.sgprs()));
    site.emit(save);
  }
  site.emit(isa::withImm16(Op::s_round_mode, 0));
  site.emit(isa::withImm16(Op::s_denorm_mode, Modes::denormals >> 4));
  convert();
  if (!saved) {
    site.emit(isa::withImm16(Op::s_round_mode, modes.value & Modes::rounding));
    site.emit(isa::withImm16(Op::s_denorm_mode, (modes.value & Modes::denormals) >> 4));
    return;
  }
  // The write also loads the banks that were saved, so switch back to those first.
  Inst nop = isa::make(Op::v_nop);
  nop.banks = modes.banks;
  site.code.append(2, nop);
  site.emit(isa::withImm16(Op::s_setreg_b32,
                           isa::HardwareField{isa::HardwareField::mode, 0, 8}.encoded(), {*saved}));
  site.emit(isa::waitFor(isa::Counter::translation));
  site.emit(isa::switchBanks(modes.banks.value, modes.banks.value));
}

bool overwritesInputOf(const ScaledWmma &first, const ScaledWmma &second) {
  return llvm::any_of(isa::Uses(isa::encode(second)), [&](const isa::Use &use) {
    return use.reads() && use.registers.mayOverlap(first.d);
  });
}

} // namespace

std::optional<Rule> matrixRuleFor(const Inst &inst) {
  if (inst.op == Op::v_wmma_f32_32x16x128_f4)
    return Rule::wmmaM32;
  if (inst.isScaled() || !isa::isWmma(inst))
    return ScalePrefix::of(inst).unusedFieldIsV0() ? std::nullopt
                                                   : std::optional(Rule::wmmaScaleSrc2);
  if (inst.op == Op::v_wmma_f32_16x16x128_f8f6f4)
    return Rule::wmmaScaleWrap;
  if (formatsInGroup(inst.op, Op::v_wmma_f32_16x16x128_fp8_fp8))
    return Rule::wmmaK128F32;
  if (formatsInGroup(inst.op, Op::v_wmma_f16_16x16x128_fp8_fp8))
    return Rule::wmmaK128F16;
  return std::nullopt;
}

Error setUnusedScaleField(Replacement &site) {
  Inst fixed = site.original;
  fixed.words[1] = ScalePrefix::of(fixed).withUnusedFieldV0().second;
  site.emit(fixed);
  return Error::success();
}

Error addNeutralScale(Replacement &site) {
  TRY(checkNoDetachedPrefix(site));
  Inst scaled = site.original;
  constexpr ScalePrefix prefix = ScalePrefix::neutral();
  scaled.words = {prefix.first, prefix.second, scaled.words[0], scaled.words[1]};
  scaled.size = 4;
  site.emit(scaled);
  return Error::success();
}

Error replaceK128F32(Replacement &site) {
  TRY_ASSIGN(ScaledWmma wmma,
             wmmaOf(site, *formatsInGroup(site.original.op, Op::v_wmma_f32_16x16x128_fp8_fp8)));
  site.emit(isa::encode(wmma));
  return Error::success();
}

Error replaceK128F16(Replacement &site) {
  TRY_ASSIGN(ScaledWmma wmma,
             wmmaOf(site, *formatsInGroup(site.original.op, Op::v_wmma_f16_16x16x128_fp8_fp8)));
  // Zero and the powers of two mean the same in both widths.
  std::optional<uint32_t> constant = wmma.c.constant();
  if (constant && *constant << 9)
    return refuse("its constant accumulator has no exact f32 form");

  site.scratch.assumeAllLanesActive();
  Operand halves = wmma.d, accumulator = wmma.c, wide = site.scratch.vgprs(8);
  wmma.d = wide;
  withMatrixFloatMode(site, [&] {
    if (!constant) {
      wmma.c = wide;
      for (unsigned index = 0; index < wide.count; ++index) {
        Inst widen = isa::make(Op::v_cvt_f32_f16_e64, {wide[index], accumulator[index / 2]});
        site.emit(index % 2 ? isa::withHighHalf(widen, 0) : widen);
      }
    }
    site.emit(isa::encode(wmma));
    // Under FP16_OVFL the original turns infinities into the largest f16, but packing keeps them.
    // So clamp to whatever a finite overflow becomes.
    Operand bound = halves[0];
    site.emit(Op::v_cvt_pk_f16_f32, {bound, isa::immFloat(0x1p17F), imm(0)});
    site.emit(Op::v_cvt_f32_f16_e64, {bound, bound});
    for (unsigned index = 0; index < wide.count; ++index)
      site.emit(isa::withNegated(
          isa::make(Op::v_minimummaximum_f32, {wide[index], wide[index], bound, bound}), 2));
    for (unsigned index = 0; index < halves.count; ++index)
      site.emit(Op::v_cvt_pk_f16_f32, {halves[index], wide[2 * index], wide[2 * index + 1]});
  });
  return Error::success();
}

Error splitM32(Replacement &site) {
  TRY_ASSIGN(ScaledWmma whole, wmmaOf(site, {Format::fp4, Format::fp4}));
  auto halfOf = [&](unsigned index) {
    ScaledWmma half = whole;
    for (Operand *operand : {&half.d, &half.a, &half.c})
      if (operand->isVgpr())
        *operand = operand->slice(8 * index, 8);
    // Rows 16 to 31 take their scales from lanes 16 to 31.
    if (site.original.isScaled())
      half.prefix = half.prefix.withScaleRowOfA(index);
    return half;
  };
  ScaledWmma first = halfOf(0), second = halfOf(1);
  if (overwritesInputOf(first, second))
    std::swap(first, second);
  std::optional<Operand> deferred;
  if (overwritesInputOf(first, second))
    deferred = std::exchange(first.d, site.scratch.vgprs(8));

  site.emit(isa::encode(first));
  site.emit(isa::encode(second));
  for (unsigned index = 0; deferred && index < deferred->count; ++index)
    site.emit(Op::v_mov_b32_e32, {(*deferred)[index], first.d[index]});
  return Error::success();
}

} // namespace restep::rules
