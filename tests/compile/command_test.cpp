#include "compile/build.h"
#include "harness/emulate.h"
#include "harness/toolchain.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/JSON.h>

#include <filesystem>
#include <random>

namespace restep::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

const std::string openCl = "kernel void k(global int *p) {\n  *p = 1;\n}\n";
const std::string hip = "extern \"C\" __global__ void k(int *p) {\n  *p = 1;\n}\n";
const std::string ir = "define amdgpu_kernel void @k() {\n  ret void\n}\n";
const Words mesa{"--triple", "amdgcn-mesa-mesa3d", "--emit", "obj"};

TEST(Build, TakesFilesAsPeopleSaveThem) {
  TempDir folder;
  std::string assembly = kernelSource("s_nop 0") + metadataSource({{}});
  for (const auto &[suffix, text] :
       {std::pair{".cl", openCl}, {".hip", hip}, {".ll", ir}, {".s", assembly}}) {
    llvm::SmallVector<StringRef> lines;
    StringRef(text).rtrim().split(lines, '\n');
    std::string saved = "\xEF\xBB\xBF" + llvm::join(lines, "\r\n");
    auto plain = kernelsOf(build(folder.write(std::string("a") + suffix, text), "gfx1250"));
    auto odd = kernelsOf(build(folder.write("A B" + StringRef(suffix).upper(), saved), "GFX1250"));

    EXPECT_EQ(odd.at("k").codeBytes, plain.at("k").codeBytes) << suffix;
    EXPECT_EQ(odd.at("k").vgprs, plain.at("k").vgprs) << suffix;

    std::string utf16 = "\xFF\xFE";
    for (char letter : text)
      utf16 += {letter, '\0'};
    auto wide = kernelsOf(build(folder.write(std::string("w") + suffix, utf16), "gfx1250"));
    EXPECT_EQ(wide.at("k").codeBytes, plain.at("k").codeBytes) << suffix;
  }
}

TEST(Build, TakesGpuNamesInAnyForm) {
  TempDir folder;
  std::string source = folder.write("k.ll", ir);
  for (auto [name, id] : {std::pair{"Tahiti", "gfx600"},
                          {"GFX90A:XNACK+", "gfx90a:xnack+"},
                          {"AMDGCN-AMD-AMDHSA--GFX1251", "gfx1251"},
                          {"gfx11-generic", "gfx11-generic"}})
    EXPECT_THAT(build(source, name, {"--emit", "ASM"}),
                HasSubstr(std::string("amdhsa--") + id + "\""));
}

TEST(Build, PassesMacrosFoldersAndFlagsOn) {
  TempDir folder, headers;
  headers.write("size.h", "#define SIZE (A + B)\n");
  std::string source =
      folder.write("k.cl", "#include <size.h>\nkernel void k(global int *p) { *p = SIZE; }");
  EXPECT_THAT(
      build(source, "gfx942", {"--emit", "llvm", "-I", headers.path(), "-DA=40", "--", "-DB=2"}),
      HasSubstr("store i32 42"));
  headers.write("nop.inc", "s_nop COUNT\n");
  EXPECT_THAT(build(folder.write("k.s", ".include \"nop.inc\""), "gfx942",
                    {"--emit", "asm", "-I" + headers.path(), "-D", "COUNT=7"}),
              HasSubstr("s_nop 7"));
}

TEST(Build, AssemblyLosesItsCommentsAndCanGainDebugInformation) {
  TempDir folder;
  std::string source = folder.write("k.s", "; the first\nk:\n  s_nop 1 + 2 // the second\n");
  std::string text = build(source, "gfx1250", {"--emit", "asm"});
  EXPECT_THAT(text, HasSubstr("s_nop 3"));
  EXPECT_THAT(text, Not(HasSubstr("the ")));
  for (const std::string &path : {source, folder.write("k.S", "#define N 3\nk:\n  s_nop N\n")}) {
    Outcome built = tryBuild(path, "gfx1250", {"--", "-g"});
    EXPECT_EQ(built.err, "");
    std::string lines =
        outputOf({llvmTool("llvm-dwarfdump"), "--debug-line", folder.write("k.co", built.out)});
    EXPECT_THAT(lines, ContainsRegex("name: .*k" + path.substr(path.size() - 2)));
    EXPECT_THAT(lines, ContainsRegex("\n0x[0-9a-f]+ +3 +0 "));
  }
}

