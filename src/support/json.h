// Reading JSON that somebody else wrote.
#pragma once

#include "support/error.h"

#include <llvm/Support/JSON.h>

namespace restep {

/// LLVM's parser recurses without bound, so text that is nested too deeply never reaches it.
inline Expected<llvm::json::Value> parseJson(llvm::StringRef text) {
  constexpr int deepest = 100;
  text.consume_front("\xef\xbb\xbf");
  int depth = 0;
  bool inString = false;
  for (size_t at = 0; at < text.size(); ++at) {
    char c = text[at];
    if (inString && c == '\\')
      ++at;
    else if (c == '"')
      inString = !inString;
    else if (!inString)
      depth += (c == '[' || c == '{') - (c == ']' || c == '}');
    if (depth > deepest)
      return badInput("the JSON is nested more than {0} deep", deepest);
  }
  return llvm::json::parse(text);
}

} // namespace restep
