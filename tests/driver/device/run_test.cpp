// `restep run` with real data, on the emulator and through the stand-in runtime.
#include "fixture.h"

#include "harness/containers.h"
#include "harness/samples.h"
#include "harness/tools.h"

namespace restep::testing {
namespace {

using namespace ::testing;

const ByteVector &copier() {
  static const ByteVector object = compileOpenCl(R"(
    kernel void copy(global uchar *from, global uchar *to, uint count) {
      for (uint i = __builtin_amdgcn_workitem_id_x(); i < count; i += 32)
        to[i] = from[i];
    })",
                                                 {"-O2", "-cl-kernel-arg-info"});
  return object;
}

struct Data : OnStandIn {
  /// Runs Python in the folder, with NumPy as `np`.
  std::string numpy(const std::string &script) const {
    return outputOf({python(), "-c",
                     "import os, sys, numpy as np\nos.chdir(sys.argv[1])\n" + script,
                     folder.path()});
  }
  Outcome copy(const std::string &from, const std::string &to, unsigned bytes, Words more = {}) {
    more.insert(more.begin(), {"run", object, "copy", "in:" + folder.path(from),
                               "out:" + folder.path(to), "u32:" + std::to_string(bytes)});
    return restep(more);
  }

  std::string object = folder.write("copy.co", copier());
};

TEST_F(Data, ReadsAndWritesWhatNumpyDoes) {
  numpy(R"(
a = np.arange(24, dtype='<f4').reshape(2, 3, 4)
np.save('plain.npy', a)
np.save('fortran.npy', np.asfortranarray(a))
np.save('big.npy', a.astype('>f4'))
for version in (2, 3):
    with open(f'v{version}.NPY', 'wb') as file:
        np.lib.format.write_array(file, a, (version, 0))
np.save('halves.npy', np.zeros((8, 6), dtype='f2')))");
  for (std::string name : {"plain.npy", "fortran.npy", "big.npy", "v2.NPY", "v3.NPY"})
    EXPECT_EQ(copy(name, "out-" + name + ":2x3x4xf32", 96).status, 0) << name;
  EXPECT_EQ(copy("plain.npy", "bytes.npy:96", 96).status, 0);
  EXPECT_EQ(restep({"run", object, "copy", "in:" + folder.path("plain.npy"),
                    "inout:" + folder.path("halves.npy"), "u32:96"})
                .status,
            0);
  EXPECT_EQ(numpy(R"(
a = np.load('plain.npy')
print([open(name, 'rb').read() == open('plain.npy', 'rb').read()
       for name in os.listdir() if name.startswith('out-')].count(True))
for name in 'bytes.npy', 'halves.npy':
    b = np.load(name)
    print(b.dtype, b.shape, b.tobytes() == a.tobytes()))"),
            "5\nuint8 (96,) True\nfloat16 (8, 6) True\n");
}

TEST_F(Data, NamesWhatIsWrongWithAFile) {
  numpy(R"(
np.save('objects.npy', np.array([None]))
np.save('text.npy', np.array(['a']))
np.save('records.npy', np.zeros(2, dtype='i4,f4'))
np.savez('many.npz', np.zeros(1))
np.save('whole.npy', np.zeros(4))
whole = open('whole.npy', 'rb').read()
open('short.npy', 'wb').write(whole[:-1])
open('header.npy', 'wb').write(whole[:40])
open('huge.npy', 'wb').write(whole.replace(b'(4,), }' + b' ' * 20, b'(4611686018427387908,), }  '))
open('keys.npy', 'wb').write(whole.replace(b'shape', b'shope'))
open('raw.npy', 'wb').write(bytes(4)))");
  const std::pair<const char *, const char *> mistakes[] = {
      {"objects.npy", "'|O' holds no numbers"},
      {"text.npy", "'<U1' holds no numbers"},
      {"records.npy", "structured"},
      {"many.npz", "archive of arrays"},
      {"short.npy", "4xf64 takes 32 bytes, but the file holds 31"},
      {"header.npy", "cut short"},
      {"huge.npy", "the file holds 32"},
      {"keys.npy", "malformed"},
      {"raw.npy", "no NumPy header"}};
  for (auto [name, message] : mistakes)
    EXPECT_THAT(copy(name, "out:4", 0), endsWith(2, message));
}

TEST_F(Data, ComparesAnOutputAndShowsTheFirstDifferences) {
  numpy(R"(
a = np.array([[0, 1, np.nan], [1000, np.inf, 0.5]], dtype='f4')
np.save('a.npy', a)
b = a.astype('f8')
b[0, 0] = -0.0
np.save('same.npy', b)
b[1, 0], b[1, 2] = 1000.5, 0.5005
np.save('near.npy', b)
np.save('turned.npy', a.T)
a.tofile('raw'))");
  auto expect = [&](const std::string &to, const std::string &what, Words more = {}) {
    llvm::append_values(more, "--expect", what);
    return copy("a.npy", to, 24, more);
  };
  std::string near = "2:" + folder.path("near.npy");
  Outcome differs = expect("out:2x3xf32", near);
  EXPECT_EQ(differs.status, 1);
  EXPECT_THAT(differs.out, EndsWith("in 2 of 6 elements\n  [1, 0]: got 1000, expected 1000.5\n"
                                    "  [1, 2]: got 0.5, expected 0.50049999999999994\n"));
  EXPECT_ANY_THROW(readFile(folder.path("out")));
  EXPECT_EQ(expect("out:2x3xf32", near, {"--tolerance", "4e-4"}).status, 1);
  EXPECT_THAT(expect("out:2x3xf32", near, {"--tolerance", "6e-4"}), endsWith(0, "2 matches"));
  for (const std::string &name : {std::string("2"), std::string("to"), folder.path("out")})
    EXPECT_EQ(expect("out:6xf32", name + ":" + folder.path("same.npy")).status, 0) << name;

  EXPECT_EQ(expect("typed.npy:24", "2:" + folder.path("a.npy")).status, 0);
  EXPECT_EQ(readFile(folder.path("typed.npy")), readFile(folder.path("a.npy")));
  EXPECT_EQ(expect("out:24", "2:" + folder.path("raw")).status, 0);
  EXPECT_THAT(expect("out:24", "2:" + folder.path("raw"), {"--tolerance", "1"}),
              endsWith(2, "needs the type"));
  EXPECT_THAT(expect("out:2x3xf32", "2:" + folder.path("turned.npy")), endsWith(2, "is 3x2xf32"));
  EXPECT_THAT(expect("out:28", "2:" + folder.path("raw")), endsWith(2, "28 bytes"));
  EXPECT_THAT(expect("out:24", "1:" + folder.path("raw")), endsWith(2, "the outputs are 2 ("));
  EXPECT_THAT(expect("out:24", near, {"--tolerance", "nan"}), endsWith(2, "--tolerance takes"));
}

TEST_F(Data, ListsTheArgumentsWhenTheirCountIsWrong) {
  EXPECT_THAT(restep({"run", object, "copy", "u32:1"}),
              endsWith(2, "it takes 1. from (global_buffer, 8 bytes), 2. to (global_buffer, 8 "
                          "bytes), 3. count (by_value, 4 bytes)\n"));
}

/// blas::fill for int and for float.
ByteVector templates(const std::string &factor) {
  return compileOpenCl(R"(
    #define FILL(T, letter) \
      __attribute__((device_kernel)) void fill_##T(T *out, T n) asm("_ZN4blas4fillI" letter "EEvPT_S1_"); \
      __attribute__((device_kernel)) void fill_##T(T *out, T n) { *out = n * FACTOR; }
    FILL(int, "i")
    FILL(float, "f"))",
                       {"-xc", "-O2", "-DFACTOR=" + factor});
}

