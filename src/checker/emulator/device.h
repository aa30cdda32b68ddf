// An emulated gfx1250: load code objects, fill buffers and launch kernels.
#pragma once

#include "checker/emulator/step.h"

#include <functional>
#include <memory>

namespace restep::emulator {

using Extent = std::array<uint32_t, 3>;

/// The bytes of one explicit kernel argument.
struct Argument {
  ByteVector bytes;

  /// A scalar, a structure, or a buffer's address.
  template <typename T> static Argument of(const T &value) {
    const auto *first = reinterpret_cast<const uint8_t *>(&value);
    return {ByteVector(first, first + sizeof value)};
  }
};

/// Which wave a callback is about.
struct WaveId {
  Extent workgroup{};
  unsigned wave = 0;
};

constexpr uint64_t defaultMaxSteps = 1'000'000'000;
constexpr uint32_t defaultStackBytes = 64 << 10;

struct Launch {
  Machine machine;
  Extent grid = {1, 1, 1};         ///< In workgroups.
  Extent block = {waveSize, 1, 1}; ///< In work-items.
  /// In workgroups. The default is the kernel's `.cluster_dims`, or else no clusters.
  std::optional<Extent> cluster;
  uint32_t dynamicLdsBytes = 0;
  /// What each lane of a kernel with a dynamic stack gets beyond its fixed size.
  uint32_t stackBytes = defaultStackBytes;

  /// One for each explicit argument in the metadata. That of an OpenCL `local` pointer is its size
  /// in bytes. Without metadata they are laid out in order, at their natural alignment.
  std::vector<Argument> arguments;
  /// Instead of `arguments`: the start of the kernarg segment, laid out by the caller. Hidden
  /// arguments beyond its end are filled in.
  std::optional<ByteVector> kernarg;

  uint64_t maxSteps = defaultMaxSteps; ///< Wave instructions, over the whole grid.
  bool hazardsAreFaults = true;        ///< Otherwise they become warnings.
  llvm::raw_ostream *trace = nullptr;  ///< Gets each instruction, with what it wrote.

  /// These see, and may change, each wave before its first instruction and after its last.
  std::function<void(const WaveId &, Wave &)> onWaveStart, onWaveEnd;
  /// The same for each workgroup's LDS.
  std::function<void(const Extent &workgroup, MutableBytes lds)> onLdsStart, onLdsEnd;
};

struct RunResult {
  std::optional<Fault> fault;
  std::vector<Fault> warnings; ///< One for each instruction and kind of hazard.
  uint64_t steps = 0;
};

/// A loaded code object. It belongs to its device.
class Module;
class GlobalMemory;

/// One thread uses a device at a time.
class Device {
public:
  Device();
  ~Device();

  /// Maps the segments of a linked gfx1250 object and applies its relocations. `file` is copied.
  Expected<Module *> load(Bytes file);
  /// The address of a variable or function.
  std::optional<uint64_t> addressOf(const Module &module, StringRef symbol) const;

  /// The address of a new buffer. Buffers lie far apart, so that an overrun faults.
  uint64_t allocate(ByteVector contents);
  /// The bytes from `address` to the end of its buffer or module. Empty if there is none.
  MutableBytes bytesAt(uint64_t address);

  /// Runs the whole grid. An error means that the launch itself is invalid.
  Expected<RunResult> run(Module &module, StringRef kernel, const Launch &launch);

private:
  std::unique_ptr<GlobalMemory> memory;
  std::vector<std::unique_ptr<Module>> modules;
};

} // namespace restep::emulator
