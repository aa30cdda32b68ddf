// librestep_comgr.so through its functions, and hotswap-rewrite as a script runs it.

#include "harness/emulate.h"
#include "harness/samples.h"

#include <gmock/gmock.h>
#include <restep/comgr.h>

#include <dlfcn.h>
#include <map>
#include <numeric>

namespace restep::testing {
namespace {

using namespace ::testing;
using Words = std::vector<std::string>;
using emulator::Stepping;

const std::string gfx1250 = "amdgcn-amd-amdhsa--gfx1250", gfx1251 = "amdgcn-amd-amdhsa--gfx1251";
const std::string b0 = gfx1250 + ":gfx1250-b0-specific+", a0 = gfx1250 + ":gfx1250-b0-specific-";
constexpr amd_comgr_status_t invalid = AMD_COMGR_STATUS_ERROR_INVALID_ARGUMENT;

const ByteVector &b0Code() {
  static const ByteVector object = sampleToRewrite();
  return object;
}

struct Data : amd_comgr_data_t {
  explicit Data(Bytes bytes, amd_comgr_data_kind_t kind = AMD_COMGR_DATA_KIND_EXECUTABLE) {
    amd_comgr_create_data(kind, this);
    amd_comgr_set_data(*this, bytes.size(), asText(bytes).begin());
  }
  Data(const Data &) = delete;
  ~Data() { amd_comgr_release_data(*this); }
};

std::string textFrom(decltype(amd_comgr_get_data) getter, amd_comgr_data_t data) {
  size_t size = 0;
  EXPECT_EQ(getter(data, &size, nullptr), 0);
  std::string text(size, '?');
  EXPECT_EQ(getter(data, &size, text.data()), 0);
  return text;
}

struct Rewrite {
  amd_comgr_status_t status;
  ByteVector bytes;
};

Rewrite rewrite(Bytes object, const std::string &source, const std::string &target,
                uint64_t flags = 0) {
  Data input(object);
  amd_comgr_hotswap_rewrite_options_t options = {sizeof options, flags};
  amd_comgr_data_t output = {0};
  Rewrite result{amd_comgr_hotswap_rewrite_with_options(input, source.c_str(), target.c_str(),
                                                        &options, &output)};
  EXPECT_EQ(output.handle == 0, result.status != 0) << "the output is written only on success";
  if (output.handle) {
    EXPECT_NE(output.handle, input.handle);
    EXPECT_EQ(textFrom(amd_comgr_get_data, input), asText(object));
    result.bytes = asBytes(textFrom(amd_comgr_get_data, output)).vec();
    amd_comgr_release_data(output);
  }
  return result;
}

uint32_t lastLaneOn(Stepping stepping, Bytes object) {
  Emulation result = emulate(object, {ByteVector(128)}, {.machine = {stepping}});
  EXPECT_EQ(result.error(), "");
  return valuesOf<uint32_t>(result.buffers.at(0)).back();
}

TEST(Comgr, ExportsItsFunctionsUnderComgrsVersions) {
  void *library = dlopen(buildPath("lib/librestep_comgr.so").c_str(), RTLD_NOW);
  EXPECT_TRUE(dlvsym(library, "amd_comgr_hotswap_rewrite", "amd_comgr_3.2"));
  EXPECT_TRUE(dlvsym(library, "amd_comgr_hotswap_rewrite_with_options", "amd_comgr_3.4"));

  auto exportsOf = [](const std::string &path) {
    Words names;
    std::istringstream lines(outputOf({llvmTool("llvm-nm"), "-D", "--defined-only", "-j", path}));
    for (std::string name; lines >> name;)
      if (!StringRef(name).split('@').first.contains('.')) // Versions are listed as symbols too.
        names.push_back(name);
    return names;
  };
  Words ours = exportsOf(buildPath("lib/librestep_comgr.so"));
  EXPECT_THAT(ours, Each(StartsWith("amd_comgr_")));
  ours.emplace_back("amd_comgr_get_isa_count@@amd_comgr_1.8"); // Later releases moved it to 2.0.
  EXPECT_THAT(ours, IsSupersetOf(exportsOf(REAL_COMGR)));
}

TEST(Comgr, KeepsDataAsComgrDoes) {
  Data empty({});
  size_t size = 0;
  EXPECT_EQ(amd_comgr_get_data(empty, &size, nullptr), invalid);
  EXPECT_EQ(amd_comgr_set_data(empty, 0, "x"), invalid);
  EXPECT_EQ(amd_comgr_set_data(empty, 1, nullptr), invalid);
  EXPECT_EQ(amd_comgr_release_data({0}), invalid);
  EXPECT_EQ(amd_comgr_get_data_isa_name(Data(asBytes("text")), &size, nullptr), invalid);

  ByteVector object = b0Code();
  EXPECT_EQ(textFrom(amd_comgr_get_data_isa_name, Data(object)), gfx1250 + '\0');
  object.at(49) = 0xe; // The feature bits of e_flags.
  EXPECT_EQ(textFrom(amd_comgr_get_data_isa_name, Data(object)),
            gfx1250 + ":sramecc+:xnack-" + '\0');
}

TEST(Comgr, RejectsBadRequests) {
  for (const std::string &name :
       Words{"", "gfx1250", "amdgcn-amd-amdhsa--gfx942", gfx1251, gfx1250 + ":", gfx1250 + ":xnack",
             gfx1250 + ":turbo+", b0 + ":gfx1250-b0-specific+", gfx1250 + "0"}) {
    EXPECT_EQ(rewrite(b0Code(), name, gfx1250).status, invalid) << name;
    EXPECT_EQ(rewrite(b0Code(), gfx1250, name).status, invalid) << name;
  }
  EXPECT_EQ(rewrite(b0Code(), gfx1251 + ":gfx1250-b0-specific+", gfx1251).status, invalid);
  EXPECT_EQ(rewrite(b0Code(), b0, a0, 8).status, invalid);
  EXPECT_EQ(rewrite(Bytes(b0Code()).take_front(100), b0, b0).status, invalid);
  EXPECT_EQ(rewrite(relabelled(b0Code(), 0x4c), b0, a0).status, invalid);
  amd_comgr_data_t output;
  EXPECT_EQ(amd_comgr_hotswap_rewrite(Data(b0Code(), AMD_COMGR_DATA_KIND_RELOCATABLE), b0.c_str(),
                                      a0.c_str(), &output),
            invalid);
  EXPECT_EQ(amd_comgr_hotswap_rewrite(Data(b0Code()), b0.c_str(), a0.c_str(), nullptr), invalid);
}

TEST(Comgr, PatchesInstructionsOnlyFromB0ToA0) {
  Rewrite plain = rewrite(b0Code(), gfx1250, gfx1250);
  EXPECT_EQ(lastLaneOn(Stepping::a0, plain.bytes), 69);
  EXPECT_EQ(
      rewrite(b0Code(), b0 + ":xnack+", gfx1250 + ":sramecc+:gfx1250-b0-specific-:xnack+").bytes,
      plain.bytes);
  EXPECT_EQ(rewrite(b0Code(), a0, a0).bytes, b0Code());
  EXPECT_EQ(rewrite(b0Code(), b0, b0).bytes, b0Code());
  EXPECT_EQ(rewrite(b0Code(), gfx1251, gfx1251).bytes, b0Code());

  ByteVector dataOnly = assemble(".data\n.globl table\ntable: .long 1, 2");
  EXPECT_EQ(rewrite(dataOnly, b0, a0, AMD_COMGR_HOTSWAP_REWRITE_FLAG_ENTRY_TRAMPOLINES).bytes,
            dataOnly);
}

TEST(Comgr, ClearsMasksForA0AndInStrictMode) {
  ByteVector object = assembleKernel("tensor_load_to_lds s[4:7], s[8:15]\ns_wait_tensorcnt 0");
  auto changes = [&](const std::string &source, const std::string &target, uint64_t flags) {
    Rewrite once = rewrite(object, source, target, flags);
    EXPECT_EQ(once.status, 0);
    EXPECT_EQ(rewrite(once.bytes, source, target, flags).bytes, once.bytes);
    return once.bytes != object;
  };
  EXPECT_TRUE(changes(a0, a0, 0));
  EXPECT_FALSE(changes(b0, b0, 0));
  EXPECT_TRUE(changes(b0, b0, AMD_COMGR_HOTSWAP_REWRITE_FLAG_STRICT_MODE));
  EXPECT_FALSE(changes(gfx1251, gfx1251, AMD_COMGR_HOTSWAP_REWRITE_FLAG_STRICT_MODE));
}

TEST(Comgr, AddsEntryStubsOnceForAllOfGfx125) {
  constexpr uint64_t stubs = AMD_COMGR_HOTSWAP_REWRITE_FLAG_ENTRY_TRAMPOLINES;
  for (const auto &[source, target, machine] :
       {std::tuple(b0, a0, 0x49), {b0, b0, 0x49}, {gfx1251, gfx1251, 0x5a}}) {
    Rewrite once = rewrite(relabelled(b0Code(), machine), source, target, stubs);
    ASSERT_EQ(once.status, 0) << target;
    EXPECT_THAT(disassemble(once.bytes), HasSubstr("global_prefetch_b8"));
    EXPECT_EQ(lastLaneOn(target == a0 ? Stepping::a0 : Stepping::b0, relabelled(once.bytes, 0x49)),
              69);
    EXPECT_EQ(rewrite(once.bytes, source, target, stubs).bytes, once.bytes);
  }
}

TEST(Comgr, SharesHandlesWithARealComgr) {
  TempDir folder;
  Words client = {buildPath("tests/bin/comgr_client"), folder.write("k", b0Code())};
  std::string rewrote = "rewrote " + gfx1250 + "\n";
  EXPECT_EQ(run(client, {"RESTEP_COMGR_LIBRARY=" REAL_COMGR}).out,
            rewrote + "1 executable, whose descriptor has 64 bytes\n");
  EXPECT_EQ(run(client).out, rewrote + "create_data_set(&set) gave 1\n");
  for (const std::string &useless : {folder.path("absent"), buildPath("lib/librestep_comgr.so")}) {
    Outcome outcome =
        run(client, {"RESTEP_COMGR_LIBRARY=" + useless, "AMD_COMGR_EMIT_VERBOSE_LOGS="});
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, HasSubstr("hotswap: error: cannot use RESTEP_COMGR_LIBRARY"));
  }
}

struct Tool : Test {
  Outcome hotswap(Bytes object, Words flags, const Words &environment = {}) {
    flags.insert(flags.begin(), {program, folder.write("in", object), gfx1250, gfx1250});
    return run(flags, environment);
  }
  static auto prints(int status, const Matcher<std::string> &out) {
    return AllOf(Field(&Outcome::status, status), Field(&Outcome::out, out),
                 Field(&Outcome::err, ""));
  }

