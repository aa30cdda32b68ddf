// usage: hsa_application THREADS OBJECT...
//
// A program on the stand-in runtime, with two A0 boards. Its threads all load and destroy every
// object at once. Then it runs each on the emulator, and prints what the last lane wrote.

#include "frontends/hook/stand_in/rocr.h"

#include <llvm/ADT/StringExtras.h>

#include <atomic>
#include <cstdio>
#include <latch>
#include <thread>

using namespace restep;
using namespace restep::testing;

static bool loadFromManyThreads(Rocr &rocr, unsigned count, ArrayRef<ByteVector> objects) {
  std::atomic<bool> allLoaded = true;
  std::latch start(count);
  std::vector<std::jthread> threads(count);
  for (unsigned index = 0; index < count; ++index)
    threads[index] = std::jthread([&, agent = hsa_agent_t{1 + index % 2}] {
      start.arrive_and_wait();
      for (const ByteVector &object : objects) {
        hsa_executable_t executable = rocr.newExecutable();
        if (rocr.load(executable, agent, object))
          allLoaded = false;
        rocr.core.hsa_executable_destroy_fn(executable);
      }
    });
  threads.clear();
  return allLoaded;
}

int main(int argc, char **argv) try {
  Rocr rocr({a0Agent, a0Agent});
  if (const char *tools = std::getenv("HSA_TOOLS_LIB"))
    for (StringRef name : llvm::split(tools, ' '))
      rocr.loadTool(name.str());

  std::vector<ByteVector> objects;
  for (int index = 2; index < argc; ++index)
    objects.push_back(readFile(argv[index]));
  if (!loadFromManyThreads(rocr, std::stoi(argv[1]), objects))
    throw std::runtime_error("a load failed");
  for (const ByteVector &object : objects) {
    hsa_executable_t executable = rocr.newExecutable();
    if (rocr.load(executable, {1}, object))
      throw std::runtime_error("a load failed");
    std::printf("%u\n", rocr.run(executable).back());
  }
} catch (const std::exception &exception) {
  std::fprintf(stderr, "%s\n", exception.what());
  return 9;
}
