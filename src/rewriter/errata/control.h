// Scalar and control instructions: MODE writes, the cluster barrier, long jumps and kernel entry.
#pragma once

#include "rewriter/edit/replacement.h"

namespace restep::rules {

constexpr unsigned nopsBeforeModeWrite = 2;
constexpr uint32_t clusterBarrier = -3;

/// How many of the v_nop that a MODE write needs stand directly before `at`, on every path.
unsigned nopsBefore(const analysis::Program &program, Pos at);
Error padModeWrite(Replacement &site);

/// Whether every path to `at` has waited for address translation since its last memory access.
bool followsTranslationWait(const analysis::Program &program, Pos at);
Error drainBeforeSleep(Replacement &site);

Error dropIsFirst(Replacement &site);
Error replaceAddPc(Replacement &site);

bool hasPrologue(const analysis::Program &program, analysis::BlockId entry);
/// The prologue of one LLVM version, which prefetches from wherever v[0:1] happens to point.
bool hasNullBasePrologue(const analysis::Program &program, const isa::Inst &prefetch, Pos at);
Error addPrologue(Replacement &site);

} // namespace restep::rules
