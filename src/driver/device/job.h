// One run of one kernel, described so that the emulator and a board can both take it.
#pragma once

#include "checker/emulator/device.h"

namespace restep::device {

/// One explicit argument. A buffer has no address until it is on a device, so pointers are noted.
struct Argument {
  struct Pointer {
    size_t offset; ///< In `bytes`.
    size_t buffer; ///< An index into Job::buffers.
  };
  static Argument pointerTo(size_t buffer) { return {ByteVector(sizeof(uint64_t)), {{0, buffer}}}; }

  ByteVector bytes;
  std::vector<Pointer> pointers;
};

struct Job {
  /// `launch` with the arguments, given where each buffer lies.
  emulator::Launch launchAt(ArrayRef<uint64_t> addresses) const;

  Bytes object;
  std::string kernel; ///< Its symbol.
  emulator::Launch launch;
  std::vector<Argument> arguments;
  /// A run that reaches its end leaves its results here.
  std::vector<ByteVector> buffers;
  /// A board reaches the buffers in the host's memory. That slows the kernel, but saves the copies,
  /// which are kernels too.
  bool inHostMemory = false;
};

struct Outcome {
  /// Why the kernel did not reach its end: a finding for a fault, and a refusal for a limit.
  std::optional<Failure> failure;

  // On the emulator.
  std::vector<Failure> warnings;
  uint64_t steps = 0;

  // On a board.
  std::optional<uint64_t> nanoseconds;
  bool translated = false; ///< What the runtime loaded is not what it was given.
};

/// An error means that the job itself is invalid.
Expected<Outcome> emulate(Job &job);

} // namespace restep::device
