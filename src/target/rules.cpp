#include "target/rules.h"

namespace restep::rules {
namespace {

using enum Consequence;
using enum Mode;

constexpr RuleInfo table[] = {
    {Rule::clause, "clause", "s_clause", "replace with s_nop",
     "An edit inside a clause would make it trap, and no correct program depends on one.",
     precaution, on},
    {Rule::ds2addr, "ds-2addr", "ds_*_2addr_*", "split into two operations",
     "A0 corrupts the data of a two-address LDS access that is not aligned to its whole payload.",
     wrongResult, on},
    {Rule::dsAddtid, "ds-addtid", "ds_{load,store}_addtid_b32", "compute the address",
     "A0 takes the base address from 16 bits of M0, where B0 takes 20.", wrongResult, on},
    {Rule::clusterLoad, "cluster-load", "cluster_load_*", "load with M0 = 0",
     "A0 cannot multicast a load, so the workgroup mask in M0 has to be empty.", hang, on},
    {Rule::tensorMask, "tensor-mask", "tensor_load_to_lds", "clear the multicast mask",
     "A tensor load whose descriptor names other workgroups hangs A0.", hang, on},
    {Rule::barrierIsFirst, "barrier-isfirst", "s_barrier_signal_isfirst -3",
     "plain signal if SCC is dead, else refuse",
     "On the cluster barrier, A0 may report a stale answer to who came first.", wrongResult, on},
    {Rule::e5m3Unpack, "e5m3-unpack", "v_cvt_f32_fp8 with clamp", "convert in software",
     "A0 has no E5M3 format, and reads the byte as E4M3.", wrongResult, on},
    {Rule::e5m3Pack, "e5m3-pack", "v_cvt_pk_fp8_f32 with clamp", "convert in software",
     "A0 has no E5M3 format, and packs E4M3 instead.", wrongResult, on},
    {Rule::e5m3Sr, "e5m3-sr", "v_cvt_sr_fp8_f32 with clamp", "convert in software",
     "A0 has no E5M3 format, and rounds stochastically to E4M3 instead.", wrongResult, on},
    {Rule::wmmaScaleSrc2, "wmma-scale-src2", "scale prefix with its unused field not v0",
     "set the field", "Any other value counts as an SGPR read and stalls the scalar unit.",
     precaution, on},
    {Rule::wmmaScaleWrap, "wmma-scale-wrap", "v_wmma_f32_16x16x128_f8f6f4 without scales",
     "add neutral scales",
     "A0's trap handler steps back to a scale prefix, whether or not there is one.", wrongResult,
     on},
    {Rule::wmmaK128F32, "wmma-k128-f32", "v_wmma_f32_16x16x128_{fp8,bf8}_{fp8,bf8}",
     "one scaled f8f6f4 product", "A0 lacks the K=128 FP8 products with an f32 result.", fault, on},
    {Rule::wmmaK128F16, "wmma-k128-f16", "v_wmma_f16_16x16x128_{fp8,bf8}_{fp8,bf8}",
     "multiply in f32, then round once", "A0 lacks the K=128 FP8 products with an f16 result.",
     fault, on},
    {Rule::wmmaM32, "wmma-m32", "v_wmma_*_32x16x128_f4", "two M=16 products",
     "A0 lacks the FP4 products of 32 rows.", fault, on},
    {Rule::wmmaScale16, "wmma-scale16", "v_wmma_scale16_f32_16x16x128_f8f6f4", "keep",
     "A0 is taken to have block-16 scales, so only the prefix and timing rules apply.", precaution,
     on},
    {Rule::wmmaSpacing, "wmma-spacing", "WMMA too close to a dependent operation", "add v_nop",
     "Several products take longer on A0, and hardware does not hold back what depends on them.",
     wrongResult, on},
    {Rule::wmmaCompletion, "wmma-completion", "dense FP8, FP6 or FP4 WMMA", "wait for the result",
     "These products finish later on A0, so code timed for B0 can read the result too soon.",
     wrongResult, on},
    {Rule::flatScratchBase, "flat-scratch-base", "src_flat_scratch_base as a 64-bit source",
     "read it through a scalar move",
     "On A0 only a scalar operation on the _lo name reads the whole scratch base.", wrongResult,
     on},
    {Rule::setregMode, "setreg-mode", "s_setreg* on MODE", "put two v_nop before it",
     "Without them, a MODE write can overtake earlier vector instructions.", wrongResult, on},
    {Rule::addPc, "add-pc", "s_add_pc_i64", "use another branch",
     "It is reported to cause page faults on A0 once it has run often enough.", fault, on},
    {Rule::cvtScaleBlock16, "cvt-scale-block16", "v_cvt_scale_pk* with a block-16 scale_sel",
     "refuse", "A0 lacks these scale selections, and no equivalent is known.", wrongResult, on},
    {Rule::entryPrologue, "entry-prologue", "kernel entry", "add the gfx12.5 prologue",
     "Both steppings want a wave's first vector instructions to be known-safe ones.", precaution,
     option},
    {Rule::sethalt, "sethalt", "s_sethalt", "warn; when enabled, replace with s_nop",
     "On A0 a halt just before a scale prefix can separate the prefix from its product.",
     precaution, option},
    {Rule::monitorSleep, "monitor-sleep", "s_monitor_sleep without a time limit",
     "warn; when enabled, drain XCNT first",
     "An endless sleep may need every address translation to have finished.", precaution, option},
    {Rule::barrierState, "barrier-state", "s_get_barrier_state", "warn",
     "A0 is said to leave out a count for two barrier ids.", precaution, warning},
    {Rule::revisionTag, "revision-tag", ".gfx1250_revision other than A0", "set it to A0",
     "Some loaders reject a kernel whose tag names the other stepping.", precaution, on},
};

constexpr bool inRuleOrder() {
  for (size_t index = 0; index < std::size(table); ++index)
    if (static_cast<size_t>(table[index].rule) != index)
      return false;
  return std::size(table) == ruleCount;
}
static_assert(inRuleOrder());

} // namespace

ArrayRef<RuleInfo> allRules() { return table; }

const RuleInfo &infoOf(Rule rule) { return table[static_cast<size_t>(rule)]; }

std::optional<Rule> ruleNamed(StringRef name) {
  for (const RuleInfo &info : table)
    if (info.name.equals_insensitive(name))
      return info.rule;
  return std::nullopt;
}

StringRef nameOf(Consequence consequence) {
  constexpr StringRef names[] = {"wrong-result", "hang", "fault", "precaution"};
  return names[static_cast<size_t>(consequence)];
}

StringRef nameOf(Mode mode) {
  constexpr StringRef names[] = {"on", "option", "warning"};
  return names[static_cast<size_t>(mode)];
}

RuleSet RuleSet::defaults() {
  RuleSet set;
  for (const RuleInfo &info : table)
    set.set(info.rule, info.mode == on);
  return set;
}

} // namespace restep::rules
