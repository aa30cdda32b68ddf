#include "compile/build.h"
#include "harness/emulate.h"

#include <numeric>

namespace restep::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

const std::string gains = casePath("gains.cl");
const Words anyShape{"-DGROUP=amdgpu_flat_work_group_size(1,96)"};
const std::vector<emulator::Extent> shapes{{96, 1, 1}, {5, 19, 1}, {3, 4, 7}};

void expectSameResults(StringRef reference, StringRef object,
                       const std::vector<emulator::Extent> &blocks) {
  for (const auto &[name, kernel] : kernelsOf(reference))
    for (emulator::Extent block : blocks)
      EXPECT_EQ(resultsOf(object, name, block), resultsOf(reference, name, block))
          << name << " in groups " << block[0] << " wide";
}

TEST(Arrays, LeaveScratchWithoutLosingWaves) {
  auto check = [](const std::string &gpu, const Words &names) {
    auto ours = kernelsOf(build(gains, gpu, {"-O3"})),
         stock = kernelsOf(buildStock(gains, gpu, {"-O3"}));
    for (const std::string &name : names) {
      EXPECT_GT(stock.at(name).scratchBytes, 0U) << name;
      EXPECT_EQ(ours.at(name).scratchBytes, 0U) << name;
    }
    for (const auto &[name, kernel] : ours) {
      EXPECT_LE(kernel.scratchBytes, stock.at(name).scratchBytes) << name << " on " << gpu;
      EXPECT_GE(kernel.occupancy()->waves, stock.at(name).occupancy()->waves)
          << name << " on " << gpu;
    }
    return ours;
  };
  check("gfx942", {"pointer_walk", "compared_walk", "nested", "structs"});
  auto ours = check("gfx1250", {"in_callee", "passed_to_callee", "pointer_walk", "select_of_two",
                                "disjoint_lifetimes", "held_by_registers"});
  EXPECT_EQ(ours["disjoint_lifetimes"].usage.ldsBytes, 64U * 64 * 4);
  EXPECT_EQ(ours["long_selects"].usage.ldsBytes, 64U * 32 * 4);
  EXPECT_EQ(ours["select_of_two"].usage.ldsBytes, 0U);
}

TEST(Arrays, ComputeTheSameInEveryPlace) {
  std::string reference = buildStock(gains, "gfx1250", anyShape);
  for (const char *place : {"auto", "lds", "scratch"}) {
    SCOPED_TRACE(place);
    expectSameResults(reference, build(gains, "gfx1250", anyShape + Words{"--private", place}),
                      shapes);
  }
}

TEST(Arrays, UnoptimisedCodeWithAFixedShapeComputesTheSame) {
  Words shape{"-DGROUP=reqd_work_group_size(6,1,11)"};
  expectSameResults(buildStock(gains, "gfx1250", shape),
                    build(gains, "gfx1250", shape + Words{"-O0", "--private", "lds"}),
                    {{6, 1, 11}});
}

TEST(Arrays, UnusualUsesComputeTheSame) {
  std::string source = casePath("shapes.ll");
  std::string reference = build(source, "gfx1250", {"-O0", "--private", "scratch"});
  for (const char *place : {"auto", "lds"}) {
    Outcome built = tryBuild(source, "gfx1250", {"-O0", "--private", place, "--explain"});
    ASSERT_EQ(built.status, 0) << built.err;
    expectSameResults(reference, built.out, shapes);
    for (const auto &[name, kernel] : kernelsOf(built.out))
      EXPECT_EQ(StringRef(built.err).contains("\n" + name + ": 'a' (8 bytes) stays in scratch"),
                name.starts_with("kept_"))
          << built.err;
    EXPECT_THAT(built.err, Not(HasSubstr("(16 bytes) stays")));
    EXPECT_THAT(built.err, HasSubstr("it has its address stored in memory"));
    EXPECT_THAT(built.err, HasSubstr("it is accessed as volatile"));
  }
}

