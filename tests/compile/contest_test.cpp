// `restep build` is never worse than clang: not in values, waves or scratch, nor in what it takes.

#include "compile/build.h"

#include <filesystem>

namespace restep::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

const std::string prelude = "#include \"" + casePath("prelude.cl") + "\"\n";
const Words lax{"-w", "-fno-strict-aliasing"};

std::string fault(const std::string &name) { return casePath("faults/" + name + ".cl"); }

/// Runs a kernel that takes one buffer and one number.
std::vector<uint32_t> outputFor(StringRef object, uint32_t n, emulator::Launch launch,
                                const std::string &kernel = "k") {
  Emulation result =
      emulate(asBytes(object),
              {ByteVector(4 * launch.grid[0] * launch.block[0] * launch.block[1] * launch.block[2]),
               emulator::Argument::of(n)},
              launch, kernel);
  EXPECT_EQ(result.error(), "");
  return valuesOf<uint32_t>(result.buffers[0]);
}

TEST(Indices, AGuardedStoreOutOfRangeIsHarmless) {
  std::string source = fault("hoisted-store");
  Words plugin{"-fpass-plugin=" + buildPath("lib/librestep_passes.so"), "-mllvm",
               "-disable-promote-alloca-to-vector"};
  for (const std::string &object :
       {build(source, "gfx1250"), buildStock(source, "gfx1250", plugin)})
    EXPECT_THAT(outputFor(object, 16, {.block = {4, 1, 1}}),
                ElementsAre(21523360, 64570081, 107616802, 150663523));
}

TEST(Indices, AreBoundedOnEveryGpu) {
  TempDir folder;
  for (const char *gpu : {"gfx600", "gfx900", "gfx942", "gfx1100"}) {
    for (auto [size, bound] :
         {std::pair{"16", "and i32 %[^ ]*, 15"}, {"12", "usub.sat.*, i32 11"}}) {
      std::string source = folder.write("k.cl", R"(
        kernel void k(global uint *o, uint n) {
          uint a[N];
          for (int i = 0; i < N; ++i) a[i] = o[i];
          if (n < N) { a[n] = 5; if (o[20] < N) o[0] = a[o[20]]; }
        })");
      EXPECT_THAT(build(source, gpu, {"--emit", "llvm", std::string("-DN=") + size}),
                  ContainsRegex(bound))
          << gpu;
    }
  }
}

TEST(Contest, LargeProgramsGainAndNeverLose) {
  for (auto [name, level] : {std::pair{"segv-O3", "-O3"},
                             {"slow-O0", "-O0"},
                             {"slow-O2", "-O2"},
                             {"second-pass-loses-waves", "-O2"}}) {
    SCOPED_TRACE(name);
    Outcome built = tryBuild(fault(name), "gfx1250", Words{level, "--explain", "--"} + lax);
    ASSERT_EQ(built.status, 0) << built.err;
    if (StringRef(level) != "-O0") {
      EXPECT_THAT(built.err, ContainsRegex("k2: ours is kept, with 0 bytes of scratch"));
    }
    expectNoWorse(built.out, buildStock(fault(name), "gfx1250", Words{level} + lax));
    std::string reference = buildStock(fault(name), "gfx1250", Words{"-O0"} + lax);
    std::string text = textOf(fault(name));
    for (const auto &[kernel, summary] : kernelsOf(reference)) {
      // Each kernel is declared as KERNEL(name,x,y,z,attributes).
      llvm::SmallVector<StringRef> fields;
      StringRef(text).split("\nKERNEL(" + kernel + ",").second.split(fields, ',', 3);
      emulator::Launch launch;
      for (auto [size, field] : llvm::zip(launch.block, fields))
        size = std::stoi(field.str());
      EXPECT_EQ(outputFor(built.out, 5, launch, kernel), outputFor(reference, 5, launch, kernel))
          << kernel;
    }
  }
}

