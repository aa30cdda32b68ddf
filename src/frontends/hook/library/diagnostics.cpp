#include "frontends/hook/library/diagnostics.h"

#include "frontends/common/guest.h"

#include <llvm/Support/Errno.h>
#include <llvm/Support/FileSystem.h>

#include <atomic>
#include <fcntl.h>
#include <unistd.h>

namespace restep::hook {
namespace {

constexpr unsigned maxDumps = 32;

std::string sourceId(Bytes object) {
  uint64_t fnv1a = 0xcbf29ce484222325;
  for (uint8_t byte : object)
    fnv1a = (fnv1a ^ byte) * 0x100000001b3;
  return llvm::formatv("{0:x-16}", fnv1a);
}

StringRef outcomeOf(const Translator::Result *result) {
  if (!result)
    return "output_copy_failed";
  if (result->translation->failure)
    return result->source == Source::rewriter ? "translation_failed" : "reused_failure";
  return result->source == Source::rewriter ? "translated" : "reused";
}

} // namespace

void printError(StringRef text) { embed::printLine("restep: ", text); }
void printWarning(StringRef text) { embed::printLine("restep: warning: ", text); }

void printSummary(Bytes object, const Translator::Result *result, hsa::Status status) {
  const Translation *translation = result ? result->translation.get() : nullptr;
  size_t outputBytes = 0;
  if (translation && !translation->failure)
    outputBytes = translation->output.empty() ? object.size() : translation->output.size();
  Status verdict = translation && translation->failure ? translation->failure->status : Status::ok;
  embed::printLine(
      "[hsa-hotswap-rj] ",
      llvm::formatv("eager translation source_id=fnv1a64:{0} input_revision=b0 output_revision=a0 "
                    "outcome={1} changed={2} input_bytes={3} output_bytes={4} "
                    "translation_status={5} status={6}",
                    sourceId(object), outcomeOf(result), translation ? translation->sites : 0,
                    object.size(), outputBytes, static_cast<int>(verdict),
                    static_cast<uint32_t>(status))
          .str());
}

void dumpRefused(Bytes object, const std::string &folder) {
  static std::atomic<unsigned> dumps = 0;
  if (dumps++ >= maxDumps)
    return;
  std::ignore = llvm::sys::fs::create_directories(folder);
  // The folder may be shared, so the name must be new.
  std::string path = folder + "/restep-refused-" + sourceId(object) + "-XXXXXX.hsaco";
  int descriptor = mkostemps(path.data(), std::strlen(".hsaco"), O_CLOEXEC);
  if (descriptor >= 0 && embed::writeAll(descriptor, object)) {
    printError("saved the refused object as " + path);
  } else {
    printWarning("cannot save the refused object in " + folder + ": " + llvm::sys::StrError());
    if (descriptor >= 0)
      unlink(path.c_str());
  }
  if (descriptor >= 0)
    close(descriptor);
}

} // namespace restep::hook