TEST(Arrays, ABuildForA0RunsThere) {
  // Neighbouring words of LDS become two-address operations, which fault on A0.
  TempDir folder;
  std::string source = folder.write(
      "k.cl", "#include \"" + casePath("prelude.cl") +
                  "\"\n"
                  "KERNEL(k) { uint a[40]; FILL(a, 40) UPDATE(a, 40) return a[NEXT % 40]; }");
  std::string b0 = build(source, "gfx1250"), a0 = build(source, "gfx1250", {"--stepping", "a0"});
  auto onA0 = [](StringRef object) {
    emulator::Launch launch{.grid = {2, 1, 1}, .block = {64, 1, 1}};
    launch.machine.stepping = emulator::Stepping::a0;
    return emulate(asBytes(object), {ByteVector(512), ByteVector(4), emulator::Argument::of(23)},
                   launch);
  };
  EXPECT_NE(onA0(b0).rule(), "");
  Emulation result = onA0(a0);
  EXPECT_EQ(result.error(), "");
  EXPECT_EQ(valuesOf<uint32_t>(result.buffers[0]), resultsOf(b0, "k", {64, 1, 1}));
}

TEST(Arrays, NeighbouringLanesUseNeighbouringBanks) {
  TempDir folder;
  std::string source = folder.write("k.cl", R"(
    kernel __attribute__((reqd_work_group_size(8, 8, 1))) void k(global uint *out) {
      uint a[64], lane = __builtin_amdgcn_workitem_id_x() + 8 * __builtin_amdgcn_workitem_id_y();
      for (uint i = 0; i < 64; ++i) a[i] = 64 * i + lane;
      out[lane] = a[out[lane]];
    })");
  Emulation result =
      emulate(asBytes(build(source, "gfx1250")), {ByteVector(256)}, {.block = {8, 8, 1}});
  std::vector<uint32_t> ascending(64 * 64);
  std::iota(ascending.begin(), ascending.end(), 0);
  EXPECT_EQ(valuesOf<uint32_t>(result.lds), ascending);
}

TEST(Arrays, WideElementsKeepTheirWidth) {
  struct Run {
    std::string gpu;
    Words flags;
    std::string scalar, vector; ///< How one element is stored.
    size_t scalars, vectors;
  };
  for (const Run &run :
       std::vector<Run>{{"gfx600",
                         {"--private", "scratch", "--mattr", "+max-private-element-size-16"},
                         "buffer_store_dwordx2 ",
                         "buffer_store_dwordx4 ",
                         1,
                         1},
                        {"gfx600",
                         {"--private", "scratch", "--mattr", "+max-private-element-size-4"},
                         "buffer_store_dword ",
                         "buffer_store_dword ",
                         2,
                         4},
                        {"gfx600", {"--private", "lds"}, "ds_write_b64 ", "ds_write_b64 ", 1, 2},
                        {"tonga",
                         {"--private", "scratch", "--mattr", "+max-private-element-size-16"},
                         "buffer_store_dwordx2 ",
                         "buffer_store_dwordx4 ",
                         1,
                         1},
                        {"tonga", {"--private", "lds"}, "ds_write_b64 ", "ds_write_b128 ", 1, 1}}) {
    std::string text = build(casePath("private-arrays.ll"), run.gpu,
                             run.flags + Words{"-O0", "--triple", "amdgcn", "--emit", "asm"});
    for (std::string type : {"f64", "i64", "v2f64", "v2i64"}) {
      StringRef kernel = StringRef(text).split("\nprivate_access_" + type + "_alloca:").second;
      StringRef stores = kernel.split("s_barrier").first;
      bool isVector = type[0] == 'v', inLds = run.flags[1] == "lds";
      EXPECT_EQ(stores.count(isVector ? run.vector : run.scalar),
                isVector ? run.vectors : run.scalars)
          << stores.str();
      EXPECT_THAT(kernel.split("; Occupancy").first.str(),
                  HasSubstr(inLds      ? "LDSByteSize: 8192"
                            : isVector ? "ScratchSize: 80"
                                       : "ScratchSize: 72"));
    }
  }
  for (const auto &[name, kernel] :
       kernelsOf(build(casePath("private-arrays.ll"), "gfx1250", {"-O0"})))
    EXPECT_EQ(kernel.scratchBytes + kernel.usage.ldsBytes, 0U) << name;
}

