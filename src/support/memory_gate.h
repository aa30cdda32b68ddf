// A bound on the bytes that threads work on at once.
#pragma once

#include "support/limits.h"

#include <condition_variable>
#include <mutex>

namespace restep {

class MemoryGate {
public:
  /// Waits until `bytes` fit, or until nothing else is inside. Its holder must not ask for another.
  class Pass {
  public:
    Pass(MemoryGate &gate, uint64_t bytes) : gate(gate), bytes(bytes) {
      std::unique_lock lock(gate.mutex);
      gate.left.wait(lock, [&] { return !gate.inside || gate.inside + bytes <= gate.capacity; });
      gate.inside += bytes;
    }
    ~Pass() {
      std::scoped_lock lock(gate.mutex);
      gate.inside -= bytes;
      gate.left.notify_all();
    }
    Pass(const Pass &) = delete;
    Pass &operator=(const Pass &) = delete;

  private:
    MemoryGate &gate;
    uint64_t bytes;
  };

  explicit MemoryGate(uint64_t capacity = limits::bytesInFlight) : capacity(capacity) {}

private:
  std::mutex mutex;
  std::condition_variable left;
  uint64_t capacity, inside = 0;
};

} // namespace restep