  TempDir folder;
  const std::string program = buildPath("bin/hotswap-rewrite"), out = folder.path("out");
  const Words verbose = {"AMD_COMGR_EMIT_VERBOSE_LOGS=1"};
};

TEST_F(Tool, ReportsBadUsage) {
  EXPECT_THAT(run({program}), prints(0, "NULL_ARGS: INVALID_ARGUMENT\n"));
  EXPECT_THAT(
      run({program, "a", "b"}),
      prints(1,
             StartsWith("FAILED: usage: hotswap-rewrite <elf_file> <source_isa> <target_isa> ")));
  for (std::string flag : {"--fast", "--output"})
    EXPECT_THAT(run({program, out, gfx1250, gfx1250, flag}),
                FieldsAre(1, "", "error: unknown argument: " + flag + "\n"));
  EXPECT_THAT(run({program, out, gfx1250, gfx1250}), prints(1, "FAILED: fopen : " + out + "\n"));
  EXPECT_THAT(hotswap({}, {}), prints(1, "FAILED: fread\n"));
}

TEST_F(Tool, ReportsEachStatusAndWritesNothing) {
  ByteVector refused = sampleToRefuse();
  EXPECT_THAT(hotswap(b0Code(), {"--expect-status", "SUCCESS", "--output", out}),
              prints(0, "RESULT: SUCCESS\n"));
  EXPECT_THAT(hotswap(refused, {"--expect-status", "ERROR"}, {"AMD_COMGR_EMIT_VERBOSE_LOGS=0"}),
              prints(0, "RESULT: ERROR\n"));
  EXPECT_THAT(hotswap(refused, {"--expect-status", "SUCCESS"}),
              prints(1, "RESULT: ERROR\nFAILED: expected status SUCCESS, saw ERROR\n"));
  for (const char *flag : {"--zero-size", "--bad-options-size", "--bad-options-flags"})
    EXPECT_THAT(hotswap(b0Code(), {flag, "--output", out}),
                prints(0, "RESULT: INVALID_ARGUMENT\n"));
  EXPECT_THAT(hotswap(refused, {"--dump", out}),
              prints(1, "FAILED: unexpected error status ERROR\n"));
  EXPECT_NE(access(out.c_str(), F_OK), 0);
}

TEST_F(Tool, WritesOrComparesTheResult) {
  ByteVector expected = rewrite(b0Code(), b0, a0).bytes;
  EXPECT_THAT(hotswap(b0Code(), {"--check-idempotent", "--output", out}),
              prints(0, "RESULT: SUCCESS\n"));
  EXPECT_EQ(readFile(out), expected);
  EXPECT_THAT(hotswap(b0Code(), {"--dump", out + "2"}), prints(0, "REWRITE: SUCCESS\n"));
  EXPECT_EQ(readFile(out + "2"), expected);
  EXPECT_THAT(hotswap(b0Code(), {"--check-idempotent"}),
              prints(0, "REWRITE: SUCCESS\nIDEMPOTENT: YES\n"));
  EXPECT_THAT(hotswap(expected, {}), prints(0, "RESULT: SUCCESS\n"));
  EXPECT_THAT(hotswap(b0Code(), {"--entry-trampolines"}),
              prints(1, MatchesRegex("FAILED: output size [0-9]+ != input size [0-9]+\n")));
  EXPECT_THAT(hotswap(b0Code(), {"--output", out + "/x"}), prints(1, StartsWith("FAILED: ")));
}

TEST_F(Tool, PacksE5m3AsComgrDidAndLogsItsRegisters) {
  ByteVector object = assembleKernel(R"(
    v_mov_b32 v1, -2.0
    v_mov_b32 v0, 0
    v_cvt_pk_fp8_f32 v0, v1, 1.0 clamp
  )",
                                     {.vgprs = 2, .sgprs = 2});
  Outcome outcome = hotswap(object, {"--dump", out, "--check-idempotent"}, verbose);
  EXPECT_EQ(outcome.out, "REWRITE: SUCCESS\nIDEMPOTENT: YES\n");
  EXPECT_THAT(
      outcome.err,
      ContainsRegex("hotswap: liveness: kernel k:[^\n]* sgprs_before=2, sgprs_after=[2-6]\\b"));
  Emulation result = emulate(readFile(out), {}, {.machine = {Stepping::a0}});
  ASSERT_EQ(result.error(), "");
  EXPECT_EQ(result.waves.at(0).vgprs[0][0], 0x7800) << "the negative value clamps to zero";
}