std::string kernelWith(const std::string &attributes, const std::string &parameters,
                       unsigned size) {
  return llvm::formatv("kernel __attribute__(({0})) void k(global int *p{1}) {{\n"
                       "  int a[{2}], lane = __builtin_amdgcn_workitem_id_x();\n"
                       "  for (int i = 0; i < p[0]; ++i) a[p[lane + i]] = i;\n"
                       "  p[lane] = a[p[lane]];\n}\n",
                       attributes, parameters, size);
}

TEST(Arrays, StayWithinWhatOneWorkgroupCanHave) {
  TempDir folder;
  std::string source = folder.write(
      "k.cl", kernelWith("reqd_work_group_size(256, 1, 1), amdgpu_waves_per_eu(2, 2)", "", 100));
  Outcome built = tryBuild(source, "gfx1100", {"--explain", "--compare-stock"});
  ASSERT_EQ(built.status, 0) << built.err;
  EXPECT_EQ(kernelsOf(built.out).at("k").usage.ldsBytes, 0U);
  EXPECT_THAT(built.err,
              ContainsRegex("k.cl:2:[0-9]+: k: 'a' .400 bytes. stays in scratch.* 102400 more"));
  EXPECT_THAT(built.err, ContainsRegex("stock LLVM fails: .*local memory .102400."));
}

TEST(Arrays, ForcingLdsWarnsWhereItsSizeIsUnknown) {
  TempDir folder;
  std::string source =
      folder.write("k.cl", kernelWith("reqd_work_group_size(64, 1, 1)", ", local int *l", 8));
  Outcome built = tryBuild(source, "gfx1250", {"--private", "lds"});
  EXPECT_EQ(kernelsOf(built.out).at("k").usage.ldsBytes, 0U);
  EXPECT_THAT(built.err, ContainsRegex("warning: k: 'a' .* takes a pointer to LDS"));
}

TEST(Arrays, ComparisonShowsBothCompilers) {
  TempDir folder;
  std::string source = folder.write("k.cl", kernelWith("reqd_work_group_size(64, 1, 1)", "", 128));
  Outcome built =
      tryBuild(source, "gfx1250", {"--private", "lds", "--compare-stock", "--emit", "asm"});
  EXPECT_THAT(built.err, ContainsRegex("k +516 -> 0 +0 -> 32,768 .* 8 -> 5\n"));
}

TEST(Plugin, GivesClangWhatBuildGives) {
  Words flags{"-fpass-plugin=" + buildPath("lib/librestep_passes.so"),
              "-Rpass=restep-private-arrays",
              "-mllvm",
              "-disable-promote-alloca-to-vector",
              "-mllvm",
              "-disable-promote-alloca-to-lds"};
  std::string object =
      buildStock(gains, "gfx1250", anyShape + flags + Words{"-mllvm", "-restep-private=lds"});
  for (const auto &[name, kernel] : kernelsOf(object))
    EXPECT_EQ(kernel.scratchBytes, 0U) << name;
  expectSameResults(buildStock(gains, "gfx1250", anyShape), object, {shapes.back()});
}

TEST(Plugin, GivesOptBothPassesByName) {
  auto opt = [](const std::string &passes) {
    return run({llvmTool("opt"), "-load-pass-plugin", buildPath("lib/librestep_passes.so"), "-S",
                "-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx1250", "-pass-remarks=restep",
                "-passes=" + passes, casePath("private-arrays.ll")});
  };
  EXPECT_THAT(opt("restep-private-arrays").err, HasSubstr("'table' (64 bytes) is in registers"));
  EXPECT_THAT(opt("restep-private-arrays<lds>").out, HasSubstr("addrspace(3) global [8 x [128 x"));
  EXPECT_THAT(opt("restep-private-arrays<scratch>").out, HasSubstr("alloca [8 x double]"));
  EXPECT_THAT(opt("restep-occupancy-bounds,restep-occupancy-bounds<clone>").err,
              HasSubstr("private_access_f64_alloca: waves 1,2 (its own)"));
}

} // namespace
} // namespace restep::testing
