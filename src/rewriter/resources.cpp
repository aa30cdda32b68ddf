#include "rewriter/resources.h"

namespace restep::rewrite {
namespace {

/// `.sgpr_count` has two more for VCC, if the kernel uses it.
unsigned sgprCountFor(const analysis::Resources &needs, unsigned declared,
                      analysis::Headrooms &headrooms, uint32_t function) {
  constexpr unsigned vccCount = isa::vcc.count;
  if (declared >= isa::vcc.end() ||
      (!needs.vcc && (!needs.sgprs || needs.sgprs + vccCount <= declared)))
    return declared;
  analysis::Resources used = headrooms.of(function).used;
  if (needs.vcc && !used.vcc)
    return std::max(needs.sgprs, used.sgprs) + vccCount;
  return needs.sgprs + (used.vcc ? vccCount : 0);
}

/// Nothing in the object takes the address of an uncalled function, but a host could read it from
/// the symbols. So a kernel with an unresolved call covers each that it has the registers to run.
void coverUncalledFunctions(const analysis::Program &program, analysis::Headrooms &headrooms,
                            ArrayRef<uint32_t> needy, std::vector<analysis::Resources> &needs) {
  const analysis::Functions &functions = program.functions;
  if (functions.callers[functions.anywhere()].empty())
    return;
  std::vector<analysis::Resources> byAllocation(isa::vgprCount + 1);
  for (uint32_t function : needy)
    if (std::optional<analysis::Headroom> room = headrooms.ifSolved(function);
        room && room->isUncalled())
      byAllocation[room->used.vgprs].cover(needs[function]);
  for (size_t count = 1; count < byAllocation.size(); ++count)
    byAllocation[count].cover(byAllocation[count - 1]);

  std::vector<bool> callsAnywhere(needs.size());
  for (std::vector<uint32_t> pending = {functions.anywhere()}; !pending.empty();) {
    uint32_t callee = pending.back();
    pending.pop_back();
    for (uint32_t caller : functions.callers[callee])
      if (!callsAnywhere[caller]) {
        callsAnywhere[caller] = true;
        pending.push_back(caller);
      }
  }
  for (const analysis::CodeSymbol &symbol : program.text.symbols) {
    uint32_t function = program.functionIndexAt(symbol.begin);
    if (symbol.kind == analysis::CodeSymbol::Kind::kernel && callsAnywhere[function])
      needs[function].cover(
          byAllocation[program.text.object->kernels[symbol.kernel].descriptor.vgprs()]);
  }
}

} // namespace

void declareResources(const analysis::Program &program, analysis::Headrooms &headrooms,
                      std::vector<analysis::Resources> &needs, object::ObjectChanges &changes) {
  std::vector<uint32_t> needy;
  for (uint32_t function = 0; function < needs.size(); ++function)
    if (analysis::Resources().cover(needs[function]))
      needy.push_back(function);
  analysis::passToCallers(program.functions, needs, needy);
  coverUncalledFunctions(program, headrooms, needy, needs);

  const std::vector<object::Kernel> &kernels = program.text.object->kernels;
  changes.kernels.resize(kernels.size());
  for (const analysis::CodeSymbol &symbol : program.text.symbols) {
    if (symbol.kind != analysis::CodeSymbol::Kind::kernel)
      continue;
    uint32_t function = program.functionIndexAt(symbol.begin);
    object::ObjectChanges::Resources &declared = changes.kernels[symbol.kernel];
    declared.vgprs = needs[function].vgprs;
    declared.scratchBytes = needs[function].scratchBytes;
    if (const auto &metadata = kernels[symbol.kernel].metadata)
      declared.sgprs = sgprCountFor(needs[function], metadata->sgprs, headrooms, function);
  }
}

} // namespace restep::rewrite
