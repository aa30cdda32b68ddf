#include "compile/backend/bank_switches.h"

#include "compile/inspect/kernels.h"
#include "compile/passes/remarks.h"
#include "compile/passes/resources.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/IntrinsicsAMDGPU.h>
#include <llvm/IR/Module.h>

using namespace llvm;

namespace restep::compiler {
namespace {

constexpr unsigned vgprsPerBank = 256;

SmallVector<Instruction *> barriersOf(Module &module) {
  SmallVector<Instruction *> barriers;
  for (Function &function : module)
    if (function.getName().starts_with("llvm.amdgcn.s.") && function.getName().contains("barrier"))
      for (User *call : function.users())
        barriers.push_back(cast<Instruction>(call));
  return barriers;
}

/// No kernel of this module need call an exported function, so only its limit tells its VGPRs.
bool isExportedAndMayUseBanks(const Function &function) {
  return !function.isDeclaration() && !function.hasLocalLinkage() && !passes::isKernel(function) &&
         !passes::servesOnlyTwins(function) && passes::limitsOf(function).vgprs() > vgprsPerBank;
}

} // namespace

bool hasBarriers(Module &module) { return !barriersOf(module).empty(); }

bool maySwitchBanks(const Module &module, StringRef output, Emit kind) {
  if (kind == Emit::assembly)
    return output.contains("s_set_vgpr_msb");
  auto summary = expectedToOptional(inspect::summarise(asBytes(output)));
  // Without kernels, there are no counts to go by.
  return !summary || summary->kernels.empty() || any_of(module, isExportedAndMayUseBanks) ||
         any_of(summary->kernels, [](const auto &kernel) { return kernel.vgprs > vgprsPerBank; });
}

void isolateBarriers(Module &module) {
  for (Instruction *barrier : barriersOf(module)) {
    IRBuilder<> builder(barrier);
    builder.CreateIntrinsic(Intrinsic::amdgcn_sched_barrier, {builder.getInt32(0)});
    builder.SetInsertPoint(barrier->getNextNode());
    builder.CreateIntrinsic(Intrinsic::amdgcn_s_nop, {builder.getInt16(0)});
    builder.CreateIntrinsic(Intrinsic::amdgcn_sched_barrier, {builder.getInt32(0)});
  }
}

} // namespace restep::compiler
