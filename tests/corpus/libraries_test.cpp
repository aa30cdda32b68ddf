// Kernels of CLBlast, darktable, rocPRIM and hashcat, against references computed on the host.
#include "gpu.h"

#include <llvm/Support/MD5.h>
#include <llvm/Support/SHA1.h>
#include <llvm/Support/SHA256.h>

#include <complex>
#include <numeric>

namespace restep::testing {
namespace {

using Floats = std::vector<float>;

/// C = 2·A·B - C, with k as the slow index of A and B, and n as that of C.
template <typename T>
std::vector<T> gemm(unsigned m, unsigned n, const std::vector<T> &a, const std::vector<T> &b,
                    std::vector<T> c) {
  for (size_t at = 0; at < c.size(); ++at) {
    T sum = 0;
    for (size_t k = 0; k < a.size() / m; ++k)
      sum += a[k * m + at % m] * b[k * n + at / m];
    c[at] = T(2) * sum - c[at];
  }
  return c;
}

template <typename T, typename Scalar = T>
void expectGemm(const std::string &name, unsigned tile, unsigned threads) {
  runThreeWays(corpusObject("clblast-" + name), [&](Gpu &gpu) {
    unsigned m = 2 * tile, n = tile, k = 64;
    auto a = gpu.smallNumbers<T>(k * m), b = gpu.smallNumbers<T>(k * n);
    auto c = gpu.smallNumbers<T>(m * n);
    if constexpr (std::is_class_v<T>)
      for (size_t at = 0; at < b.size(); at += 3)
        a[at] *= T(1, -1), b[at] *= T(0, 1);
    uint64_t result = gpu.upload(c);
    gpu.run("Xgemm", {.grid = {2, 1, 1}, .block = {threads, threads, 1}}, m, n, k, Scalar(2),
            Scalar(-1), gpu.upload(a), gpu.upload(b), result, 0, 0);
    EXPECT_TRUE(gpu.download<T>(result) == gemm(m, n, a, b, c));
  });
}

TEST(ClBlast, Gemm) {
  expectGemm<float>("sgemm64-O3", 64, 16);
  expectGemm<float>("sgemm64-O0", 64, 16);
  expectGemm<float>("sgemm128-O3", 128, 8);
  expectGemm<double>("dgemm128-O2", 128, 8);
  expectGemm<_Float16, float>("hgemm128-O3-stripped", 128, 8);
  expectGemm<std::complex<float>>("cgemm64-O2g", 64, 8);
  expectGemm<std::complex<double>>("zgemm64-O3", 64, 8);
}

template <typename T> void expectDirectGemm(const std::string &name) {
  runThreeWays(corpusObject("clblast-" + name), [](Gpu &gpu) {
    unsigned m = 50, n = 37, k = 45;
    auto a = gpu.smallNumbers<T>(k * m), b = gpu.smallNumbers<T>(k * n);
    auto c = gpu.smallNumbers<T>(m * n);
    uint64_t result = gpu.upload(c);
    gpu.run("XgemmDirectNN", {.grid = {2, 2, 1}, .block = {8, 8, 1}}, m, n, k, T(2), T(-1),
            gpu.upload(a), 0, m, gpu.upload(b), 0, n, result, 0, m, 0, 0, 0);
    EXPECT_EQ(gpu.download<T>(result), gemm(m, n, a, b, c));
  });
}

TEST(ClBlast, DirectGemm) {
  expectDirectGemm<float>("sdirect-O3");
  expectDirectGemm<double>("ddirect-calls");
}

TEST(ClBlast, Gemv) {
  runThreeWays(corpusObject("clblast-sgemv-O3"), [](Gpu &gpu) {
    unsigned m = 100, k = 150;
    auto a = gpu.smallNumbers<float>(k * m), x = gpu.smallNumbers<float>(k);
    auto y = gpu.smallNumbers<float>(m);
    uint64_t result = gpu.upload(y);
    gpu.run("Xgemv", {.grid = {2, 1, 1}, .block = {64, 1, 1}}, m, k, 2.0f, -1.0f, 0, gpu.upload(a),
            0, m, gpu.upload(x), 0, 1, result, 0, 1, 0, 0, 0, 0);
    EXPECT_EQ(gpu.download<float>(result), gemm(m, 1, a, x, y));
  });
}

TEST(ClBlast, Dot) {
  runThreeWays(corpusObject("clblast-ddot-O2"), [](Gpu &gpu) {
    auto x = gpu.smallNumbers<double>(10000), y = gpu.smallNumbers<double>(10000);
    uint64_t partial = gpu.zeros<double>(128), result = gpu.zeros<double>(1);
    gpu.run("Xdot", {.grid = {128, 1, 1}, .block = {64, 1, 1}}, 10000, gpu.upload(x), 0, 1,
            gpu.upload(y), 0, 1, partial, 0);
    gpu.run("XdotEpilogue", {.block = {64, 1, 1}}, partial, result, 0);
    EXPECT_EQ(gpu.download<double>(result)[0],
              std::inner_product(x.begin(), x.end(), y.begin(), 0.0));
  });
}

TEST(ClBlast, Transpose) {
  runThreeWays(corpusObject("clblast-stranspose-O3"), [](Gpu &gpu) {
    Floats source = gpu.smallNumbers<float>(64 * 64, 999);
    uint64_t target = gpu.zeros<float>(source.size());
    gpu.run("TransposeMatrixFast", {.grid = {2, 2, 1}, .block = {8, 8, 1}}, 64, gpu.upload(source),
            target, 3.0f);
    Floats result = gpu.download<float>(target);
    expectNear(
        result.size(), [&](size_t at) { return result[at]; },
        [&](size_t at) { return 3 * source[at % 64 * 64 + at / 64]; });
  });
}

/// The corpus's stand-in for an OpenCL image: its size in 16 bytes, then four floats a pixel.
struct Picture {
  static constexpr int width = 37, height = 11;
  static constexpr emulator::Extent grid = {3, 2, 1}, block = {16, 8, 1};

