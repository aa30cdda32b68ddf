// What LLVM's descriptions do not say. Mnemonics are matched here, at build time, and nowhere else.
#include "rewriter/isa/generator/probe.h"

#include <llvm/ADT/STLExtras.h>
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
    {"^s_(setreg_.*|round_mode|denorm_mode)$", Class::modeWrite},
};

/// The opcodes that are known to write all of each destination, in every active lane. Any other is
/// taken to keep some of it, so that an opcode nobody thought of costs a register, not a result.
constexpr const char *overwritePatterns[] = {
    "^(s|s_buffer|cluster|ds|flat|global|scratch)_load_(.*_)?[biu](8|16|32|64|96|128|256|"
    "512)$",
    "_atomic_|^ds_.*_rtn_|^ds_(bpermute|swizzle)_",
    "^s_(get_pc|swap_pc|call|getreg|movk?|cselect|sext|brev|not|wqm|bcnt[01]|cl[sz]|ctz|pack)_",
    "^s_(n?and|x?n?or)(_not[01])?(_saveexec|_wrexec)?_b|^s_(lshl[1-4]?|lshr|ashr|bfe|bfm)_",
    "^s_(add|sub|mul|abs|absdiff|min|max|minimum|maximum|fma[am]k)_(.*_)?[fiu](32|64)$",
    "^s_(ceil|floor|trunc|rndne)_f32$|^[sv]_cvt_[fiu](32|64)_|^v_cvt_(floor|nearest)_i32",
    "^v_(dual_)?(mov|cndmask|not|and|x?n?or|x?or3|bitop[23]|bfi|bfm|bfrev|perm|alignbit|alignbyte|"
    "and_or|lshl_or|lshlrev|lshrrev|readlane|readfirstlane|pack)_b(32|64)",
    "^v_(dual_)?(add|add3|sub|subrev|mul|mad|xad|fma|fma[am]k|lshl_add|ashrrev|bfe|(min|max|med)[a-"
    "z3]*)_"
    "([a-z0-9]+_)*[fiu](32|64)(_[iu](16|24|32))?(_e(32|64))?$",
    "^v_(s_)?(ceil|floor|trunc|rndne|fract|exp|log|rcp|rsq|sqrt|sin|cos|tanh|ldexp|frexp|div)_"
    "(.*_)?f(32|64)",
    "^v_(bcnt|mbcnt|cl[sz]|ctz|sad|cmp|wmma|dot[48]|perm_pk16|permlane_(bcast|up|down|xor))_",
    "^v_pk_(add|sub|mul|fma|mad|min|max|lshl|lshr|ashr)[^c]|^v_cvt_scale",
    "^v_cvt_pk_(f32|b?f16|rtz|norm|[iu]16)_",
};

bool overwrites(llvm::StringRef mnemonic) {
  return !mnemonic.contains("_d16") && llvm::any_of(overwritePatterns, [&](const char *pattern) {
    return matches(mnemonic.trim().str(), pattern);
  });
}

void correct(Field &field, const ProbedOp &op, bool first) {
  if (matches(op.name, "movrel") && first)
    field.access = Access::write;
  auto [x, y] = llvm::StringRef(op.name).split("::");
  if (field.access == Access::write && !overwrites(first || y.empty() ? x : y))
    field.access = Access::merge;

  // The addend of v_fmamk sits in the src1 field, but takes src2's bank.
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
