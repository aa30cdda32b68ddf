// The target machine that a job asks for.

#include "compile/backend/job.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Target/TargetMachine.h>

using namespace llvm;

namespace restep::compiler {

std::unique_ptr<TargetMachine> makeMachine(const Job &job, StringRef ownTriple) {
  if (!ownTriple.empty() && !Triple(ownTriple).isAMDGCN())
    fail("it was made for " + ownTriple.str() + ", which is not an amdgcn target");
  Triple triple(!job.triple.empty()  ? Triple::normalize(job.triple)
                : !ownTriple.empty() ? ownTriple.str()
                                     : "amdgcn-amd-amdhsa");
  std::string error;
  const Target *target = TargetRegistry::lookupTarget(triple, error);
  if (!target)
    fail(error);

  // LLVM would carry on without a feature that it does not know.
  std::unique_ptr<MCSubtargetInfo> plain(target->createMCSubtargetInfo(triple, job.gpu, ""));
  for (StringRef feature : split(job.features, ','))
    if (!feature.empty() && none_of(plain->getAllProcessorFeatures(), [&](const auto &known) {
          return feature.drop_front() == known.Key;
        }))
      fail("unknown feature '" + feature.str() + "' in --mattr");

  TargetOptions options;
  options.MCOptions.AsmVerbose = true;
  options.MCOptions.PreserveAsmComments = !job.isAssembly;
  options.MCOptions.IASSearchPaths = job.includeFolders;
  options.UseInitArray = true;
  // Level 0 is about the IR. The fast register allocator would hide what the passes did in spills.
  CodeGenOptLevel level = job.level == 1   ? CodeGenOptLevel::Less
                          : job.level == 3 ? CodeGenOptLevel::Aggressive
                                           : CodeGenOptLevel::Default;
  return std::unique_ptr<TargetMachine>(target->createTargetMachine(
      triple, job.gpu, job.features, options, Reloc::PIC_, std::nullopt, level));
}

} // namespace restep::compiler
