// The --e5m3 option, which `rewrite`, `verify`, `diff` and `run` must read alike.
#pragma once

#include "frontends/cli/command.h"
#include "support/e5m3.h"

namespace restep::cli {

class E5m3Argument {
public:
  void declare(Arguments &arguments) {
    arguments
        .option("--e5m3", name, "How B0 packs negative and huge E5M3 values (default magnitude)")
        .oneOf({"magnitude", "clamp"});
  }
  E5m3Reading reading() const {
    return name == "clamp" ? E5m3Reading::clamp : E5m3Reading::magnitude;
  }

private:
  std::string name;
};

} // namespace restep::cli
