#include "support/parallel.h"

#include <llvm/Support/Threading.h>

#include <atomic>
#include <chrono>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

namespace restep {

namespace {

/// The seconds that this thread has spent in loops of more than one item.
thread_local double sharedSeconds = 0;

double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

} // namespace

StageTimer::StageTimer() : start(now()), sharedBefore(sharedSeconds) {}

StageTime StageTimer::elapsed() const {
  double seconds = now() - start;
  return {seconds, seconds - (sharedSeconds - sharedBefore)};
}

unsigned workersFor(size_t count, unsigned jobs) {
  if (count <= 1)
    return 1;
  return std::min<size_t>(count, jobs ? jobs : llvm::hardware_concurrency().compute_thread_count());
}

WorkShares::WorkShares(llvm::ArrayRef<uint64_t> sizes, unsigned jobs) {
  for (uint64_t size : sizes)
    total += size;
  // Starting a thread costs about as much as scanning this many bytes.
  constexpr uint64_t worthAThread = 64 << 10;
  this->jobs = workersFor(total / worthAThread, jobs);
}

unsigned WorkShares::jobsFor(uint64_t size) const {
  return size ? (size * jobs + total - 1) / total : 1;
}

// LLVM's pools are process-wide or let an exception end the process. Neither suits a library that
// runs inside other programs.
Error parallelFor(size_t count, unsigned jobs,
                  llvm::function_ref<Error(size_t index, unsigned worker)> body) {
  std::atomic<size_t> next = 0;
  std::mutex mutex;
  size_t failedIndex = count;
  std::optional<Failure> failure;
  std::exception_ptr exception;

  auto work = [&](unsigned worker) {
    try {
      for (size_t index = next++; index < count; index = next++) {
        if (Error error = body(index, worker)) {
          next = count;
          Failure found = takeFailure(std::move(error));
          std::scoped_lock lock(mutex);
          if (index < failedIndex) {
            failedIndex = index;
            failure = std::move(found);
          }
        }
      }
    } catch (...) {
      next = count;
      std::scoped_lock lock(mutex);
      exception = std::current_exception();
    }
  };

  const double start = now(), sharedBefore = sharedSeconds;
  {
    std::vector<std::jthread> threads;
    try {
      for (unsigned worker = 1, workers = workersFor(count, jobs); worker < workers; ++worker)
        threads.emplace_back(work, worker);
    } catch (const std::system_error &) { // NOLINT(bugprone-empty-catch)
      // A container may limit threads. Those that did start take the work.
    }
    work(0);
  }
  if (count > 1)
    sharedSeconds = sharedBefore + now() - start;
  if (exception)
    std::rethrow_exception(exception);
  return failure ? makeError(std::move(*failure)) : Error::success();
}

void parallelDo(size_t count, unsigned jobs,
                llvm::function_ref<void(size_t index, unsigned worker)> body) {
  llvm::cantFail(parallelFor(count, jobs, [&](size_t index, unsigned worker) {
    body(index, worker);
    return Error::success();
  }));
}

} // namespace restep
