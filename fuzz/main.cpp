// One libFuzzer program for all targets. libFuzzer leaves options with two dashes alone.
//
//   restep-fuzz --list
//   restep-fuzz --target=NAME [LIBFUZZER_OPTION...] CORPUS_OR_INPUT...
//   restep-fuzz --target=NAME --seed-from=TEST_FILES CORPUS
#include "target.h"

#include "support/input_file.h"
#include "support/output_file.h"

#include <filesystem>

namespace {

using namespace restep;

const fuzz::Target *chosen = nullptr;

void seed(const std::string &from, const std::filesystem::path &corpus) {
  for (const auto &entry : std::filesystem::directory_iterator(from)) {
    InputFile file = fuzz::require(InputFile::open(entry.path().string()), "a seed is readable");
    Bytes part = chosen->seed(file.bytes());
    if (!part.empty())
      llvm::cantFail(writeFile((corpus / entry.path().filename()).string(), Image(part.vec())));
  }
}

} // namespace

// LLVM's libraries are not instrumented, so memory that its headers poison would stay poisoned.
// NOLINTNEXTLINE(clang-diagnostic-reserved-identifier)
extern "C" __attribute__((visibility("default"))) const char *__asan_default_options() {
  return "allow_user_poisoning=0";
}

extern "C" int LLVMFuzzerInitialize(const int *argc, char ***argv) {
  ArrayRef<char *> arguments(*argv, *argc);
  auto option = [&](StringRef name) -> std::optional<std::string> {
    for (StringRef argument : arguments)
      if (argument.consume_front(name))
        return argument.str();
    return std::nullopt;
  };

  for (ArrayRef<fuzz::Target> targets : {fuzz::parserTargets(), fuzz::rewriterTargets()}) {
    for (const fuzz::Target &target : targets) {
      if (option("--list"))
        llvm::outs() << target.name << '\n';
      if (option("--target=") == target.name.str())
        chosen = &target;
    }
  }
  if (option("--list"))
    std::exit(0);
  if (!chosen) {
    llvm::errs() << "give --target=NAME; --list shows the names\n";
    std::exit(2);
  }
  if (std::optional<std::string> from = option("--seed-from=")) {
    seed(*from, arguments.back());
    std::exit(0);
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  chosen->run({data, size});
  return 0;
}
