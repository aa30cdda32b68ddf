#include "checker/emulator/global_memory.h"

namespace restep::emulator {

uint64_t GlobalMemory::add(ByteVector contents, std::vector<Span> readOnly) {
  regions.push_back({std::move(contents), std::move(readOnly)});
  return (regions.size() - 1) * regionSize;
}

void GlobalMemory::remove(uint64_t address) {
  regions[address / regionSize] = {};
  if (address / regionSize + 1 == regions.size())
    regions.pop_back();
}

MutableBytes GlobalMemory::bytesAt(uint64_t address) {
  if (address / regionSize >= regions.size())
    return {};
  MutableBytes bytes = regions[address / regionSize].bytes;
  return bytes.drop_front(std::min<uint64_t>(address % regionSize, bytes.size()));
}

bool GlobalMemory::read(uint64_t address, MutableBytes bytes) {
  MutableBytes source = bytesAt(address);
  if (source.size() < bytes.size())
    return false;
  std::copy_n(source.data(), bytes.size(), bytes.data());
  return true;
}

bool GlobalMemory::write(uint64_t address, Bytes bytes) {
  MutableBytes target = bytesAt(address);
  if (target.empty() || target.size() < bytes.size())
    return false;
  uint64_t offset = address % regionSize;
  for (Span span : regions[address / regionSize].readOnly)
    if (offset < span.end && span.begin < offset + bytes.size())
      return false;
  std::copy_n(bytes.data(), bytes.size(), target.data());
  return true;
}

} // namespace restep::emulator