constexpr const char *flaws[] = {"path_skips_choice",
                                 "target_past_code",
                                 "temporary_in_pair",
                                 "callee_overwrites_pair",
                                 "first_callee_overwrites_pair",
                                 "tail_call_overwrites_pair",
                                 "callee_jumps_elsewhere",
                                 "entered_midway",
                                 "unreadable_word",
                                 "path_reloads_pair"};

ByteVector sharedCallee(const std::string &flaw = "none") {
  return assemble(".set " + flaw + ", 1\n" +
                  asText(readFile(sourcePath("tests/frontends/comgr/shared_callee.s"))).str());
}

/// The callee's number, and all that the sites loaded.
std::vector<uint32_t> outcomeOfCalls(Bytes object, Stepping stepping, uint32_t selector) {
  emulator::Launch launch{.machine = {stepping}};
  launch.onWaveStart = [&](const emulator::WaveId &, emulator::Wave &wave) {
    wave.sgprs[20] = selector;
    wave.vgprs[8].fill(12);
  };
  launch.onLdsStart = [](const emulator::Extent &, emulator::MutableBytes lds) {
    std::iota(lds.begin(), lds.end(), 1);
  };
  Emulation result = emulate(object, {}, launch);
  EXPECT_EQ(result.error(), "");
  std::vector<uint32_t> values = {result.waves.at(0).sgprs[21]};
  for (unsigned vgpr = 10; vgpr < 26; ++vgpr)
    values.push_back(result.waves[0].vgprs[vgpr][0]);
  return values;
}

