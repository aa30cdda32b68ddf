#include "emulator/access.h"

namespace restep::emulator {
namespace {

constexpr unsigned scaleOffsetBit = 48, offsetEnableBit = 62, indexEnableBit = 63;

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

uint8_t *directly(const Context &context, const Location &location, unsigned size) {
  MutableBytes lds = context.memory.directLds;
  bool direct = location.space == Space::lds && fitsWithin(location.address, size, lds.size());
  return direct ? lds.data() + location.address : nullptr;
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

Addresses::Addresses(const Context &context, unsigned size)
    : context(context), base(context.scalar(Role::saddr) + context.instruction.immediate),
      size(size) {
  const Operand &operand = context.operand(Role::vaddr);
  if (operand.kind == mc::Kind::vgpr) {
    vector = context.vgprs(operand);
    vectorIsPointer = operand.dwords == 2;
  }
  if (context.instruction.format != mc::Format::ds && context.instruction.bit(scaleOffsetBit))
    scale = size;
}

uint64_t Addresses::flatAddress(unsigned lane) const {
  if (!vector)
    return base;
  return base + (vectorIsPointer ? join(vector[1][lane], vector[0][lane])
                                 : static_cast<int32_t>(vector[0][lane]) * scale);
}

Location Addresses::operator[](unsigned lane) const {
  uint64_t address = flatAddress(lane);
  switch (context.instruction.format) {
  case mc::Format::ds: return inLds(address);
  case mc::Format::scratch: return {scratchAddress(lane, address), Space::scratch};
  case mc::Format::buffer: return inBuffer(lane);
  case mc::Format::flat:
    if (address >> 32 == sharedAperture >> 32)
      return inLds(address);
    if (address >> 58 == privateAperture >> 58) {
      uint64_t offset = (address - context.wave.scratchBase) & lowBits(52);
      return {scratchAddress(address >> 52 & 31, std::min(offset, lowBits(32))), Space::scratch};
    }
    [[fallthrough]];
  default: return {address, Space::global};
  }
}

Location Addresses::inBuffer(unsigned lane) const {
  const mc::Instruction &instruction = context.instruction;
  BufferDescriptor buffer(context);
  bool indexed = vector && instruction.bit(indexEnableBit);
  uint64_t index = indexed ? vector[0][lane] : 0;
  uint64_t offset = context.scalar(Role::soffset) + instruction.immediate;
  if (vector && instruction.bit(offsetEnableBit))
    offset += vector[indexed][lane];
  if (buffer.swizzled) {
    constexpr unsigned element = 16;
    uint64_t row = index / waveSize * buffer.stride + offset / element * element;
    return {buffer.base + row * waveSize + index % waveSize * element + offset % element,
            Space::global};
  }
  uint64_t total = index * buffer.stride + offset;
  uint64_t room = buffer.size - std::min(total, buffer.size);
  if (buffer.checksStride)
    room = std::min(room, buffer.stride - std::min(offset, buffer.stride));
  return {buffer.base + total, Space::global,
          static_cast<uint32_t>(std::min<uint64_t>(room, size))};
}

void read(Context &context, const Location &from, void *bytes, unsigned size) {
  auto *target = static_cast<uint8_t *>(bytes);
  if (const uint8_t *source = directly(context, from, size)) {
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
  if (uint8_t *target = directly(context, to, size))
    std::memcpy(target, source, size);
  else if (count && !context.memory.write(to.space, to.address, {source, count}))
    failAccess(context, "writes", to, count);
}

void readRegisters(const Lanes *registers, unsigned lane, uint32_t *words, unsigned count) {
  for (unsigned index = 0; index < count; ++index)
    words[index] = registers[index][lane];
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
