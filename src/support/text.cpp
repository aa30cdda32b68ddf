#include "support/text.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/ConvertUTF.h>
#include <llvm/Support/FormatVariadic.h>
#include <llvm/Support/Unicode.h>

namespace restep {

std::string printable(llvm::StringRef text) {
  if (llvm::all_of(text, llvm::isPrint))
    return text.str();
  std::string result;
  const llvm::UTF8 *at = text.bytes_begin();
  while (at != text.bytes_end()) {
    const llvm::UTF8 *next = at;
    llvm::UTF32 point = 0;
    if (llvm::convertUTF8Sequence(&next, text.bytes_end(), &point, llvm::strictConversion) ==
            llvm::conversionOK &&
        llvm::sys::unicode::isPrintable(static_cast<int>(point))) {
      result.append(at, next);
      at = next;
    } else {
      result += llvm::formatv("\\x{0:x-2}", unsigned{*at++});
    }
  }
  return result;
}

std::string withDisplayNames(llvm::StringRef message) {
  std::string result;
  while (!message.empty()) {
    llvm::StringRef word = message.take_while([](char c) { return llvm::isAlnum(c) || c == '_'; });
    result += word.empty() ? message.take_front().str() : displayName(word);
    message = message.drop_front(std::max<size_t>(word.size(), 1));
  }
  return result;
}

} // namespace restep
