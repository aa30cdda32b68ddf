// Working round a fault in LLVM 22's back end for gfx12.5.
//
// Code reaches the VGPRs beyond v255 by switching banks. LLVM hoists a switch that follows a
// barrier above it, and one instruction too far, which then uses the wrong registers. Whether there
// are any switches is known only once code has been generated, so such code is generated twice.
#pragma once

#include "compile/backend/job.h"

namespace restep::compiler {

bool hasBarriers(llvm::Module &module);

/// Whether `output`, which was generated from `module`, may switch banks.
bool maySwitchBanks(const llvm::Module &module, llvm::StringRef output, Emit kind);

/// Puts an `s_nop` after each barrier, and lets nothing come between the two.
void isolateBarriers(llvm::Module &module);

} // namespace restep::compiler
