// A value for each block, for searches that come to few of them.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

namespace restep::verify {

/// All values start as zero, and none ever moves.
template <typename T> class BlockTable {
public:
  T &operator[](uint32_t block) {
    if (block / pageSize >= pages.size())
      pages.resize(block / pageSize + 1);
    std::unique_ptr<Page> &page = pages[block / pageSize];
    if (!page)
      page = std::make_unique<Page>();
    return (*page)[block % pageSize];
  }

private:
  static constexpr size_t pageSize = 256;
  using Page = std::array<T, pageSize>;

  std::vector<std::unique_ptr<Page>> pages;
};

} // namespace restep::verify