TEST(Build, PrefersRocmsClangIfItsVersionWillDo) {
  TempDir rocm;
  std::filesystem::create_directories(rocm.path("llvm/bin"));
  std::string source = rocm.write("k.cl", openCl);
  for (std::string version : {"22.0.0git", "19.0.0git", "23.0.0git"}) {
    std::string clang =
        rocm.write("llvm/bin/clang", "#!/bin/sh\necho AMD clang version " + version +
                                         "\ntest $1 = --version || ! echo used >&2\n");
    std::filesystem::permissions(clang, std::filesystem::perms::owner_all);
    Outcome outcome = run({buildPath("bin/restep"), "build", source, "--gpu", "gfx1250", "-o", "-",
                           "--", "-nogpulib"},
                          {"ROCM_PATH=" + rocm.path()});
    EXPECT_EQ(outcome.err.starts_with("used"), version.starts_with("22")) << outcome.err;
    EXPECT_EQ(outcome.status, version.starts_with("22") ? 2 : 0);
  }
}

TEST(Build, SuppliesOpenClsWorkItemFunctions) {
  TempDir folder;
  std::string source = folder.write("k.cl", R"(
    kernel void k(global uint *out) {
      local uint shared[6];
      uint lane = get_local_id(0) + get_local_size(0) * get_local_id(1);
      shared[lane] = get_global_id(0) + get_global_size(0) * get_global_id(1);
      barrier(CLK_LOCAL_MEM_FENCE);
      uint group = get_group_id(0) + get_num_groups(0) * get_group_id(1);
      out[6 * group + lane] = shared[5 - lane] * get_local_size(3);
    })");
  Emulation result = emulate(asBytes(build(source, "gfx1250")), {ByteVector(96)},
                             {.grid = {2, 2, 1}, .block = {3, 2, 1}});
  EXPECT_EQ(valuesOf<uint32_t>(result.buffers[0]),
            (std::vector<uint32_t>{8,  7,  6,  2,  1,  0,  11, 10, 9,  5,  4,  3,
                                   20, 19, 18, 14, 13, 12, 23, 22, 21, 17, 16, 15}));
}

TEST(Build, TakesBitcodeWhateverItsName) {
  TempDir folder;
  std::string text = folder.write("k.ll", ir);
  std::string bitcode = folder.write("k.data", outputOf({llvmTool("llvm-as"), text, "-o", "-"}));
  EXPECT_EQ(build(bitcode, "gfx1100"), build(text, "gfx1100"));
}

