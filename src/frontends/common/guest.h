// Good manners for code that runs inside someone else's process.
//
// The hook, the C API and the Comgr library must not end their host, let an exception into its C
// frames, or depend on objects that its exit has already destroyed.
#pragma once

#include "support/bytes.h"

#include <new>
#include <string>

namespace restep::embed {

/// Makes our private copy of LLVM throw where it would abort.
void throwInsteadOfAborting();

/// Returns what `body` does. If it throws, returns `recover(outOfMemory, what)`.
template <typename Body, typename Recover> auto guarded(Body body, Recover recover) noexcept {
  try {
    throwInsteadOfAborting();
    return body();
  } catch (const std::bad_alloc &) {
    return recover(true, "out of memory");
  } catch (const std::exception &exception) {
    return recover(false, exception.what());
  } catch (...) {
    return recover(false, "unknown exception");
  }
}

/// Writes `prefix`, `text` made printable, and a newline to standard error, all at once.
void printLine(StringRef prefix, StringRef text) noexcept;

/// Retries after a signal or a short write. Returns false, with errno set, if it cannot go on.
/// Neither a closed pipe nor a limit on file size ends the process.
bool writeAll(int descriptor, Bytes bytes) noexcept;

} // namespace restep::embed
