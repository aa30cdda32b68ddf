#include "driver/files/tree.h"

#include "support/memory_gate.h"
#include "support/parallel.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/FileSystem.h>

#include <filesystem>
#include <numeric>

namespace restep::driver {

namespace fs = llvm::sys::fs;

std::string Tree::pathOf(StringRef name) const { return joinPath(root, name); }

std::string joinPath(StringRef folder, StringRef name) {
  if (folder.empty() || name.empty())
    return (folder + name).str();
  return (folder.rtrim('/') + "/" + name.ltrim('/')).str();
}

bool isDirectory(StringRef path) { return path != "-" && fs::is_directory(path); }

std::string realPath(StringRef path) {
  llvm::SmallString<256> real;
  return fs::real_path(path, real) ? "" : real.str().str();
}

bool isInside(StringRef path, StringRef folder) {
  std::error_code error;
  std::string real =
      std::filesystem::weakly_canonical(std::filesystem::absolute(path.str(), error), error);
  std::string outer = realPath(folder);
  return !error && !outer.empty() && joinPath(real, "/").starts_with(joinPath(outer, "/"));
}

void forEachFile(ArrayRef<TreeNode> files, unsigned jobs, const TreeOptions &options,
                 llvm::function_ref<void(size_t index, unsigned jobs)> work) {
  std::vector<uint64_t> sizes;
  for (const TreeNode &file : files)
    sizes.push_back(file.status.st_size);
  std::vector<size_t> order(files.size());
  std::iota(order.begin(), order.end(), 0);
  llvm::sort(order,
             [&](size_t a, size_t b) { return std::tie(sizes[b], a) < std::tie(sizes[a], b); });

  WorkShares shares(sizes, jobs);
  MemoryGate gate;
  std::mutex mutex;
  Progress progress{0, files.size(), 0, std::reduce(sizes.begin(), sizes.end())};
  llvm::cantFail(parallelFor(files.size(), shares.workers(), [&](size_t turn, unsigned) {
    uint64_t size = sizes[order[turn]];
    {
      MemoryGate::Pass pass(gate, size);
      // A file that fills much of the gate keeps others out, so it gets their threads.
      unsigned ofGate =
          std::min(size, limits::bytesInFlight) * shares.workers() / limits::bytesInFlight;
      work(order[turn], std::max(shares.jobsFor(size), ofGate));
    }
    std::scoped_lock lock(mutex);
    ++progress.files;
    progress.bytes += size;
    if (options.progress)
      options.progress(progress);
    return Error::success();
  }));
}

void attempt(FileOutcome &file, llvm::function_ref<Error()> work) {
  try {
    Error error = work();
    addPlacedFailure(file, std::move(error));
  } catch (const std::bad_alloc &) {
    addFailure(file, badInput("there is not enough memory; try fewer --jobs"));
  }
}

} // namespace restep::driver
