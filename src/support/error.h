// Errors that know their exit status.
//
// The code that finds a problem states its cause. Each caller that knows more of the place, such
// as the function or the file, adds it on the way out.
#pragma once

#include <llvm/Support/Error.h>
#include <llvm/Support/FormatVariadic.h>

#include <optional>
#include <string>

namespace restep {

using llvm::Error;
using llvm::Expected;

/// The exit statuses of the command line.
enum class Status { ok = 0, finding = 1, badInput = 2, refused = 3 };

/// The status of a run over several inputs: bad input outranks a refusal, which outranks a finding.
Status worse(Status first, Status second);

/// The instruction that a failure is about.
struct Place {
  std::string function; ///< The kernel or device function, as its symbol spells it.
  uint64_t offset = 0;  ///< From the start of `function`.
  std::string instruction;
  std::string rule;
};

struct Failure {
  Status status = Status::badInput;
  std::string cause;
  std::optional<Place> place;
  std::string context; ///< The file and the containers within it, outermost first.

  /// All of the above on one line. It may hold text from the input, so escape it for a terminal.
  std::string message() const;
  /// The same with C++ names demangled.
  std::string forPeople() const;
};

Error makeError(Failure failure);

/// Consumes `error`. One that LLVM made counts as bad input.
Failure takeFailure(Error error);

/// Says where `error` happened. Success passes through.
Error within(llvm::StringRef context, Error error);
Error atPlace(Place place, Error error);

/// Bad usage, or an input that cannot be read or makes no sense.
template <typename... Args> Error badInput(const char *format, Args &&...args) {
  return makeError({Status::badInput, llvm::formatv(format, std::forward<Args>(args)...).str()});
}

/// A valid input for which no safe answer was found.
template <typename... Args> Error refuse(const char *format, Args &&...args) {
  return makeError({Status::refused, llvm::formatv(format, std::forward<Args>(args)...).str()});
}

} // namespace restep

/// Returns from the caller if the Error `expression` is a failure.
#define TRY(expression)                                                                            \
  do {                                                                                             \
    if (::llvm::Error tried = (expression))                                                        \
      return tried;                                                                                \
  } while (false)

/// Moves the value of the Expected `expression` to `target`, or returns its error.
#define TRY_ASSIGN(target, expression) TRY_ASSIGN_VIA(TRY_NAME(__LINE__), target, expression)
#define TRY_NAME(line) TRY_PASTE(expected, line)
#define TRY_PASTE(prefix, line) prefix##line
// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define TRY_ASSIGN_VIA(name, target, expression)                                                   \
  auto name = (expression);                                                                        \
  if (!name)                                                                                       \
    return name.takeError();                                                                       \
  target = std::move(*name)
// NOLINTEND(bugprone-macro-parentheses)
