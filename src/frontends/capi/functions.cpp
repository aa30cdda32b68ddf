// The functions of restep/restep.h.

#include "driver/report/file_json.h"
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
                      llvm::function_ref<Error(const rewrite::Options &, Result &)> body) noexcept {
  restep_result *response = embed::guarded(
      [&]() -> restep_result * {
        auto result = std::make_unique<Result>();
        Expected<rewrite::Options> options = capi::readOptions(given);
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

} // namespace

restep_status restep_check(const void *input, size_t size, const restep_options *given,
                           restep_result **destination) {
  return respond(given, destination, [&](const rewrite::Options &options, Result &result) -> Error {
    ByteVector storage;
    TRY_ASSIGN(Bytes bytes, bytesAt(input, size, storage));
    driver::FileReport file = driver::checkBytes({bytes}, {options});
    result.describe(file);
    result.setJson([&](llvm::raw_ostream &out) { report::writeCheckJson(out, file); });
    return Error::success();
  });
}

restep_status restep_rewrite(const void *input, size_t size, const restep_options *given,
                             restep_result **destination) {
  return respond(given, destination, [&](const rewrite::Options &options, Result &result) -> Error {
    ByteVector storage;
    TRY_ASSIGN(Bytes bytes, bytesAt(input, size, storage));
    driver::RewrittenFile file = driver::rewriteBytes({bytes}, {options});
    result.describe(file.report);
    result.setJson([&](llvm::raw_ostream &out) { report::writeRewriteJson(out, file.report); });
    if (result.status == RESTEP_OK)
      result.setOutput(file.output ? file.output->toBytes(options.jobs) : bytes.vec());
    return Error::success();
  });
}

restep_status restep_verify(const void *input, size_t inputSize, const void *output,
                            size_t outputSize, const restep_options *given,
                            restep_result **destination) {
  return respond(given, destination, [&](const rewrite::Options &options, Result &result) -> Error {
    ByteVector inputStorage, outputStorage;
    TRY_ASSIGN(Bytes before, bytesAt(input, inputSize, inputStorage));
    TRY_ASSIGN(Bytes after, bytesAt(output, outputSize, outputStorage));
    driver::VerifiedFile file = driver::verifyBytes({before}, after, {options.e5m3, options.jobs});
    result.describe(file);
    result.setJson([&](llvm::raw_ostream &out) { report::writeVerifyJson(out, file); });
    return Error::success();
  });
}

void restep_free(restep_result *result) {
  if (result != &outOfMemory)
    delete static_cast<Result *>(result);
}

const char *restep_version() { return RESTEP_VERSION; }
