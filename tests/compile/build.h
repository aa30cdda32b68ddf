// Running `restep build` and reading what it made.
#pragma once

#include "compile/inspect/kernels.h"
#include "harness/emulate.h"

#include <gmock/gmock.h>

namespace restep::testing {

using Words = std::vector<std::string>;

inline Words operator+(Words first, const Words &second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

inline std::string casePath(const std::string &name) {
  return sourcePath("tests/compile/cases/" + name);
}

/// The output is in `out`, and all else that is printed in `err`.
inline Outcome tryBuild(const std::string &source, const std::string &gpu,
                        const Words &flags = {}) {
  return runRestep(Words{"build", source, "--gpu", gpu, "-o", "-"} + flags);
}

inline std::string build(const std::string &source, const std::string &gpu,
                         const Words &flags = {}) {
  Outcome outcome = tryBuild(source, gpu, flags);
  if (outcome.status != 0)
    throw std::runtime_error(outcome.err);
  return outcome.out;
}

/// What clang alone makes of the same file.
inline std::string buildStock(const std::string &source, const std::string &gpu,
                              const Words &flags = {}) {
  return outputOf(Words{llvmTool("clang"), "--target=amdgcn-amd-amdhsa", "-mcpu=" + gpu,
                        "-nogpulib", "-O2", source, "-o", "-"} +
                  flags);
}

inline std::map<std::string, inspect::KernelSummary> kernelsOf(StringRef object) {
  std::map<std::string, inspect::KernelSummary> kernels;
  for (const inspect::KernelSummary &kernel : must(inspect::summarise(asBytes(object))).kernels)
    kernels[kernel.name] = kernel;
  return kernels;
}

/// The `n` of a kernel from prelude.cl.
inline constexpr uint32_t rounds = 23;

/// What each lane of two workgroups of such a kernel computes.
inline std::vector<uint32_t> resultsOf(StringRef object, const std::string &kernel,
                                       emulator::Extent block) {
  emulator::Launch launch{.grid = {2, 1, 1}, .block = block};
  size_t lanes = 2 * block[0] * block[1] * block[2];
  Emulation result = emulate(asBytes(object),
                             {ByteVector(4 * lanes), ByteVector(4), emulator::Argument::of(rounds)},
                             launch, kernel);
  EXPECT_EQ(result.error(), "") << kernel;
  return valuesOf<uint32_t>(result.buffers[0]);
}

inline void expectNoWorse(StringRef object, StringRef clangs) {
  auto ours = kernelsOf(object);
  for (const auto &[name, kernel] : kernelsOf(clangs)) {
    EXPECT_LE(ours.at(name).scratchBytes, kernel.scratchBytes) << name;
    EXPECT_GE(ours.at(name).occupancy()->waves, kernel.occupancy()->waves) << name;
  }
}

inline std::string textOf(const std::string &path) { return asText(readFile(path)).str(); }

} // namespace restep::testing
