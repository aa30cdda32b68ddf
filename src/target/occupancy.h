// How many waves of a kernel a SIMD can hold at once.
//
// A wave needs a slot and its registers on one SIMD. A workgroup needs its LDS and a barrier on one
// compute unit, and all of its waves there together. Whichever runs out first sets the occupancy.
// `inspect`, the compiler's passes and the rewriter all ask this one model.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace restep::occupancy {

/// What a compute unit has to share out. In WGP mode the unit is the workgroup processor.
struct Gpu {
  unsigned generation = 0; ///< The major version: 9 for gfx942, 12 for gfx1250.
  unsigned waveSize = 0;
  unsigned simds = 0, barriers = 0;
  unsigned waveSlots = 0; ///< Per SIMD.
  unsigned vgprFile = 0;  ///< Per SIMD and lane.
  unsigned vgprGranule = 0;
  unsigned addressableVgprs = 0; ///< Per wave, with any accumulation registers of the same file.
  uint32_t ldsPerGroup = 0, ldsPool = 0;
};

inline constexpr Gpu gfx1250{.generation = 12,
                             .waveSize = 32,
                             .simds = 4,
                             .barriers = 16,
                             .waveSlots = 16,
                             .vgprFile = 1024,
                             .vgprGranule = 16,
                             .addressableVgprs = 1024,
                             .ldsPerGroup = 320 * 1024,
                             .ldsPool = 320 * 1024};

/// The choices that a kernel has from gfx10 on. A GPU without the choice ignores it.
struct Mode {
  bool wave64 = false, cuMode = false;
};

/// `name` is a canonical processor name, such as "gfx90a" or "gfx11-generic".
std::optional<Gpu> findGpu(std::string_view name, Mode mode = {});

struct Usage {
  unsigned vgprs = 0;
  unsigned sgprs = 0; ///< With VCC and the other reserved ones. They limit only before gfx10.
  uint32_t ldsBytes = 0;
  unsigned workgroupSize = 0; ///< The largest, in work-items. 0 means 1024.
};

enum class Limit { waveSlots, vgprs, sgprs, lds, barriers, workgroupSize };
std::string_view nameOf(Limit limit);

struct Occupancy {
  unsigned waves = 0; ///< Per SIMD; at least 1.
  Limit limit = Limit::waveSlots;
};

Occupancy occupancyOf(const Gpu &gpu, const Usage &usage);

/// The waves that each SIMD must hold for one workgroup of this size to launch.
unsigned wavesToLaunch(const Gpu &gpu, unsigned workgroupSize);

/// The most VGPRs that a wave can have while `waves` of them share a SIMD.
unsigned vgprsAllowing(const Gpu &gpu, unsigned waves);

/// The most LDS that a workgroup can have while each SIMD holds `waves`.
uint32_t ldsAllowing(const Gpu &gpu, unsigned workgroupSize, unsigned waves);

/// The most VGPRs that a kernel may grow to: its largest workgroup still launches or, if it never
/// did, no wave is lost.
unsigned vgprGrowthLimit(const Gpu &gpu, const Usage &usage);

} // namespace restep::occupancy
