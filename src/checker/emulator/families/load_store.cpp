// Loads and stores, in every address space.
#include "checker/emulator/access.h"

#include <llvm/Support/MathExtras.h>

namespace restep::emulator {
namespace {

/// What a lane moves, and the part of its register that a short value takes.
struct Payload {
  enum Part : uint8_t { whole, lowHalf, highHalf };

  unsigned size;
  bool isSigned = false;
  Part part = whole;

  unsigned dwords() const { return (size + 3) / 4; }
  uint32_t extended(uint32_t word) const {
    return isSigned ? llvm::SignExtend32(word, 8 * size) : word;
  }
};

constexpr std::pair<const char *, Payload> loadPayloads[] = {
    {"u8", {1}},  {"i8", {1, true}}, {"u16", {2}},   {"i16", {2, true}}, {"b32", {4}},
    {"b64", {8}}, {"b96", {12}},     {"b128", {16}}, {"b256", {32}},     {"b512", {64}},
};
constexpr std::pair<const char *, Payload> storePayloads[] = {
    {"b8", {1}}, {"b16", {2}}, {"b32", {4}}, {"b64", {8}}, {"b96", {12}}, {"b128", {16}},
};

struct Transfer : Semantics {
  explicit Transfer(Payload payload) : payload(payload) {}
  Payload payload;
};

struct Load final : Transfer {
  using Transfer::Transfer;
  void execute(Context &context) const override {
    Lanes *target = context.vgprs(Role::vdst), values{};
    loadLanes(context, locate(context, payload.size), payload.size,
              payload.size < 4 ? &values : target);
    if (payload.size >= 4)
      return;
    for (uint32_t &value : values)
      value = payload.extended(value);
    if (payload.part == Payload::whole)
      merge(*target, values, context.enabled);
    else
      mergeHalf(*target, values, payload.part == Payload::highHalf, context.enabled);
  }
};

struct Store final : Transfer {
  using Transfer::Transfer;
  void execute(Context &context) const override {
    const Lanes *source = context.vgprs(Role::data0);
    Lanes half = halves(*source, payload.part == Payload::highHalf);
    storeLanes(context, locate(context, payload.size), payload.size,
               payload.size < 4 ? &half : source);
  }
};

/// Between global memory and LDS. The instruction's offset applies to both.
struct AsyncCopy final : Transfer {
  AsyncCopy(Payload payload, bool toLds) : Transfer(payload), toLds(toLds) {}
  void execute(Context &context) const override {
    Locations addresses = locate(context, payload.size);
    const Lanes &ldsAddresses = *context.vgprs(Role::ldsAddress);
    forEachLane(context.enabled, [&](unsigned lane) {
      Location global = addresses[lane];
      Location lds = inLds(ldsAddresses[lane] + context.instruction.immediate);
      // Compilers mask a lane off by pointing it past the end of LDS.
      if (toLds && lds.address >= maxLdsBytes)
        return;
      uint32_t words[4];
      read(context, toLds ? global : lds, words, payload.size);
      write(context, toLds ? lds : global, words, payload.size);
    });
  }
  bool toLds;
};

/// Lanes load runs of elements, and each ends up with one element of several lanes' runs.
struct TransposedLoad final : Semantics {
  /// The lane that loaded element `slot` of `lane`'s result.
  using Route = unsigned (*)(unsigned lane, unsigned slot);
  TransposedLoad(unsigned bits, unsigned count, Route route)
      : bits(bits), count(count), route(route) {}

  void execute(Context &context) const override {
    if (!context.enabled && context.instruction.format != mc::Format::ds)
      return;
    unsigned size = bits * count / 8;
    Locations addresses = locate(context, size);
    uint32_t runs[waveSize][4];
    for (unsigned lane = 0; lane < waveSize; ++lane)
      read(context, addresses[lane], runs[lane], size);
    for (unsigned lane = 0; lane < waveSize; ++lane) {
      uint32_t words[4] = {};
      for (unsigned slot = 0; slot < count; ++slot)
        putBits(words, slot * bits, bits,
                bitsOf(runs[route(lane, slot)], lane % count * bits, bits));
      writeRegisters(context.vgprs(Role::vdst), lane, words, size / 4);
    }
  }

  unsigned bits, count;
  Route route;
};

/// Loads or stores one register, with each lane's address moved on by `offset`.
void moveDwords(Context &context, Lanes &values,
                llvm::function_ref<uint32_t(unsigned lane)> offset) {
  Locations locations = locate(context, 4);
  for (unsigned lane = 0; lane < waveSize; ++lane)
    locations[lane].address += offset(lane);
  if (context.operation.has(Role::vdst))
    loadLanes(context, locations, 4, &values);
  else
    storeLanes(context, locations, 4, &values);
}

const Operand &movedRegister(const Context &context) {
  return context.operand(context.operation.has(Role::vdst) ? Role::vdst : Role::data0);
}

void moveByLaneNumber(Context &context) {
  uint32_t base = context.instruction.format == mc::Format::ds ? context.wave.m0() : 0;
  moveDwords(context, *context.vgprs(movedRegister(context)),
             [&](unsigned lane) { return (base + 4 * lane) & lowBits(20); });
}

/// Moves those of 32 registers that M0 selects.
void moveBlock(Context &context) {
  forEachLane(context.wave.m0(), [&](unsigned index) {
    if (Lanes *values = context.indexedVgpr(movedRegister(context), index))
      moveDwords(context, *values, [&](unsigned) { return 4 * index; });
  });
}

struct ScalarLoad final : Transfer {
  ScalarLoad(Payload payload, bool fromBuffer) : Transfer(payload), fromBuffer(fromBuffer) {}

