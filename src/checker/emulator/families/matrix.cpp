// WMMA and SWMMAC: D = A·B + C, with the matrices spread over the lanes.
//
// Hardware's order and precision of summation are not public. Here each element is the exact sum,
// rounded once to f32 and then, if D is narrower, to 16 bits. So it depends neither on the order of
// k nor on which form of the instruction computed it.
#include "checker/emulator/lanewise.h"

#include <cmath>
#include <numeric>

namespace restep::emulator {
namespace {

constexpr unsigned side = 16, maxDepth = 128;

/// The type of the elements of A or B.
struct Element {
  enum Kind : uint8_t { small, single, integer } kind = small;
  FloatFormat format = format::fp8;
  bool isSigned = false; ///< Of an integer.

  unsigned bits() const { return kind == single ? 32 : format.bits(); }
  double value(uint32_t code) const {
    if (kind == integer)
      return isSigned ? static_cast<int8_t>(code) : static_cast<double>(code);
    return kind == single ? std::bit_cast<float>(code) : decode(format, code);
  }
};

/// The value of each code of a narrow element, which a product meets many times.
class Values {
public:
  explicit Values(const Element &element) : element(element) {
    for (uint32_t code = 0; isNarrow() && code < 1U << element.bits(); ++code)
      table[code] = element.value(code);
  }
  double operator[](uint32_t code) const { return isNarrow() ? table[code] : element.value(code); }

  const Element &element;

private:
  bool isNarrow() const { return element.bits() <= 8; }

  std::array<double, 256> table{};
};

/// One row of A or column of B. Every product of two elements is exact in a double.
struct Line {
  std::array<double, maxDepth> values;
  /// The bits between the highest and the lowest that any element has.
  int span = 0;

  void measure(unsigned depth) {
    int highest = 0, lowest = INT32_MAX;
    for (unsigned k = 0; k < depth; ++k) {
      auto bits = std::bit_cast<uint64_t>(values[k]);
      if (int exponent = bits >> 52 & 0x7FF) {
        highest = std::max(highest, exponent + 53);
        lowest = std::min(lowest, exponent + std::countr_zero(bits | uint64_t{1} << 52));
      }
    }
    span = highest ? highest - lowest : 0;
  }
};

/// A sum kept exactly, as doubles that share no bits, smallest first.
class Expansion {
public:
  void add(double term) {
    size_t kept = 0;
    for (double part : parts) {
      ExactSum sum(term, part);
      term = sum.sum;
      if (sum.error != 0)
        parts[kept++] = sum.error;
    }
    parts.truncate(kept);
    parts.push_back(term);
  }

  double sticky() const {
    double total = parts.back();
    for (double part : llvm::drop_begin(llvm::reverse(parts))) {
      ExactSum sum(total, part);
      if (sum.error != 0)
        return sum.sticky();
      total = sum.sum;
    }
    return total;
  }

private:
  llvm::SmallVector<double, 16> parts;
};

/// The exact value of `row`·`column` + `addend`, rounded to odd.
double exactDot(const Line &row, const Line &column, unsigned depth, double addend) {
  std::array<double, 4> sums = {-0.0, -0.0, -0.0, -0.0};
  for (unsigned k = 0; k < depth; k += 4)
    for (unsigned way = 0; way < 4; ++way)
      sums[way] += row.values[k + way] * column.values[k + way];
  ExactSum total((sums[0] + sums[1]) + (sums[2] + sums[3]), addend);
  bool nothingWasRounded = row.span + column.span + std::countr_zero(depth) <= 53;
  if (nothingWasRounded || !std::isfinite(total.sum))
    return total.sticky();

  Expansion exact;
  exact.add(addend);
  for (unsigned k = 0; k < depth; ++k)
    exact.add(row.values[k] * column.values[k]);
  return exact.sticky();
}

struct Shape {
  unsigned depth; ///< K.
  Element a, b;
  Type c, d;
  unsigned rows = side;
  bool sparse = false;
  bool formatsInInstruction = false;
  unsigned scaleBlock = 0; ///< How many k share a scale, if there are scales.
};

/// Dword `index` of an operand in one lane. A constant is the same everywhere.
uint32_t dwordOf(const Context &context, const Operand &operand, unsigned index, unsigned lane) {
  return operand.kind == mc::Kind::vgpr ? context.vgprs(operand)[index][lane]
                                        : context.scalar(operand);
}

/// One execution.
class Product {
public:
  Product(Context &context, const Shape &given) : context(context), shape(given) {
    const mc::Modifiers &modifiers = context.instruction.modifiers;
    shape.a.isSigned = modifiers.neg & 1;
    shape.b.isSigned = modifiers.neg & 2;
    if (shape.formatsInInstruction) {
      shape.a.format = formatNumbered(modifiers.opSel);
      shape.b.format = formatNumbered(modifiers.opSelHi);
    }
  }

