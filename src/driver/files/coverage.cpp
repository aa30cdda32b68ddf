#include "driver/files/coverage.h"

namespace restep::driver {

void LeftOut::add(ArrayRef<containers::Unexamined> parts) {
  using Kind = containers::Unexamined::Kind;
  for (const containers::Unexamined &part : parts)
    ++(part.kind == Kind::link ? links : part.kind == Kind::excluded ? excluded : unopened);
}

std::string LeftOut::text() const {
  std::string text;
  auto add = [&](size_t count, StringRef noun, StringRef more = "") {
    if (count)
      text += llvm::formatv("{0}{1:N} {2}{3}{4}", text.empty() ? "" : ", ", count, noun,
                            count == 1 ? "" : "s", more);
  };
  add(unopened, "part", " that could not be opened");
  add(links, "link", " not followed");
  add(excluded, "excluded path");
  add(backups, "backup");
  return text;
}

std::optional<Failure> LeftOut::strictFailure() const {
  if (unopened || links)
    return Failure{Status::refused, "--strict: left out " + LeftOut{unopened, links}.text()};
  if (!foundCode)
    return Failure{Status::refused, "--strict: no gfx1250 code was found"};
  return std::nullopt;
}

} // namespace restep::driver
