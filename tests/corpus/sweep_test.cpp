// What can be checked of every object without knowing what it computes.
#include "checker/decode/decoder.h"
#include "checker/emulator/dispatch.h"
#include "gpu.h"

namespace restep::testing {
namespace {

using emulator::FaultKind;
using emulator::Stepping;

TEST(EveryObject, HasOnlyImplementedOpcodes) {
  std::vector<std::string> paths = objectsIn(corpusFolder());
  if (!aiterFolder().empty())
    llvm::append_range(paths, objectsIn(aiterFolder()));
  mc::Decoder decoder;
  mc::Instruction instruction;
  std::set<unsigned> opcodes;
  std::set<StringRef> mnemonics;
  for (const std::string &path : paths) {
    ByteVector file = readFile(path);
    object::CodeObject object = must(object::CodeObject::parse(file));
    for (const object::Section &section : object.sections)
      for (Bytes code = section.isCode() ? section.bytes : Bytes(); !code.empty();
           code = code.drop_front(instruction.size)) {
        ASSERT_TRUE(decoder.decode(code, instruction)) << path << ": " << decoder.text(instruction);
        if (!opcodes.insert(instruction.opcode).second)
          continue;
        mnemonics.insert({instruction.mnemonic, instruction.secondMnemonic});
        EXPECT_TRUE(emulator::Operation(instruction).isImplemented())
            << path << ": " << decoder.text(instruction);
      }
  }
  EXPECT_FALSE(opcodes.empty());
  std::cout << paths.size() << " objects, " << mnemonics.size() - 1 << " mnemonics\n";
}

struct Trial {
  emulator::RunResult result;
  ByteVector memory;
};

constexpr size_t part = 1 << 16;

/// Small integers, and in the second half of each part small floats.
ByteVector someMemory() {
  std::mt19937 random(1);
  std::vector<uint32_t> words(16 * part / 4);
  for (auto [index, word] : llvm::enumerate(words))
    word = index * 4 % part < part / 2 ? 1 + random() % 12
                                       : std::bit_cast<uint32_t>(random() % 99 / 16.0f);
  return bytesOf(words);
}

/// Runs one workgroup with small numbers as arguments, and a part of `buffer` for each pointer.
Trial tryKernel(Gpu &gpu, uint64_t buffer, const object::Kernel &kernel, uint64_t maxSteps,
                bool strict) {
  static const ByteVector initial = someMemory();
  llvm::copy(initial, gpu.bytesAt(buffer).begin());
  emulator::Launch launch{.maxSteps = maxSteps};
  launch.block = emulator::requiredBlock(kernel).value_or(
      emulator::Extent{std::min(kernel.metadata->maxWorkgroupSize, 128u), 1, 1});
  launch.dynamicLdsBytes = 64 << 10;
  launch.hazardsAreFaults = strict;
  for (const object::KernelArgument &argument : must(object::argumentsOf(*kernel.metadata))) {
    if (argument.valueKind.starts_with("hidden"))
      continue;
    uint64_t value = argument.valueKind == "global_buffer"
                         ? buffer + launch.arguments.size() % 12 * part
                     : argument.valueKind == "by_value" ? 16
                                                        : 4096;
    launch.arguments.push_back(emulator::Argument::of(value));
    launch.arguments.back().bytes.resize(argument.size);
  }
  emulator::RunResult result = gpu.attempt(kernel.name, launch);
  return {std::move(result), gpu.bytesAt(buffer).vec()};
}

/// In the first, LLVM 22 takes s_wait_kmcnt 0 to cover the replay of vector loads. The second keeps
/// a misplaced bank switch.
bool hasKnownHazard(StringRef path, StringRef kernel) {
  return kernel.contains("radix_block_merge_kernelILj1024ELj1EPl") ||
         path.ends_with("triton-wmma-fp8-256-O3.co");
}

/// Most kernels run to their end on such input. The rest leave their buffer or run too long.
TEST(EveryKernel, DoesTheSameOnA0OnceRewritten) {
  constexpr uint64_t maxSteps = 200'000;
  unsigned kernels = 0, ended = 0;
  for (const std::string &path : objectsIn(corpusFolder())) {
    SCOPED_TRACE(path);
    ByteVector original = readObject(path), mended;
    EXPECT_NO_THROW(mended = rewritten(original));
    if (mended.empty())
      continue;
    Gpu b0(original, Stepping::b0), a0(mended, Stepping::a0);
    uint64_t ofB0 = b0.zeros<uint8_t>(16 * part), ofA0 = a0.zeros<uint8_t>(16 * part);
    object::CodeObject object = must(object::CodeObject::parse(original));
    for (const object::Kernel &kernel : object.kernels) {
      bool strict = !hasKnownHazard(path, kernel.name);
      Trial before = tryKernel(b0, ofB0, kernel, maxSteps, strict);
      Trial after =
          tryKernel(a0, ofA0, kernel, before.result.fault ? maxSteps : 20 * maxSteps, strict);
      for (const std::optional<emulator::Fault> &fault : {before.result.fault, after.result.fault})
        if (fault && (!before.result.fault || (fault->kind != FaultKind::badAddress &&
                                               fault->kind != FaultKind::stepLimit)))
          ADD_FAILURE() << path << ": " << fault->failure().message();
      ++kernels;
      ended += !before.result.fault;
      EXPECT_TRUE(before.result.fault || before.memory == after.memory)
          << path << ": " << kernel.name.str();
    }
  }
  EXPECT_GT(ended, kernels / 2);
  std::cout << kernels << " kernels, of which " << ended << " ran to their end\n";
}

} // namespace
} // namespace restep::testing
