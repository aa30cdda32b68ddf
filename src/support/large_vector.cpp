#include "support/large_vector.h"

#include "support/parallel.h"

#include <llvm/Support/MathExtras.h>

#include <cstdlib>
#include <new>
#include <sys/mman.h>

namespace restep {
namespace {

constexpr size_t hugePageBytes = 2 << 20;
/// From here on, clearing a whole huge page costs less than the faults of small ones.
constexpr size_t smallestMapped = hugePageBytes / 2;

} // namespace

void *allocateLarge(size_t bytes) {
  if (bytes < smallestMapped) {
    void *memory = std::calloc(bytes + !bytes, 1);
    return memory ? memory : throw std::bad_alloc();
  }
  bytes = llvm::alignTo(bytes, hugePageBytes);
  void *memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED)
    throw std::bad_alloc();
  madvise(memory, bytes, MADV_HUGEPAGE);
  return memory;
}

void freeLarge(void *memory, size_t bytes) {
  if (bytes < smallestMapped)
    std::free(memory);
  else
    munmap(memory, llvm::alignTo(bytes, hugePageBytes));
}

void faultIn(const void *mapping, size_t bytes, PageUse use, unsigned jobs) {
  size_t pieces = llvm::divideCeil(bytes, hugePageBytes);
  if (workersFor(pieces, jobs) == 1)
    return;
  auto *start = static_cast<char *>(const_cast<void *>(mapping));
  parallelDo(pieces, jobs, [&](size_t piece, unsigned) {
    size_t offset = piece * hugePageBytes;
    madvise(start + offset, std::min(hugePageBytes, bytes - offset),
            use == PageUse::read ? MADV_POPULATE_READ : MADV_POPULATE_WRITE);
  });
}

} // namespace restep
