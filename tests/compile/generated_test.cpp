// Random kernels with private arrays, against the host for their values and clang for the rest.

#include "compile/build.h"

#include <dlfcn.h>
#include <random>
#include <sys/resource.h>

namespace restep::testing {
namespace {

struct Program {
  std::string text, level, place;
  /// Each kernel, with a group size that it allows.
  std::vector<std::pair<std::string, emulator::Extent>> kernels;
};

/// Writes OpenCL C that does random things to random arrays. Its names carry the seed, so that the
/// host can compile many programs as one.
class Generator {
public:
  explicit Generator(unsigned seed) : random(seed), prefix("p" + std::to_string(seed)) {}

  static constexpr const char *header =
      "#include \"prelude.cl\"\n"
      "typedef struct { uchar a; ushort b; uint c; } Small;\n"
      "typedef struct { uint a[3]; } Triple;\n"
      "typedef struct __attribute__((packed)) { uchar a; uint b; ushort c; } Packed;\n"
      "typedef union { uchar bytes[8]; ushort halves[4]; ulong all; } Mixed;\n";

  Program program() {
    Program made{"", pick({"-O0", "-O1", "-O2", "-O2", "-O2", "-O3", "-O3"}),
                 below(8) ? "auto" : pick({"lds", "scratch"})};
    for (unsigned left = 1 + below(2); left > 0; --left) {
      auto [attribute, group] = pick<std::pair<const char *, emulator::Extent>>(
          {{"reqd_work_group_size(64, 1, 1)", {64, 1, 1}},
           {"reqd_work_group_size(6, 1, 11)", {6, 1, 11}},
           {"amdgpu_flat_work_group_size(1, 39)", {13, 3, 1}},
           {"amdgpu_flat_work_group_size(1, 96), amdgpu_waves_per_eu(2, 4)", {3, 4, 3}},
           {"amdgpu_flat_work_group_size(1, 256)", {40, 1, 1}},
           {"amdgpu_flat_work_group_size(1, 1024)", {5, 7, 1}}});
      std::string name = newName(), body = block(1 + below(2));
      made.text += std::exchange(functions, "") +
                   llvm::formatv("#define GROUP {0}\nKERNEL({1}) {{\n{2}return seed;\n}\n",
                                 attribute, name, body)
                       .str();
      made.kernels.emplace_back(name, group);
    }
    return made;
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
      {"uint", "v", "x"},
      {"ulong", "v * 0x100000003ul", "(uint)(x ^ x >> 32)"},
      {"uchar4", "as_uchar4(v)", "as_uint(x.wzxy)"},
      {"uint3", "(uint3)(v, v + 1, ~v)", "x.x + x.y * x.z", true},
      {"uint4", "(uint4)(v, 2, ~v, v * 3)", "x.x + x.y * x.z + x.w"},
      {"Small", "(Small){v, v >> 3, ~v}", "x.a + x.b * x.c", true},
      {"Triple", "(Triple){{v, v * 5, 7}}", "x.a[seed % 3]"},
      {"Packed", "(Packed){v, v * 9, v >> 5}", "x.a + x.b * x.c"},
      {"Mixed", "(Mixed){.all = v * 0x100000003ul}", "x.bytes[seed % 8] + x.halves[n % 4]"},
  };

  unsigned below(unsigned limit) { return random() % limit; }
  template <typename T> T pick(std::initializer_list<T> list) {
    return list.begin()[below(list.size())];
  }
  std::string newName() { return prefix + "_" + std::to_string(++count); }

  /// An index that is the same in all lanes and mostly out of range, and its guard.
  std::string guarded() {
    std::string index = pick({"n", "n - 23 + N", "n - 22 + N", "n - 24", "n * 41", "n - 22"});
    return "uint g = " + index + "; if (g < N" + pick({")", " && (seed & 1))"});
  }