TEST_F(Tool, ServesFarSitesFromOneGapWhenEveryCallIsResolved) {
  ByteVector object = sharedCallee();
  Outcome outcome = hotswap(object, {"--dump", out, "--check-idempotent"}, verbose);
  ASSERT_EQ(outcome.out, "REWRITE: SUCCESS\nIDEMPOTENT: YES\n") << outcome.err;
  EXPECT_THAT(
      outcome.err,
      ContainsRegex("hotswap: resolved PC-materialized call.*"
                    "hotswap: resolved reusable PC-materialized call[^\n]*to 1 target.*"
                    "hotswap: resolved reusable PC-materialized call[^\n]*to 2 target.*"
                    "hotswap: planned 1 shared far-dispatch gateway group\\(s\\) for 8 source"));
  EXPECT_THAT(outcome.err, Not(HasSubstr("unresolved")));
  for (uint32_t selector : {0, 1}) {
    std::vector<uint32_t> expected = outcomeOfCalls(object, Stepping::b0, selector);
    EXPECT_EQ(expected[0], 100 + selector);
    EXPECT_EQ(outcomeOfCalls(readFile(out), Stepping::a0, selector), expected);
  }
}

TEST_F(Tool, LeavesTheGapAloneWhenOneCallIsNot) {
  for (const char *flaw : flaws) {
    Outcome outcome = hotswap(sharedCallee(flaw), {"--expect-status", "ERROR"}, verbose);
    EXPECT_EQ(outcome.out, "RESULT: ERROR\n") << flaw;
    EXPECT_THAT(outcome.err, ContainsRegex("hotswap: unresolved call target.*"
                                           "hotswap: unresolved control-flow target disables.*"
                                           "hotswap: error: no safe short-branch gateway"))
        << flaw;
  }
}

