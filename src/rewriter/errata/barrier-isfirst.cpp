// barrier-isfirst: asking who came first to the cluster barrier.
//
// A0 can give a stale answer in SCC. Code that reads it is refused, and otherwise nothing is lost:
//
//   s_barrier_signal_isfirst -3  ->  s_barrier_signal -3
//
// To avoid it: use s_barrier_signal, and elect a wave by its id.
//
// Source: rocjitsu's gfx1250_b0_to_a0.cpp.
#include "rewriter/errata/erratum.h"

namespace restep::errata {
namespace {

constexpr Op opcodes[] = {Op::s_barrier_signal_isfirst};

constexpr uint32_t clusterBarrier = -3;

bool isOnCluster(const Candidate &signal) {
  return signal.inst.operand(0).constant() == clusterBarrier;
}

Error dropIsFirst(Replacement &site) {
  if (site.isLiveAfter(isa::scc))
    return refuse("on A0 the cluster barrier can return a stale SCC, and the code reads it");
  site.emit(Op::s_barrier_signal, {isa::imm(clusterBarrier)});
  return Error::success();
}

} // namespace

const Erratum barrierIsFirst = {
    .info = {.rule = Rule::barrierIsFirst,
             .consequence = Consequence::wrongResult,
             .trigger = "s_barrier_signal_isfirst -3",
             .action = "plain signal if SCC is dead, else refuse",
             .reason = "On the cluster barrier, A0 may report a stale answer to who came first."},
    .opcodes = opcodes,
    .triggers = isOnCluster,
    .replace = dropIsFirst,
};

} // namespace restep::errata