TEST(Contest, AKernelOverTheBudgetGetsClangsCodeAndItsNeighbourKeepsOurs) {
  // In registers or LDS, each of these unaligned words is four bytes with an index each.
  std::string heavy = prelude + R"(
    NOINLINE uint helper(uint seed) { return seed * 3 + SHARED; }
    NOINLINE void update(private uint *a, uint seed, uint n) { UPDATE(a, 16) }
    KERNEL(light) { uint a[16]; FILL(a, 16) update(a, seed, n); return helper(a[NEXT % 16]); }
    typedef uint4 __attribute__((aligned(1))) Unaligned;
    KERNEL(heavy) {
      uchar a[200];
      ROLLED FILL(a, 200)
      _Pragma("unroll") for (uint i = 0; i < 48; ++i)
        *(private Unaligned *)(a + NEXT % 180) += seed;
      return helper(a[NEXT % 200]);
    })";
  TempDir folder;
  for (bool sharesState : {false, true}) {
    std::string source = folder.write(
        "k.cl",
        (sharesState ? "static volatile global uint zero;\n#define SHARED zero\n"
                     : "constant uint table[] = {3, 1, 4, 1};\n#define SHARED table[seed % 4]\n") +
            heavy);
    Words flags = lax + Words{"-cl-std=CL2.0"};
    Outcome built = tryBuild(source, "gfx1250", Words{"--explain", "--"} + flags);
    std::string clangs = buildStock(source, "gfx1250", flags);
    EXPECT_THAT(built.err, ContainsRegex("\nheavy: clang's result is kept.* budget of work"));
    EXPECT_EQ(kernelsOf(built.out).at("heavy").codeBytes, kernelsOf(clangs).at("heavy").codeBytes);
    // Two copies of an internal variable would not do.
    EXPECT_EQ(kernelsOf(built.out).at("light").scratchBytes > 0, sharesState) << built.err;
    for (const char *kernel : {"light", "heavy"})
      EXPECT_EQ(resultsOf(built.out, kernel, {64, 1, 1}), resultsOf(clangs, kernel, {64, 1, 1}));
    EXPECT_EQ(build(source, "gfx1250", Words{"--"} + flags), built.out);
  }
}

TEST(Contest, AfterACrashClangsResultIsKept) {
  // Beside this copy of restep, the back end dies whenever it is asked for our code.
  TempDir folder;
  std::filesystem::copy(buildPath("bin/restep"), folder.path("restep"));
  std::string backEnd = folder.write(
      "restep-build", "#!/bin/sh\ncase \"$*\" in *candidates=clang*) exec " +
                          buildPath("bin/restep-build") + " \"$@\";; esac\nkill -SEGV $$\n");
  std::filesystem::permissions(backEnd, std::filesystem::perms::owner_all);
  Outcome built = run({folder.path("restep"), "build", fault("hoisted-store"), "--gpu", "gfx1250",
                       "--explain", "-o", "-"});
  EXPECT_THAT(built.err, HasSubstr("clang's result is kept, as ours crashes"));
  // LLVM's own promotion makes the same unguarded write.
  EXPECT_THAT(built.err, ContainsRegex("k: [0-9]+ register index.es. are bounded"));
  EXPECT_THAT(outputFor(built.out, 16, {.block = {2, 1, 1}}), ElementsAre(21523360, 64570081));
}

TEST(Contest, ArraysThatOnlyLlvmCanTakeGetNoMoreScratch) {
  TempDir folder;
  std::string source = folder.write("k.ll", R"(
    define amdgpu_kernel void @vector_gep(ptr addrspace(1) %out, <2 x i32> %at) #0 {
      %a = alloca [8 x i32], addrspace(5)
      %both = getelementptr inbounds i32, ptr addrspace(5) %a, <2 x i32> %at
      %first = extractelement <2 x ptr addrspace(5)> %both, i32 0
      %second = extractelement <2 x ptr addrspace(5)> %both, i32 1
      store i32 1, ptr addrspace(5) %first
      store i32 2, ptr addrspace(5) %second
      %v = load i32, ptr addrspace(5) %first
      store i32 %v, ptr addrspace(1) %out
      ret void
    }
    define amdgpu_kernel void @volatile_memset(ptr addrspace(1) %out, i32 %at) #0 {
      %a = alloca [8 x i32], addrspace(5)
      call void @llvm.memset.p5.i32(ptr addrspace(5) align 4 %a, i8 7, i32 32, i1 true)
      %p = getelementptr inbounds i32, ptr addrspace(5) %a, i32 %at
      %v = load i32, ptr addrspace(5) %p
      store i32 %v, ptr addrspace(1) %out
      ret void
    }
    attributes #0 = { "amdgpu-flat-work-group-size"="64,64" })");
  expectNoWorse(build(source, "gfx1250"), buildStock(source, "gfx1250", {"-w"}));
  // At this level clang promotes nothing, so there the pass has to know.
  for (const auto &[name, kernel] : kernelsOf(build(source, "gfx1250", {"-O0"})))
    EXPECT_EQ(kernel.scratchBytes, 0U) << name;
}

TEST(Promotion, CanBeTurnedOff) {
  std::string source = fault("hoisted-store");
  Outcome built = tryBuild(source, "gfx1250", {"--mattr=-promote-alloca", "--explain"});
  EXPECT_GE(kernelsOf(built.out).at("k").scratchBytes, 64U);
  EXPECT_THAT(built.err,
              HasSubstr("stays in scratch, as it is in a function with -promote-alloca"));
}

TEST(Promotion, LeavesArraysToADebuggerAtLevelZero) {
  TempDir folder;
  auto entryFor = [&](const std::string &place) {
    std::string object =
        build(fault("o0-debug"), "gfx1250", {"-O0", "--private", place, "--", "-g"});
    return outputOf({llvmTool("llvm-dwarfdump"), "--name=a", folder.write("k.co", object)});
  };
  EXPECT_THAT(entryFor("auto"), ContainsRegex("DW_AT_location.*DW_OP_fbreg"));
  EXPECT_THAT(
      tryBuild(fault("o0-debug"), "gfx1250", {"-O0", "--private=lds", "--explain", "--", "-g"}).err,
      ContainsRegex("'a' .32 bytes. is in the LDS"));
}