TEST(Build, ErrorsSayWhereAndWriteNothing) {
  TempDir folder;
  std::string bitcode = outputOf({llvmTool("llvm-as"), folder.write("k.ll", ir), "-o", "-"});
  std::string tooMuchLds =
      "\nkernel void k(global int *p) { local int a[99999]; a[*p] = 1; *p = a[p[1]]; }";
  struct Case {
    std::string name, text, message;
    Words flags;
  };
  for (const Case &bad : std::vector<Case>{
           {"a.ll", "define void @f() {\n  ret i32 0\n}", "a.ll:2:7: error: "},
           {"a.ll", "define void @f() {\n%a = add i8 %a, 1\nret void\n}",
            "a.ll: error: invalid IR"},
           {"a.ll", "target triple = \"x86_64-linux\"", "not an amdgcn target"},
           {"a.ll", "define void @f() \"target-cpu\"=\"gfx900\" { ret void }",
            "compiled for gfx900"},
           {"a.ll",
            "define half @f(half %a) { %v = call half @llvm.amdgcn.interp.p2.f16(float 0.0, float "
            "0.0, i32 0, i32 0, i1 0, i32 0)\nret half %v }",
            "a.ll: "},
           {"a.ll", "define void @f() { call void asm \"v_nothing\", \"\"()\nret void }",
            "error: invalid instruction"},
           {"a.bc", bitcode.substr(0, 200), "a.bc: error: "},
           {"a.s", "s_nop 0\n  v_nothing v0", "a.s:2:3: error: invalid instruction"},
           {"a.cl", "kernel void k() {\n  oops;\n}", "a.cl:2:3: error: use of undeclared"},
           {"a.cl", tooMuchLds, "a.cl:2:[0-9]+: error: local memory"},
           {"a.cl", "void g(void); kernel void k() { g(); }", "undefined hidden symbol: g"},
           {"a.txt", ir, "its language is unknown"},
           {"a.ll", ir, "unknown feature '.warp'", {"--mattr", "warp"}},
           {"a.ll", ir, "not an amdgcn triple", {"--triple", "r600"}},
           {"a.ll", ir, "not an amdgcn triple", {"--triple", "amdgcn-amd-amdhas"}},
           {"a.ll",
            ir,
            "error: k cannot be compiled: gfx1250 lacks",
            {"--mattr", "wavefrontsize64"}},
           {"a.cl", openCl, "clang made no code", {"--", "-fsyntax-only"}},
           {"a.ll", ir, "needs --emit exe or obj", {"--stepping", "a0", "--emit", "asm"}}}) {
    Outcome outcome = runRestep(Words{"build", folder.write(bad.name, bad.text), "--gpu", "gfx1250",
                                      "-o", folder.path("out")} +
                                bad.flags);
    EXPECT_EQ(outcome.status, 2) << bad.text;
    EXPECT_THAT(outcome.err, ContainsRegex(bad.message));
    EXPECT_FALSE(llvm::sys::fs::exists(folder.path("out")));
  }
  EXPECT_THAT(tryBuild(folder.path("k.ll"), "gfx9999").err, HasSubstr("unknown GPU 'gfx9999'"));
  EXPECT_THAT(tryBuild(folder.path("k.ll"), "gfx90a:xnack+:xnack-").err, HasSubstr("given twice"));
}

TEST(Build, WarnsOfWhatItLeavesOut) {
  TempDir folder;
  std::string source = folder.write(
      "k.ll", ir + R"(define void @dots() "target-features"="+dot7-insts" { ret void })");
  Outcome outcome = tryBuild(source, "gfx900", {"--", "-mcumode", "-mllvm", "-enable-misched=0"});
  EXPECT_EQ(kernelsOf(outcome.out).count("k"), 1U);
  EXPECT_THAT(outcome.err, HasSubstr("warning: dots cannot be compiled: gfx900 lacks"));
  EXPECT_THAT(outcome.err, HasSubstr("warning: '-mcumode' is ignored"));
  EXPECT_THAT(outcome.err, Not(HasSubstr("misched")));
}

TEST(Build, KeepsRemarksOutOfAnOutputOnStandardOutput) {
  TempDir folder;
  std::string source = folder.write("k.ll", ir);
  Outcome outcome =
      runRestep({"build", source, "--gpu", "gfx1250", "--explain", "-o", "/dev/stdout"});
  EXPECT_EQ(outcome.out, build(source, "gfx1250"));
  EXPECT_THAT(outcome.err, HasSubstr("k: waves"));
}

TEST(Build, GuardsTheBarriersOfAFunctionThatOnlyOtherModulesCall) {
  TempDir folder;
  auto remarksFor = [&](const std::string &groupSize) {
    std::string function =
        R"(define void @f() "amdgpu-flat-work-group-size"=")" + groupSize + R"(" {
      call void @llvm.amdgcn.s.barrier()
      ret void
    })";
    return tryBuild(folder.write("k.ll", ir + function), "gfx1250", {"--explain"}).err;
  };
  EXPECT_THAT(remarksFor("64,64"), HasSubstr("keeps bank switches from crossing barriers"));
  EXPECT_THAT(remarksFor("512,512"), Not(HasSubstr("bank switches")));
}

std::string headerWith(const std::string &fields) {
  return "k:\n.amd_kernel_code_t\n" + fields + ".end_amd_kernel_code_t\ns_endpgm\n";
}

