// What the back end will allow a function, worked out from its IR.
//
// Two attributes bound a function: a range of waves per SIMD and a range of workgroup sizes. The
// back end holds the first against the second and against the LDS in use, and the least number of
// waves that remains sets the function's register limit.
#pragma once

#include "target/occupancy.h"

#include <llvm/ADT/Twine.h>

namespace llvm {
class Function;
} // namespace llvm

namespace restep::passes {

inline constexpr unsigned flatSpace = 0, ldsSpace = 3, constantSpace = 4, privateSpace = 5;

/// Both ends are included.
struct Range {
  unsigned low = 0, high = 0;

  std::string text() const { return std::to_string(low) + "," + std::to_string(high); }
  auto operator<=>(const Range &) const = default;
};

enum class Bound { waves, groupSize };

const char *attributeName(Bound bound);
/// What a function has if it asks for nothing.
Range defaultRange(const llvm::Function &function, Bound bound);
/// The attribute as it is written, valid or not, if it is there and is made of numbers.
std::optional<Range> writtenRange(const llvm::Function &function, Bound bound);

occupancy::Gpu gpuOf(const llvm::Function &function);
bool isKernel(const llvm::Function &function);
bool hasArrays(const llvm::Function &function);
/// Whether its "target-features" turn `name` on or off, if they mention it.
std::optional<bool> featureOf(const llvm::Function &function, llvm::StringRef name);
/// Keeps LLVM's own promotion away from the arrays of `function`.
void forbidPromotion(llvm::Function &function);

struct LdsUse {
  uint32_t bytes = 0;
  /// With the variables of other kernels' callees, which the back end may pack beside its own.
  uint32_t bytesAtMost = 0;
  /// Why no LDS can be added, if so.
  const char *closed = nullptr;
};

LdsUse ldsUseOf(llvm::Function &kernel);

struct Limits {
  occupancy::Gpu gpu;
  Range groupSize, waves;
  /// Why the back end ignores the wave range that was asked for, if it does.
  std::string ignored;

  unsigned vgprs() const { return occupancy::vgprsAllowing(gpu, waves.low); }
};

Limits limitsOf(const llvm::Function &function, std::optional<Range> waves,
                std::optional<Range> groupSize, uint32_t ldsBytes);
/// From the function's own attributes.
Limits limitsOf(const llvm::Function &function, uint32_t ldsBytes = 0);

/// A generous guess at the VGPRs that the function would take if it had no limit.
unsigned estimateVgprs(const llvm::Function &function);

} // namespace restep::passes
