#include "frontends/comgr/policy.h"

#include "frontends/comgr/log.h"
#include "rewriter/errata/multicast.h"

namespace restep::comgr {
namespace {

using analysis::Block;
using analysis::Pos;
using errata::Replacement;
using isa::imm;
using isa::Inst;
using isa::Op;
using isa::Operand;

constexpr isa::HardwareField clusterId = {28, 6, 4};

/// Multiplies the mask by 1 in a cluster and by 0 outside one, leaving SCC alone.
void clearOutsideClusters(Replacement &site, const Operand &mask) {
  Operand factor = site.scratch.sgprs();
  site.emit(isa::withImm16(Op::s_getreg_b32, clusterId.encoded(), {factor}));
  site.emit(Op::s_mul_i32, {factor, factor, imm(-1)});
  site.emit(Op::s_mul_hi_u32, {factor, factor, imm(2)});
  site.emit(Op::s_mul_i32, {factor, factor, mask});
  site.emit(Op::s_pack_lh_b32_b16, {mask, factor, mask});
}

bool endsClearOutsideClusters(const analysis::Text &text, Pos at) {
  constexpr Op sequence[] = {Op::s_pack_lh_b32_b16, Op::s_mul_i32, Op::s_mul_hi_u32, Op::s_mul_i32,
                             Op::s_getreg_b32};
  Inst inst;
  for (Op op : sequence) {
    inst = at == analysis::noPos ? Inst() : text.decode(at);
    if (inst.op != op)
      return false;
    at = text.sgprWriters.previous(0, at);
  }
  return inst.imm16() == clusterId.encoded();
}

errata::Erratum strictTensorMask() {
  errata::Erratum strict = errata::tensorMask;
  strict.filter = [](edit::Pass &pass, std::vector<Pos> &loads) {
    errata::keepUncleared(pass.program, loads, endsClearOutsideClusters);
  };
  strict.replace = [](Replacement &site) {
    return errata::withTensorMask(site, clearOutsideClusters);
  };
  return strict;
}

void logTargets(const analysis::Program &program) {
  for (const analysis::Transfer &transfer : program.graph.transfers) {
    const Block &block = program.graph[transfer.block];
    if (block.role != Block::Role::live || (block.exit == isa::Class::call && !transfer.unknown))
      continue;
    uint64_t address = program.text.addressOf(transfer.at);
    StringRef kind = block.calls() ? "call" : "jump";
    // Targets outside the code are known too. They are just not ones that we can vouch for.
    size_t count = transfer.targets.size() + transfer.outsideTargets;
    if (count && (!transfer.unknown || transfer.outsideTargets))
      log(llvm::formatv("resolved {0}PC-materialized {1} at {2:x} to {3} target(s)",
                        transfer.reused ? "reusable " : "", kind, address, count)
              .str());
    if (transfer.unknown)
      log(llvm::formatv("unresolved {0} target at {1:x} ({2})", kind, address,
                        program.text.decode(transfer.at).info().name)
              .str());
  }
}

} // namespace

const errata::Erratum &Policy::erratumFor(rules::Rule rule) const {
  static const errata::Erratum strict = strictTensorMask(), leftToTheLayout = [] {
    errata::Erratum prologue = errata::entryPrologue;
    prologue.replace = nullptr;
    return prologue;
  }();
  if (rule == rules::Rule::tensorMask && maskOnlyOutsideClusters)
    return strict;
  return rule == rules::Rule::entryPrologue && entryStubs ? leftToTheLayout : errata::of(rule);
}

Error Policy::inspect(const analysis::Program &program) const {
  if (!isVerbose())
    return program.checkDecodable();
  // The log should say what else is wrong first.
  logTargets(program);
  return Error::success();
}

void Policy::configure(const analysis::Program &program, layout::PreserveOptions &options) const {
  options.knowsEveryTarget = program.knowsEveryTarget();
  options.prefersGateways = true;
  options.entryStubs = entryStubs;
  if (!isVerbose())
    return;
  if (!options.knowsEveryTarget)
    log("unresolved control-flow target disables NOP-sled emission, trampoline coalescing, "
        "source relocation, and .text gateways");
  options.onGateways = [](size_t gateways, size_t sites) {
    log(llvm::formatv("planned {0} shared far-dispatch gateway group(s) for {1} source site(s)",
                      gateways, sites)
            .str());
  };
}

} // namespace restep::comgr
