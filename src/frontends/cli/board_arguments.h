// The options that `run --device` and `selftest` share.
#pragma once

#include "driver/device/board.h"
#include "frontends/cli/command.h"
#include "frontends/hook/installation.h"

#include <llvm/ADT/StringExtras.h>

#include <cmath>

namespace restep::cli {

/// A finite number that is not negative.
inline Expected<double> parseAmount(StringRef option, StringRef text) {
  if (double value = 0; llvm::to_float(text, value) && std::isfinite(value) && value >= 0)
    return value;
  return badInput("{0} takes a number that is not negative, but got '{1}'", option, text);
}

class BoardArguments {
public:
  explicit BoardArguments(const char *defaultSeconds) : defaultSeconds(defaultSeconds) {}

  void declare(Arguments &arguments) {
    arguments.option("--rocr", rocr, "The libhsa-runtime64.so to use, such as PyTorch's own")
        .valueName("FILE");
    arguments
        .option("--timeout", seconds,
                "Give up on a kernel on the GPU after this long (default " + defaultSeconds + ")")
        .valueName("SECONDS");
  }

  bool anyGiven() const { return !rocr.empty() || !seconds.empty(); }

  Expected<device::Seconds> timeLimit() const {
    TRY_ASSIGN(double limit, parseAmount("--timeout", seconds.empty() ? defaultSeconds : seconds));
    return device::Seconds(limit);
  }

  /// The bare name leaves the last word to the dynamic linker, whose error says what is missing.
  std::string rocrPath() const {
    if (rocr.empty())
      return hook::findRocr().value_or("libhsa-runtime64.so.1");
    return StringRef(rocr).contains('/') ? rocr : "./" + rocr;
  }

private:
  std::string defaultSeconds, rocr, seconds;
};

} // namespace restep::cli