TEST_F(Data, FindsAKernelByItsCxxNameInALibrary) {
  std::string out = "out:" + folder.path("out") + ":4";
  auto resultOf = [&](const std::string &file, const std::string &name, Words more = {}) {
    more.insert(more.begin(), {"run", file, name, out, "i32:7"});
    Outcome outcome = restep(more);
    return outcome.status ? outcome.err
                          : std::to_string(valuesOf<int>(readFile(folder.path("out")))[0]);
  };
  ByteVector bundle = makeBundle(templates("2"), {"-compress"});
  std::string one = folder.write("one.hipfb", bundle);
  for (const char *name : {"_ZN4blas4fillIiEEvPT_S1_", "void blas::fill<int>(int*, int)",
                           "void blas::fill<int>(int *,int)", "blas::fill<int>"})
    EXPECT_EQ(resultOf(one, name), "14");
  EXPECT_THAT(resultOf(one, "blas::fill"), HasSubstr("could be any of void blas::fill<"));

  std::string library = folder.path("lib.so");
  outputOf({llvmTool("ld.lld"), "-shared", "-o", library,
            folder.write("a.o", makeHostObject(bundle, "a")),
            folder.write("b.o", makeHostObject(makeBundle(templates("3")), "b"))});
  EXPECT_THAT(resultOf(library, "blas::fill<int>"), HasSubstr("is in 2 objects; choose with"));
  EXPECT_EQ(resultOf(library, "blas::fill<int>", {"--object", "2"}), "21");
  EXPECT_THAT(resultOf(folder.write("other", relabelled(copier(), 0x4c)), "copy"),
              HasSubstr("this is for gfx942"));
}

