// LLVM's calling convention for device functions: all that a caller we cannot see has promised.
#pragma once

#include "rewriter/isa/registers.h"

namespace restep::analysis::convention {

constexpr unsigned returnAddress = 30, stackPointer = 32;
/// No SGPR from here on carries an argument, and none at all a result.
constexpr unsigned firstPrivateSgpr = 34;
/// Arguments and results pass through the VGPRs below this, so every caller has that many.
constexpr unsigned argumentVgprs = 32;
/// Callers pass the work-item ids in the last of those, so it holds a result only if it is written.
constexpr isa::Operand workItemIds = isa::vgpr(argumentVgprs - 1);

/// The VGPRs that exist in whichever kernel calls a function that names this many.
constexpr unsigned certainVgprs(unsigned named) {
  return (std::max(named, argumentVgprs) + 15) / 16 * 16;
}

/// The registers that carry nothing in or out, and that a callee need not save. Above the argument
/// registers, groups of eight of them alternate with groups that it must save.
inline const isa::RegisterSet &temporaries() {
  static const isa::RegisterSet set = [] {
    isa::RegisterSet all;
    for (unsigned first = 40; first < 96; first += 16)
      all.add(isa::sgpr(first, 8));
    for (unsigned first = argumentVgprs; first < isa::vgprCount; first += 16)
      all.add(isa::vgpr(first, 8));
    all.add(isa::vcc);
    return all;
  }();
  return set;
}

} // namespace restep::analysis::convention