TEST(Promotion, ClonesNoFunctionWhoseAssemblyDefinesAName) {
  std::string source = fault("asm-label-clone");
  EXPECT_THAT(outputFor(build(source, "gfx1250"), 29, {.block = {2, 1, 1}}),
              ElementsAre(29 * 5, 0));
  TempDir folder;
  for (auto [assembly, cloned] : {std::pair{"skip:", false},
                                  {"s_nop 0\\n\\t.Lskip : s_nop 0", false},
                                  {"1: skip:", false},
                                  {".macro twice\\n.endm", false},
                                  {"1: s_nop 0", true},
                                  {"skip%=:", true},
                                  {"s_load_b32 s0, s[0:1] offset:4", true}}) {
    std::string text = textOf(source);
    std::string_view own = "s_branch skip\\nskip:\"";
    text.replace(text.find(own), own.size(), assembly + std::string("\" :::"));
    std::string ir = build(folder.write("k.cl", text), "gfx1250", {"--private=lds", "--emit=llvm"});
    EXPECT_EQ(StringRef(ir).contains("@f.k("), cloned) << assembly;
  }
}

TEST(Permutes, ShuffledBytesKeepWhatWasShiftedIn) {
  TempDir folder;
  std::string source = folder.write("k.cl", prelude + R"(
    #define SPREAD(x) (x * 0x9e3779b97f4a7c15ul)
    KERNEL(logical) { return as_uint(as_uchar4(seed >> 8).wzxy); }
    KERNEL(arithmetic) { return as_uint(as_uchar4((int)seed >> 16).wzxy); }
    KERNEL(quotient) { return as_uint(as_uchar4(seed / 257).wzxy); }
    KERNEL(wide) { return as_uint(as_uchar8(SPREAD(seed) >> 8).s7605); }
    KERNEL(narrow) { return as_uint(as_uchar4(as_ushort2(seed) >> (ushort)8).wzxy); }
    KERNEL(halves) { return as_uint(as_ushort2(seed >> 8).yx); }
    KERNEL(widened) { return as_uint(as_uchar4((uint)as_ushort2(seed).y).wzxy); }
    KERNEL(uniform) {
      uchar4 same = as_uchar4(n * 0x01234567 >> 8), own = as_uchar4(seed);
      return as_uint((uchar4)(same.w, own.x, same.y, own.z));
    }
    KERNEL(odd) { return as_uint(as_uchar4(seed >> 3).wzxy); }
    KERNEL(sum) { return as_uint(as_uchar4((seed >> 8) + n).wzxy); })");
  std::string reference = buildStock(source, "gfx1250", {"-O0"});
  Outcome built = tryBuild(source, "gfx1250", {"--explain"});
  for (const auto &[name, kernel] : kernelsOf(reference))
    EXPECT_EQ(resultsOf(built.out, name, {64, 1, 1}), resultsOf(reference, name, {64, 1, 1}))
        << name;
  EXPECT_THAT(built.err, HasSubstr(" logical: a right shift is hidden"));
  EXPECT_THAT(built.err, Not(ContainsRegex("(odd|sum): a right shift")));
}

TEST(Permutes, UniformValuesAreLeftAlone) {
  for (const char *name : {"uniform-sgpr-asm", "uniform-loop-goes-vector"}) {
    TempDir folder;
    auto listing = [&](const std::string &object) {
      return outputOf(
          {llvmTool("llvm-objdump"), "--disassemble-symbols=k", folder.write("k.co", object)});
    };
    std::string object = build(fault(name), "gfx1250");
    EXPECT_THAT(listing(object), HasSubstr("\ts_mul_i32"));
    EXPECT_THAT(listing(object), Not(ContainsRegex("\tv_(mul|mad|add|bfe|lshr|cmp|readfirst)")));
  }
}

TEST(Build, BankSwitchesStayBehindBarriers) {
  std::string object = build(casePath("banks.cl"), "gfx1250");
  ASSERT_GT(kernelsOf(object).at("k").vgprs, 256U);
  uint32_t seed = 1; // Of the first ticket.
  std::array<uint32_t, 300> a{};
  for (unsigned i = 0; i < a.size(); ++i)
    a[i] = seed * (2 * i + 3);
  for (unsigned round = 0; round < rounds; ++round)
    for (unsigned i = 0; i < a.size(); ++i)
      a[i] += a[(i + 131) % a.size()] ^ round;
  for (uint32_t value : a)
    seed = seed * 3 + value;
  EXPECT_EQ(resultsOf(object, "k", {64, 1, 1}).front(), seed);
}

} // namespace
} // namespace restep::testing