  void run() {
    const Values ofA(shape.a), ofB(shape.b);
    std::array<Line, side> columns;
    for (unsigned n = 0; n < side; ++n)
      read(columns[n], Role::src1, ofB, shape.depth, n);

    Lanes result[maxDwords] = {};
    unsigned depth = shape.sparse ? shape.depth / 2 : shape.depth;
    for (unsigned m = 0; m < shape.rows; ++m) {
      Line row, selected;
      read(row, Role::src0, ofA, depth, m);
      for (unsigned n = 0; n < side; ++n) {
        const Line &column = shape.sparse ? select(selected, columns[n], m) : columns[n];
        unsigned lane = n + side * (m / 8 % 2), slot = m % 8 + 8 * (m / side);
        uint32_t bits = narrow(exactDot(row, column, depth, addend(lane, slot)));
        result[slot * shape.d.bits / 32][lane] |= bits << slot * shape.d.bits % 32;
      }
    }
    if (!context.fault)
      std::copy_n(result, shape.rows / 2 * shape.d.bits / 32, context.vgprs(Role::vdst));
  }

private:
  FloatFormat formatNumbered(unsigned number) {
    constexpr FloatFormat formats[] = {format::fp8, format::bf8, format::fp6, format::bf6,
                                       format::fp4};
    if (number >= std::size(formats))
      context.fail(FaultKind::illegalInstruction, "there is no matrix format " + Twine(number));
    return formats[std::min<size_t>(number, std::size(formats) - 1)];
  }

  /// Reads row or column `index`. The halves of the wave hold its elements in alternating runs.
  void read(Line &line, Role role, const Values &values, unsigned depth, unsigned index) {
    unsigned bits = values.element.bits(), dwords = depth / 2 * bits / 32;
    unsigned run = shape.sparse || bits > 8 ? depth / 2 : bits == 8 ? 16 : 32;
    Dwords<maxDwords> words[2] = {};
    for (unsigned word = 0; word < dwords; ++word)
      if (const Lanes *lanes =
              context.indexedVgpr(context.operand(role), index / side * dwords + word))
        for (unsigned half : {0, 1})
          words[half][word] = (*lanes)[index % side + side * half];
    for (unsigned first = 0; first < depth; first += run) {
      const uint32_t *ofHalf = words[first / run % 2].data();
      for (unsigned within = 0, slot = first / (2 * run) * run; within < run; ++within, ++slot)
        line.values[first + within] = values[bitsOf(ofHalf, slot * bits, bits)];
    }
    for (unsigned k = 0; shape.scaleBlock && k < depth; k += shape.scaleBlock) {
      double factor = scale(role == Role::src0, index, k / shape.scaleBlock);
      for (unsigned within = 0; within < shape.scaleBlock; ++within)
        line.values[k + within] *= factor;
    }
    line.measure(depth);
  }

  double scale(bool ofA, unsigned index, unsigned block) const {
    const mc::Instruction &prefix = context.instruction;
    const Operand &source = context.operand(ofA ? Role::scaleA : Role::scaleB);
    if (source.kind == mc::Kind::constant && source.value == 0)
      return 1;
    bool upperLanes = ofA ? shape.rows == side && prefix.bit(11) : prefix.bit(59);
    uint32_t code = dwordOf(context, source, block / 4, index + side * upperLanes);
    if (source.kind == mc::Kind::vgpr)
      code >>= block % 4 * 8;
    switch (ofA ? prefix.bits(62, 61) : prefix.bits(9, 8)) {
    case 0: return decodeE8m0(code);
    case 1: return decode(format::ue5m3, code);
    default: return decode(format::fp8, code);
    }
  }

  /// The two of each four elements of `column` that the sparse row `m` meets.
  const Line &select(Line &selected, const Line &column, unsigned m) const {
    unsigned slots = shape.depth / 4, perLane = slots / 2;
    for (unsigned half : {0, 1})
      for (unsigned slot = 0; slot < slots; ++slot) {
        unsigned entry = half * perLane + slot % perLane;
        uint32_t indices =
            dwordOf(context, context.operand(Role::src2), entry / 16, m + side * (slot / perLane));
        selected.values[half * slots + slot] =
            column.values[2 * half * slots + 4 * (slot / 2) + (indices >> entry % 16 * 2 & 3)];
      }
    selected.span = column.span;
    return selected;
  }

