// tensor-mask: a tensor load whose descriptor names other workgroups.
//
// The low half of the second group's first SGPR is a multicast mask, and any bit of it hangs A0.
// Descriptors are reused, so the register is restored unless it is dead:
//
//   tensor_load_to_lds s[0:3], s[4:11]
//     ->  s_mov_b32 s20, s4
//         s_pack_hh_b32_b16 s4, 0, s4
//         tensor_load_to_lds s[0:3], s[4:11]
//         s_mov_b32 s4, s20
//
// Source: ROCm/llvm-project PR 3525.
#include "rewriter/errata/multicast.h"

namespace restep::errata {
namespace {

constexpr Op opcodes[] = {Op::tensor_load_to_lds};

void keepMulticasts(edit::Pass &pass, std::vector<Pos> &loads) {
  keepUncleared(pass.program, loads, clearsMask);
}

void clear(Replacement &site, const Operand &mask) {
  site.emit(Op::s_pack_hh_b32_b16, {mask, imm(0), mask});
}

Error wrap(Replacement &site) { return withTensorMask(site, clear); }

} // namespace

const Erratum tensorMask = {
    .info = {.rule = Rule::tensorMask,
             .consequence = Consequence::hang,
             .trigger = "tensor_load_to_lds",
             .action = "clear the multicast mask",
             .reason = "A tensor load whose descriptor names other workgroups hangs A0."},
    .opcodes = opcodes,
    .filter = keepMulticasts,
    .replace = wrap,
};

} // namespace restep::errata
