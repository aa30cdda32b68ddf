// The tensor data mover: copies a tile of up to five dimensions between global memory and LDS.
#include "checker/emulator/access.h"

namespace restep::emulator {
namespace {

constexpr unsigned dimensions = 5;

/// The four groups of SGPRs that describe a transfer.
struct Descriptor {
  explicit Descriptor(const Context &context) {
    uint32_t *next = words;
    for (auto [role, count] :
         {std::pair{Role::group0, 4u}, {Role::group1, 8u}, {Role::group2, 4u}, {Role::group3, 4u}})
      for (unsigned index = 0; index < count; ++index)
        *next++ = context.sgpr(context.operand(role), index);

    extent = {field(1, 79, 48), field(1, 111, 80), field(2, 31, 0), field(2, 63, 32),
              field(3, 79, 48)};
    tile = {field(1, 127, 112), field(1, 143, 128), field(1, 159, 144), field(2, 127, 112),
            field(3, 95, 80)};
    stride = {1, field(1, 207, 160), field(1, 255, 208), field(2, 111, 64), field(3, 47, 0)};
    // Gathering and iterating give the fields of the upper dimensions other uses.
    std::fill(tile.begin() + (gathers() ? 2 : iterates() ? 3 : dimensions), tile.end(), 0);
  }

  uint64_t field(unsigned group, unsigned high, unsigned low) const {
    constexpr unsigned firstWords[] = {0, 4, 12, 16};
    return bitsOf(words + firstWords[group], low, high - low + 1);
  }

  bool isValid() const { return field(0, 1, 0) && tile[0] && (tile[1] || !gathers()); }
  bool gathers() const { return field(0, 31, 31); }
  bool iterates() const { return field(1, 19, 19) && !gathers(); }
  uint64_t elementSize() const { return 1 << field(1, 17, 16); }
  uint64_t gatheredRow(unsigned index) const {
    unsigned bits = field(0, 30, 30) ? 32 : 16, first = index * bits % 256;
    return field(2, first + bits - 1, first);
  }

  uint32_t words[20];
  /// In elements. A tile size of 0 marks an unused dimension.
  std::array<uint64_t, dimensions> extent, tile, stride;
};

class Transfer {
public:
  Transfer(Context &context, bool loads)
      : context(context), descriptor(context), loads(loads), size(descriptor.elementSize()) {
    if (loads && descriptor.field(1, 20, 20)) {
      padInterval = 8 << descriptor.field(1, 24, 22);
      padBytes = 4 * (descriptor.field(1, 31, 25) + 1);
    }
  }

  void run() {
    uint64_t tiles = descriptor.iterates() ? descriptor.field(2, 127, 112) + 1 : 1;
    for (uint64_t index = 0; descriptor.isValid() && index < tiles && !context.fault; ++index) {
      ldsAddress = descriptor.field(0, 63, 32) + index * size * descriptor.field(2, 63, 32);
      sincePad = 0;
      walk(dimensions - 1,
           descriptor.field(0, 120, 64) + index * size * descriptor.field(2, 111, 64), true);
    }
    if (descriptor.field(0, 1, 0) && descriptor.field(1, 18, 18))
      arriveAtLdsBarrier(context, inLds(8 * descriptor.field(1, 47, 32)), 1);
  }

private:
  void walk(unsigned dimension, uint64_t address, bool inBounds) {
    if (dimension == 0)
      return moveRow(address, inBounds ? std::min(descriptor.tile[0], descriptor.extent[0]) : 0);
    if (descriptor.tile[dimension] == 0)
      return walk(dimension - 1, address, inBounds);
    for (unsigned index = 0; index < descriptor.tile[dimension] && !context.fault; ++index) {
      uint64_t at = descriptor.gathers() ? descriptor.gatheredRow(index) : index;
      walk(dimension - 1, address + size * at * descriptor.stride[dimension],
           inBounds && at < descriptor.extent[dimension]);
    }
  }

  /// The first `present` elements of the row lie within the tensor.
  void moveRow(uint64_t address, uint64_t present) {
    row.assign(descriptor.tile[0] * size, 0);
    moved += row.size();
    // No real tile comes near this, and it bounds the work of one step.
    if (moved > 16 * maxLdsBytes)
      return context.fail(FaultKind::badAddress, "the tile is far larger than LDS");
    if (loads)
      read(context, inGlobal(address), row.data(), present * size);
    for (uint64_t done = 0; done < row.size();) {
      uint64_t count = std::min(row.size() - done, padInterval - sincePad);
      if (loads)
        write(context, inLds(ldsAddress), &row[done], count);
      else
        read(context, inLds(ldsAddress), &row[done], count);
      done += count;
      sincePad = (sincePad + count) % padInterval;
      ldsAddress += count + (sincePad ? 0 : padBytes);
    }
    if (!loads)
      write(context, inGlobal(address), row.data(), present * size);
  }

  Context &context;
  Descriptor descriptor;
  bool loads;
  uint64_t size, padInterval = UINT64_MAX, padBytes = 0;
  uint64_t ldsAddress = 0, sincePad = 0, moved = 0;
  ByteVector row;
};

} // namespace

void addTensors(Table &table) {
  table.add("tensor_load_to_lds", [](Context &context) { Transfer(context, true).run(); });
  table.add("tensor_store_from_lds", [](Context &context) { Transfer(context, false).run(); });
}

} // namespace restep::emulator