  explicit Picture(Gpu &gpu) : floats(gpu.smallNumbers<float>(4 + 4 * width * height, 100)) {
    floats[0] = std::bit_cast<float>(width);
    floats[1] = std::bit_cast<float>(height);
    address = gpu.upload(floats);
  }

  double at(int x, int y, int channel) const {
    return floats[4 + 4 * (std::clamp(y, 0, height - 1) * width + std::clamp(x, 0, width - 1)) +
                  channel];
  }

  void expect(Gpu &gpu, llvm::function_ref<double(int x, int y, int channel)> reference) const {
    Floats result = gpu.download<float>(address);
    expectNear(
        4 * width * height, [&](size_t index) { return result[4 + index]; },
        [&](size_t index) { return reference(index / 4 % width, index / 4 / width, index % 4); },
        1e-4);
  }

  Floats floats;
  uint64_t address;
};

/// For a kernel that takes two pictures, their size, and then `settings`.
template <typename... Settings>
void expectFilter(const std::string &name, StringRef kernel,
                  double (*reference)(const Picture &, int x, int y, int channel),
                  Settings... settings) {
  runThreeWays(corpusObject("darktable-" + name), [&](Gpu &gpu) {
    Picture in(gpu), out(gpu);
    gpu.run(kernel, {.grid = in.grid, .block = in.block}, in.address, out.address, in.width,
            in.height, settings...);
    out.expect(gpu, [&](int x, int y, int channel) { return reference(in, x, y, channel); });
  });
}

TEST(Darktable, ExposureAndFlip) {
  for (const char *name : {"basic-O3", "basic-O0", "basic-calls", "basic-far"}) {
    expectFilter(
        name, "exposure",
        [](const Picture &in, int x, int y, int channel) {
          return channel < 3 ? (in.at(x, y, channel) - 0.25) * 1.5 : in.at(x, y, channel);
        },
        0.25f, 1.5f);
    expectFilter(
        name, "flip",
        [](const Picture &in, int x, int y, int channel) {
          return in.at(in.width - 1 - x, in.height - 1 - y, channel);
        },
        3);
  }
}

TEST(Darktable, Vibrance) {
  expectFilter(
      "extended-O3-stripped", "vibrance",
      [](const Picture &in, int x, int y, int channel) {
        constexpr double weights[] = {-0.25, 1, 1, 0};
        double boost = 0.5 * std::hypot(in.at(x, y, 1), in.at(x, y, 2)) / 256;
        return in.at(x, y, channel) * (1 + weights[channel] * boost);
      },
      0.5f);
}

TEST(Darktable, Vignette) {
  using Pair = std::array<float, 2>;
  expectFilter(
      "extended-O3-stripped", "vignette",
      [](const Picture &in, int x, int y, int channel) {
        double distance = std::pow(
            std::pow(std::abs(x / 16.0 - 1), 2.5) + std::pow(std::abs(y / 4.0 - 1), 2.5), 0.75);
        double weight = 0.5 - std::cos(M_PI * std::clamp(distance - 0.25, 0.0, 1.0)) / 2;
        return in.at(x, y, channel) * (channel < 3 ? 1 - weight / 2 : 1);
      },
      Pair{1 / 16.0, 1 / 4.0}, Pair{1, 1}, Pair{2.5, 0.75}, 0.25f, 1.0f, -0.5f, 0.0f, 0.0f, 1);
}

TEST(Darktable, BloomThreshold) {
  expectFilter(
      "bloom-cov5", "bloom_threshold",
      [](const Picture &in, int x, int y, int) {
        return in.at(x, y, 0) > 10 ? 2 * in.at(x, y, 0) : 0;
      },
      2.0f, 20.0f);
}

TEST(Darktable, BlurThroughLds) {
  runThreeWays(corpusObject("darktable-sharpen-O3-stripped"), [](Gpu &gpu) {
    constexpr int radius = 4, block = 64;
    Picture in(gpu), out(gpu);
    Floats taps = gpu.smallNumbers<float>(2 * radius + 1);
    gpu.run("sharpen_hblur", {.grid = {1, in.height, 1}, .block = {block, 1, 1}}, in.address,
            out.address, gpu.upload(taps), radius, in.width, in.height, block,
            4 * (block + 2 * radius));
    out.expect(gpu, [&](int x, int y, int channel) {
      double sum = 0;
      for (int tap = -radius; tap <= radius; ++tap)
        sum += taps[tap + radius] * in.at(x + tap, y, 0);
      return channel ? in.at(x, y, channel) : sum;
    });
  });
}

/// Sorts keys with their positions as values. `last` are the arguments after the size.
template <typename Key, typename... Last>
void expectSort(const std::string &name, StringRef kernel, unsigned count, Last... last) {
  runThreeWays(corpusObject("rocprim-" + name), [&](Gpu &gpu) {
    std::vector<Key> keys(count);
    std::iota(keys.begin(), keys.end(), -200);
    std::vector<Key> sorted = keys;
    std::shuffle(keys.begin(), keys.end(), gpu.random);
    std::vector<int> positions(count);
    std::iota(positions.begin(), positions.end(), 0);
    uint64_t keysOut = gpu.zeros<Key>(count), positionsOut = gpu.zeros<int>(count);
    gpu.run(kernel, {.block = {256, 1, 1}}, gpu.upload(keys), keysOut, gpu.upload(positions),
            positionsOut, count, last...);
    llvm::sort(positions, [&](int first, int second) { return keys[first] < keys[second]; });
    EXPECT_EQ(gpu.download<Key>(keysOut), sorted);
    EXPECT_EQ(gpu.download<int>(positionsOut), positions);
  });
}

constexpr char emptyFunctor = 0;

TEST(RocPrim, Sorts) {
  expectSort<float>("radix_sort-float-O3", "sort_single_kernelILj256ELj2E", 500, 0, 32);
  expectSort<int64_t>("radix_sort-long-O2-stripped", "sort_single_kernelILj256ELj2E", 500, 0, 64);
  expectSort<double>("merge_sort-double-O3", "block_sort_kernel", 1000, emptyFunctor);
  expectSort<int16_t>("merge_sort-short-O0", "block_sort_kernel", 250, emptyFunctor);
}

template <typename T> void expectScanAndReduce(const std::string &name) {
  runThreeWays(corpusObject("rocprim-" + name), [](Gpu &gpu) {
    std::vector<T> values = gpu.smallNumbers<T>(1000, 50), sums(values.size());
    std::partial_sum(values.begin(), values.end(), sums.begin());
    uint64_t in = gpu.upload(values), scanned = gpu.zeros<T>(values.size()),
             total = gpu.zeros<T>(1);
    gpu.run("single_scan_kernel", {.block = {256, 1, 1}}, in, values.size(), T(0), scanned,
            emptyFunctor);
    gpu.run("block_reduce_kernel", {.block = {256, 1, 1}}, in, values.size(), total, T(0),
            emptyFunctor);
    EXPECT_EQ(gpu.download<T>(scanned), sums);
    EXPECT_EQ(gpu.download<T>(total)[0], sums.back());
  });
}

TEST(RocPrim, ScanAndReduce) {
  expectScanAndReduce<float>("scan-float-O3");
  expectScanAndReduce<double>("scan-double-O2g");
  expectScanAndReduce<int>("scan-int-calls");
}

TEST(RocPrim, ScanAcrossWorkgroups) {
  runThreeWays(corpusObject("rocprim-scan-float-O3"), [](Gpu &gpu) {
    constexpr unsigned blocks = 5;
    constexpr uint64_t none = 0;
    Floats values = gpu.smallNumbers<float>(4096 * blocks - 77), sums(values.size());
    std::partial_sum(values.begin(), values.end(), sums.begin());
    uint64_t state = gpu.zeros<uint64_t>(256), nextBlock = gpu.zeros<uint32_t>(1);
    uint64_t scanned = gpu.zeros<float>(values.size());
    gpu.run("init_lookback_scan_state_kernel", {.block = {256, 1, 1}}, state, blocks, nextBlock, 0,
            none);
    gpu.run("20lookback_scan_kernel", {.grid = {blocks, 1, 1}, .block = {256, 1, 1}},
            gpu.upload(values), scanned, values.size(), 0.0f, emptyFunctor, state, blocks,
            nextBlock, none, none, false, false);
    EXPECT_EQ(gpu.download<float>(scanned), sums);
  });
}

/// The 25 buffers that every hashcat kernel takes. Those that are not set hold only ones.
struct Hashcat {
  enum Buffer : uint8_t {
    passwords = 0,
    variations = 3,
    temporaries = 4,
    cracked = 14,
    digests = 15,
    shown = 16,
    salts = 17,
    crackedCount = 19,
    parameters = 24,
  };
  struct Password {
    std::array<uint32_t, 64> words{};
    uint32_t length = 0;
  };
  struct Parameters {
    uint32_t bitmap[3], salt, loopStart, loopCount, variations, digests, others[3];
    uint64_t firstPassword, passwords;
  };
  static constexpr unsigned count = 40;

