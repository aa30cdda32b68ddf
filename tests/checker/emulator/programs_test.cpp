// The same C, compiled for the host and for gfx1250, must give the same results.
#include "harness/emulate.h"
#include "harness/toolchain.h"

#include <gtest/gtest.h>

#include <cfloat>
#include <cmath>
#include <fstream>
#include <random>

namespace restep::testing {
namespace {

// As in programs/prelude.h.
constexpr unsigned items = 128, slots = 512;
struct Input {
  std::array<uint64_t, 3> longs;
  std::array<double, 3> doubles;
  std::array<uint32_t, 3> ints;
  std::array<float, 3> floats;
};
struct Result {
  uint64_t line, value;
};

template <typename T> T someInteger(std::mt19937_64 &random) {
  T power = T{1} << random() % (8 * sizeof(T));
  const T choices[] = {T(random()), T(random()), T(random() % 70), T(-(random() % 70)),
                       power,       power - 1,   ~power,           T(random() % power)};
  return choices[random() % std::size(choices)];
}

template <typename T> T someReal(std::mt19937_64 &random) {
  using Limits = std::numeric_limits<T>;
  T unit = std::uniform_real_distribution<T>(0.5, 1)(random);
  const T special[] = {0, 1, Limits::infinity(), Limits::quiet_NaN(), Limits::max(), Limits::min()};
  const T choices[] = {unit,
                       T(random() % 64) / 2,
                       std::ldexp(unit, int(random() % 16) - 8),
                       std::ldexp(unit, int(random() % 60) - 30),
                       std::ldexp(unit, Limits::max_exponent - int(random() % 40)),
                       std::ldexp(unit, Limits::min_exponent + 20 - int(random() % 40)),
                       special[random() % std::size(special)]};
  return choices[random() % std::size(choices)] * (random() % 2 ? 1 : -1);
}

ByteVector someInputs() {
  std::mt19937_64 random(1);
  std::vector<Input> inputs(items);
  for (Input &input : inputs)
    for (unsigned index = 0; index < 3; ++index) {
      input.longs[index] = someInteger<uint64_t>(random);
      input.doubles[index] = someReal<double>(random);
      input.ints[index] = someInteger<uint32_t>(random);
      input.floats[index] = someReal<float>(random);
    }
  return bytesOf(inputs);
}

void compile(const std::string &source, std::vector<std::string> flags) {
  flags.insert(flags.begin(), {llvmTool("clang"), source, "-fwrapv", "-ffp-contract=off", "-w",
                               "-I" + sourcePath("tests/checker/emulator/programs")});
  outputOf(flags);
}

void expectSame(Bytes actualBytes, Bytes expectedBytes) {
  auto actual = valuesOf<Result>(actualBytes), expected = valuesOf<Result>(expectedBytes);
  ASSERT_EQ(actual.size(), expected.size());
  ASSERT_NE(expected[0].line, 0u);
  std::set<size_t> reported;
  for (size_t at = 0; at < actual.size(); ++at)
    if ((actual[at].value != expected[at].value || actual[at].line != expected[at].line) &&
        reported.insert(at % slots).second)
      ADD_FAILURE() << llvm::formatv(
                           "line {0}, result {1} of item {2}: {3:x}, but the host has {4:x}",
                           expected[at].line, at % slots, at / slots, actual[at].value,
                           expected[at].value)
                           .str();
}

void compareWithHost(const std::string &source, bool alsoUniform = true) {
  TempDir folder;
  ByteVector inputs = someInputs();
  compile(source, {"-lm", "-o", folder.path("host")});
  std::string expected = outputOf({folder.path("host"), folder.write("inputs", inputs)});

  for (std::string level : {"-O0", "-O3"}) {
    compile(source, {"--target=amdgcn-amd-amdhsa", "-mcpu=gfx1250", "-nogpulib", "-ffreestanding",
                     level, "-c", "-o", folder.path("gpu.o")});
    ByteVector object = link({readFile(folder.path("gpu.o"))});
    auto check = [&](const std::string &kernel, const emulator::Launch &launch) {
      SCOPED_TRACE(llvm::formatv("{0} at {1}", kernel, level).str());
      Emulation run = emulate(object, {inputs, ByteVector(expected.size())}, launch, kernel);
      ASSERT_EQ(run.error(), "");
      EXPECT_TRUE(run.warnings.empty());
      expectSame(run.buffers[1], asBytes(expected));
    };
    check("divergent", {.block = {items, 1, 1}});
    if (alsoUniform && level == "-O3")
      check("uniform", {.grid = {items, 1, 1}, .block = {1, 1, 1}});
  }
}

std::string program(const std::string &name) {
  return sourcePath("tests/checker/emulator/programs/" + name + ".c");
}

TEST(AgainstHost, Integers) { compareWithHost(program("integers")); }
TEST(AgainstHost, Floats) { compareWithHost(program("floats")); }
TEST(AgainstHost, Packed) { compareWithHost(program("packed")); }
TEST(AgainstHost, ControlAndMemory) { compareWithHost(program("control")); }
TEST(AgainstHost, Builtins) { compareWithHost(program("builtins")); }
TEST(AgainstHost, WavesAndLds) { compareWithHost(program("waves"), false); }

/// Writes programs that are free of undefined behaviour. They avoid two things that LLVM 22 gets
/// wrong: narrowing a product to f16, and an unsigned quotient of two sign-extended numbers.
class Generator {
public:
  explicit Generator(unsigned seed) : random(seed) {}

