#include "checker/emulator/access.h"

namespace restep::emulator {
namespace {

constexpr unsigned scaleOffsetBit = 48, offsetEnableBit = 62, indexEnableBit = 63;
constexpr unsigned maxPayload = 16;

/// A buffer's bounds are checked a dword at a time.
unsigned bytesInBounds(const Location &location, unsigned size) {
  return location.room >= size ? size : location.room & ~3u;
}

void failAccess(Context &context, const char *verb, const Location &location, unsigned size) {
  std::string where =
      location.space == Space::scratch
          ? llvm::formatv("offset {0} of lane {1}'s scratch, beyond what the kernel declares",
                          static_cast<int32_t>(location.address), location.address >> 32)
                .str()
          : llvm::formatv("{0:x}, outside every {1}buffer", location.address,
                          *verb == 'w' ? "writable " : "")
                .str();
  context.fail(FaultKind::badAddress, Twine(verb) + " " + Twine(size) + " bytes at " + where);
}

uint8_t *directly(MutableBytes lds, const Location &location, unsigned size) {
  bool direct = location.space == Space::lds && location.address + size <= lds.size();
  return direct ? lds.data() + location.address : nullptr;
}

Location inScratch(unsigned lane, uint32_t offset) {
  return {scratchAddress(lane, offset), Space::scratch, UINT32_MAX};
}

Location inAperture(const Wave &wave, uint64_t address) {
  if (address >> 32 == sharedAperture >> 32)
    return inLds(address);
  if (address >> 58 != privateAperture >> 58)
    return inGlobal(address);
  uint64_t offset = (address - wave.scratchBase) & lowBits(52);
  return inScratch(address >> 52 & 31, std::min(offset, lowBits(32)));
}

Location inBuffer(const BufferDescriptor &buffer, uint64_t index, uint64_t offset) {
  if (buffer.swizzled) {
    constexpr unsigned element = 16;
    uint64_t row = index / waveSize * buffer.stride + offset / element * element;
    return inGlobal(buffer.base + row * waveSize + index % waveSize * element + offset % element);
  }
  uint64_t total = index * buffer.stride + offset;
  uint64_t room = buffer.size - std::min(total, buffer.size);
  if (buffer.checksStride)
    room = std::min(room, buffer.stride - std::min(offset, buffer.stride));
  return {buffer.base + total, Space::global, static_cast<uint32_t>(std::min(room, lowBits(32)))};
}

template <typename Locate> Locations eachLane(Locate locate) {
  Locations locations;
  for (unsigned lane = 0; lane < waveSize; ++lane)
    locations[lane] = locate(lane);
  return locations;
}

Locations locateInBuffer(const Context &context, const Lanes *vector) {
  BufferDescriptor buffer(context);
  bool indexed = vector && context.instruction.bit(indexEnableBit);
  bool offset = vector && context.instruction.bit(offsetEnableBit);
  uint64_t shared = context.scalar(Role::soffset) + context.instruction.immediate;
  return eachLane([&](unsigned lane) {
    return inBuffer(buffer, indexed ? vector[0][lane] : 0,
                    shared + (offset ? vector[indexed][lane] : 0));
  });
}

} // namespace

BufferDescriptor::BufferDescriptor(const Context &context) {
  uint32_t words[4];
  for (unsigned index = 0; index < 4; ++index)
    words[index] = context.sgpr(context.operand(Role::saddr), index);
  constexpr unsigned strideScales[] = {1, 4, 8, 32};
  base = bitsOf(words, 0, 57);
  size = bitsOf(words, 57, 45);
  stride = bitsOf(words, 108, 14) * strideScales[bitsOf(words, 122, 2)];
  swizzled = bitsOf(words, 124, 1);
  checksStride = bitsOf(words, 125, 1);
}

Locations locate(const Context &context, unsigned size) {
  const mc::Instruction &instruction = context.instruction;
  const Operand &operand = context.operand(Role::vaddr);
  const Lanes *vector = operand.kind == mc::Kind::vgpr ? context.vgprs(operand) : nullptr;
  uint64_t base = context.scalar(Role::saddr) + instruction.immediate;
  int64_t scale =
      instruction.format != mc::Format::ds && instruction.bit(scaleOffsetBit) ? size : 1;
  auto address = [=, isPointer = operand.dwords == 2](unsigned lane) {
    return base + (!vector     ? 0
                   : isPointer ? join(vector[1][lane], vector[0][lane])
                               : static_cast<int32_t>(vector[0][lane]) * scale);
  };
  switch (instruction.format) {
  case mc::Format::buffer: return locateInBuffer(context, vector);
  case mc::Format::ds: return eachLane([&](unsigned lane) { return inLds(address(lane)); });
  case mc::Format::scratch:
    return eachLane([&](unsigned lane) { return inScratch(lane, address(lane)); });
  case mc::Format::flat:
    return eachLane([&](unsigned lane) { return inAperture(context.wave, address(lane)); });
  default: return eachLane([&](unsigned lane) { return inGlobal(address(lane)); });
  }
}

void read(Context &context, const Location &from, void *bytes, unsigned size) {
  auto *target = static_cast<uint8_t *>(bytes);
  if (const uint8_t *source = directly(context.memory.directLds, from, size)) {
    std::memcpy(target, source, size);
    return;
  }
  unsigned count = bytesInBounds(from, size);
  if (count && !context.memory.read(from.space, from.address, {target, count})) {
    failAccess(context, "reads", from, count);
    count = 0;
  }
  std::fill(target + count, target + size, 0);
}

void write(Context &context, const Location &to, const void *bytes, unsigned size) {
  const auto *source = static_cast<const uint8_t *>(bytes);
  unsigned count = bytesInBounds(to, size);
  if (uint8_t *target = directly(context.memory.directLds, to, size))
    std::memcpy(target, source, size);
  else if (count && !context.memory.write(to.space, to.address, {source, count}))
    failAccess(context, "writes", to, count);
}

void loadLanes(Context &context, const Locations &from, unsigned size, Lanes *registers) {
  MutableBytes lds = size % 4 ? MutableBytes() : context.memory.directLds;
  uint8_t copies[waveSize][maxPayload];
  std::array<const uint8_t *, waveSize> sources;
  uint32_t enabled = context.enabled;
  for (unsigned lane = 0; lane < waveSize; ++lane) {
    sources[lane] = directly(lds, from[lane], size);
    if (sources[lane]) [[likely]]
      continue;
    std::fill_n(copies[lane], maxPayload, 0);
    sources[lane] = copies[lane];
    if (enabled >> lane & 1)
      read(context, from[lane], copies[lane], size);
  }
  for (unsigned at = 0; at < size; at += 4) {
    Lanes values;
    for (unsigned lane = 0; lane < waveSize; ++lane)
      values[lane] = load<uint32_t>(sources[lane] + at);
    merge(registers[at / 4], values, enabled);
  }
}

void storeLanes(Context &context, const Locations &to, unsigned size, const Lanes *registers) {
  forEachLane(context.enabled, [&, size](unsigned lane) {
    uint32_t words[maxPayload / 4];
    for (unsigned at = 0; at < maxPayload && at < size; at += 4)
      words[at / 4] = registers[at / 4][lane];
    write(context, to[lane], words, size);
  });
}

void writeRegisters(Lanes *registers, unsigned lane, const uint32_t *words, unsigned count) {
  for (unsigned index = 0; index < count; ++index)
    registers[index][lane] = words[index];
}

uint64_t arriveAtLdsBarrier(Context &context, const Location &barrier, uint32_t arrivals) {
  // The low dword is a phase above a pending count, so a borrow from the count ends the phase.
  constexpr unsigned countBits = 29;
  uint64_t old = 0;
  read(context, barrier, &old, sizeof old);
  uint32_t state = old - arrivals;
  if ((old & lowBits(countBits)) < arrivals)
    state = (state & ~lowBits(countBits)) | (old >> 32 & 0xFFFF);
  write(context, barrier, &state, sizeof state);
  return old;
}

} // namespace restep::emulator
