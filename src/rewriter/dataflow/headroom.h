// Room to grow: registers and private memory that no caller of a function can be using.
//
// A device function runs in the allocation of whichever kernel called it. So a fresh register lies
// above those of every kernel that can reach the function, and all of those kernels then grow.
#pragma once

#include "rewriter/program.h"

#include <mutex>

namespace restep::analysis {

/// Counts of VGPRs and of s0 upwards, and bytes of private memory.
struct Resources {
  /// Returns whether anything grew.
  bool cover(const Resources &other);

  unsigned vgprs = 0, sgprs = 0, scratchBytes = 0;
  bool vcc = false;
};

struct Headroom {
  Resources used;
  unsigned vgprsAtMost = isa::vgprCount; ///< With which every kernel still launches.
  bool hasKernel = false, hasOutsideCaller = false, hasDynamicStack = false;

  bool isKnown() const { return hasKernel && !hasOutsideCaller; }
  /// No kernel of this linked object can get to the function, and the loader binds none of another.
  /// It may take what the calling convention lets a callee overwrite.
  bool isUncalled() const { return !hasKernel && !hasOutsideCaller; }
  /// Whether registers above `used` may be taken.
  bool allows(const isa::Operand &fresh) const;
};

/// Answers on demand, since it has to decode all the code connected to a function. Thread-safe.
class Headrooms {
public:
  explicit Headrooms(const Program &program) : program(program) {}

  Headroom of(uint32_t function);
  /// Nothing if no function connected to this one has asked.
  std::optional<Headroom> ifSolved(uint32_t function);

private:
  void solveAround(uint32_t function);

  const Program &program;
  std::mutex mutex;
  std::vector<bool> solved;
  std::vector<Resources> named; ///< By each function and all that it calls.
  std::vector<Headroom> rooms;
};

/// Raises each function's needs to cover those of all that it calls.
void passToCallers(const Functions &functions, std::vector<Resources> &needs,
                   std::vector<uint32_t> changed);

/// The VGPRs that a kernel declares.
unsigned declaredVgprs(const object::Kernel &kernel);
/// Its waves per SIMD with this many VGPRs.
unsigned wavesOf(const object::Kernel &kernel, unsigned vgprs);

} // namespace restep::analysis
