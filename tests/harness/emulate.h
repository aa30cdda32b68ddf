// Running a kernel on the emulator. Link restep_emulator to use it.
#pragma once

#include "checker/emulator/device.h"
#include "harness/process.h"

#include <variant>

namespace restep::testing {

template <typename T> ByteVector bytesOf(const std::vector<T> &values) {
  const auto *first = reinterpret_cast<const uint8_t *>(values.data());
  return {first, first + values.size() * sizeof(T)};
}

template <typename T> std::vector<T> valuesOf(Bytes bytes) {
  std::vector<T> values(bytes.size() / sizeof(T));
  std::copy_n(bytes.data(), values.size() * sizeof(T), reinterpret_cast<uint8_t *>(values.data()));
  return values;
}

/// A buffer's contents, or an argument passed by value.
using KernelInput = std::variant<ByteVector, emulator::Argument>;

struct Emulation : emulator::RunResult {
  std::vector<ByteVector> buffers;   ///< Afterwards, in the order of their arguments.
  std::vector<emulator::Wave> waves; ///< As the first 64 to end were left.
  ByteVector lds;                    ///< Of the last workgroup.

  /// The fault as one line, or nothing. `EXPECT_EQ(result.error(), "")` shows what went wrong.
  std::string error() const { return fault ? fault->failure().message() : ""; }
  /// The rule that an A0 fault names, or nothing.
  std::string rule() const { return fault ? fault->place.rule : ""; }
};

/// Loads `object` on a new device and runs `kernel`. The callbacks of `launch` are still called.
inline Emulation emulate(Bytes object, const std::vector<KernelInput> &inputs,
                         emulator::Launch launch = {}, const std::string &kernel = "k") {
  emulator::Device device;
  emulator::Module *module = must(device.load(object));
  std::vector<uint64_t> addresses;
  for (const KernelInput &input : inputs) {
    if (const auto *buffer = std::get_if<ByteVector>(&input))
      launch.arguments.push_back(
          emulator::Argument::of(addresses.emplace_back(device.allocate(*buffer))));
    else
      launch.arguments.push_back(std::get<emulator::Argument>(input));
  }

  Emulation result;
  launch.onWaveEnd = [&, given = launch.onWaveEnd](const emulator::WaveId &id,
                                                   emulator::Wave &wave) {
    if (given)
      given(id, wave);
    if (result.waves.size() < 64)
      result.waves.push_back(wave);
  };
  launch.onLdsEnd = [&, given = launch.onLdsEnd](const emulator::Extent &workgroup,
                                                 emulator::MutableBytes lds) {
    if (given)
      given(workgroup, lds);
    result.lds = lds.vec();
  };
  static_cast<emulator::RunResult &>(result) = must(device.run(*module, kernel, launch));
  for (uint64_t address : addresses)
    result.buffers.push_back(device.bytesAt(address).vec());
  return result;
}

} // namespace restep::testing