TEST_F(Tool, StillResolvesAReusedAddressBesideACallThatItCannot) {
  EXPECT_THAT(hotswap(sharedCallee("target_past_code"), {"--expect-status", "ERROR"}, verbose).err,
              ContainsRegex("resolved reusable PC-materialized call at [0-9a-fx]+ to 1 target"));
}

TEST_F(Tool, IsOutdoneByRestepWhoseResultsVerify) {
  std::map<std::string, int> statuses;
  for (const char *flaw : flaws) {
    std::string input = folder.write(flaw, sharedCallee(flaw));
    statuses[flaw] = runRestep({"rewrite", input, "-o", out}).status;
    // The verifier cannot tell where this one's call goes.
    if (flaw == StringRef("entered_midway"))
      EXPECT_EQ(outcomeOfCalls(readFile(out), Stepping::a0, 1),
                outcomeOfCalls(readFile(input), Stepping::b0, 1));
    else if (statuses[flaw] == 0)
      EXPECT_THAT(runRestep({"verify", input, out}), FieldsAre(0, _, _)) << flaw;
    else
      EXPECT_EQ(statuses[flaw], 3) << flaw;
  }
  EXPECT_EQ(statuses["temporary_in_pair"], 3);
  EXPECT_EQ(statuses["path_skips_choice"], 0);
}

TEST_F(Tool, TakesAnotherLayoutFromTheEnvironment) {
  ByteVector object = sharedCallee("path_skips_choice");
  ASSERT_THAT(hotswap(object, {"--output", out}, {"RESTEP_LAYOUT=relocate"}),
              prints(0, "RESULT: SUCCESS\n"));
  EXPECT_EQ(outcomeOfCalls(readFile(out), Stepping::a0, 1),
            outcomeOfCalls(object, Stepping::b0, 1));
  EXPECT_THAT(hotswap(object, {}, {"RESTEP_LAYOUT=tidy"}), prints(0, "RESULT: INVALID_ARGUMENT\n"));
}

} // namespace
} // namespace restep::testing
