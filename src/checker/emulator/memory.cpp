#include "checker/emulator/memory.h"

namespace restep::emulator {

uint64_t SeededMemory::initial(Address block) const {
  uint64_t value = seed + (block.second * 4 + static_cast<unsigned>(block.first) + 1) *
                              0x9E37'79B9'7F4A'7C15; // SplitMix64.
  value = (value ^ value >> 30) * 0xBF58'476D'1CE4'E5B9;
  value = (value ^ value >> 27) * 0x94D0'49BB'1331'11EB;
  return value ^ value >> 31;
}

bool SeededMemory::read(Space space, uint64_t address, MutableBytes bytes) {
  for (size_t done = 0; done < bytes.size();) {
    Address key{space, address / 8};
    auto found = blocks.find(key);
    uint64_t value = found == blocks.end() ? initial(key) : found->second.bytes;
    do
      bytes[done++] = value >> address++ % 8 * 8;
    while (address % 8 && done < bytes.size());
  }
  return true;
}

bool SeededMemory::write(Space space, uint64_t address, Bytes bytes) {
  for (size_t done = 0; done < bytes.size();) {
    Address key{space, address / 8};
    Block &block = blocks.try_emplace(key, Block{initial(key)}).first->second;
    do {
      unsigned index = address++ % 8;
      reinterpret_cast<uint8_t *>(&block.bytes)[index] = bytes[done++];
      block.written |= 1 << index;
    } while (address % 8 && done < bytes.size());
  }
  return true;
}

std::vector<std::pair<SeededMemory::Address, uint8_t>> SeededMemory::stores() const {
  std::vector<std::pair<Address, uint8_t>> all;
  for (const auto &[key, block] : blocks)
    for (unsigned index = 0; index < 8; ++index)
      if (block.written >> index & 1)
        all.emplace_back(Address{key.first, key.second * 8 + index}, block.bytes >> index * 8);
  return all;
}

} // namespace restep::emulator