  /// Something done to the arrays `a` and `b`, of `N` elements of type `T`.
  std::string statement(const Type &type, const std::string &macros, unsigned depth) {
    static constexpr const char *plain[] = {
        "LOOP { uint j = NEXT % N, k = NEXT % N; GET(a[j]) SET(b[k]) }",
        "LOOP { GET(b[i % N]) SET(a[(i + n) % N]) }",
        "LOOP { uint j = NEXT % (2 * N); if (j < N) SET(a[j]) else GET(b[j - N]) }",
        "{ private T *p = NEXT & 1 ? a : b + N / 2; uint j = NEXT % (N - N / 2); SET(p[j]) }",
        "{ private T *p = a + NEXT % N; ROLLED while (p > a) { GET(*p) --p; SET(*p) } }",
        "{ uint j = NEXT % N, k = NEXT % N; a[j] = b[k]; }",
        "__builtin_memcpy(b, a, sizeof(T) * N);",
        "{ uint j = NEXT % N; __builtin_memset(a + j, seed, sizeof(T) * (N - j)); }",
        ("{ uint j = NEXT % N, k = NEXT % N;"
         "  __builtin_memmove(b + j, b + k, sizeof(T) * (N - (j > k ? j : k))); }"),
    };
    static constexpr const char *bytewise[] = {
        "{ uint j = NEXT % (sizeof(T) * N); ((private uchar *)a)[j] ^= seed; }",
        ("{ uint j = NEXT % (sizeof(T) * N / 2);"
         "  __builtin_memcpy((private uchar *)a + j, b, sizeof(T) * N / 2); }"),
    };
    switch (below(depth ? 12 : 8)) {
    case 0: return type.hasPadding ? "" : bytewise[below(std::size(bytewise))];
    case 1: return "LOOP { NEXT; " + guarded() + " { SET(a[g]) GET(b[g]) } }";
    case 2: // Nothing that is written here depends on the loop, which invites hoisting.
      return "{ uint v = seed; LOOP { NEXT; " + guarded() +
             " { T c[N]; for (uint j = 0; j < N; ++j, ++v) c[j] = MAKE; v -= N;"
             " c[g] = MAKE; GET(c[i % N]) } } }";
    case 8: return block(depth - 1) + macros;
    case 9: return "seed = " + function(macros, "", block(depth - 1)) + "(seed, n);" + macros;
    case 10:
    case 11: {
      std::string name =
          function(macros, "private T *a, private T *b, ", statement(type, macros, depth - 1));
      return "seed = " + name + pick({"(a, b, seed, n);", "(b, a, seed, n);"});
    }
    default: return plain[below(std::size(plain))];
    }
  }

  std::string function(const std::string &macros, const char *arrays, const std::string &body) {
    std::string name = newName();
    functions += macros + pick({"NOINLINE", "NOINLINE", "__attribute__((noinline))"}) + " uint " +
                 name + "(" + arrays + "uint seed, uint n) {\n" + body + "\nreturn seed;\n}\n";
    return name;
  }

  std::string block(unsigned depth) {
    const Type &type = types[below(std::size(types))];
    std::string macros = llvm::formatv("\n#define T {0}\n#define N {1}\n#define MAKE {2}\n"
                                       "#define LOOP ROLLED for (uint i = 0; i < n / 4; ++i)\n"
                                       "#define SET(to) {{ uint v = NEXT; to = MAKE; }\n"
                                       "#define GET(from) {{ T x = from; seed += {3}; }\n"
                                       "#define EACH {4} for (uint i = 0; i < N; ++i)\n",
                                       type.name, pick({2, 3, 4, 5, 6, 8, 9, 12, 16, 19, 32}),
                                       type.make, type.fold, pick({"", "ROLLED", "ROLLED"}));
    std::string text = macros + "{ T a[N], b[N];\nEACH { SET(a[i]) SET(b[i]) }\n";
    for (unsigned left = 1 + below(3); left > 0; --left)
      text += "MEET; " + statement(type, macros, depth) + "\n";
    return text + "MEET; ROLLED for (uint i = 0; i < N; ++i) { GET(a[i]) GET(b[i]) }\n}\n";
  }

