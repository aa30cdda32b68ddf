// Room to grow: the one place that decides how many registers, and how much private memory, a
// kernel may come to have.
//
// A device function runs in the allocation of whichever kernel called it. So a fresh register lies
// above those of every kernel that can reach the function, and all of those kernels then grow. A
// kernel with an unproved call can reach any open function that fits in its allocation.
#pragma once

#include "formats/elf/writer.h"
#include "rewriter/program.h"

#include <mutex>

namespace restep::analysis {

/// Counts of VGPRs and of s0 upwards, and bytes of private memory.
struct Resources {
  /// Returns whether anything grew.
  bool cover(const Resources &other);

  unsigned vgprs = 0, sgprs = 0, scratchBytes = 0;
  unsigned stackBytes = 0; ///< Above the stack pointer, and so on top of all else.
  bool vcc = false;
};

/// What the callers of a function leave open to it.
struct Headroom {
  /// Returns whether anything changed.
  bool cover(const Headroom &caller);
  bool operator==(const Headroom &) const = default;

  bool isKnown() const { return hasKernel && !hasOutsideCaller; }
  /// No kernel of this linked object can get to the function, and the loader binds none of another.
  bool isUnreachable() const { return !hasKernel && !hasOutsideCaller; }
  /// Whether every caller is held to the calling convention. Those in a kernel of this object are
  /// only if it says so by declaring a dynamic stack, or if they call what LLVM made for export.
  bool followsConvention() const {
    return !hasKernel || hasDynamicStack || (hasOutsideCaller && isCompiled);
  }

  unsigned vgprsAtMost = isa::vgprCount;       ///< With which every kernel still launches.
  unsigned vgprsKeepingWaves = isa::vgprCount; ///< With which none loses a wave.
  bool hasKernel = false, hasOutsideCaller = false, hasDynamicStack = false;
  bool isCalledUnproved = false;
  bool isCompiled = false; ///< Of the function itself.
};

/// The registers that a function's own instructions name, and those that they write.
struct NamedRegisters {
  NamedRegisters(const Program &program, const Function &function);

  /// With `reach`, also whatever an index may lead to.
  Resources counts(bool reach) const;

  isa::RegisterSet named, written, reached;
  unsigned leastVgprs = 0;    ///< The VGPRs that it names, if every unknown bank is the first.
  unsigned compiledReach = 0; ///< The VGPRs that a compiler could be indexing.
};

/// Thread-safe. It decodes code only on demand.
class Headrooms {
public:
  /// With `keepsSizes`, no kernel may lose a wave or need more private memory.
  Headrooms(const Program &program, bool keepsSizes) : keepsSizes(keepsSizes), program(program) {}

  Headroom of(uint32_t function);
  /// What may be in use while the function runs. This decodes all the code connected to it.
  Resources usedAround(uint32_t function);

  /// Passes each function's needs on to its callers, and raises the kernels' counts to cover them.
  Error declare(std::vector<Resources> &needs, object::ObjectChanges &changes,
                std::vector<std::string> &warnings);

  const bool keepsSizes;

private:
  /// One item for each size of allocation.
  template <typename T> using ByAllocation = std::array<T, isa::vgprCount / 16 + 1>;

  struct Node {
    Headroom room;
    std::optional<Resources> own, used; ///< `own` leaves out what an index may lead to.
    Resources named;                    ///< By it and all that it calls.
    unsigned leastVgprs = 0, compiledReach = 0;
    bool reachesUnproved = false;
  };

  void findLimits();
  void forEachKernel(auto visit) const;
  /// The node, with what the function's own instructions name.
  const Node &decoded(uint32_t function);
  unsigned granulesOf(uint32_t function) {
    return llvm::divideCeil(decoded(function).leastVgprs, 16);
  }
  const Resources &namedByOpenFunctions();
  void findUsedAround(uint32_t function);
  Resources usedBy(const object::Kernel &kernel, uint32_t function) const;
  unsigned sgprCountFor(const Resources &needs, unsigned declared, uint32_t function);

  const Program &program;
  std::recursive_mutex mutex;
  std::vector<Node> nodes;
  /// Of the kernels with unproved calls that have at least that allocation.
  ByAllocation<Headroom> unprovedRooms;
  std::optional<ByAllocation<Resources>> unprovedUse;
  std::optional<Resources> openNamed;
};

/// The VGPRs that a kernel declares.
unsigned declaredVgprs(const object::Kernel &kernel);
/// Its waves per SIMD with this many VGPRs.
unsigned wavesOf(const object::Kernel &kernel, unsigned vgprs);

} // namespace restep::analysis
