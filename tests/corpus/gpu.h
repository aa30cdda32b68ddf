// Running real kernels three ways: as they are on B0, and rewritten on A0 and on B0.
#pragma once

#include "formats/elf/code_object.h"
#include "harness/emulate.h"

#include <gmock/gmock.h>

#include <random>

namespace restep::testing {

/// The folders that the variables CORPUS and AITER name. The second is empty if it is not set.
std::string corpusFolder();
std::string aiterFolder();
std::string corpusObject(const std::string &name);
/// Every `.co` below a folder, in order.
std::vector<std::string> objectsIn(const std::string &folder);

/// An object's bytes. In the few that LLVM 22 miscompiles, the damage is undone.
ByteVector readObject(const std::string &path);
/// The object after `restep rewrite`.
ByteVector rewritten(Bytes object);

/// One device with one object on it.
class Gpu {
public:
  Gpu(Bytes file, emulator::Stepping stepping);

  template <typename T> uint64_t upload(const std::vector<T> &values) {
    return buffers.emplace_back(device.allocate(bytesOf(values)));
  }
  template <typename T> uint64_t zeros(size_t count) { return upload(std::vector<T>(count)); }
  template <typename T> std::vector<T> download(uint64_t address) {
    return valuesOf<T>(device.bytesAt(address));
  }
  emulator::MutableBytes bytesAt(uint64_t address) { return device.bytesAt(address); }
  std::vector<ByteVector> allBuffers();

  /// Runs the kernel of that name, or else the first whose name has `fragment` in it. A fault
  /// throws.
  template <typename... Arguments>
  void run(StringRef fragment, emulator::Launch launch, const Arguments &...arguments) {
    launch.arguments = {emulator::Argument::of(arguments)...};
    runToEnd(fragment, launch);
  }
  void runToEnd(StringRef fragment, const emulator::Launch &launch);
  emulator::RunResult attempt(StringRef kernel, emulator::Launch launch);

  /// Every Gpu draws the same numbers.
  std::mt19937 random{1};

  /// Whole numbers up to `limit` either way, so that sums of them are exact.
  template <typename T> std::vector<T> smallNumbers(size_t count, int limit = 3) {
    std::vector<T> values(count);
    for (T &value : values)
      value = static_cast<T>(static_cast<int>(random() % (2 * limit + 1)) - limit);
    return values;
  }

private:
  object::CodeObject object;
  emulator::Stepping stepping;
  emulator::Device device;
  emulator::Module *module;
  std::vector<uint64_t> buffers;
};

/// Calls `test` for each of the three ways, which must also leave the same bits in every buffer.
void runThreeWays(const std::string &path, const std::function<void(Gpu &)> &test);

/// Stops at the first of `count` values that is further than `tolerance` from its reference.
void expectNear(size_t count, llvm::function_ref<double(size_t)> actual,
                llvm::function_ref<double(size_t)> reference, double tolerance = 0);

} // namespace restep::testing