  std::mt19937 random;
  std::string prefix, functions;
  unsigned count = 0;
};

double secondsOfChildren() {
  rusage used{};
  getrusage(RUSAGE_CHILDREN, &used);
  return static_cast<double>(used.ru_utime.tv_sec + used.ru_stime.tv_sec) +
         1e-6 * static_cast<double>(used.ru_utime.tv_usec + used.ru_stime.tv_usec);
}

struct Tally {
  unsigned kernels = 0, withScratch = 0, improved = 0;
  double slowest = 0; ///< As a share of the time that a build may take.
  unsigned slowestSeed = 0;
};

void check(const Program &program, unsigned seed, void *host, Tally &tally) {
  SCOPED_TRACE("seed " + std::to_string(seed) + " " + program.level + " --private " +
               program.place);
  TempDir folder;
  std::string source = folder.write("k.cl", Generator::header + program.text);
  Words flags{program.level, "-I", casePath("")}, forClang{"-w", "-fno-strict-aliasing"};
  double start = secondsOfChildren();
  std::string clangs = buildStock(source, "gfx1250", flags + forClang);
  double middle = secondsOfChildren();
  Outcome built = tryBuild(source, "gfx1250",
                           flags + Words{"--private", program.place, "--explain", "--"} + forClang);
  double share = (secondsOfChildren() - middle) / (3 * (middle - start) + 0.5);
  if (share > tally.slowest)
    std::tie(tally.slowest, tally.slowestSeed) = std::pair(share, seed);
  ASSERT_EQ(built.status, 0) << built.err << program.text;
  EXPECT_THAT(built.err, ::testing::Not(::testing::ContainsRegex("ours (crashes|fails)")));

  for (const auto &[name, group] : program.kernels) {
    auto *lane = reinterpret_cast<uint32_t (*)(uint32_t, uint32_t)>(dlsym(host, name.c_str()));
    std::vector<uint32_t> expected(2 * group[0] * group[1] * group[2]);
    for (uint32_t ticket = 0; ticket < expected.size(); ++ticket)
      expected[ticket] = lane(ticket * 2654435761U + 1, rounds);
    ASSERT_EQ(resultsOf(built.out, name, group), expected) << name << " of" << program.text;
  }
  if (program.place != "auto")
    return;
  expectNoWorse(built.out, clangs);
  auto ours = kernelsOf(built.out);
  for (const auto &[name, kernel] : kernelsOf(clangs)) {
    ++tally.kernels;
    tally.withScratch += kernel.scratchBytes > 0;
    tally.improved += ours.at(name).scratchBytes < kernel.scratchBytes;
  }
}

/// Set RESTEP_SEED to start from another program, and RESTEP_PROGRAMS for another number of them.
Tally checkPrograms(unsigned count) {
  unsigned first = getenv("RESTEP_SEED") ? std::stoi(getenv("RESTEP_SEED")) : 1;
  count = getenv("RESTEP_PROGRAMS") ? std::stoi(getenv("RESTEP_PROGRAMS")) : count;
  std::vector<Program> programs;
  std::string all = Generator::header;
  for (unsigned seed = first; seed < first + count; ++seed)
    all += programs.emplace_back(Generator(seed).program()).text;

  TempDir folder;
  outputOf({llvmTool("clang"), "-O0", "-w", "-shared", "-fPIC", "-nostdlib", "-fuse-ld=lld", "-I",
            casePath(""), folder.write("all.cl", all), "-o", folder.path("host.so")});
  std::unique_ptr<void, int (*)(void *)> host(dlopen(folder.path("host.so").c_str(), RTLD_NOW),
                                              dlclose);
  if (!host)
    throw std::runtime_error(dlerror());
  Tally tally;
  for (unsigned index = 0; index < count; ++index)
    check(programs[index], first + index, host.get(), tally);
  return tally;
}

TEST(Generated, KernelsAreRightAndNoWorseThanClangs) {
  Tally tally = checkPrograms(16);
  EXPECT_GT(2 * tally.improved, tally.withScratch);
}

// For `make test-compiler`.
TEST(Generated, DISABLED_AThousandAreAlsoBuiltInTime) {
  Tally tally = checkPrograms(1000);
  std::cout << llvm::formatv("Of {0} kernels, clang gives {1} scratch, and {2} of those get less. "
                             "The slowest build, of seed {3}, takes {4:P0} of its limit.\n",
                             tally.kernels, tally.withScratch, tally.improved, tally.slowestSeed,
                             tally.slowest)
                   .str();
  EXPECT_LE(tally.slowest, 1);
}

} // namespace
} // namespace restep::testing
