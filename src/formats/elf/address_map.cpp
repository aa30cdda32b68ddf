#include "formats/elf/address_map.h"

#include <algorithm>

namespace restep::object {

uint64_t AddressMap::start(uint64_t address) const {
  auto run = std::partition_point(runs.begin(), runs.end(), [&](const Run &candidate) {
    return candidate.oldAddress < address && candidate.oldAddress + candidate.oldSize <= address;
  });
  if (run == runs.end() || run->oldAddress > address)
    return address;
  return run->newAddress + (run->kept ? address - run->oldAddress : 0);
}

uint64_t AddressMap::end(uint64_t address) const {
  auto run = std::partition_point(runs.begin(), runs.end(), [&](const Run &candidate) {
    return candidate.oldAddress + candidate.oldSize < address;
  });
  if (run == runs.end() || run->oldAddress >= address)
    return address;
  return run->newAddress + (run->kept ? address - run->oldAddress : run->newSize);
}

uint32_t AddressMap::jumpAt(uint64_t address) const {
  auto found = std::ranges::lower_bound(pinned, std::pair(address, 0U));
  return found != pinned.end() && found->first == address ? found->second : 0;
}

} // namespace restep::object
