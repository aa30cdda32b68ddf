// The instructions that A0 gets wrong or lacks. Rules about timing are in hazards.h.
//
// This is a second statement of the rewriter's triggers, kept apart so that each checks the other.
#pragma once

#include "checker/emulator/semantics.h"

namespace restep::emulator {

struct Erratum {
  const char *rule;
  const char *cause;
  bool (*matches)(const mc::Instruction &);
  /// Whether a matching instruction goes wrong in this state.
  bool (*bites)(const Context &) = [](const Context &) { return true; };
};

const Erratum *findErratum(const mc::Instruction &instruction);

} // namespace restep::emulator
