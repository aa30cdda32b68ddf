#include "rewriter/errata/sites.h"

#include "rewriter/errata/control.h"
#include "rewriter/errata/matrix.h"
#include "rewriter/errata/memory.h"
#include "rewriter/errata/multicast.h"
#include "rewriter/isa/encode.h"

namespace restep::rules {
namespace {

using analysis::Event;
using isa::Inst;
using isa::Op;

bool isEndlessSleep(const Inst &inst) { return inst.bits(15, 1); }
bool hasClamp(const Inst &inst) { return inst.bits(isa::vop3::clampBit, 1); }

/// Whether a v_cvt_scale_pk* takes a scale for each 16 values. 8-bit sources have twice as many
/// choices of scale as the others, so theirs start higher.
bool usesBlock16(const Inst &inst) {
  bool hasBytes = inst.fields()[1].registers == 2;
  return inst.bits(isa::vop3::opSelBit, 4) >= (hasBytes ? 8 : 4);
}

class SiteFinder {
public:
  SiteFinder(const analysis::Program &program, const Settings &settings,
             std::vector<Notice> &notices)
      : program(program), settings(settings), notices(notices), masks(program, settings) {}

  std::optional<Rule> ruleFor(const Event &event) {
    switch (event.kind) {
    case isa::Class::addPc: return Rule::addPc;
    case isa::Class::matrix: return matrixRuleFor(program.text.decode(event.at));
    case isa::Class::modeWrite:
      return when(isa::writesMode(program.text.decode(event.at)) &&
                      nopsBefore(program, event.at) < nopsBeforeModeWrite,
                  Rule::setregMode);
    case isa::Class::site:
      return event.op == Op::s_clause ? Rule::clause
                                      : ruleFor(program.text.decode(event.at), event.at);
    default: return std::nullopt;
    }
  }

private:
  static std::optional<Rule> when(bool triggers, Rule rule) {
    return triggers ? std::optional(rule) : std::nullopt;
  }

  std::optional<Rule> warn(bool applies, Pos at, const char *text) {
    if (applies)
      notices.push_back({at, text});
    return std::nullopt;
  }

  std::optional<Rule> ruleFor(const Inst &inst, Pos at) {
    switch (inst.op) {
    case Op::ds_load_addtid_b32:
    case Op::ds_store_addtid_b32: return Rule::dsAddtid;
    case Op::tensor_load_to_lds: return when(masks.mayMulticast(inst, at), Rule::tensorMask);
    case Op::s_barrier_signal_isfirst:
      return when(inst.operand(0).constant() == clusterBarrier, Rule::barrierIsFirst);
    case Op::v_cvt_f32_fp8_e64: return when(hasClamp(inst), Rule::e5m3Unpack);
    case Op::v_cvt_pk_fp8_f32: return when(hasClamp(inst), Rule::e5m3Pack);
    case Op::v_cvt_sr_fp8_f32: return when(hasClamp(inst), Rule::e5m3Sr);
    case Op::v_cvt_pk_fp8_f16:
      return warn(hasClamp(inst), at, "what A0 does with clamp here is unconfirmed");
    case Op::s_sethalt:
      warn(!settings.rules.has(Rule::sethalt), at,
           "on A0 a halt can part a scaled WMMA from its scales; --enable sethalt removes it");
      return Rule::sethalt;
    case Op::s_monitor_sleep:
      if (!isEndlessSleep(inst))
        return std::nullopt;
      warn(!settings.rules.has(Rule::monitorSleep), at,
           "monitor-sleep: an endless sleep may need XCNT drained on A0; --enable monitor-sleep "
           "does that");
      return when(settings.rules.has(Rule::monitorSleep) && !followsTranslationWait(program, at),
                  Rule::monitorSleep);
    case Op::s_get_barrier_state:
      return warn(true, at, "barrier-state: A0 may leave out a count for some barriers");
    case Op::global_prefetch_b8:
      return warn(hasNullBasePrologue(program, inst, at), at,
                  "entry-prologue: this prefetch reads the undefined v[0:1], and may fault");
    default: break;
    }
    if (inst.family() == isa::Family::ds)
      return Rule::ds2addr;
    if (inst.family() == isa::Family::global)
      return when(masks.mayMulticast(inst, at), Rule::clusterLoad);
    if (inst.has(isa::blockScaled))
      return when(usesBlock16(inst), Rule::cvtScaleBlock16);
    return when(readsScratchBaseWrongly(inst), Rule::flatScratchBase);
  }

  const analysis::Program &program;
  const Settings &settings;
  std::vector<Notice> &notices;
  MulticastMasks masks;
};

} // namespace

void findSites(const analysis::Program &program, const analysis::Function &function,
               const Settings &settings, std::vector<Site> &sites, std::vector<Notice> &notices) {
  SiteFinder finder(program, settings, notices);
  for (analysis::BlockId id = function.firstBlock; id < function.endBlock; ++id) {
    const analysis::Block &block = program.graph[id];
    if (!block.isCode())
      continue;
    if (block.startsKernel && settings.rules.has(Rule::entryPrologue) && !hasPrologue(program, id))
      sites.push_back({block.begin, Rule::entryPrologue});
    for (const Event &event : program.graph.eventsOf(id))
      if (std::optional<Rule> rule = finder.ruleFor(event); rule && settings.rules.has(*rule))
        sites.emplace_back(event.at, *rule);
  }
}

} // namespace restep::rules
