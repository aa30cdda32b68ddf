// Kernels of Triton and AITER, against references computed on the host.
#include "checker/emulator/lanewise.h"
#include "gpu.h"

namespace restep::testing {
namespace {

using emulator::FloatFormat;
using emulator::Type;
namespace format = emulator::format;
namespace type = emulator::type;

/// Random numbers that `format` holds exactly, row by row.
struct Matrix {
  Matrix(Gpu &gpu, FloatFormat format, unsigned rows, unsigned columns, double limit = 2)
      : format(format), rows(rows), columns(columns), values(size_t{rows} * columns) {
    std::uniform_real_distribution<double> draw(-limit, limit);
    for (double &value : values)
      value = emulator::decode(format, emulator::encode(format, draw(gpu.random)));
  }

  double at(size_t row, size_t column) const { return values[row * columns + column]; }
  unsigned rowBytes() const { return columns * format.bits() / 8; }

  ByteVector bytes(unsigned stride = 0) const {
    stride = stride ? stride : rowBytes();
    std::vector<uint32_t> words(size_t{rows} * stride / 4);
    for (size_t index = 0; index < values.size(); ++index)
      emulator::putBits(&words[index / columns * stride / 4], index % columns * format.bits(),
                        format.bits(), emulator::encode(format, values[index]));
    return bytesOf(words);
  }

  Matrix transposed() const {
    Matrix other = *this;
    std::swap(other.rows, other.columns);
    for (size_t index = 0; index < values.size(); ++index)
      other.values[index] = at(index % rows, index / rows);
    return other;
  }

  /// Gives each block of values a random scale, in E8M0 or else E4M3, and returns their codes.
  /// Take bytes() first.
  ByteVector scale(Gpu &gpu, unsigned block, bool e8m0 = true) {
    ByteVector codes(values.size() / block);
    for (uint8_t &code : codes)
      code = e8m0 ? 125 + gpu.random() % 4 : 0x30 + gpu.random() % 16;
    for (auto [index, value] : llvm::enumerate(values))
      value *= e8m0 ? emulator::decodeE8m0(codes[index / block])
                    : emulator::decode(format::fp8, codes[index / block]);
    return codes;
  }

  FloatFormat format;
  unsigned rows, columns;
  std::vector<double> values;
};

double dot(const Matrix &a, size_t m, const Matrix &b, size_t n) {
  double sum = 0;
  for (size_t k = 0; k < a.columns; ++k)
    sum += a.at(m, k) * b.at(n, k);
  return sum;
}

/// An output of 16- or 32-bit floats.
struct Output {
  Output(Gpu &gpu, Type real, size_t count)
      : gpu(gpu), real(real), count(count), address(gpu.zeros<uint8_t>(count * real.bits / 8)) {}

  void expect(llvm::function_ref<double(size_t)> reference, double slack = 1) const {
    std::vector<uint32_t> words = gpu.download<uint32_t>(address);
    double precision = real == type::f32 ? 1e-5 : real == type::f16 ? 1e-3 : 8e-3;
    expectNear(
        count,
        [&](size_t at) {
          return emulator::decodeAs(real,
                                    emulator::bitsOf(words.data(), at * real.bits, real.bits));
        },
        reference, slack * precision);
  }

  /// It must be A·Bᵀ.
  void expectProduct(const Matrix &a, const Matrix &b) const {
    expect([&](size_t at) { return dot(a, at / b.rows, b, at % b.rows); });
  }