  void execute(Context &context) const override {
    constexpr unsigned scaleOffsetBit = 56;
    const mc::Instruction &instruction = context.instruction;
    uint64_t aligned = ~uint64_t{std::min(payload.size, 4u) - 1};
    uint64_t scale = instruction.bit(scaleOffsetBit) && !fromBuffer ? payload.size : 1;
    uint64_t offset =
        (instruction.immediate & aligned) + (context.scalar(Role::soffset) * scale & aligned);
    Location from = inGlobal((context.scalar(Role::saddr) & aligned) + offset);
    if (fromBuffer) {
      BufferDescriptor buffer(context);
      from.address = (buffer.base & aligned) + offset;
      from.room = std::min<uint64_t>(buffer.size - std::min(offset, buffer.size), payload.size);
    }
    uint32_t words[16] = {};
    read(context, from, words, payload.size);
    words[0] = payload.extended(words[0]);
    for (unsigned index = 0; index < payload.dwords(); ++index)
      context.setSgpr(context.operand(Role::sdst), index, words[index]);
  }

  bool fromBuffer;
};

void addLoads(Table &table) {
  for (auto [type, payload] : loadPayloads) {
    table.add<ScalarLoad>("s_load_" + Twine(type), payload, false);
    table.add<ScalarLoad>("s_buffer_load_" + Twine(type), payload, true);
    if (payload.size > 16)
      continue;
    // A cluster load's mask changes only when the data arrives, and a monitor only wakes a sleeper.
    for (const char *stem :
         {"ds_load_", "flat_load_", "global_load_", "scratch_load_", "buffer_load_",
          "cluster_load_", "flat_load_monitor_", "global_load_monitor_"})
      table.add<Load>(Twine(stem) + type, payload);
    if (payload.size > 2)
      continue;
    for (auto [half, part] : {std::pair{"d16", Payload::lowHalf}, {"d16_hi", Payload::highHalf}}) {
      payload.part = part;
      table.add<Load>("ds_load_" + Twine(type) + "_" + half, payload);
      for (const char *prefix : vectorMemoryPrefixes)
        table.add<Load>(Twine(prefix) + "load_" + half + "_" + (payload.size == 2 ? "b16" : type),
                        payload);
    }
  }
}

void addStores(Table &table) {
  for (auto [type, payload] : storePayloads) {
    Payload high{payload.size, false, Payload::highHalf};
    table.add<Store>("ds_store_" + Twine(type), payload);
    table.add<Store>("ds_store_" + Twine(type) + "_d16_hi", high);
    for (const char *prefix : vectorMemoryPrefixes) {
      table.add<Store>(Twine(prefix) + "store_" + type, payload);
      table.add<Store>(Twine(prefix) + "store_d16_hi_" + type, high);
    }
    table.add<AsyncCopy>("global_load_async_to_lds_" + Twine(type), payload, true);
    table.add<AsyncCopy>("cluster_load_async_to_lds_" + Twine(type), payload, true);
    table.add<AsyncCopy>("global_store_async_from_lds_" + Twine(type), payload, false);
  }
}

void addTransposes(Table &table) {
  TransposedLoad::Route inEights = [](unsigned lane, unsigned slot) { return (lane & ~7u) | slot; };
  TransposedLoad::Route inAlternateFours = [](unsigned lane, unsigned slot) {
    return (lane & 16) | (slot & 4) << 1 | (lane & 8) >> 1 | (slot & 3);
  };
  for (const char *stem : {"ds_load_", "global_load_"}) {
    table.add<TransposedLoad>(Twine(stem) + "tr16_b128", 16, 8, inEights);
    table.add<TransposedLoad>(Twine(stem) + "tr8_b64", 8, 8, inAlternateFours);
  }
}

} // namespace

void addLoadsAndStores(Table &table) {
  addLoads(table);
  addStores(table);
  addTransposes(table);
  for (const char *verb : {"load", "store"}) {
    for (const char *prefix : {"ds_", "global_"})
      table.add(Twine(prefix) + verb + "_addtid_b32", moveByLaneNumber);
    for (const char *prefix : {"scratch_", "global_"})
      table.add(Twine(prefix) + verb + "_block", moveBlock);
  }
  table.ignore({"global_inv", "global_wb", "global_wbinv", "global_prefetch_b8", "flat_prefetch_b8",
                "s_dcache_inv", "s_prefetch_inst", "s_prefetch_inst_pc_rel", "s_prefetch_data",
                "s_prefetch_data_pc_rel", "s_buffer_prefetch_data", "s_atc_probe",
                "s_atc_probe_buffer"});
}

} // namespace restep::emulator
