// Whether restep would rewrite what this machine loads onto an A0, and what would get in its way.
#pragma once

#include "frontends/hook/installation.h"
#include "frontends/hook/settings.h"

namespace restep::hook {

struct Coverage {
  enum class Verdict {
    noA0,
    covered,
    partly, ///< Through Comgr alone, where ROCr runs the original of whatever is refused.
    uncovered,
  };

  static Coverage of(ArrayRef<Gpu> gpus, ArrayRef<Candidate> candidates, const Settings &settings);

  Verdict verdict = Verdict::noA0;
  std::string remedy; ///< Empty unless an A0 is less than covered.
  std::vector<std::string> warnings;
};

/// ROCr then calls an A0 gfx1250-strict, and the hook leaves it alone.
bool renamesA0(const Settings &settings);

} // namespace restep::hook
