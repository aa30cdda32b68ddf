#include "harness/process.h"

#include "support/input_file.h"
#include "support/output_file.h"

#include <llvm/ADT/SmallString.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Program.h>
#include <llvm/Support/xxhash.h>

namespace restep::testing {

namespace {

/// With RESTEP_TEST_FILES set, small binary files are kept in that folder, to seed the fuzzer.
void keepForFuzzing(Bytes file) {
  const char *folder = std::getenv("RESTEP_TEST_FILES");
  if (!folder || file.size() > 32768 || !llvm::is_contained(file, 0))
    return;
  must(llvm::errorCodeToError(llvm::sys::fs::create_directories(folder)));
  must(writeFile(llvm::formatv("{0}/{1:x-16}", folder, llvm::xxh3_64bits(file)).str(),
                 Image(file.vec())));
}

} // namespace

ByteVector readFile(const std::string &path) {
  ByteVector contents = must(InputFile::open(path)).bytes().vec();
  keepForFuzzing(contents);
  return contents;
}

TempDir::TempDir() {
  llvm::SmallString<128> created;
  must(llvm::errorCodeToError(llvm::sys::fs::createUniqueDirectory("restep-test", created)));
  root = created.str();
}

TempDir::~TempDir() { std::ignore = llvm::sys::fs::remove_directories(root); }

std::string TempDir::write(const std::string &name, Bytes contents) const {
  keepForFuzzing(contents);
  must(writeFile(path(name), Image(contents.vec())));
  return path(name);
}

std::string TempDir::write(const std::string &name, StringRef text) const {
  return write(name, asBytes(text));
}

Outcome run(const std::vector<std::string> &command, const std::vector<std::string> &environment) {
  TempDir folder;
  std::string out = folder.path("out"), err = folder.path("err");
  std::vector<StringRef> arguments = {"env"};
  arguments.insert(arguments.end(), environment.begin(), environment.end());
  arguments.insert(arguments.end(), command.begin(), command.end());
  int status = llvm::sys::ExecuteAndWait("/usr/bin/env", arguments, std::nullopt,
                                         {StringRef(""), StringRef(out), StringRef(err)});
  return {status, asText(readFile(out)).str(), asText(readFile(err)).str()};
}

std::string outputOf(const std::vector<std::string> &command) {
  Outcome outcome = run(command);
  if (outcome.status != 0)
    throw std::runtime_error(command[0] + " failed:\n" + outcome.out + outcome.err);
  return outcome.out;
}

Outcome runRestep(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), buildPath("bin/restep"));
  return run(arguments);
}

} // namespace restep::testing
