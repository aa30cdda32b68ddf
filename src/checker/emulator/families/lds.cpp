// The DS instructions that have no counterpart in other address spaces.
#include "checker/emulator/access.h"

#include <llvm/ADT/bit.h>
#include <llvm/Support/MathExtras.h>

namespace restep::emulator {
namespace {

/// A load, store or exchange of two elements. All reads come before any write.
struct TwoAddress final : Semantics {
  TwoAddress(unsigned dwords, unsigned stride) : dwords(dwords), stride(stride) {}

  void execute(Context &context) const override {
    const Lanes &base = *context.vgprs(Role::vaddr);
    unsigned size = 4 * dwords;
    Locations elements[2];
    for (unsigned element : {0, 1}) {
      uint32_t offset = (context.instruction.immediate >> 8 * element & 0xFF) * stride * size;
      for (unsigned lane = 0; lane < waveSize; ++lane)
        elements[element][lane] = inLds(base[lane] + offset);
    }
    Lanes loaded[4];
    bool loads = context.operation.has(Role::vdst);
    for (unsigned element = 0; loads && element < 2; ++element)
      loadLanes(context, elements[element], size, loaded + element * dwords);
    if (context.operation.has(Role::data0)) {
      storeLanes(context, elements[0], size, context.vgprs(Role::data0));
      storeLanes(context, elements[1], size, context.vgprs(Role::data1));
    }
    for (unsigned word = 0; loads && word < 2 * dwords; ++word)
      merge(context.vgprs(Role::vdst)[word], loaded[word], context.enabled);
  }

  unsigned dwords, stride;
};

/// Each lane takes `source` from the lane that `route` gives it, or zero if that is not `readable`.
void gather(Context &context, Role source, uint32_t readable,
            llvm::function_ref<unsigned(unsigned)> route) {
  const Lanes &values = *context.vgprs(source);
  Lanes result;
  for (unsigned lane = 0; lane < waveSize; ++lane) {
    unsigned from = route(lane) % waveSize;
    result[lane] = readable >> from & 1 ? values[from] : 0;
  }
  merge(*context.vgprs(Role::vdst), result, context.enabled);
}

void gatherByAddress(Context &context, uint32_t readable) {
  Locations addresses = locate(context, 4);
  gather(context, Role::data0, readable,
         [&](unsigned lane) { return addresses[lane].address / 4; });
}

void scatterByAddress(Context &context) {
  Locations addresses = locate(context, 4);
  Lanes result{};
  forEachLane(context.enabled, [&](unsigned lane) {
    result[addresses[lane].address / 4 % waveSize] = (*context.vgprs(Role::data0))[lane];
  });
  merge(*context.vgprs(Role::vdst), result, context.enabled);
}

unsigned swizzled(unsigned pattern, unsigned lane) {
  unsigned low = pattern & 31, middle = pattern >> 5 & 31, high = pattern >> 10 & 31;
  if (pattern >= 0xE000) // For an FFT.
    return llvm::reverseBits(lane) >> 27 >> std::popcount(low) | (lane & low);
  if (pattern >= 0xC000) // A rotation.
    return (lane & low) | ((high & 1 ? lane - middle : lane + middle) & ~low);
  if (pattern >= 0x8000) // Within each four lanes.
    return (lane & ~3u) | (pattern >> 2 * (lane & 3) & 3);
  return ((lane & low) | middle) ^ high;
}

/// Adds the number of active lanes, times `sign`, to a counter.
void countLanes(Context &context, int sign) {
  Location counter = inLds(context.instruction.immediate);
  uint32_t old = 0;
  read(context, counter, &old, 4);
  uint32_t updated = old + sign * std::popcount(context.enabled);
  write(context, counter, &updated, 4);
  forEachLane(context.enabled, [&](unsigned lane) { (*context.vgprs(Role::vdst))[lane] = old; });
}

void arrive(Context &context) {
  Locations addresses = locate(context, 8);
  bool returns = context.operation.has(Role::vdst);
  forEachLane(context.enabled, [&](unsigned lane) {
    uint32_t arrivals = returns ? (*context.vgprs(Role::data0))[lane] : 1;
    auto old = std::bit_cast<std::array<uint32_t, 2>>(
        arriveAtLdsBarrier(context, addresses[lane], arrivals));
    if (returns)
      writeRegisters(context.vgprs(Role::vdst), lane, old.data(), 2);
  });
}

} // namespace

void addLds(Table &table) {
  for (auto [type, dwords] : {std::pair{"b32", 1}, {"b64", 2}})
    for (auto [form, stride] : {std::pair{"_2addr_", 1}, {"_2addr_stride64_", 64}}) {
      table.add<TwoAddress>("ds_load" + Twine(form) + type, dwords, stride);
      table.add<TwoAddress>("ds_store" + Twine(form) + type, dwords, stride);
      table.add<TwoAddress>("ds_storexchg" + Twine(form) + "rtn_" + type, dwords, stride);
    }
  table.add("ds_bpermute_b32", [](Context &context) { gatherByAddress(context, context.enabled); });
  table.add("ds_bpermute_fi_b32", [](Context &context) { gatherByAddress(context, allLanes); });
  table.add("ds_permute_b32", scatterByAddress);
  table.add("ds_swizzle_b32", [](Context &context) {
    gather(context, Role::vaddr, context.enabled,
           [&](unsigned lane) { return swizzled(context.instruction.immediate, lane); });
  });
  table.add("ds_append", [](Context &context) { countLanes(context, 1); });
  table.add("ds_consume", [](Context &context) { countLanes(context, -1); });
  table.add("ds_atomic_barrier_arrive_rtn_b64", arrive);
  table.add("ds_atomic_async_barrier_arrive_b64", arrive);
  table.ignore({"ds_nop"});
}

} // namespace restep::emulator
