// The unsigned E5M3 format, which B0 converts in one instruction and A0 not at all.
//
// A code is a 5-bit exponent with bias 15 and a 3-bit mantissa; 0xFF is NaN. The sequences round
// once, and only with instructions that ignore MODE's rounding and denormal settings. They use no
// lane masks, since a device function may have no SGPR that its callers cannot be using.
#pragma once

#include "rewriter/edit/replacement.h"

namespace restep::rules {

Error unpackE5m3(Replacement &site);
Error packE5m3(Replacement &site);
Error packE5m3Stochastically(Replacement &site);

} // namespace restep::rules
