#include "compile/build.h"
#include "harness/emulate.h"

#include <numeric>
#include <random>

namespace restep::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

const std::string gains = casePath("gains.cl");
const Words anyShape{"-DGROUP=amdgpu_flat_work_group_size(1,96)"};
const std::vector<emulator::Extent> shapes{{96, 1, 1}, {5, 19, 1}, {3, 4, 7}};

/// What each lane of two workgroups computes.
std::vector<uint32_t> resultsOf(StringRef object, const std::string &kernel,
                                emulator::Extent block) {
  emulator::Launch launch{.grid = {2, 1, 1}, .block = block};
  size_t lanes = 2 * block[0] * block[1] * block[2];
  Emulation result =
      emulate(asBytes(object), {ByteVector(4 * lanes), ByteVector(4), emulator::Argument::of(23)},
              launch, kernel);
  EXPECT_EQ(result.error(), "") << kernel;
  return valuesOf<uint32_t>(result.buffers[0]);
}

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

/// Writes OpenCL C that does random things to random arrays.
class Generator {
public:
  explicit Generator(unsigned seed) : random(seed) {}

  std::string program(unsigned kernels) {
    std::string text = "#include \"prelude.cl\"\n"
                       "typedef struct { uchar a; ushort b; uint c; } Small;\n"
                       "typedef struct { uint a[3]; } Triple;\n";
    for (unsigned index = 0; index < kernels; ++index) {
      std::string body = block(2);
      text += std::exchange(functions, "") +
              llvm::formatv("KERNEL(k{0}) {{\n{1}return seed;\n}\n", index, body).str();
    }
    return text;
  }

private:
  struct Type {
    const char *name, *make, *fold; ///< From the number `v`, and from the value `x`.
    bool hasPadding;
  };
  static constexpr Type types[] = {
      {"uchar", "v", "x"},
      {"ushort", "v", "x"},
      {"uint", "v", "x"},
      {"ulong", "v * 0x100000003ul", "(uint)(x ^ x >> 32)"},
      {"uchar4", "as_uchar4(v)", "as_uint(x.wzxy)"},
      {"uint3", "(uint3)(v, v + 1, ~v)", "x.x + x.y * x.z", true},
      {"uint4", "(uint4)(v, 2, ~v, v * 3)", "x.x + x.y * x.z + x.w"},
      {"Small", "(Small){v, v >> 3, ~v}", "x.a + x.b * x.c", true},
      {"Triple", "(Triple){{v, v * 5, 7}}", "x.a[seed % 3]"},
  };

  unsigned below(unsigned limit) { return random() % limit; }

  /// Something done to the arrays `a` and `b`, of `N` elements of type `T`.
  std::string statement(const Type &type, const std::string &macros, unsigned depth) {
    static constexpr const char *plain[] = {
        "ROLLED for (uint i = n; i; --i) { uint j = NEXT % N, k = NEXT % N; GET(a[j]) SET(b[k]) }",
        "ROLLED for (uint i = 0; i < n; ++i) { GET(b[i % N]) SET(a[(i + n) % N]) }",
        "{ private T *p = NEXT & 1 ? a : b + N / 2; uint j = NEXT % (N - N / 2); SET(p[j]) }",
        "{ private T *p = a + NEXT % N; ROLLED while (p > a) { GET(*p) --p; SET(*p) } }",
        "{ uint j = NEXT % N, k = NEXT % N; a[j] = b[k]; }",
        "__builtin_memcpy(b, a, sizeof(T) * N);",
        "{ uint j = NEXT % N; __builtin_memset(a + j, seed, sizeof(T) * (N - j)); }",
        ("{ uint j = NEXT % N, k = NEXT % N;"
         "  __builtin_memmove(b + j, b + k, sizeof(T) * (N - (j > k ? j : k))); }"),
    };
    unsigned choice = below(std::size(plain) + (depth ? 5 : 1));
    if (choice < std::size(plain))
      return plain[choice];
    if (choice == std::size(plain))
      return type.hasPadding
                 ? ""
                 : "{ uint j = NEXT % (sizeof(T) * N); ((private uchar *)a)[j] ^= seed; }";
    if (choice == std::size(plain) + 1)
      return block(depth - 1) + macros;

    bool passes = choice > std::size(plain) + 2;
    std::string name = "f" + std::to_string(++count);
    std::string body = passes ? statement(type, macros, depth - 1) : block(depth - 1);
    functions += macros + "NOINLINE uint " + name +
                 (passes ? "(private T *a, private T *b, " : "(") + "uint seed, uint n) {\n" +
                 body + "\nreturn seed;\n}\n";
    return "seed = " + name + (!passes ? "(" : below(2) ? "(a, b, " : "(b, a, ") + "seed, n);";
  }

