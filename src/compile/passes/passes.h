// restep's two IR passes, and the pipelines that they run in. It needs none of LLVM's IR headers.
#pragma once

#include <llvm/ADT/StringMap.h>

#include <vector>

namespace llvm {
class Function;
class Module;
class PassBuilder;
class TargetMachine;
template <typename Unit, typename... Extra> class AnalysisManager;
} // namespace llvm

namespace restep::passes {

/// The names of the passes, in a pipeline and in their remarks.
inline constexpr const char *boundsPass = "restep-occupancy-bounds";
inline constexpr const char *arraysPass = "restep-private-arrays";
inline constexpr const char *workaroundsPass = "restep-workarounds";

/// Gives each function the wave and workgroup ranges of the kernels that call it. With `clone`, a
/// callee is first copied for kernels that would lose waves or spill by sharing it. Returns
/// whether anything changed.
bool propagateBounds(llvm::Module &module, bool clone);

enum class Place { automatic, lds, scratch };

/// How to treat one kernel's arrays, once it has been compiled and measured.
struct Strategy {
  enum class Order { byCost, registersFirst, ldsFirst } order = Order::byCost;
  /// Which arrays registers may take. A simple one is small, of one type and indexed directly.
  enum class Registers { any, simple, none } registers = Registers::any;
  /// The waves that it has to keep, or 0. LDS that more waves would have needed is free.
  unsigned waves = 0;
};

struct ArrayOptions {
  Place place = Place::automatic;
  /// Leave scalar variables where they are, and do not tidy the generated code.
  bool unoptimised = false;
  llvm::StringMap<Strategy> strategies; ///< By kernel.
  /// Mark functions so that the back end's own promotion leaves their arrays alone.
  bool excludeLlvm = true;
};

/// Moves private arrays to registers or LDS. Returns the functions that changed.
std::vector<llvm::Function *> placeArrays(llvm::Module &module,
                                          llvm::AnalysisManager<llvm::Function> &analyses,
                                          const ArrayOptions &options);

/// Teaches `builder` the names of both passes, and adds them to its default pipelines.
void registerPasses(llvm::PassBuilder &builder, Place place);

/// Runs LLVM's pipeline for `level`. Unless `asClang`, it has the bounds pass and no promotion of
/// arrays, and at level 0 nothing else. Returns whether that may have made a difference.
bool optimise(llvm::Module &module, llvm::TargetMachine &machine, unsigned level, bool asClang);

/// Runs the array pass, which follows `optimise`.
void runArrayPass(llvm::Module &module, llvm::TargetMachine &machine, const ArrayOptions &options);

void runWorkarounds(llvm::Module &module, llvm::TargetMachine &machine);

} // namespace restep::passes