  explicit Hashcat(Gpu &gpu) : gpu(gpu) {
    launch.arguments.assign(25, emulator::Argument::of(gpu.upload(ByteVector(64, 0xFF))));
  }
  template <typename T> uint64_t set(Buffer buffer, const std::vector<T> &contents) {
    uint64_t address = gpu.upload(contents);
    launch.arguments[buffer] = emulator::Argument::of(address);
    return address;
  }

  Gpu &gpu;
  emulator::Launch launch{.block = {64, 1, 1}};
};

TEST(Hashcat, Phpass) {
  runThreeWays(corpusObject("hashcat-m00400-pure-x1-O3"), [](Gpu &gpu) {
    constexpr unsigned rounds = 3;
    const std::string salt = "NaClNaCl";
    std::vector<Hashcat::Password> passwords(Hashcat::count);
    ByteVector expected;
    for (auto [index, password] : llvm::enumerate(passwords)) {
      std::string text(password.length = 1 + 2 * index, static_cast<char>('A' + index));
      std::memcpy(password.words.data(), text.data(), text.size());
      std::string digest = salt;
      for (unsigned round = 0; round <= rounds; ++round)
        digest = asText(llvm::MD5::hash(asBytes(digest.append(text)))).str();
      llvm::append_range(expected, digest);
    }
    std::vector<uint32_t> salts(142);
    std::memcpy(salts.data(), salt.data(), salts[128] = salt.size());

    Hashcat hashcat(gpu);
    hashcat.set(Hashcat::passwords, passwords);
    hashcat.set(Hashcat::salts, salts);
    hashcat.set<Hashcat::Parameters>(Hashcat::parameters,
                                     {{.loopCount = rounds, .passwords = Hashcat::count}});
    uint64_t digests = hashcat.set(Hashcat::temporaries, ByteVector(expected.size()));
    gpu.runToEnd("m00400_init", hashcat.launch);
    gpu.runToEnd("m00400_loop", hashcat.launch);
    EXPECT_EQ(gpu.download<uint8_t>(digests), expected);
  });
}

/// An optimised kernel compares four words of the state, before the initial values are added back.
struct Search {
  const char *object, *kernel;
  bool bigEndian;
  ByteVector (*hash)(Bytes);
  std::array<std::pair<unsigned, uint32_t>, 4> wordsAndInitialValues;