/// Each test runs on the emulator, and on the stand-in as a B0.
struct Launches : OnStandIn, WithParamInterface<bool> {
  std::vector<uint32_t> resultsOf(Bytes object, Words arguments) {
    arguments.insert(arguments.begin(), {"run", folder.write("k.co", object), "k"});
    if (GetParam())
      arguments.emplace_back("--device");
    EXPECT_THAT(restep(arguments, {"STAND_IN_REVISION=1"}),
                endsWith(0, GetParam() ? "us on gfx1250 at node 1, revision 1" : "on B0"));
    return valuesOf<uint32_t>(readFile(folder.path("out")));
  }
  std::string out(unsigned count) const {
    return llvm::formatv("out:{0}:{1}xu32", folder.path("out"), count);
  }
};
INSTANTIATE_TEST_SUITE_P(On, Launches, Bool(),
                         [](auto info) { return info.param ? "Device" : "Emulator"; });

TEST_P(Launches, PassScalarsAndPointersInAStructure) {
  ByteVector object = compileOpenCl(R"(
    typedef struct { char bias; const int *in; _Float16 scale; int *out; short last; } Job;
    __attribute__((device_kernel)) void k(Job job, _Float16 half, double wide) {
      job.out[0] = job.in[1] * (float)job.scale + job.bias + job.last;
      job.out[1] = __builtin_bit_cast(unsigned short, half);
      job.out[2] = wide * 1e10;
    })",
                                    {"-xc", "-O2"});
  std::string in = folder.write("in", bytesOf<int>({0, 100}));
  // The half lies just above a tie, which rounding through a double would lose.
  EXPECT_THAT(resultsOf(object, {"struct:i8:-3,in:" + in + ",f16:2.5," + out(3) + ",i16:1000",
                                 "f16:1.00048828125000000000001", "f64:1.234567891e-1"}),
              ElementsAre(1247, 0x3C01, 1234567891));
}

