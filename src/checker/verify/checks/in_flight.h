// How long an instruction stays in flight, and which later instructions run into it.
#pragma once

#include "checker/verify/graph/program.h"

namespace restep::verify {

enum class Hazard : uint8_t {
  pendingLoad,    ///< A load owns its destination until it is waited for.
  replaySource,   ///< A memory instruction may be replayed until its address is translated.
  valuInFlight,   ///< Under expert scheduling, memory instructions do not wait for the VALU,
  sourceInFlight, ///< and nothing waits for them to read their sources.
  transcendental, ///< Its result and source are off limits for one VALU slot.
  scratchBase,    ///< A write of s102 or s103 disturbs a read of src_flat_scratch_base.
  lostBankSwitch, ///< s_set_vgpr_msb is dropped directly after a write of MODE.
};

/// The registers that one instruction puts at risk, in one way.
struct Flight {
  Hazard hazard;
  Accesses registers;
  /// The counter that says when the whole instruction is done, if any.
  std::optional<Counter> completion;
};

llvm::SmallVector<Flight, 3> flightsOf(const Node &node, Mode mode);

/// Calls `collide` for each instruction that can run into `flight` of `producer` on some path. A
/// bank switch runs into no one register, and gives registerCount. Code behind a pointer is taken
/// to start with waits for all but loads that it cannot know of, so the jump there runs into those.
using Collide = llvm::function_ref<void(const Node &consumer, Register name)>;
/// With `consumers`, it may leave out collisions with other instructions.
void findCollisions(const Program &program, const Node &producer, Mode mode, const Flight &flight,
                    Collide collide, const Bitmap *consumers = nullptr);

} // namespace restep::verify
