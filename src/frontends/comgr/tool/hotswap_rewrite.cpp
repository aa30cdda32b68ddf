// hotswap-rewrite: Comgr's test driver, which scripts also use as a tool.
//
// Its output is an interface, oddities included: every verdict goes to standard output, and
// INVALID_ARGUMENT and "IDEMPOTENT: NO" exit with 0. docs/api.md has the table.

#include "support/input_file.h"
#include "support/output_file.h"

#include <restep/comgr.h>

#include <cstdio>

namespace restep::comgr {
namespace {

constexpr const char *usage =
    "usage: hotswap-rewrite <elf_file> <source_isa> <target_isa> [--entry-trampolines] "
    "[--strict-mode] [--output <path>] [--dump <file>] [--check-idempotent] "
    "[--expect-status <status>] [--zero-size] [--bad-options-size] [--bad-options-flags]";

struct Invocation {
  const char *input, *sourceIsa, *targetIsa;
  const char *output = nullptr, *dump = nullptr, *expectedStatus = nullptr;
  bool entryTrampolines = false, strictMode = false, badOptionsSize = false,
       badOptionsFlags = false;
  bool zeroSize = false, checkIdempotent = false;
};

/// Returns the argument that makes no sense, if there is one.
const char *parseFlags(ArrayRef<char *> arguments, Invocation &call) {
  const std::pair<StringRef, bool *> switches[] = {{"--entry-trampolines", &call.entryTrampolines},
                                                   {"--strict-mode", &call.strictMode},
                                                   {"--bad-options-size", &call.badOptionsSize},
                                                   {"--bad-options-flags", &call.badOptionsFlags},
                                                   {"--zero-size", &call.zeroSize},
                                                   {"--check-idempotent", &call.checkIdempotent}};
  const std::pair<StringRef, const char **> values[] = {{"--output", &call.output},
                                                        {"--dump", &call.dump},
                                                        {"--expect-status", &call.expectedStatus}};
  while (!arguments.empty()) {
    const char *argument = arguments.consume_front();
    auto isNamed = [&](const auto &flag) { return flag.first == argument; };
    if (const auto *flag = llvm::find_if(switches, isNamed); flag != std::end(switches))
      *flag->second = true;
    else if (const auto *option = llvm::find_if(values, isNamed);
             option != std::end(values) && !arguments.empty())
      *option->second = arguments.consume_front();
    else
      return argument;
  }
  return nullptr;
}

const char *nameOf(amd_comgr_status_t status) {
  const char *name = "unknown";
  amd_comgr_status_string(status, &name);
  return name;
}

Error require(amd_comgr_status_t status, const char *function) {
  return status ? badInput("{0}: {1}", function, nameOf(status)) : Error::success();
}

/// A data object that releases itself.
struct Data : amd_comgr_data_t {
  Data() : amd_comgr_data_t{} {}
  Data(const Data &) = delete;
  ~Data() {
    if (handle)
      amd_comgr_release_data(*this);
  }