  uint32_t word(Bytes bytes, unsigned index) const {
    uint32_t value = load<uint32_t>(&bytes[4 * index]);
    return bigEndian ? __builtin_bswap32(value) : value;
  }
};

template <typename Hash> ByteVector hashWith(Bytes text) { return Bytes(Hash::hash(text)).vec(); }

/// The kernel must find which variation of which password has a given hash.
void expectCrack(const Search &search, Gpu &gpu) {
  constexpr unsigned variationCount = 32, rightPassword = 35, rightVariation = 21;
  auto half = [](unsigned number) { return std::to_string(1000 + number); };
  std::vector<Hashcat::Password> passwords(Hashcat::count);
  std::vector<uint32_t> variations(variationCount), digest;
  for (auto [index, password] : llvm::enumerate(passwords)) {
    password.length = 8;
    password.words[1] = search.word(asBytes(half(index)), 0);
    password.words[2] = search.word({0x80, 0, 0, 0}, 0);
    password.words[search.bigEndian ? 15 : 14] = 8 * password.length;
  }
  for (auto [index, variation] : llvm::enumerate(variations))
    variation = search.word(asBytes(half(index)), 0);
  ByteVector hash = search.hash(asBytes(half(rightVariation) + half(rightPassword)));
  for (auto [index, initial] : search.wordsAndInitialValues)
    digest.push_back(search.word(hash, index) - initial);

  Hashcat hashcat(gpu);
  hashcat.set(Hashcat::passwords, passwords);
  hashcat.set(Hashcat::variations, variations);
  hashcat.set(Hashcat::digests, digest);
  hashcat.set(Hashcat::shown, ByteVector(4));
  hashcat.set<Hashcat::Parameters>(
      Hashcat::parameters,
      {{.variations = variationCount, .digests = 1, .passwords = Hashcat::count}});
  uint64_t found = hashcat.set(Hashcat::crackedCount, ByteVector(4));
  uint64_t cracked = hashcat.set(Hashcat::cracked, ByteVector(32));
  gpu.runToEnd(search.kernel, hashcat.launch);
  EXPECT_EQ(gpu.download<uint32_t>(found)[0], 1u);
  EXPECT_EQ(gpu.download<uint32_t>(cracked)[0], rightPassword);
  EXPECT_EQ(gpu.download<uint32_t>(cracked)[2], rightVariation);
}

TEST(Hashcat, Searches) {
  const Search searches[] = {
      {"hashcat-m00000_a3-optimized-x16-O3",
       "m00000_m04",
       false,
       hashWith<llvm::MD5>,
       {{{0, 0x67452301}, {3, 0x10325476}, {2, 0x98BADCFE}, {1, 0xEFCDAB89}}}},
      {"hashcat-m00100_a3-optimized-x8-O3",
       "m00100_m04",
       true,
       hashWith<llvm::SHA1>,
       {{{3, 0x10325476}, {4, 0xC3D2E1F0}, {2, 0x98BADCFE}, {1, 0xEFCDAB89}}}},
      {"library-mixed",
       "m01400_m04",
       true,
       hashWith<llvm::SHA256>,
       {{{3, 0xA54FF53A}, {7, 0x5BE0CD19}, {2, 0x3C6EF372}, {6, 0x1F83D9AB}}}},
  };
  for (const Search &search : searches)
    runThreeWays(corpusObject(search.object), [&](Gpu &gpu) { expectCrack(search, gpu); });
}

} // namespace
} // namespace restep::testing
