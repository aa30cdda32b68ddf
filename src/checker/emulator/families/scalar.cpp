// Scalar integer and bit instructions. Scalar floating point is in floating.cpp.
#include "checker/emulator/semantics.h"
#include "checker/emulator/word_formulas.h"

#include <llvm/ADT/bit.h>
#include <llvm/Support/MathExtras.h>

namespace restep::emulator {
namespace {

struct Scalars {
  uint64_t a, b;  ///< Zero-extended. In SOPK they are the destination and the immediate.
  int64_t sa, sb; ///< The same, sign-extended.
  uint64_t old;   ///< The destination.
  unsigned width; ///< Of the first source.
  bool &scc;

  unsigned shift() const { return b & (width - 1); }
  /// Sets SCC to the carry or borrow out of 32 bits.
  uint64_t carrying(uint64_t exact) const { return scc = exact >> 32, exact; }
  uint64_t overflowing(int64_t exact) const { return scc = !llvm::isInt<32>(exact), exact; }
  uint64_t choosing(bool first) const { return scc = first, first ? a : b; }
};

using In = const Scalars &;
using Function = uint64_t (*)(In);

enum class Scc : uint8_t { byFunction, nonZero };

struct ScalarAlu final : Semantics {
  ScalarAlu(Function function, Scc scc, bool isSigned)
      : function(function), scc(scc), isSigned(isSigned) {}

  void execute(Context &context) const override {
    bool sopk = context.instruction.format == mc::Format::sopk;
    const Operand &target = context.operand(Role::sdst);
    const Operand &first = sopk ? target : context.operand(Role::src0);
    const Operand &second = context.operand(Role::src1);
    uint64_t a = context.scalar(first);
    uint64_t b =
        sopk ? static_cast<uint32_t>(context.instruction.immediate) : context.scalar(second);
    if (isSigned && first.dwords == 2 && first.number == mc::code::literal)
      a = static_cast<int32_t>(a);
    unsigned width = first.dwords == 1 ? 32 : 64;
    uint64_t result = function({a, b, llvm::SignExtend64(a, width), static_cast<int32_t>(b),
                                context.scalar(target), width, context.wave.scc});
    context.setScalar(target, result);
    if (scc == Scc::nonZero)
      context.wave.scc = result & lowBits(32 * target.dwords);
  }

  Function function;
  Scc scc;
  bool isSigned;
};

/// Combines a source with EXEC, and keeps the old or the new mask.
struct ExecLogic final : Semantics {
  ExecLogic(Function function, bool savesOld) : function(function), savesOld(savesOld) {}

  void execute(Context &context) const override {
    Wave &wave = context.wave;
    const Operand &source = context.operand(Role::src0);
    Operand exec{.number = mc::code::exec, .kind = mc::Kind::sgpr, .dwords = source.dwords};
    uint64_t old = context.scalar(exec);
    uint64_t mask = function({.a = context.scalar(source), .b = old, .scc = wave.scc});
    context.setScalar(context.operand(Role::sdst), savesOld ? old : mask);
    context.setScalar(exec, mask);
    wave.scc = context.scalar(exec);
  }