TEST(KernelCode, TakesSymbolsDefinedBeforeOrAfter) {
  TempDir folder;
  const std::map<std::string, unsigned> values{
      {"is_dynamic_callstack", 1},           {"wavefront_sgpr_count", 21},
      {"workitem_vgpr_count", 19},           {"workitem_private_segment_byte_size", 4100},
      {"granulated_workitem_vgpr_count", 5}, {"enable_sgpr_workgroup_id_y", 1}};
  std::string fields, symbols;
  for (const auto &[name, value] : values) {
    fields += llvm::formatv("{0} = my_{0}\n", name);
    symbols += llvm::formatv(".set my_{0}, {1}\n", name, value);
  }
  std::string late = folder.write("late.s", headerWith(fields) + symbols);
  inspect::Header header = kernelsOf(build(late, "gfx900", mesa)).at("k").header;
  for (const auto &[name, value] : values)
    EXPECT_EQ(header[name], value) << name;
  EXPECT_EQ(load<uint32_t>(&header.bytes[60]), 4100U);
  std::string early = folder.write("early.s", symbols + headerWith(fields));
  EXPECT_EQ(kernelsOf(build(early, "gfx900", mesa)).at("k").header.bytes, header.bytes);

  std::string text = build(late, "gfx900", {"--triple", "amdgcn-mesa-mesa3d", "--emit", "asm"});
  EXPECT_THAT(text, HasSubstr("workitem_vgpr_count = my_workitem_vgpr_count"));
  EXPECT_EQ(build(folder.write("again.s", text), "gfx900", mesa), build(late, "gfx900", mesa));
}

TEST(KernelCode, ASymbolThatIsNeverDefinedIsNamed) {
  TempDir folder;
  for (std::string field : {"priority", "workitem_private_segment_byte_size"}) {
    Outcome outcome = tryBuild(folder.write("k.s", headerWith(field + " = a\n") + ".set a, b + 1"),
                               "gfx900", mesa);
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err,
                ContainsRegex("k.s:3:[0-9]+: error: " + field + " depends on the symbol 'b'"));
  }
}

/// Kernels with random needs. Inline assembly claims the registers.
std::string randomKernels(std::mt19937 &random, const occupancy::Gpu &gpu) {
  std::string text;
  for (unsigned index = 0; index < 24; ++index) {
    unsigned group = std::array{1, 32, 64, 96, 128, 192, 256, 640, 1024}[random() % 9];
    unsigned mostVgprs = std::min(vgprsAllowing(gpu, wavesToLaunch(gpu, group)),
                                  gpu.addressableVgprs == 512 ? 256U : 1024U);
    auto skewed = [&](unsigned limit) { return (random() % limit) >> random() % 5; };
    unsigned lds = 1 + skewed(gpu.ldsPerGroup), vgpr = skewed(mostVgprs), sgpr = random() % 96;
    text += llvm::formatv(R"(
      @lds{0} = addrspace(3) global [{1} x i8] poison
      define amdgpu_kernel void @k{0}() "amdgpu-flat-work-group-size"="{2},{2}" {{
        store volatile i8 0, ptr addrspace(3) @lds{0}
        call void asm sideeffect "", "~{{v{3}},~{{s{4}}"()
        ret void
      })",
                          index, lds, group, vgpr, sgpr);
  }
  return text;
}

TEST(Inspect, OccupancyEqualsLlcs) {
  TempDir folder;
  std::mt19937 random(7); // NOLINT(bugprone-random-generator-seed): the test must repeat.
  std::vector<std::pair<std::string, occupancy::Mode>> targets{{"gfx1010", {true, false}},
                                                               {"gfx1030", {false, true}},
                                                               {"gfx1100", {true, true}},
                                                               {"gfx1201", {true, false}}};
  for (const char *gpu :
       {"gfx600", "gfx700", "gfx803", "gfx900", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1010",
        "gfx1030", "gfx1100", "gfx1102", "gfx1151", "gfx1200", "gfx1250", "gfx11-generic"})
    targets.push_back({gpu, {}});
  for (const auto &[gpu, mode] : targets) {
    std::string source =
        folder.write("k.ll", randomKernels(random, *occupancy::findGpu(gpu, mode)));
    Words llc{llvmTool("llc"),
              "-mtriple=amdgcn-amd-amdhsa",
              "-mcpu=" + gpu,
              source,
              "-o",
              "-",
              std::string("-mattr=") + (mode.wave64 ? "+wavefrontsize64," : "") +
                  (mode.cuMode ? "+cumode" : "")};
    std::string text = outputOf(llc);
    auto kernels = kernelsOf(outputOf(llc + Words{"-filetype=obj"}));
    EXPECT_EQ(kernels.size(), 24U);
    for (const auto &[name, kernel] : kernels) {
      StringRef waves = StringRef(text)
                            .split("\n" + name + ":")
                            .second.split("; Occupancy: ")
                            .second.split('\n')
                            .first;
      EXPECT_EQ(std::to_string(kernel.occupancy()->waves), waves.str()) << name << " on " << gpu;
      EXPECT_EQ(kernel.disagreements, Words{}) << name << " on " << gpu;
    }
  }
}

