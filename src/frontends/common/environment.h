// Settings from environment variables: the only kind that a library loaded by others can take.
#pragma once

#include "rewriter/rewrite.h"

#include <llvm/ADT/StringExtras.h>

namespace restep::embed {

/// Empty if the variable is not set, or if the process has more privileges than its user.
std::string variable(const char *name);

/// Sets `value` to the choice that the variable names, in any letter case, if it is set.
template <typename T>
Error readChoice(const char *name, std::initializer_list<std::pair<StringRef, T>> choices,
                 T &value) {
  std::string text = variable(name);
  if (text.empty())
    return Error::success();
  for (const auto &[spelling, meaning] : choices) {
    if (spelling.equals_insensitive(text)) {
      value = meaning;
      return Error::success();
    }
  }
  return badInput("{0} is '{1}', but must be one of: {2}", name, text,
                  llvm::join(llvm::make_first_range(choices), ", "));
}

/// Reads a whole number, which may end in K, M or G for a power of 1024, if the variable is set.
Error readNumber(const char *name, uint64_t &value);

/// Reads a variable that is 0 or 1, if it is set.
Error readFlag(const char *name, bool &value);

/// Reads RESTEP_LAYOUT, if it is set.
Error readLayout(std::optional<rewrite::Layout> &layout);

} // namespace restep::embed