  Function function;
  bool savesOld;
};

/// `stem`, followed by each of `types`.
struct Row {
  const char *stem;
  std::initializer_list<const char *> types;
  Function function;
};

void addRows(Table &table, Scc scc, std::initializer_list<Row> rows) {
  for (const Row &row : rows)
    for (StringRef type : row.types)
      table.add<ScalarAlu>("s_" + Twine(row.stem) + "_" + type, row.function, scc, type == "i64");
}

uint64_t leadingZeros(uint64_t value, unsigned width) {
  return value ? std::countl_zero(value) - (64 - width) : ~0u;
}

uint64_t extractField(In in, bool isSigned) {
  unsigned count = std::min<unsigned>(in.b >> 16 & 0x7F, 64);
  if (!isSigned || !count)
    return in.a >> in.shift() & lowBits(count);
  return llvm::SignExtend64(in.sa >> in.shift(), count);
}

/// Gives each group of `from` bits in `value` a group of `to` bits: all ones if any was set.
uint64_t regroup(uint64_t value, unsigned from, unsigned to) {
  uint64_t result = 0;
  for (unsigned group = 0; group < 64 / std::max(from, to); ++group)
    if (value >> group * from & lowBits(from))
      result |= lowBits(to) << group * to;
  return result;
}

void addArithmetic(Table &table) {
  addRows(table, Scc::byFunction,
          {
              {"add_co", {"u32"}, [](In in) { return in.carrying(in.a + in.b); }},
              {"sub_co", {"u32"}, [](In in) { return in.carrying(in.a - in.b); }},
              {"add_co_ci", {"u32"}, [](In in) { return in.carrying(in.a + in.b + in.scc); }},
              {"sub_co_ci", {"u32"}, [](In in) { return in.carrying(in.a - in.b - in.scc); }},
              {"add_co", {"i32"}, [](In in) { return in.overflowing(in.sa + in.sb); }},
              {"addk_co", {"i32"}, [](In in) { return in.overflowing(in.sa + in.sb); }},
              {"sub_co", {"i32"}, [](In in) { return in.overflowing(in.sa - in.sb); }},
              {"lshl1_add", {"u32"}, [](In in) { return in.carrying((in.a << 1) + in.b); }},
              {"lshl2_add", {"u32"}, [](In in) { return in.carrying((in.a << 2) + in.b); }},
              {"lshl3_add", {"u32"}, [](In in) { return in.carrying((in.a << 3) + in.b); }},
              {"lshl4_add", {"u32"}, [](In in) { return in.carrying((in.a << 4) + in.b); }},
              {"add_nc", {"u64"}, [](In in) { return in.a + in.b; }},
              {"sub_nc", {"u64"}, [](In in) { return in.a - in.b; }},
              {"mul", {"u64"}, [](In in) { return in.a * in.b; }},
              {"mulk", {"i32"}, [](In in) { return in.a * in.b; }},
              {"mul_hi", {"i32"}, [](In in) -> uint64_t { return in.sa * in.sb >> 32; }},
              {"min", {"i32"}, [](In in) { return in.choosing(in.sa < in.sb); }},
              {"min", {"u32"}, [](In in) { return in.choosing(in.a < in.b); }},
              {"max", {"i32"}, [](In in) { return in.choosing(in.sa >= in.sb); }},
              {"max", {"u32"}, [](In in) { return in.choosing(in.a >= in.b); }},
          });
  addRows(table, Scc::nonZero,
          {
              {"abs", {"i32"}, [](In in) -> uint64_t { return std::abs(in.sa); }},
              {"absdiff",
               {"i32"},
               [](In in) -> uint64_t { return std::abs(llvm::SignExtend64<32>(in.a - in.b)); }},
          });
}

void addMoves(Table &table) {
  addRows(table, Scc::byFunction,
          {
              {"mov", {"b32", "b64"}, [](In in) { return in.a; }},
              {"movk", {"i32"}, [](In in) { return in.b; }},
              {"cmov", {"b32", "b64"}, [](In in) { return in.scc ? in.a : in.old; }},
              {"cmovk", {"i32"}, [](In in) { return in.scc ? in.b : in.old; }},
              {"cselect", {"b32", "b64"}, [](In in) { return in.scc ? in.a : in.b; }},
              {"sext_i32", {"i8"}, [](In in) -> uint64_t { return llvm::SignExtend64<8>(in.a); }},
              {"sext_i32", {"i16"}, [](In in) -> uint64_t { return llvm::SignExtend64<16>(in.a); }},
          });
}

void addBitFields(Table &table) {
  addRows(table, Scc::nonZero,
          {
              {"not", {"b32", "b64"}, [](In in) { return ~in.a; }},
              {"lshl", {"b32", "b64"}, [](In in) { return in.a << in.shift(); }},
              {"lshr", {"b32", "b64"}, [](In in) { return in.a >> in.shift(); }},
              {"ashr", {"i32", "i64"}, [](In in) -> uint64_t { return in.sa >> in.shift(); }},
              {"bfe", {"u32", "u64"}, [](In in) { return extractField(in, false); }},
              {"bfe", {"i32", "i64"}, [](In in) { return extractField(in, true); }},
              {"bcnt1_i32", {"b32", "b64"}, [](In in) -> uint64_t { return std::popcount(in.a); }},
              {"bcnt0_i32",
               {"b32", "b64"},
               [](In in) -> uint64_t { return in.width - std::popcount(in.a); }},
              {"wqm", {"b32", "b64"}, [](In in) { return regroup(in.a, 4, 4); }},
              {"quadmask", {"b32", "b64"}, [](In in) { return regroup(in.a, 4, 1); }},
              // These have no destination, so the result goes only to SCC.
              {"bitcmp0", {"b32", "b64"}, [](In in) { return ~in.a >> in.shift() & 1; }},
              {"bitcmp1", {"b32", "b64"}, [](In in) { return in.a >> in.shift() & 1; }},
          });
  addRows(table, Scc::byFunction,
          {
              {"bfm", {"b32"}, [](In in) { return lowBits(in.a & 31) << (in.b & 31); }},
              {"bfm", {"b64"}, [](In in) { return lowBits(in.a & 63) << (in.b & 63); }},
              {"brev",
               {"b32", "b64"},
               [](In in) { return llvm::reverseBits(in.a) >> (64 - in.width); }},
              {"bitset0", {"b32"}, [](In in) { return in.old & ~(uint64_t{1} << (in.a & 31)); }},
              {"bitset0", {"b64"}, [](In in) { return in.old & ~(uint64_t{1} << (in.a & 63)); }},
              {"bitset1", {"b32"}, [](In in) { return in.old | uint64_t{1} << (in.a & 31); }},
              {"bitset1", {"b64"}, [](In in) { return in.old | uint64_t{1} << (in.a & 63); }},
              {"bitreplicate", {"b64_b32"}, [](In in) { return regroup(in.a, 1, 2); }},
              {"ctz_i32",
               {"b32", "b64"},
               [](In in) -> uint64_t { return in.a ? std::countr_zero(in.a) : -1; }},
              {"clz_i32", {"u32", "u64"}, [](In in) { return leadingZeros(in.a, in.width); }},
              {"cls", {"i32"}, [](In in) { return leadingZeros(in.sa ^ in.sa >> 63, 32); }},
              {"cls_i32", {"i64"}, [](In in) { return leadingZeros(in.sa ^ in.sa >> 63, 64); }},
          });
}

void addLogic(Table &table) {
  const std::pair<const char *, Function> operations[] = {
      {"and", [](In in) { return in.a & in.b; }},
      {"or", [](In in) { return in.a | in.b; }},
      {"xor", [](In in) { return in.a ^ in.b; }},
      {"nand", [](In in) { return ~(in.a & in.b); }},
      {"nor", [](In in) { return ~(in.a | in.b); }},
      {"xnor", [](In in) { return ~(in.a ^ in.b); }},
      {"and_not0", [](In in) { return ~in.a & in.b; }},
      {"and_not1", [](In in) { return in.a & ~in.b; }},
      {"or_not0", [](In in) { return ~in.a | in.b; }},
      {"or_not1", [](In in) { return in.a | ~in.b; }},
  };
  for (auto [stem, function] : operations) {
    addRows(table, Scc::nonZero, {{stem, {"b32", "b64"}, function}});
    for (const char *type : {"b32", "b64"}) {
      table.add<ExecLogic>("s_" + Twine(stem) + "_saveexec_" + type, function, true);
      table.add<ExecLogic>("s_" + Twine(stem) + "_wrexec_" + type, function, false);
    }
  }
}

void addIntegerCompares(Table &table) {
  addRows(table, Scc::nonZero,
          {
              {"cmp_eq", {"i32", "u32", "u64"}, [](In in) -> uint64_t { return in.a == in.b; }},
              {"cmp_lg", {"i32", "u32", "u64"}, [](In in) -> uint64_t { return in.a != in.b; }},
              {"cmp_lt", {"u32"}, [](In in) -> uint64_t { return in.a < in.b; }},
              {"cmp_le", {"u32"}, [](In in) -> uint64_t { return in.a <= in.b; }},
              {"cmp_gt", {"u32"}, [](In in) -> uint64_t { return in.a > in.b; }},
              {"cmp_ge", {"u32"}, [](In in) -> uint64_t { return in.a >= in.b; }},
              {"cmp_lt", {"i32"}, [](In in) -> uint64_t { return in.sa < in.sb; }},
              {"cmp_le", {"i32"}, [](In in) -> uint64_t { return in.sa <= in.sb; }},
              {"cmp_gt", {"i32"}, [](In in) -> uint64_t { return in.sa > in.sb; }},
              {"cmp_ge", {"i32"}, [](In in) -> uint64_t { return in.sa >= in.sb; }},
          });
}

/// A move whose registers lie these distances past the named ones.
void moveRelative(Context &context, uint32_t sourceOffset, uint32_t targetOffset) {
  Operand source = context.operand(Role::src0), target = context.operand(Role::sdst);
  for (auto [operand, offset] : {std::pair{&source, sourceOffset}, {&target, targetOffset}}) {
    if (offset && uint64_t{offset} + operand->number + operand->dwords > mc::code::ttmp0)
      return context.fail(FaultKind::registerRange, "M0 leads past the last SGPR");
    operand->number += offset;
  }
  context.setScalar(target, context.scalar(source));
}

void addRelativeMoves(Table &table) {
  for (const char *type : {"b32", "b64"}) {
    table.add("s_movrels_" + Twine(type),
              [](Context &context) { moveRelative(context, context.wave.m0(), 0); });
    table.add("s_movreld_" + Twine(type),
              [](Context &context) { moveRelative(context, 0, context.wave.m0()); });
  }
  table.add("s_movrelsd_2_b32", [](Context &context) {
    moveRelative(context, context.wave.m0() & 0x3FF, context.wave.m0() >> 16 & 0x3FF);
  });
}

} // namespace

void addScalars(Table &table) {
  words::forEachScalarFormula([&]<typename Lambda>(const char *mnemonic, Lambda) {
    Function function = [](In in) -> uint64_t { return Lambda{}(uint32_t(in.a), uint32_t(in.b)); };
    table.add<ScalarAlu>(mnemonic, function, Scc::byFunction, false);
  });
  addArithmetic(table);
  addMoves(table);
  addBitFields(table);
  addLogic(table);
  addIntegerCompares(table);
  addRelativeMoves(table);
}

} // namespace restep::emulator
