// A value for each block, for searches that come to few of them.
#pragma once

#include <llvm/ADT/DenseMap.h>

#include <array>
#include <cstdint>
#include <memory>

namespace restep::verify {

/// All values start as zero, and none ever moves.
template <typename T> class BlockTable {
public:
  T &operator[](uint32_t block) {
    if (block / pageSize != recentNumber) {
      std::unique_ptr<Page> &page = pages[recentNumber = block / pageSize];
      if (!page)
        page = std::make_unique<Page>();
      recent = page.get();
    }
    return (*recent)[block % pageSize];
  }

private:
  static constexpr size_t pageSize = 256;
  using Page = std::array<T, pageSize>;

  llvm::SmallDenseMap<uint32_t, std::unique_ptr<Page>> pages;
  Page *recent = nullptr;
  uint32_t recentNumber = ~0u;
};

} // namespace restep::verify
