// Choosing, for each kernel, between our code and clang's.
//
// The array pass has to guess what registers and waves a kernel will end up with. So both versions
// are compiled and measured, and ours is kept only if it has no fewer waves and no more scratch. A
// kernel with arrays that loses, has scratch or is short of registers gets a second pass, under a
// few other strategies. What is put together from the winners is measured once more, since kernels
// share callees and LDS.
//
// All of this draws on a budget that follows the size of clang's version. It counts work and not
// time, so that a build repeats.
#pragma once

#include "compile/backend/codegen.h"

namespace restep::compiler {

/// Both modules are optimised, `ours` up to the array pass. `clangs` is used up. `clangsWork` is
/// what clang itself would spend on generating code.
Candidate runContest(const Job &job, llvm::TargetMachine &machine, CodeGenerator &generator,
                     const llvm::Module &ours, llvm::Module &clangs, uint64_t clangsWork);

} // namespace restep::compiler