  double addend(unsigned lane, unsigned slot) const {
    const Operand &source = context.operand(shape.sparse ? Role::vdst : Role::src2);
    uint32_t bits = dwordOf(context, source, slot * shape.c.bits / 32, lane);
    if (source.kind == mc::Kind::vgpr)
      bits >>= slot * shape.c.bits % 32;
    if (!shape.c.isFloat())
      return static_cast<int32_t>(bits);
    double value = decodeAs(shape.c, bits);
    const mc::Modifiers &modifiers = context.instruction.modifiers;
    value = modifiers.abs & 4 ? std::fabs(value) : value;
    return modifiers.neg & 4 ? -value : value;
  }

  uint32_t narrow(double sum) const {
    Saturate saturate = overflowOf(context.wave, Saturate::overflowAndInfinity);
    if (!shape.d.isFloat()) {
      if (saturate != Saturate::nothing || context.instruction.modifiers.clamp)
        sum = std::clamp<double>(sum, INT32_MIN, INT32_MAX);
      return static_cast<int64_t>(sum);
    }
    return encodeAs(shape.d, std::isnan(sum) ? NAN : static_cast<float>(sum),
                    {.saturate = saturate});
  }

  Context &context;
  Shape shape;
};

struct MatrixMultiply final : Semantics {
  explicit MatrixMultiply(const Shape &shape) : shape(shape) {}

  void execute(Context &context) const override {
    const mc::Instruction &instruction = context.instruction;
    if (context.operand(Role::src0).kind != mc::Kind::vgpr ||
        context.operand(Role::src1).kind != mc::Kind::vgpr)
      return context.fail(FaultKind::illegalInstruction, "A and B must be in VGPRs");
    if (shape.sparse && instruction.bit(11))
      return context.fail(FaultKind::unimplemented, "the effect of index_key is not public");
    if (shape.a.kind != Element::integer &&
        (instruction.modifiers.neg | instruction.modifiers.abs) & 3)
      return context.fail(FaultKind::unimplemented, "the effect of negating A or B is not public");
    Product(context, shape).run();
  }

  Shape shape;
};

/// Adds the dense form, and the sparse one, which is twice as deep.
void addWithSparse(Table &table, const Twine &result, const Twine &inputs, Shape shape) {
  table.add<MatrixMultiply>("v_wmma_" + result + "_16x16x" + Twine(shape.depth) + inputs, shape);
  shape.depth *= 2;
  shape.sparse = true;
  if (shape.depth <= maxDepth)
    table.add<MatrixMultiply>("v_swmmac_" + result + "_16x16x" + Twine(shape.depth) + inputs,
                              shape);
}

void addWithScales(Table &table, const char *suffix, Shape shape) {
  for (auto [stem, block] :
       {std::pair{"v_wmma", 0}, {"v_wmma_scale", 32}, {"v_wmma_scale16", 16}}) {
    shape.scaleBlock = block;
    table.add<MatrixMultiply>(Twine(stem) + suffix, shape);
  }
}

} // namespace

void addMatrices(Table &table) {
  using type::f32;
  constexpr Type i32{Type::signedInteger, 32};
  constexpr Element single{Element::single}, integer{Element::integer};
  constexpr Element f16{.format = format::f16}, bf16{.format = format::bf16};
  constexpr Element fp8{.format = format::fp8}, bf8{.format = format::bf8};
  constexpr Element fp4{.format = format::fp4};

  table.add<MatrixMultiply>("v_wmma_f32_16x16x4_f32", Shape{4, single, single, f32, f32});
  addWithSparse(table, "f32", "_f16", {32, f16, f16, f32, f32});
  addWithSparse(table, "f16", "_f16", {32, f16, f16, type::f16, type::f16});
  addWithSparse(table, "f32", "_bf16", {32, bf16, bf16, f32, f32});
  addWithSparse(table, "bf16", "_bf16", {32, bf16, bf16, type::bf16, type::bf16});
  addWithSparse(table, "bf16f32", "_bf16", {32, bf16, bf16, f32, type::bf16});
  addWithSparse(table, "i32", "_iu8", {64, integer, integer, i32, i32});
  for (auto [resultName, result] : {std::pair{"f32", f32}, {"f16", type::f16}})
    for (auto [aName, a] : {std::pair{"_fp8", fp8}, {"_bf8", bf8}})
      for (auto [bName, b] : {std::pair{"_fp8", fp8}, {"_bf8", bf8}})
        for (unsigned depth : {64, 128})
          addWithSparse(table, resultName, Twine(aName) + bName, {depth, a, b, result, result});
  addWithScales(table, "_f32_16x16x128_f8f6f4",
                {.depth = 128, .c = f32, .d = f32, .formatsInInstruction = true});
  addWithScales(table, "_f32_32x16x128_f4", {128, fp4, fp4, f32, f32, 2 * side});
}

} // namespace restep::emulator
