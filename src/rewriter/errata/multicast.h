// What cluster and tensor loads share: a 16-bit multicast mask, which must be zero on A0.
#pragma once

#include "rewriter/errata/erratum.h"

namespace restep::errata {

/// The SGPR whose low half is the mask.
Operand maskOf(const Inst &load);

/// Whether the write at `at` leaves a mask zero.
using ClearTest = bool (*)(const analysis::Text &text, Pos at);
bool clearsMask(const analysis::Text &text, Pos at);

/// Drops the loads whose masks are already cleared, by code that no branch can bypass.
void keepUncleared(const analysis::Program &program, std::vector<Pos> &loads, ClearTest clears);

/// Runs a tensor load after `clear(site, mask)`, and restores the mask if it is live.
Error withTensorMask(Replacement &site, void (*clear)(Replacement &, const Operand &mask));

} // namespace restep::errata
