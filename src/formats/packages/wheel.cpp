#include "formats/packages/wheel.h"

#include "formats/packages/digest.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Base64.h>
#include <llvm/Support/FormatVariadic.h>

namespace restep::packages {
namespace {

/// Reads one field of a row of CSV, and leaves `text` at the comma or line end that follows it.
std::string takeField(StringRef &text) {
  std::string field;
  for (bool quoted = false; !text.empty(); text = text.drop_front()) {
    if (!quoted && StringRef(",\r\n").contains(text.front()))
      break;
    if (text.front() != '"' || (quoted && text.starts_with("\"\"") && text.consume_front("\"")))
      field += text.front();
    else
      quoted = !quoted;
  }
  return field;
}

} // namespace

bool isWheelRecord(StringRef path) {
  return path.ends_with(".dist-info/RECORD") && path.count('/') == 1;
}

std::string recordFieldsOf(Bytes contents) {
  // Base64 in its form for URLs, without padding.
  std::string hash = llvm::encodeBase64(llvm::fromHex(sha256Of(contents)));
  llvm::replace(hash, '+', '-');
  llvm::replace(hash, '/', '_');
  return llvm::formatv("sha256={0},{1}", StringRef(hash).rtrim('='), contents.size());
}

std::string updateRecord(StringRef record, const llvm::StringMap<std::string> &fields) {
  std::string updated;
  auto isLineEnd = [](char c) { return c == '\r' || c == '\n'; };
  for (StringRef rest = record; !rest.empty();) {
    const char *start = rest.begin();
    if (updated.empty())
      rest.consume_front("\xef\xbb\xbf");
    auto found = fields.find(takeField(rest));
    updated.append(start, rest.begin());
    StringRef old = rest.take_until(isLineEnd);
    StringRef lineEnd = rest.drop_front(old.size()).take_while(isLineEnd);
    updated += found == fields.end() ? old.str() : "," + found->second;
    updated += lineEnd;
    rest = rest.drop_front(old.size() + lineEnd.size());
  }
  return updated;
}

} // namespace restep::packages
