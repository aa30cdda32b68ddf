// Atomics, in every address space. Lanes take their turns from the lowest up.
#include "checker/emulator/access.h"
#include "checker/emulator/real.h"
#include "checker/emulator/small_float.h"

#include <llvm/Support/MathExtras.h>

namespace restep::emulator {
namespace {

struct Update {
  uint64_t old, data, second;
  unsigned bits;

  int64_t signedValue(uint64_t value) const { return llvm::SignExtend64(value, bits); }

  uint64_t ofReals(double (*combine)(double, double)) const {
    if (bits == 64)
      return std::bit_cast<uint64_t>(
          combine(std::bit_cast<double>(old), std::bit_cast<double>(data)));
    auto single = [](uint32_t word) { return std::bit_cast<float>(word); };
    return std::bit_cast<uint32_t>(static_cast<float>(combine(single(old), single(data))));
  }

  uint64_t sumsOfHalves(FloatFormat half) const {
    auto sum = [&](unsigned shift) {
      return encode(half, decode(half, old >> shift) + decode(half, data >> shift)) << shift;
    };
    return sum(0) | sum(16);
  }
};

using In = const Update &;
using Function = uint64_t (*)(In);

struct Atomic final : Semantics {
  Atomic(Function function, unsigned dwords) : function(function), dwords(dwords) {}

  void execute(Context &context) const override {
    Locations addresses = locate(context, 4 * dwords);
    const Operand &data = context.operand(Role::data0);
    // DS has a field for the second operand. Elsewhere it follows the first.
    const Lanes *first = context.vgprs(data);
    const Lanes *second = context.operation.has(Role::data1) ? context.vgprs(Role::data1)
                          : data.dwords > dwords             ? first + dwords
                                                             : first;
    auto valueOf = [&](const Lanes *registers, unsigned lane) {
      return join(dwords == 2 ? registers[1][lane] : 0, registers[0][lane]);
    };
    forEachLane(context.enabled, [&](unsigned lane) {
      Location location = addresses[lane];
      if (location.room < 4 * dwords)
        location.room = 0;
      uint32_t old[2] = {};
      read(context, location, old, 4 * dwords);
      uint64_t value = function(
          {join(old[1], old[0]), valueOf(first, lane), valueOf(second, lane), 32 * dwords});
      write(context, location, &value, 4 * dwords);
      if (context.operation.has(Role::vdst))
        writeRegisters(context.vgprs(Role::vdst), lane, old, dwords);
    });
  }

  Function function;
  unsigned dwords;
};

struct Row {
  const char *stem;
  std::initializer_list<const char *> types;
  Function function;
  const char *ldsStem = stem;
};

/// Stores each half of the data whose top bit is set, without that bit.
uint64_t exchangeMarkedHalves(In in) {
  uint64_t marked = (in.data >> 31 & join(1, 1)) * UINT32_MAX;
  return (in.old & ~marked) | (in.data & marked & join(INT32_MAX, INT32_MAX));
}

} // namespace

void addAtomics(Table &table) {
  const Row rows[] = {
      {"swap", {"b32", "b64"}, [](In in) { return in.data; }, "storexchg"},
      {"cmpswap",
       {"b32", "b64"},
       [](In in) { return in.old == in.second ? in.data : in.old; },
       "cmpstore"},
      {"condxchg32", {"b64"}, exchangeMarkedHalves},
      {"and", {"b32", "b64"}, [](In in) { return in.old & in.data; }},
      {"or", {"b32", "b64"}, [](In in) { return in.old | in.data; }},
      {"xor", {"b32", "b64"}, [](In in) { return in.old ^ in.data; }},
      {"mskor", {"b32", "b64"}, [](In in) { return (in.old & ~in.data) | in.second; }},
      {"add", {"u32", "u64"}, [](In in) { return in.old + in.data; }},
      {"sub", {"u32", "u64"}, [](In in) { return in.old - in.data; }},
      {"rsub", {"u32", "u64"}, [](In in) { return in.data - in.old; }},
      {"sub_clamp", {"u32"}, [](In in) { return in.old - std::min(in.old, in.data); }},
      {"cond_sub", {"u32"}, [](In in) { return in.old >= in.data ? in.old - in.data : in.old; }},
      {"inc", {"u32", "u64"}, [](In in) { return in.old >= in.data ? 0 : in.old + 1; }},
      {"dec", {"u32", "u64"}, [](In in) { return std::min(in.old - 1, in.data); }},
      {"min", {"u32", "u64"}, [](In in) { return std::min(in.old, in.data); }},
      {"max", {"u32", "u64"}, [](In in) { return std::max(in.old, in.data); }},
      {"min",
       {"i32", "i64"},
       [](In in) -> uint64_t { return std::min(in.signedValue(in.old), in.signedValue(in.data)); }},
      {"max",
       {"i32", "i64"},
       [](In in) -> uint64_t { return std::max(in.signedValue(in.old), in.signedValue(in.data)); }},
      {"add",
       {"f32", "f64"},
       [](In in) { return in.ofReals([](double a, double b) { return a + b; }); }},
      {"min_num", {"f32", "f64"}, [](In in) { return in.ofReals(minimumNumber); }},
      {"max_num", {"f32", "f64"}, [](In in) { return in.ofReals(maximumNumber); }},
      {"pk_add", {"f16"}, [](In in) { return in.sumsOfHalves(format::f16); }},
      {"pk_add", {"bf16"}, [](In in) { return in.sumsOfHalves(format::bf16); }},
  };
  for (const Row &row : rows)
    for (StringRef type : row.types) {
      unsigned dwords = type.ends_with("64") ? 2 : 1;
      for (const char *prefix : vectorMemoryPrefixes)
        table.add<Atomic>(Twine(prefix) + "atomic_" + row.stem + "_" + type, row.function, dwords);
      for (const char *returning : {"_", "_rtn_"})
        table.add<Atomic>("ds_" + Twine(row.ldsStem) + returning + type, row.function, dwords);
    }
}

} // namespace restep::emulator