TEST_P(Launches, FillHiddenArgumentsForClusters) {
  ByteVector object = compileOpenCl(R"(
    __attribute__((device_kernel)) void k(unsigned *out) {
      const unsigned *hidden = (const unsigned *)__builtin_amdgcn_implicitarg_ptr();
      unsigned x = __builtin_amdgcn_workgroup_id_x(), y = __builtin_amdgcn_workgroup_id_y();
      out[y * hidden[0] + x] = 1000 * hidden[1] + 100 * __builtin_amdgcn_workgroup_size_x() +
                               10 * __builtin_amdgcn_cluster_workgroup_id_x() +
                               __builtin_amdgcn_cluster_workgroup_id_y();
    })",
                                    {"-xc", "-O2"});
  EXPECT_THAT(resultsOf(object, {"--grid", "4,3", "--block", "5", "--cluster", "2,3", out(12)}),
              ElementsAre(3500, 3510, 3500, 3510, 3501, 3511, 3501, 3511, 3502, 3512, 3502, 3512));
}

TEST_P(Launches, GetLdsAndADynamicStack) {
  ByteVector object = compileOpenCl(R"(
    __attribute__((noinline)) int deep(int n) {
      volatile int frame[64];
      frame[n] = n;
      return n ? deep(n - 1) + frame[n] : 0;
    }
    #define LDS __attribute__((address_space(3)))
    static volatile LDS int fixed[8] __attribute__((loader_uninitialized));
    extern volatile LDS int dynamic[];
    __attribute__((device_kernel)) void k(int *out, int n) {
      fixed[7] = 1000;
      dynamic[999] = deep(n);
      *out = fixed[7] + dynamic[999];
    })",
                                    {"-xc", "-O1"});
  EXPECT_THAT(resultsOf(object, {"--lds", "4000", out(1), "i32:20"}), ElementsAre(1210));
}

using Device = OnStandIn;

TEST_F(Device, SaysWhatItFoundInPlaceOfAGfx1250) {
  Words command = {"run", "--device", folder.write("k.co", sampleAlreadySafe()), "k", "u64:0"};
  EXPECT_THAT(restep(command, {"STAND_IN_GPU=gfx942"}), endsWith(3, "so.1 lists gfx942\n"));
  EXPECT_THAT(restep(command, {"STAND_IN_GPU="}), endsWith(3, "lists no GPU"));
  llvm::append_values(command, "--rocr", folder.path("absent"));
  EXPECT_THAT(restep(command), endsWith(3, "ROCr cannot be loaded"));
  command.back() = buildPath("lib/librestep_hook.so");
  EXPECT_THAT(restep(command), endsWith(3, "lacks hsa_init"));
  command.emplace_back("--trace");
  EXPECT_THAT(restep(command), endsWith(2, "excludes"));
}

TEST_F(Device, ReportsAFaultOrAHangAndWritesNothing) {
  auto runBody = [&](const std::string &body) {
    return restep({"run", "--device", "--timeout", "0.05",
                   folder.write("k.co", assembleKernel(body, {.buffers = 1})), "k",
                   "out:" + folder.path("out") + ":4"});
  };
  EXPECT_THAT(runBody("s_trap 2"), endsWith(1, "k: the GPU reported HSA_STATUS_ERROR_EXCEPTION\n"));
  EXPECT_THAT(runBody("s_branch -1"), endsWith(3, "did not end within 50 ms"));
  EXPECT_ANY_THROW(readFile(folder.path("out")));
}

TEST_F(Device, RunsB0CodeOnAnA0OnlyThroughTheHook) {
  Words command = {"run", "--device", folder.write("k.co", sampleToRewrite()), "k",
                   "out:" + folder.path("out") + ":128"};
  EXPECT_THAT(restep(command), endsWith(1, "is not safe on A0, and ran as it is"));
  command.insert(command.begin(), {"exec", "--strict", "--", program});
  EXPECT_THAT(restep(command), endsWith(0, "translated as it was loaded"));
  EXPECT_EQ(valuesOf<uint32_t>(readFile(folder.path("out"))).back(), 69u);
}

} // namespace
} // namespace restep::testing
