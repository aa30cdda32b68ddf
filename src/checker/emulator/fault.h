// Why a wave could not go on.
#pragma once

#include "support/error.h"

namespace restep::emulator {

enum class FaultKind : uint8_t {
  // Hazards: the emulator knows the intended result, but hardware might not give it.
  pendingLoad,
  replaySource,
  expertWait,
  lostBankSwitch,
  wmmaGap,
  brokenClause,
  unsafeFollower,
  lastVgpr,
  // The kernel is wrong.
  erratum, ///< A0 gets this wrong or lacks it.
  registerRange,
  badAddress,
  illegalInstruction,
  trap,
  deadlock,
  // The emulator cannot tell.
  unimplemented,
  stepLimit,
};

struct Fault {
  FaultKind kind;
  std::string cause;
  /// `rule` is set on A0, if that rule mends the fault. The rest is known only in a launch.
  Place place;

  Status status() const {
    return kind >= FaultKind::unimplemented ? Status::refused : Status::finding;
  }
  Failure failure() const { return {status(), cause, place}; }
};

} // namespace restep::emulator
