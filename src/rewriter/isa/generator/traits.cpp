// What LLVM's descriptions do not say. Mnemonics are matched here, at build time, and nowhere else.
#include "rewriter/isa/generator/probe.h"

#include <llvm/ADT/StringRef.h>
#include <llvm/Support/Regex.h>

#include <map>
#include <span>

namespace restep::isa::generator {
namespace {

bool matches(const std::string &name, const char *pattern) {
  static std::map<const char *, llvm::Regex> compiled;
  return compiled.try_emplace(pattern, pattern).first->second.match(name);
}

constexpr std::pair<const char *, Trait> traitPatterns[] = {
    {"movrel|swaprel", indexed},
    {"^s_barrier_(init|join|signal|leave)|^s_(get_barrier_state|wakeup_barrier)", readsM0},
    {"^v_cmpx_", writesExec},
    {"^v_(s_)?(exp|log|rcp|rsq|sqrt|sin|cos|tanh)_", transcendental},
    {"^[sv]_(dual_)?(addk?|add3|sub|subrev|mad|xad|lshl[1-4]?_add)_(.*_)?[iu](32|64)", sums},
    {"^[sv]_(dual_)?(c?mov|cselect|cndmask|readfirstlane)_b(32|64)", copies},
    {":: v_dual_(mov|cndmask)_b", secondCopies},
    {"_atomic_", atomic},
    {"^v_wmma_.*_(fp8|bf8|f8f6f4|f4$)", narrowFloatWmma},
    {"^v_(wmma|swmmac)_i32", integerWmma},
    {"^v_cvt_scale_pk", blockScaled},
    {"prefetch|^s_atc_probe", prefetch},
    {"^s_set_vgpr_msb$", switchesBanks},
    {"^v_wmma_f32_16x16x128_f8f6f4$", countsVary},
};

constexpr std::pair<const char *, Class> classPatterns[] = {
    {"^s_code_end$", Class::padding},
    {"^s_endpgm", Class::end},
    {"^s_trap$", Class::trap},
    {"^s_branch$", Class::branch},
    {"^s_cbranch_", Class::conditionalBranch},
    {"^s_call_i64$", Class::call},
    {"^s_(set_pc|rfe)_i64$", Class::indirectJump},
    {"^s_swap_pc_i64$", Class::indirectCall},
    {"^s_add_pc_i64$", Class::addPc},
    {"^s_get_pc_i64$", Class::getPc},
    {"_pc_rel$", Class::pcPrefetch},
    {"^v_(wmma|swmmac)_", Class::matrix},
    {"^ds_.*_(2addr|addtid)_|^cluster_load_|^tensor_load_to_lds$|^global_prefetch_b8$",
     Class::site},
    {"^v_cvt_(pk_fp8_f32|sr_fp8_f32|f32_fp8_e64|pk_fp8_f16)$|^v_cvt_scale_pk", Class::site},
    {"^s_(clause|sethalt|monitor_sleep|get_barrier_state|barrier_signal_isfirst)$", Class::site},
    {"^s_(setreg_.*|round_mode|denorm_mode)$", Class::modeWrite},
};

/// Instructions that keep part of their destination, or read it, unknown to LLVM.
constexpr const char *mergesIntoDestination =
    "^s_(cmovk?|bitset[01])_|_d16|_load_block$|^v_pk_fmac|movrel|^s_.*_f16$|^s_cvt_f16|^v_s_.*_f16|"
    "^v_cvt_(pk|sr)_[bf][fp]8_";

void correct(Field &field, const ProbedOp &op, bool first) {
  if (matches(op.name, "movrel") && first)
    field.access = Access::write;
  if (field.access == Access::write && matches(op.name, mergesIntoDestination))
    field.access = Access::merge;

  // The addend of v_fmamk sits in the src1 field, but takes src2's bank.
  auto [x, y] = llvm::StringRef(op.name).split("::");
  bool multipliesByLiteral =
      (field.bit == 9 && x.contains("fmamk")) || (field.bit == 41 && y.contains("fmamk"));
  if (multipliesByLiteral && field.kind == FieldKind::vgpr)
    field.role = Role::src2;
}

} // namespace

void completeTraits(ProbedOp &op) {
  OpInfo &info = op.info;
  for (auto [pattern, trait] : traitPatterns)
    if (matches(op.name, pattern))
      info.traits |= trait;
  for (auto [pattern, kind] : classPatterns)
    if (matches(op.name, pattern))
      info.kind = kind;

  for (Field &field : std::span(info.fields, info.fieldCount)) {
    correct(field, op, &field == info.fields);
    field.mask = (1U << widthOf(field.kind)) - 1;
    field.base = field.kind == FieldKind::vgpr || field.kind == FieldKind::dualDestY ? 256 : 0;
    if (field.halfSelect || field.kind == FieldKind::sgprPair || field.kind == FieldKind::dualDestY)
      info.traits |= oddFields;
    if (field.access != Access::read && field.kind == FieldKind::sgpr)
      info.traits |= writesSgpr;
  }
  if (info.family >= Family::flat && info.family <= Family::buffer)
    info.traits |= countsVary;
  if (info.has(countsVary) || info.has(ownLiteral))
    info.traits |= oddFields;
  if (info.has(writesVcc))
    info.traits |= writesSgpr;
}

} // namespace restep::isa::generator