  Gpu &gpu;
  Type real;
  size_t count;
  uint64_t address;
};

/// Triton passes LDS at launch, and two pointers that these kernels do not use.
template <typename... Arguments>
void runTriton(Gpu &gpu, emulator::Launch launch, const Arguments &...arguments) {
  launch.block = {128, 1, 1};
  launch.dynamicLdsBytes = emulator::maxLdsBytes;
  gpu.run("", launch, arguments..., uint64_t{0}, uint64_t{0});
}

struct Matmul {
  const char *name;
  FloatFormat a, b;
  Type c;
  unsigned tileM, tileN = tileM;
};

/// Each runs on a grid of two tiles, with this K.
constexpr unsigned depth = 512;

void forEach(std::initializer_list<Matmul> all,
             void (*launch)(Gpu &, Matrix &a, Matrix &b, uint64_t c)) {
  for (const Matmul &matmul : all)
    runThreeWays(corpusObject(std::string("triton-") + matmul.name), [&](Gpu &gpu) {
      Matrix a(gpu, matmul.a, 2 * matmul.tileM, depth), b(gpu, matmul.b, matmul.tileN, depth);
      Output c(gpu, matmul.c, a.rows * b.rows);
      launch(gpu, a, b, c.address);
      c.expectProduct(a, b);
    });
}

// wmma-fp8-256-O3 is left out: readObject() cannot tell which of its bank switches are misplaced.
TEST(Triton, Matmul) {
  using namespace format;
  forEach({{"matmul-O3", f16, f16, type::f16, 64},
           {"matmul-native", f16, f16, type::f16, 64},
           {"wmma-fp16-64-O0", f16, f16, type::f16, 64},
           {"wmma-fp16-64-native", f16, f16, type::f16, 64},
           {"wmma-bf16-256-O3", bf16, bf16, type::f32, 256},
           {"wmma-bf16-256-native", bf16, bf16, type::f32, 256},
           {"wmma-fp8-64-O2", fp8, fp8, type::f16, 64},
           {"wmma-fp8-64-native", fp8, fp8, type::f16, 64},
           {"wmma-fp8-k64-O3", fp8, fp8, type::f16, 128},
           {"wmma-fp8-256-native", fp8, fp8, type::f32, 256},
           {"wmma-fp8-bf8-128-O3-stripped", fp8, bf8, type::bf16, 128},
           {"wmma-bf8-128-O3", bf8, bf8, type::f32, 128, 256}},
          [](Gpu &gpu, Matrix &a, Matrix &b, uint64_t c) {
            runTriton(gpu, {.grid = {2, 1, 1}}, gpu.upload(a.bytes()), gpu.upload(b.bytes()), c,
                      b.rows, depth);
          });
}

TEST(Triton, MicroscaledMatmul) {
  using namespace format;
  forEach({{"mx-fp4-128-O3", fp4, fp4, type::bf16, 128},
           {"mx-fp4-128-native", fp4, fp4, type::bf16, 128},
           {"mx-fp4-256-O3", fp4, fp4, type::bf16, 256},
           {"mx-fp8-128-O3", fp8, fp8, type::bf16, 128},
           {"mx-bf8-fp4-64-O2", bf8, fp4, type::bf16, 64}},
          [](Gpu &gpu, Matrix &a, Matrix &b, uint64_t c) {
            uint64_t ofA = gpu.upload(a.bytes(depth)), ofB = gpu.upload(b.bytes(depth));
            uint64_t scalesOfA = gpu.upload(a.scale(gpu, 32)),
                     scalesOfB = gpu.upload(b.scale(gpu, 32));
            runTriton(gpu, {.grid = {2, 1, 1}}, ofA, ofB, scalesOfA, scalesOfB, c, b.rows, depth);
          });
}

TEST(Triton, MatmulWithTensorLoads) {
  using namespace format;
  forEach({{"tdm-fp16-128-O3", f16, f16, type::f32, 128},
           {"tdm-fp16-128-native", f16, f16, type::f32, 128},
           {"tdm-fp8-256-O3", fp8, fp8, type::f32, 256}},
          [](Gpu &gpu, Matrix &a, Matrix &b, uint64_t c) {
            runTriton(gpu, {.grid = {2, 1, 1}}, gpu.upload(a.bytes()),
                      gpu.upload(b.transposed().bytes()), c, a.rows, b.rows, depth);
          });
}

TEST(Triton, Attention) {
  const Matmul all[] = {{"attention-fp16-O3", format::f16, format::f16, type::f16, 128, 64},
                        {"attention-fp16-native", format::f16, format::f16, type::f16, 128, 64},
                        {"attention-fp8-O3", format::fp8, format::bf16, type::bf16, 256, 128},
                        {"attention-fp8-native", format::fp8, format::bf16, type::bf16, 256, 128}};
  for (const Matmul &each : all)
    runThreeWays(corpusObject(std::string("triton-") + each.name), [&](Gpu &gpu) {
      unsigned length = 128, width = each.tileN;
      Matrix q(gpu, each.a, each.tileM, width, 1), k(gpu, each.a, length, width, 1);
      Matrix v(gpu, each.b, length, width);
      Output out(gpu, each.c, q.values.size());
      runTriton(gpu, {}, gpu.upload(q.bytes()), gpu.upload(k.bytes()), gpu.upload(v.bytes()),
                out.address, length);
      std::vector<double> weights(q.rows * length);
      for (auto [index, weight] : llvm::enumerate(weights))
        weight = std::exp2(dot(q, index / length, k, index % length));
      out.expect(
          [&](size_t at) {
            double total = 0, sum = 0;
            for (unsigned n = 0; n < length; ++n) {
              total += weights[at / width * length + n];
              sum += weights[at / width * length + n] * v.at(n, at % width);
            }
            return sum / total;
          },
          2);
    });
}

TEST(Triton, Softmax) {
  runThreeWays(corpusObject("triton-softmax-native"), [](Gpu &gpu) {
    Matrix x(gpu, format::f16, 3, 150, 12);
    Output y(gpu, type::f16, x.values.size());
    runTriton(gpu, {.grid = {x.rows, 1, 1}}, gpu.upload(x.bytes()), y.address, x.columns);
    y.expect(
        [&](size_t at) {
          double total = 0;
          for (unsigned column = 0; column < x.columns; ++column)
            total += std::exp(x.at(at / x.columns, column));
          return std::exp(x.values[at]) / total;
        },
        0.2);
  });
}

TEST(Triton, CopyInClusters) {
  runThreeWays(corpusObject("triton-multicast-native"), [](Gpu &gpu) {
    Matrix x(gpu, format::f16, 128, 128);
    Output y(gpu, type::f16, x.values.size());
    runTriton(gpu, {.grid = {4, 1, 1}, .cluster = {{2, 1, 1}}}, gpu.upload(x.bytes()), y.address,
              x.columns);
    y.expect([&](size_t at) { return 2 * x.values[at]; }, 0);
  });
}

/// AITER stores a matrix of bytes as a sequence of tiles, each row by row.
ByteVector tiled(Bytes matrix, unsigned width, unsigned tileRows, unsigned tileWidth) {
  ByteVector tiles;
  for (size_t top = 0; top < matrix.size(); top += size_t{tileRows} * width)
    for (unsigned left = 0; left < width; left += tileWidth)
      for (unsigned row = 0; row < tileRows; ++row)
        llvm::append_range(tiles, matrix.slice(top + row * width + left, tileWidth));
  return tiles;
}

/// A GEMM as AITER's host code launches it: 256 persistent workgroups, in clusters.
struct AiterGemm {
  const char *file;
  FloatFormat a, b;
  unsigned scaleBlock, m, n;
  emulator::Extent grid, cluster;
  /// The arguments after K.
  std::vector<uint32_t> last;
  /// It stores VALU results with no wait, sooner than the emulator takes them to be ready.
  bool reliesOnTiming = false;