  std::string block(unsigned depth) {
    const Type &type = types[below(std::size(types))];
    std::string macros =
        llvm::formatv("\n#define T {0}\n#define N {1}\n"
                      "#define SET(to) {{ uint v = NEXT; to = {2}; }\n"
                      "#define GET(from) {{ T x = from; seed += {3}; }\n",
                      type.name, 2 + below(below(3) ? 6 : 20), type.make, type.fold);
    std::string text =
        macros + "{ T a[N], b[N];\nfor (uint i = 0; i < N; ++i) { SET(a[i]) SET(b[i]) }\n";
    for (unsigned left = 1 + below(3); left > 0; --left)
      text += "MEET; " + statement(type, macros, depth) + "\n";
    return text + "MEET; for (uint i = 0; i < N; ++i) { GET(a[i]) GET(b[i]) }\n}\n";
  }

  std::mt19937 random;
  std::string functions;
  unsigned count = 0;
};

TEST(Arrays, GeneratedKernelsComputeTheSame) {
  // Set RESTEP_SEED to try other programs.
  const char *seed = getenv("RESTEP_SEED");
  TempDir folder;
  std::string program = Generator(seed ? std::stoi(seed) : 1).program(6);
  std::string source = folder.write("generated.cl", program);
  Words flags = anyShape + Words{"-I", casePath("")};
  // Optimised, stock LLVM gets some of these byte shuffles wrong.
  std::string reference = buildStock(source, "gfx1250", flags + Words{"-w", "-O0"});
  for (const char *place : {"auto", "lds", "scratch"}) {
    SCOPED_TRACE(place);
    Outcome built =
        tryBuild(source, "gfx1250", flags + Words{"--private", place, "--explain", "--", "-w"});
    ASSERT_EQ(built.status, 0) << built.err << program;
    EXPECT_EQ(StringRef(built.err).contains("is in the LDS"), StringRef(place) != "scratch");
    EXPECT_EQ(StringRef(built.err).contains("is in registers"), StringRef(place) == "auto");
    expectSameResults(reference, built.out, shapes);
  }
  if (HasFailure())
    std::cout << program;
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

TEST(Build, ShuffledBytesKeepWhatWasShiftedIn) {
  TempDir folder;
  std::string source = folder.write("k.cl", "#include \"" + casePath("prelude.cl") + "\"" + R"(
    #define SPREAD(x) (x * 0x9e3779b97f4a7c15ul)
    KERNEL(logical) { return as_uint(as_uchar4(seed >> 8).wzxy); }
    KERNEL(arithmetic) { return as_uint(as_uchar4((int)seed >> 16).wzxy); }
    KERNEL(quotient) { return as_uint(as_uchar4(seed / 257).wzxy); }
    KERNEL(wide) { return as_uint(as_uchar8(SPREAD(seed) >> 8).s7605); }
    KERNEL(narrow) { return as_uint(as_uchar4(as_ushort2(seed) >> (ushort)8).wzxy); }
    KERNEL(halves) { return as_uint(as_ushort2(seed >> 8).yx); })");
  expectSameResults(buildStock(source, "gfx1250", {"-O0"}), build(source, "gfx1250"), {{64, 1, 1}});
}

TEST(Build, BankSwitchesStayBehindBarriers) {
  std::string object = build(casePath("banks.cl"), "gfx1250");
  ASSERT_GT(kernelsOf(object).at("k").vgprs, 256U);
  uint32_t seed = 1; // Of the first ticket.
  std::array<uint32_t, 300> a{};
  for (unsigned i = 0; i < a.size(); ++i)
    a[i] = seed * (2 * i + 3);
  for (unsigned round = 0; round < 23; ++round)
    for (unsigned i = 0; i < a.size(); ++i)
      a[i] += a[(i + 131) % a.size()] ^ round;
  for (uint32_t value : a)
    seed = seed * 3 + value;
  EXPECT_EQ(resultsOf(object, "k", {64, 1, 1}).front(), seed);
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
