// cluster-load: a load that is multicast to the workgroups that M0 names.
//
// A0 cannot multicast, so the mask must be zero. The load still issues once, which keeps every
// later wait's count right:
//
//   cluster_load_b32 v1, v2, s[4:5]
//     ->  s_mov_b32 s20, m0
//         s_mov_b32 m0, 0
//         cluster_load_b32 v1, v2, s[4:5]
//         s_wait_xcnt 0
//         s_mov_b32 m0, s20
//
// To avoid it: give the load a constant mask of 0, or use an ordinary load.
//
// Source: rocjitsu's gfx1250_b0_to_a0.cpp, and rocm-systems PR 10202 for the wait.
#include "rewriter/errata/multicast.h"

namespace restep::errata {
namespace {

constexpr Op opcodes[] = {Op::cluster_load_b32,
                          Op::cluster_load_b64,
                          Op::cluster_load_b128,
                          Op::cluster_load_async_to_lds_b8,
                          Op::cluster_load_async_to_lds_b32,
                          Op::cluster_load_async_to_lds_b64,
                          Op::cluster_load_async_to_lds_b128};

void keepMulticasts(edit::Pass &pass, std::vector<Pos> &loads) {
  keepUncleared(pass.program, loads);
}

Error clearClusterMask(Replacement &site) {
  std::optional<Operand> saved;
  if (site.isLiveAfter(isa::m0))
    site.emit(Op::s_mov_b32, {saved.emplace(site.scratch.sgprs()), isa::m0});
  site.emit(Op::s_mov_b32, {isa::m0, imm(0)});
  site.emit(site.original);
  // A replay would read M0 again, whoever writes it next.
  site.emit(isa::waitFor(isa::Counter::translation));
  if (saved)
    site.emit(Op::s_mov_b32, {isa::m0, *saved});
  return Error::success();
}

} // namespace

const Erratum clusterLoad = {
    .info = {.rule = Rule::clusterLoad,
             .consequence = Consequence::hang,
             .trigger = "cluster_load_*",
             .action = "load with M0 = 0",
             .reason = "A0 cannot multicast a load, so the workgroup mask in M0 has to be empty."},
    .opcodes = opcodes,
    .filter = keepMulticasts,
    .replace = clearClusterMask,
};

} // namespace restep::errata