  void expectProduct(Gpu &gpu) const {
    constexpr unsigned k = 512;
    Matrix left(gpu, a, m, k), right(gpu, b, n, k);
    Output d(gpu, type::bf16, size_t{m} * n);
    bool aInPairsOfRows = a.bits() == 8;
    std::vector<uint64_t> pointers = {
        d.address,
        gpu.upload(tiled(left.bytes(), left.rowBytes(), aInPairsOfRows ? 2 : 16,
                         aInPairsOfRows ? 128 : 16)),
        gpu.upload(tiled(right.bytes(), right.rowBytes(), 16, 16))};
    unsigned scales = k / scaleBlock;
    for (Matrix *matrix : {&left, &right})
      pointers.push_back(gpu.upload(
          tiled(matrix->scale(gpu, scaleBlock, scaleBlock == 32), scales, 32, 128 / scaleBlock)));

    ByteVector kernarg = bytesOf(pointers);
    llvm::append_range(kernarg, bytesOf<uint32_t>({2 * n, left.rowBytes(), right.rowBytes(), scales,
                                                   scales, m, n, k}));
    llvm::append_range(kernarg, bytesOf(last));
    gpu.runToEnd("gemm", {.grid = grid,
                          .block = {128, 1, 1},
                          .cluster = cluster,
                          .kernarg = kernarg,
                          .hazardsAreFaults = !reliesOnTiming});
    d.expectProduct(left, right);
  }
};

TEST(Aiter, Gemm) {
  if (aiterFolder().empty())
    GTEST_SKIP() << "AITER is not set";
  using namespace format;
  constexpr uint32_t one = std::bit_cast<uint32_t>(1.0f), log2Clusters = 2, batches = 1;
  const AiterGemm all[] = {
      {"f4gemm_bf16_mxfp4_ABpreShuffle_256x256_4x4_ps.co",
       fp4,
       fp4,
       32,
       1024,
       1024,
       {16, 16, 1},
       {4, 4, 1},
       {log2Clusters, log2Clusters}},
      {"f4gemm_bf16_nvfp4_ABpreShuffle_256x256_4x4_ps.co",
       fp4,
       fp4,
       16,
       1024,
       1024,
       {16, 16, 1},
       {4, 4, 1},
       {one, one, log2Clusters, log2Clusters}},
      {"f8gemm_bf16_mxfp8fp8_ABpreShuffle_64x512_4x1_ps.co",
       fp8,
       fp8,
       32,
       64,
       2048,
       {256, 1, 1},
       {4, 1, 1},
       {batches},
       true},
      {"f8gemm_bf16_mxfp8fp4_ABpreShuffle_256x256_4x4_ps.co",
       fp8,
       fp4,
       32,
       1024,
       1024,
       {64, 4, 1},
       {4, 4, 1},
       {batches}},
  };
  std::vector<std::string> paths = objectsIn(aiterFolder());
  for (const AiterGemm &gemm : all) {
    auto path = llvm::find_if(paths, [&](StringRef each) { return each.ends_with(gemm.file); });
    ASSERT_NE(path, paths.end()) << gemm.file;
    runThreeWays(*path, [&](Gpu &gpu) { gemm.expectProduct(gpu); });
  }
}

} // namespace
} // namespace restep::testing
