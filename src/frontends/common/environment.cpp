#include "frontends/common/environment.h"

#include <cstdlib>

namespace restep::embed {

std::string variable(const char *name) {
  const char *value = secure_getenv(name);
  return value ? value : "";
}

Error readNumber(const char *name, uint64_t &value) {
  std::string text = variable(name);
  if (text.empty())
    return Error::success();
  size_t suffix = StringRef("KMG").find_insensitive(text.back());
  unsigned shift = suffix == StringRef::npos ? 0 : 10 * (suffix + 1);
  uint64_t number = 0;
  if (StringRef(text).drop_back(shift ? 1 : 0).getAsInteger(10, number) ||
      number > UINT64_MAX >> shift)
    return badInput("{0} is '{1}', but must be a whole number", name, text);
  value = number << shift;
  return Error::success();
}

Error readFlag(const char *name, bool &value) {
  return readChoice(name, {{"0", false}, {"1", true}}, value);
}

Error readLayout(std::optional<rewrite::Layout> &layout) {
  using enum rewrite::Layout;
  return readChoice("RESTEP_LAYOUT",
                    {{"auto", std::nullopt}, {"relocate", relocate}, {"preserve", preserve}},
                    layout);
}

} // namespace restep::embed
