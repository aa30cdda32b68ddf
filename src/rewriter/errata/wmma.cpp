#include "rewriter/errata/wmma.h"

namespace restep::errata {

Gap gapAfter(const edit::Pass &pass, const edit::Cursor &at, const isa::WmmaOperands &operands) {
  if (at.isAdded() && pass.program.text.object->processor() == "gfx12-5-generic")
    return {17, 16}; // The slowest WMMA of gfx1251.
  const Inst &wmma = *at;
  if (isa::isSparse(wmma))
    return wmma.has(isa::integerWmma) ? Gap{5, 8} : Gap{3, 2};
  if (wmma.op == Op::v_wmma_f32_16x16x4_f32)
    return {0, 0};
  // In a WMMA of 128 terms, only 8-bit elements fill 16 registers. M=32 has two such As.
  bool hasBytes = operands[2].count == 16 ||
                  (operands[1].count == 16 && wmma.op != Op::v_wmma_f32_32x16x128_f4);
  return hasBytes || wmma.has(isa::integerWmma) ? Gap{9, 8} : Gap{5, 4};
}

Footprint::Footprint(const Inst &inst) {
  for (const isa::Use &use : isa::Uses(inst)) {
    touched |= use.registers.vgprGroups();
    written |= use.writes() ? use.registers.vgprGroups() : 0;
  }
  if (inst.has(isa::indexed) || inst.info().kind == isa::Class::matrix)
    touched = written = ~uint64_t{0};
}

std::array<Format, 2> formatsInGroup(Op op, ArrayRef<Op> group) {
  size_t index = llvm::find(group, op) - group.begin();
  return {static_cast<Format>(index / 2), static_cast<Format>(index % 2)};
}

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

} // namespace restep::errata
