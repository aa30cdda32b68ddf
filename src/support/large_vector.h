// Memory for the few arrays that grow with the size of an object's code.
//
// Touching a page for the first time costs more than all that restep then does with it. So a large
// array gets a mapping of its own, in huge pages where the system has them.
#pragma once

#include <cstddef>
#include <vector>

namespace restep {

/// Memory that holds zeros. Throws std::bad_alloc.
void *allocateLarge(size_t bytes);
void freeLarge(void *memory, size_t bytes);

template <typename T> struct LargeAllocator {
  using value_type = T;

  LargeAllocator() = default;
  template <typename Other> LargeAllocator(const LargeAllocator<Other> &) {}

  T *allocate(size_t count) { return static_cast<T *>(allocateLarge(count * sizeof(T))); }
  void deallocate(T *items, size_t count) { freeLarge(items, count * sizeof(T)); }
  bool operator==(const LargeAllocator &) const = default;
};

template <typename T> using LargeVector = std::vector<T, LargeAllocator<T>>;

} // namespace restep
