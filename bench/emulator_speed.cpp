// usage: emulator_speed CORPUS
//
// Prints how many wave instructions the emulator runs in a second of CPU time, on CLBlast's SGEMM
// with every hazard check on.
#include "checker/emulator/device.h"
#include "support/input_file.h"

#include <ctime>

using namespace restep;

static Expected<double> measure(const std::string &corpus) {
  constexpr uint32_t size = 512, tile = 64, threads = 16;
  TRY_ASSIGN(InputFile file, InputFile::open(corpus + "/clblast-sgemm64-O3.co"));
  emulator::Device device;
  TRY_ASSIGN(emulator::Module * module, device.load(file.bytes()));

  ByteVector matrix(sizeof(float) * size * size);
  for (size_t at = 0; at < matrix.size(); at += sizeof(float))
    store(&matrix[at], static_cast<float>(at % 1009) / 1000);
  auto of = [](auto value) { return emulator::Argument::of(value); };
  auto buffer = [&] { return of(device.allocate(matrix)); };
  emulator::Launch launch{.grid = {size / tile, size / tile, 1}, .block = {threads, threads, 1}};
  launch.arguments = {of(size), of(size), of(size), of(1.5f), of(0.5f),
                      buffer(), buffer(), buffer(), of(0),    of(0)};

  std::clock_t start = std::clock();
  TRY_ASSIGN(emulator::RunResult result, device.run(*module, "Xgemm", launch));
  if (result.fault)
    return makeError(result.fault->failure());
  return static_cast<double>(result.steps) * CLOCKS_PER_SEC / (std::clock() - start);
}

int main(int argc, char **argv) {
  Expected<double> rate = argc == 2 ? measure(argv[1]) : badInput("usage: emulator_speed CORPUS");
  if (!rate) {
    llvm::errs() << takeFailure(rate.takeError()).message() << "\n";
    return static_cast<int>(Status::badInput);
  }
  llvm::outs() << llvm::formatv("{0:f0} wave instructions a second\n", *rate);
}
