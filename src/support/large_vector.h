// Memory for the few arrays that grow with the size of an object's code.
//
// Touching a page for the first time costs more than all that restep then does with it. So a large
// array gets a mapping of its own, in huge pages where the system has them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

namespace restep {

/// Memory that holds zeros. Throws std::bad_alloc.
void *allocateLarge(size_t bytes);
void freeLarge(void *memory, size_t bytes);

enum class PageUse : uint8_t { read, write };
/// Lets several threads take the first faults of a mapping, before one thread works through it.
/// It is only a hint, and does nothing for one job or a small size.
void faultIn(const void *mapping, size_t bytes, PageUse use, unsigned jobs);

template <typename T> struct LargeAllocator {
  using value_type = T;

  LargeAllocator() = default;
  template <typename Other> LargeAllocator(const LargeAllocator<Other> &) {}

  T *allocate(size_t count) { return static_cast<T *>(allocateLarge(count * sizeof(T))); }
  void deallocate(T *items, size_t count) { freeLarge(items, count * sizeof(T)); }
  bool operator==(const LargeAllocator &) const = default;
};

template <typename T> using LargeVector = std::vector<T, LargeAllocator<T>>;

/// An array of a fixed size, whose bytes all start as 0. Unlike a vector it writes nothing at
/// first, so each page is touched once, by the thread that fills it.
template <typename T> class ZeroedArray : public std::span<T> {
  static_assert(std::is_trivially_copyable_v<T>);

public:
  ZeroedArray() = default;
  /// Give `jobs` for an array that only one thread fills.
  explicit ZeroedArray(size_t count, unsigned jobs = 1)
      : std::span<T>(LargeAllocator<T>().allocate(count), count), owner(this->data(), {count}) {
    faultIn(this->data(), this->size_bytes(), PageUse::write, jobs);
  }
  ZeroedArray(ZeroedArray &&other) noexcept { *this = std::move(other); }
  ZeroedArray &operator=(ZeroedArray &&other) noexcept {
    std::span<T>::operator=(std::exchange<std::span<T>>(other, {}));
    owner = std::move(other.owner);
    return *this;
  }

private:
  struct Free {
    void operator()(T *items) const { LargeAllocator<T>().deallocate(items, count); }
    size_t count;
  };
  std::unique_ptr<T, Free> owner;
};

} // namespace restep
