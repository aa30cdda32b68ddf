// The functions of restep/restep.h.

#include "driver/files/paths.h"
#include "driver/report/file_json.h"
#include "driver/report/listing.h"
#include "frontends/capi/launch.h"
#include "frontends/capi/options.h"
#include "frontends/capi/result.h"
#include "frontends/common/guest.h"

using namespace restep;
using capi::Result;

namespace {

/// Handed out when not even a result can be made.
restep_result outOfMemory = {
    .status = RESTEP_OUT_OF_MEMORY, .message = "out of memory", .json = ""};

restep_result *internalError(const char *what) noexcept {
  try {
    auto result = std::make_unique<Result>();
    result->fail({.cause = std::string("internal error: ") + what});
    result->status = RESTEP_INTERNAL_ERROR;
    return result.release();
  } catch (...) {
    return &outOfMemory;
  }
}

/// Runs `body` with the caller's options, and turns any way in which it can end into a result.
restep_status respond(const restep_options *given, restep_result **destination,
                      llvm::function_ref<Error(const capi::Options &, Result &)> body) noexcept {
  restep_result *response = embed::guarded(
      [&]() -> restep_result * {
        auto result = std::make_unique<Result>();
        Expected<capi::Options> options = capi::readOptions(given);
        if (Error error = options ? body(*options, *result) : options.takeError())
          result->fail(takeFailure(std::move(error)));
        return result.release();
      },
      [](bool noMemory, const char *what) {
        return noMemory ? &outOfMemory : internalError(what);
      });
  restep_status status = response->status;
  if (destination)
    *destination = response;
  else
    restep_free(response);
  return status;
}

/// The caller's bytes, or a copy in `storage` if they are not aligned as LLVM's readers need.
Expected<Bytes> bytesAt(const void *data, size_t size, ByteVector &storage) {
  if (!data && size)
    return badInput("the pointer to {0} bytes is null", size);
  Bytes bytes(static_cast<const uint8_t *>(data), size);
  if (reinterpret_cast<uintptr_t>(data) % alignof(uint64_t) == 0)
    return bytes;
  return storage = bytes.vec();
}

template <typename File> driver::Reports<File> alone(File file) {
  driver::Reports<File> reports{.filesRead = 1, .isOneFile = true};
  reports.files.push_back(std::move(file));
  return reports;
}

template <typename File>
Error answer(Result &result, const driver::Reports<File> &reports,
             void (*writeJson)(llvm::raw_ostream &, ArrayRef<File>, const driver::Coverage &)) {
  result.describe(reports);
  result.setJson([&](llvm::raw_ostream &out) { writeJson(out, reports.files, reports.coverage); });
  return Error::success();
}

verify::Options forVerifying(const capi::Options &options) {
  return {options.file.rewrite.e5m3, options.file.rewrite.jobs};
}

/// On the command line, "-" is a standard stream.
Expected<std::string> pathAt(const char *path) {
  if (!path)
    return badInput("a path is null");
  return StringRef(path) == "-" ? "./-" : path;
}

} // namespace

restep_status restep_check(const void *input, size_t size, const restep_options *given,
                           restep_result **destination) {
  return respond(given, destination, [&](const capi::Options &options, Result &result) -> Error {
    ByteVector storage;
    TRY_ASSIGN(Bytes bytes, bytesAt(input, size, storage));
    return answer(result, alone(driver::checkBytes({bytes}, options.file)), report::writeCheckJson);
  });
}

restep_status restep_rewrite(const void *input, size_t size, const restep_options *given,
                             restep_result **destination) {
  return respond(given, destination, [&](const capi::Options &options, Result &result) -> Error {
    ByteVector storage;
    TRY_ASSIGN(Bytes bytes, bytesAt(input, size, storage));
    driver::RewrittenFile file = driver::rewriteBytes({bytes}, options.file);
    TRY(answer(result, alone(std::move(file.report)), report::writeRewriteJson));
    if (result.status == RESTEP_OK)
      result.setOutput(file.output ? file.output->toBytes(options.file.rewrite.jobs) : bytes.vec());
    return Error::success();
  });
}

restep_status restep_verify(const void *input, size_t inputSize, const void *output,
                            size_t outputSize, const restep_options *given,
                            restep_result **destination) {
  return respond(given, destination, [&](const capi::Options &options, Result &result) -> Error {
    ByteVector inputStorage, outputStorage;
    TRY_ASSIGN(Bytes before, bytesAt(input, inputSize, inputStorage));
    TRY_ASSIGN(Bytes after, bytesAt(output, outputSize, outputStorage));
    return answer(result, alone(driver::verifyBytes({before}, after, forVerifying(options))),
                  report::writeVerifyJson);
  });
}

restep_status restep_check_path(const char *input, const restep_options *given,
                                restep_result **destination) {
  return respond(given, destination, [&](const capi::Options &options, Result &result) -> Error {
    TRY_ASSIGN(std::string path, pathAt(input));
    driver::Options listing = options.file;
    listing.describeSites = report::describeSites;
    return answer(result, driver::checkPaths(path, listing, options.tree), report::writeCheckJson);
  });
}

restep_status restep_rewrite_path(const char *input, const char *output,
                                  const restep_options *given, restep_result **destination) {
  return respond(given, destination, [&](const capi::Options &options, Result &result) -> Error {
    driver::RewriteRequest request{.originalsFolder = options.originalsFolder};
    TRY_ASSIGN(request.input, pathAt(input));
    if (output && !request.originalsFolder.empty())
      return badInput("options.keep_originals is for a rewrite in place");
    if (output) {
      TRY_ASSIGN(request.output, pathAt(output));
    }
    TRY_ASSIGN(auto reports, driver::rewritePath(request, options.file, options.tree));
    return answer(result, reports, report::writeRewriteJson);
  });
}

restep_status restep_verify_path(const char *input, const char *output, const restep_options *given,
                                 restep_result **destination) {
  return respond(given, destination, [&](const capi::Options &options, Result &result) -> Error {
    TRY_ASSIGN(std::string before, pathAt(input));
    TRY_ASSIGN(std::string after, pathAt(output));
    TRY_ASSIGN(auto reports,
               driver::verifyPaths(before, after, forVerifying(options), options.tree));
    return answer(result, reports, report::writeVerifyJson);
  });
}

restep_status restep_run(const void *input, size_t size, const restep_launch *launch,
                         restep_result **destination) {
  return respond(nullptr, destination, [&](const capi::Options &, Result &result) -> Error {
    ByteVector storage;
    TRY_ASSIGN(Bytes bytes, bytesAt(input, size, storage));
    TRY_ASSIGN(result.steps, capi::run(bytes, launch));
    result.conclude(llvm::formatv("ran {0} wave instructions", result.steps));
    return Error::success();
  });
}

void restep_free(restep_result *result) {
  if (result != &outOfMemory)
    delete static_cast<Result *>(result);
}

const char *restep_version() { return RESTEP_VERSION; }