TEST(Inspect, KnowsTheProcessorsOfGfx125ThatLlvmLacks) {
  for (const char *name : {"gfx1250-strict", "gfx12-5-generic"})
    EXPECT_EQ(occupancy::findGpu(name).value().ldsPerGroup, 320U * 1024) << name;
}

TEST(Inspect, ListsEachObjectOfABundle) {
  TempDir folder;
  std::string source = folder.write("k.hip", "__global__ void scale(float *p) { __shared__ float "
                                             "a[4096]; a[(int)*p] = 1; *p = a[(int)p[1]]; }");
  std::string device = ",hipv4-amdgcn-amd-amdhsa--";
  outputOf({llvmTool("clang-offload-bundler"), "--type=o", "--output=" + folder.path("bundle"),
            "--targets=host-x86_64-unknown-linux-gnu" + device + "gfx900" + device + "gfx1250",
            "--input=/dev/null", "--input=" + folder.write("a", build(source, "gfx900")),
            "--input=" + folder.write("b", build(source, "gfx1250"))});
  Outcome table = runRestep({"inspect", folder.path("bundle")});
  EXPECT_THAT(
      table.out,
      ContainsRegex(
          "gfx900, 1 kernel\n.*\n  scale\\(float\\*\\) .* 16,384 +0 +1,024 +8  workgroup-size\n"));
  EXPECT_THAT(table.out, HasSubstr("gfx1250, 1 kernel"));

  llvm::json::Value json = must(
      llvm::json::parse(runRestep({"inspect", folder.path("bundle"), "--json", "--headers"}).out));
  const llvm::json::Array &objects = *json.getAsObject()->getArray("objects");
  ASSERT_EQ(objects.size(), 2U);
  const llvm::json::Object &kernel =
      *objects[1].getAsObject()->getArray("kernels")->front().getAsObject();
  EXPECT_EQ(kernel.getString("name"), "_Z5scalePf");
  EXPECT_EQ(kernel.getInteger("waves"), 16);
  EXPECT_EQ(kernel.getObject("header")->getInteger("group_segment_fixed_size"), 16384);
}

TEST(Inspect, DecodesCompiledKernelCode) {
  TempDir folder;
  std::string source = folder.write("k.cl", openCl);
  std::string text = build(source, "gfx803", {"--triple", "amdgcn-mesa-mesa3d", "--emit", "asm"});
  std::string listing =
      runRestep({"inspect", "--headers", folder.write("k.o", build(source, "gfx803", mesa))}).out;
  unsigned compared = 0;
  for (StringRef line :
       llvm::split(StringRef(text).split(".amd_kernel_code_t").second.split(".end_").first, '\n')) {
    if (!StringRef(listing).contains(" " + line.trim().split(' ').first.str() + " = "))
      continue;
    EXPECT_THAT(listing, HasSubstr(" " + line.trim().str() + "\n"));
    ++compared;
  }
  EXPECT_GT(compared, 55U);
}

TEST(Inspect, FlagsAHeaderThatDisagreesWithTheMetadata) {
  TempDir folder;
  auto listing = [&](const KernelShape &metadata) {
    return runRestep({"inspect", folder.write("k.co", assemble(kernelSource("") +
                                                               metadataSource({metadata})))})
        .out;
  };
  EXPECT_THAT(listing({}), Not(HasSubstr("mismatch")));
  std::string text = listing({.vgprs = 33, .ldsBytes = 64});
  EXPECT_THAT(text,
              HasSubstr("mismatch: k: the header allocates 32 VGPRs, but the metadata says 33"));
  EXPECT_THAT(text, HasSubstr("the bytes of LDS as 0, but the metadata says 64"));
  EXPECT_EQ(runRestep({"inspect", folder.write("k.txt", "text")}).status, 2);
}

} // namespace
} // namespace restep::testing