  std::string source() {
    std::string text = R"(#include "prelude.h"
      __attribute__((noinline)) static u64 mix(u64 a, u32 b) { return b & 1 ? a * b : a ^ a >> 7; }
      static i32 whole(double value) { return value > -2e9 && value < 2e9 ? value : 3; }
      static void compute(const Input *all, u32 item, Input in, Result *out) {
        u32 n0 = in.a, table[8] = {in.b, 1, in.c}; i32 n1 = in.b; u64 n2 = in.x; i64 n3 = in.y;
        u16 n4 = in.c; i16 n5 = in.z; i8 n6 = in.a >> 9; u32 n7 = all[3].b;
        float r0 = in.f, r1 = in.g; double r2 = in.p; float r3 = in.h;
    )";
    for (unsigned part = 0; part < 6; ++part) {
      text += block(2, 4);
      for (const char *name :
           {"n0", "n1", "n2", "n3", "n4", "n5", "n6", "n7", "r0", "r1", "r2", "r3"})
        text += llvm::formatv("PUT({0});\n", name);
    }
    return text + "}\n";
  }

private:
  unsigned below(unsigned limit) { return random() % limit; }

  /// Picks a pattern. In it, N and R stand for an integer and a real, and B for a block.
  std::string expand(std::initializer_list<StringRef> patterns, unsigned depth) {
    std::string text;
    for (char letter : patterns.begin()[below(patterns.size())])
      text += letter == 'N'   ? integer(depth)
              : letter == 'R' ? real(depth)
              : letter == 'B' ? block(depth - 1, 2)
                              : std::string(1, letter);
    return text;
  }

  std::string integer(unsigned depth) {
    if (depth == 0 || below(5) == 0)
      return below(6) ? "n" + std::to_string(below(8))
                      : std::to_string(random() >> below(64)) + "u";
    return "(" +
           expand({"N + N",
                   "N - N",
                   "N * N",
                   "N & N",
                   "N | N",
                   "N ^ ~N",
                   "N >> (N & 7)",
                   "(u32)N << (N & 31)",
                   "(u64)N << (N & 63)",
                   "(n0 + (u32)N) / ((u32)N | 1)",
                   "N < N",
                   "N == N ? N : N",
                   "R <= R ? N : N",
                   "(i16)N",
                   "(u8)N",
                   "(i32)N",
                   "whole(R)",
                   "__builtin_elementwise_min((i32)N, (i32)N)",
                   "__builtin_elementwise_max((u64)N, (u64)N)",
                   "__builtin_popcount(N)",
                   "table[N & 7]",
                   "mix(N, N)"},
                  depth - 1) +
           ")";
  }

  std::string real(unsigned depth) {
    if (depth == 0 || below(4) == 0)
      return below(6) ? "r" + std::to_string(below(4)) : std::to_string(below(9)) + ".5f";
    return "(" +
           expand({"(float)R + R", "(float)R - R", "(float)R * R", "(float)R / R", "-R", "(float)N",
                   "__builtin_fmaf(R, R, R)", "__builtin_fabs(R)", "__builtin_floorf(R)",
                   "N & 1 ? R : R"},
                  depth - 1) +
           ")";
  }

  std::string block(unsigned depth, unsigned statements) {
    std::string text = "{\n";
    while (statements--) {
      if (depth && below(3) == 0)
        text += expand({"if (N & 2) B", "if (R < R) B else B", "for (u32 i = N & 3; i; --i) B",
                        "for (u32 i = 0; i < 4; ++i) { if (N % 3 == 0) break; B }"},
                       depth);
      else if (below(3))
        text += "n" + std::to_string(below(8)) +
                expand({" = N;", " ^= N;", " += N; table[N & 7] = n0;"}, 3);
      else
        text += "r" + std::to_string(below(4)) + expand({" = R;"}, 3);
      text += "\n";
    }
    return text + "}\n";
  }

  std::mt19937_64 random;
};

/// RESTEP_PROGRAMS asks for more of them.
TEST(AgainstHost, GeneratedPrograms) {
  const char *wanted = std::getenv("RESTEP_PROGRAMS");
  unsigned count = wanted ? std::stoul(wanted) : 5;
  for (unsigned seed = 0; seed < count; ++seed) {
    std::string path = buildPath(llvm::formatv("tests/generated-{0}.c", seed));
    SCOPED_TRACE(path);
    std::ofstream(path) << Generator(seed).source();
    compareWithHost(path);
  }
}

} // namespace
} // namespace restep::testing
