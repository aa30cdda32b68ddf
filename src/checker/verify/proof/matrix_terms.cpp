// The WMMAs of depth 128 as terms.
//
// One function, of which nothing is known, gives the eight f32 results of a lane from the tiles,
// formats and scales of a 16 x 16 multiplication. These identities are all that is assumed:
//
//   - A WMMA without scales is one whose scales are the constant 0, which stands for 1.
//   - The FP8 and BF8 forms are the mixed-format one, with those formats.
//   - A form with f16 results widens C, and rounds each f32 result once. Under FP16_OVFL, an
//     infinite one becomes the largest f16.
//   - A form with 32 rows is two FP4 ones, on the first and last halves of A, C and D. The second
//     takes the scales of A from the upper lanes.
//   - Reuse hints and the unused source of a scale prefix change no result.
#include "checker/verify/proof/machine.h"

namespace restep::verify {

bool Machine::executeMatrix() {
  constexpr uint32_t fp8 = 0, bf8 = 1, fp4 = 4;
  constexpr unsigned tile = 8;
  StringRef name = instruction.mnemonic;
  const mc::Modifiers &modifiers = instruction.modifiers;
  if (!name.starts_with("v_wmma") || !name.contains("x128_") || (modifiers.neg | modifiers.abs) & 3)
    return false;
  bool hasHalves = name.starts_with("v_wmma_f16"), has32Rows = name.contains("_32x");
  std::array<uint32_t, 2> formats = {modifiers.opSel, modifiers.opSelHi};
  if (has32Rows)
    formats = {fp4, fp4};
  else if (name.ends_with("8"))
    formats = {name.drop_back(4).ends_with("fp8") ? fp8 : bf8, name.ends_with("fp8") ? fp8 : bf8};

  auto tileOf = [&](Role role, unsigned first, unsigned count) {
    llvm::SmallVector<Term, 16> dwords;
    for (unsigned dword = first; dword < first + count; ++dword)
      dwords.push_back(whole(operand(role), operand(role).kind == mc::Kind::vgpr ? dword : 0));
    return dwords;
  };
  auto scalesOf = [&](Role role, bool upperLanes, uint32_t format) -> Term {
    const mc::Operand &scale = operand(role);
    if (instruction.format != mc::Format::vop3px2 ||
        (scale.kind == mc::Kind::constant && !scale.value))
      return 0;
    bool isVector = scale.kind == mc::Kind::vgpr;
    return terms.list({name.contains("scale16"), isVector, isVector && upperLanes, format,
                       terms.list(tileOf(role, 0, scale.dwords))});
  };

  unsigned parts = has32Rows ? 2 : 1, dwordsOfA = operand(Role::src0).dwords / parts;
  Term b = terms.list(tileOf(Role::src1, 0, operand(Role::src1).dwords));
  llvm::SmallVector<Term, 16> results;
  for (unsigned part = 0; part < parts; ++part) {
    llvm::SmallVector<Term, 16> c = tileOf(Role::src2, part * tile, hasHalves ? tile / 2 : tile);
    if (hasHalves) {
      llvm::SmallVector<Term, 16> halves = std::exchange(c, {});
      bool isVector = operand(Role::src2).kind == mc::Kind::vgpr;
      for (unsigned slot = 0; slot < tile; ++slot)
        c.push_back(widened(terms, halves[slot / 2] >> (isVector && slot % 2 ? 16u : 0u)));
    }
    Term arguments = terms.list(
        {formats[0], formats[1], uint32_t{modifiers.neg} << 8 | modifiers.abs,
         terms.list(tileOf(Role::src0, part * dwordsOfA, dwordsOfA)), b, terms.list(c),
         scalesOf(Role::scaleA, has32Rows ? part : instruction.bit(11), instruction.bits(62, 61)),
         scalesOf(Role::scaleB, instruction.bit(59), instruction.bits(9, 8))});
    for (uint32_t slot = 0; slot < tile; ++slot)
      results.push_back(terms(Op::ofWave, arguments, slot));
  }

  auto narrow = [&](Term real) {
    Term half = terms(Op::floatToHalf, real, 0);
    return half - (isEqual(half & 0x7FFFu, 0x7C00u) & saturates());
  };
  enabled = 1;
  for (unsigned dword = 0; dword < operand(Role::vdst).dwords; ++dword)
    write(Role::vdst,
          hasHalves ? narrow(results[2 * dword]) | narrow(results[2 * dword + 1]) << 16u
                    : results[dword],
          dword);
  return true;
}

} // namespace restep::verify