  Expected<ByteVector> bytes() const {
    size_t size = 0;
    TRY(require(amd_comgr_get_data(*this, &size, nullptr), "amd_comgr_get_data"));
    ByteVector bytes(size);
    TRY(require(amd_comgr_get_data(*this, &size, reinterpret_cast<char *>(bytes.data())),
                "amd_comgr_get_data"));
    return bytes;
  }
};

amd_comgr_status_t rewrite(const Invocation &call, const Data &input, Data &output) {
  if (!call.entryTrampolines && !call.strictMode && !call.badOptionsSize && !call.badOptionsFlags)
    return amd_comgr_hotswap_rewrite(input, call.sourceIsa, call.targetIsa, &output);
  amd_comgr_hotswap_rewrite_options_t options = {call.badOptionsSize ? 0 : sizeof options, 0};
  if (call.entryTrampolines)
    options.flags |= AMD_COMGR_HOTSWAP_REWRITE_FLAG_ENTRY_TRAMPOLINES;
  if (call.strictMode)
    options.flags |= AMD_COMGR_HOTSWAP_REWRITE_FLAG_STRICT_MODE;
  if (call.badOptionsFlags)
    options.flags = 4;
  return amd_comgr_hotswap_rewrite_with_options(input, call.sourceIsa, call.targetIsa, &options,
                                                &output);
}

Error checkNullArguments() {
  for (amd_comgr_status_t status :
       {amd_comgr_hotswap_rewrite({}, nullptr, nullptr, nullptr),
        amd_comgr_hotswap_rewrite_with_options({}, nullptr, nullptr, nullptr, nullptr)})
    if (status != AMD_COMGR_STATUS_ERROR_INVALID_ARGUMENT)
      return badInput("null arguments gave {0}", nameOf(status));
  std::puts("NULL_ARGS: INVALID_ARGUMENT");
  return Error::success();
}

Error checkIdempotent(const Invocation &call, const Data &once, Bytes onceBytes) {
  Data twice;
  if (amd_comgr_status_t status = rewrite(call, once, twice))
    return badInput("idempotent rewrite failed with status {0}", static_cast<int>(status));
  TRY_ASSIGN(ByteVector twiceBytes, twice.bytes());
  if (onceBytes == Bytes(twiceBytes))
    std::puts("IDEMPOTENT: YES");
  else
    std::printf("IDEMPOTENT: NO (%zu vs %zu)\n", twiceBytes.size(), onceBytes.size());
  return Error::success();
}

Error reportSuccess(const Invocation &call, Bytes input, const Data &result) {
  TRY_ASSIGN(ByteVector bytes, result.bytes());
  if (const char *path = call.output ? call.output : call.dump)
    TRY(writeFile(path, Image::viewOf(bytes)));
  if (!call.output && (call.dump || call.checkIdempotent)) {
    std::puts("REWRITE: SUCCESS");
    return call.checkIdempotent ? checkIdempotent(call, result, bytes) : Error::success();
  }
  if (!call.output && bytes.size() != input.size())
    return badInput("output size {0} != input size {1}", bytes.size(), input.size());
  if (!call.output && Bytes(bytes) != input)
    return badInput("output content differs from input");
  std::puts("RESULT: SUCCESS");
  return Error::success();
}

Error run(const Invocation &call) {
  std::optional<InputFile> file = llvm::expectedToOptional(InputFile::open(call.input));
  if (!file)
    return badInput("fopen : {0}", call.input);
  StringRef text = asText(file->bytes());
  if (text.empty())
    return badInput("fread");
  Data input, result;
  TRY(require(amd_comgr_create_data(AMD_COMGR_DATA_KIND_EXECUTABLE, &input),
              "amd_comgr_create_data"));
  if (!call.zeroSize)
    TRY(require(amd_comgr_set_data(input, text.size(), text.data()), "amd_comgr_set_data"));

  amd_comgr_status_t status = rewrite(call, input, result);
  if (call.expectedStatus || status == AMD_COMGR_STATUS_ERROR_INVALID_ARGUMENT) {
    std::printf("RESULT: %s\n", nameOf(status));
    if (call.expectedStatus && StringRef(call.expectedStatus) != nameOf(status))
      return badInput("expected status {0}, saw {1}", call.expectedStatus, nameOf(status));
    return Error::success();
  }
  if (status != AMD_COMGR_STATUS_SUCCESS)
    return badInput("unexpected error status {0}", nameOf(status));
  return reportSuccess(call, file->bytes(), result);
}

int exitStatusOf(Error error) {
  if (!error)
    return 0;
  std::printf("FAILED: %s\n", takeFailure(std::move(error)).message().c_str());
  return 1;
}

} // namespace
} // namespace restep::comgr

int main(int argc, char **argv) {
  using namespace restep::comgr;
  // Verdicts and log lines are read together, in the order in which they happened.
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  if (argc < 2)
    return exitStatusOf(checkNullArguments());
  if (argc < 4)
    return exitStatusOf(restep::badInput("{0}", usage));
  Invocation call{argv[1], argv[2], argv[3]};
  if (const char *unknown = parseFlags({argv + 4, argv + argc}, call)) {
    std::fprintf(stderr, "error: unknown argument: %s\n", unknown);
    return 1;
  }
  return exitStatusOf(run(call));
}
