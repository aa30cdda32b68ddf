// What `restep rules NAME` advises has to work, and docs/rules.md has to list what the program
// does.

#include "harness/paths.h"
#include "rewritten.h"

#include "rewriter/errata/list.h"

namespace restep::testing {
namespace {

struct Advice {
  std::string rule, words; ///< Words of the advice.
  ByteVector ignored, followed;
};

ByteVector kernel(const std::string &body, const std::string &metadata = "") {
  return assembleKernel(body, {.vgprs = 64, .sgprs = 66, .metadata = metadata});
}

std::vector<Advice> adviceForAssembly() {
  const std::string k64 = "v_wmma_f32_16x16x64_fp8_fp8 v[0:7], v[8:15], v[16:23], v[0:7]\n",
                    scaled = "v_wmma_scale_f32_16x16x128_f8f6f4 v[0:7], v[8:23], v[24:39], 0, 0, 0",
                    tensor = "tensor_load_to_lds s[12:15], s[4:11]",
                    convert = "v_cvt_scale_pk8_f16_fp8 v[10:13], v[20:21], v8 scale_sel:",
                    store = "ds_store_b32 v40, v0";
  const std::array<std::string, 4> rows[] = {
      {"ds-addtid", "ds_load_b32", "ds_load_addtid_b32 v1", "ds_load_b32 v1, v0"},
      {"cluster-load", "mask of 0", "cluster_load_b32 v1, v0, s[0:1]",
       "s_mov_b32 m0, 0\n cluster_load_b32 v1, v0, s[0:1]"},
      {"tensor-mask", "0xffff0000", tensor, "s_and_b32 s4, s20, 0xffff0000\n" + tensor},
      {"barrier-isfirst", "use s_barrier_signal,", "s_barrier_signal_isfirst -3",
       "s_barrier_signal -3"},
      {"wmma-scale-src2", "LLVM 22", ".long 0xCC350000, 0x00010080, 0xCC330002, 0x0202350A",
       scaled},
      {"wmma-scale-wrap", "scaled form", "v_wmma_f32_16x16x128_f8f6f4 v[0:7], v[8:23], v[24:39], 0",
       scaled},
      {"wmma-k128-f32", "K=64", "v_wmma_f32_16x16x128_fp8_fp8 v[0:7], v[8:23], v[24:39], 0",
       k64 + k64},
      {"wmma-k128-f16", "f8f6f4", "v_wmma_f16_16x16x128_fp8_fp8 v[0:3], v[8:23], v[24:39], 0",
       scaled},
      {"wmma-m32", "16 rows", "v_wmma_f32_32x16x128_f4 v[0:15], v[16:31], v[32:39], 0", scaled},
      {"wmma-spacing", "independent", k64 + "v_mov_b32 v40, v0",
       k64 + ".rept 4\n v_mov_b32 v41, 0\n .endr\n v_mov_b32 v40, v0"},
      {"wmma-completion", "expert scheduling off",
       "s_setreg_imm32_b32 hwreg(26, 0, 2), 2\n" + k64 + store, k64 + store},
      {"setreg-mode", "s_round_mode", "s_nop 0\n s_setreg_imm32_b32 hwreg(1, 0, 2), 1",
       "s_nop 0\n s_round_mode 1"},
      {"add-pc", "plain branch", "s_add_pc_i64 0", "s_branch 0"},
      {"cvt-scale-block16", "lower scale_sel", convert + "8", convert + "7"},
      {"entry-prologue", "these three", "v_mov_b32 v1, 0",
       "s_mov_b64 s[64:65], 0\n v_nop\n global_prefetch_b8 v0, s[64:65] scope:SCOPE_SE"},
      {"sethalt", "take the halt out", "s_sethalt 1", "s_nop 0"},
      {"monitor-sleep", "a limit", "s_monitor_sleep 0x8000", "s_monitor_sleep 100"},
      {"barrier-state", "in LDS", "s_get_barrier_state s2, -1", "ds_add_rtn_u32 v1, v2, v3"}};
  std::vector<Advice> all = {{"revision-tag", "set it to A0", kernel("", ".gfx1250_revision: B0"),
                              kernel("", ".gfx1250_revision: A0")}};
  for (const auto &[rule, words, ignored, followed] : rows)
    all.push_back({rule, words, kernel(ignored), kernel(followed)});
  return all;
}

std::vector<Advice> adviceForSource() {
  auto compiled = [](const std::string &body,
                     const std::vector<std::string> &flags = {"-cl-std=CL2.0"}) {
    return compileOpenCl("kernel void k(global float *g, local float *l, global ulong *p) {\n"
                         "  uint t = __builtin_amdgcn_workitem_id_x();\n" +
                             body + "}",
                         flags);
  };
  auto withFlags = [&](const char *rule, const std::string &words, const std::string &body) {
    std::vector<std::string> flags = {"-cl-std=CL2.0"};
    for (StringRef flag : llvm::split(words, ' '))
      flags.push_back(flag.str());
    return Advice{rule, words, compiled(body), compiled(body, flags)};
  };
  auto conversion = [&](const char *rule, const std::string &name, const std::string &arguments) {
    std::string call = "g[t] = __builtin_amdgcn_" + name;
    return Advice{rule, "`_e5m3`", compiled(call + "_e5m3" + arguments),
                  compiled(call + arguments)};
  };
  const std::string array = "volatile float a[64]; for (uint i = 0; i < t; ++i) a[i] = g[i];";
  return {withFlags("ds-2addr", "-Xclang -target-feature -Xclang -load-store-opt",
                    "g[t] = l[t] + l[t + 5];"),
          withFlags("clause", "-mllvm -amdgpu-hard-clause-length-limit=1",
                    "g[t] = g[t + 1000] + g[t + 2000];"),
          conversion("e5m3-unpack", "cvt_f32_fp8", "(t, 0);"),
          conversion("e5m3-pack", "cvt_pk_fp8_f32", "(g[t], 2, 0, 0);"),
          conversion("e5m3-sr", "cvt_sr_fp8_f32", "(g[t], t, 0, 0);"),
          {"flat-scratch-base", "address space", compiled(array + "p[t] = (ulong)(float *)&a[t];"),
           compiled(array + "g[t] = a[t];")}};
}

/// Its sites and warnings.
size_t complaintsOf(const std::string &name, Bytes object) {
  const rules::Rule rule = rules::ruleNamed(name).value();
  rewrite::Options options;
  options.rules.set(rule);
  rewrite::Findings findings = must(rewrite::checkObject(object, options));
  return findings.counts[static_cast<size_t>(rule)] + findings.warnings.size();
}

std::string onOneLine(std::string text) {
  std::ranges::replace(text, '\n', ' ');
  return text;
}

TEST(Advice, EachPieceRemovesItsSites) {
  std::vector<Advice> all = adviceForAssembly();
  llvm::append_range(all, adviceForSource());
  for (const rules::RuleInfo &info : rules::allRules()) {
    SCOPED_TRACE(info.name.str());
    std::string text = onOneLine(outputOf({buildPath("bin/restep"), "rules", info.name.upper()}));
    EXPECT_THAT(text, ::testing::AllOf(::testing::StartsWith(info.name.str() + ": "),
                                       HasSubstr("Source: "), Not(HasSubstr("//"))));
    auto advice = std::ranges::find(all, info.name, &Advice::rule);
    ASSERT_EQ(advice != all.end(), StringRef(text).contains("To avoid it: "));
    if (advice == all.end())
      continue;
    EXPECT_THAT(StringRef(text).split("To avoid it: ").second.str(), HasSubstr(advice->words));
    EXPECT_GT(complaintsOf(advice->rule, advice->ignored), 0U);
    EXPECT_EQ(complaintsOf(advice->rule, advice->followed), 0U);
  }
}

TEST(Advice, AnUnknownRuleIsBadUsage) {
  Outcome outcome = runRestep({"rules", "ds-3addr"});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("there is no rule 'ds-3addr'"));
}

TEST(Manual, HasTheTableThatTheProgramPrints) {
  EXPECT_THAT(asText(readFile(sourcePath("docs/rules.md"))).str(),
              HasSubstr("```\n" + outputOf({buildPath("bin/restep"), "rules"}) + "```\n"))
      << "`make rules-doc` writes it";
}

} // namespace
} // namespace restep::testing
