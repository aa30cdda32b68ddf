#pragma once

namespace restep {

/// The two public readings of what B0 does with negative and overflowing E5M3 inputs.
enum class E5m3Reading {
  magnitude, ///< The sign is dropped. Overflow gives 0xFF, or 0xFE under MODE.FP16_OVFL.
  clamp,     ///< `neg` and `abs` apply, negatives give 0, and overflow always gives 0xFE.
};

} // namespace restep
