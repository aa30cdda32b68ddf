#include "rewrite/resources.h"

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

} // namespace

void declareResources(const analysis::Program &program, analysis::Headrooms &headrooms,
                      std::vector<analysis::Resources> &needs, object::ObjectChanges &changes) {
  std::vector<uint32_t> needy;
  for (uint32_t function = 0; function < needs.size(); ++function)
    if (analysis::Resources().cover(needs[function]))
      needy.push_back(function);
  analysis::passToCallers(program.functions, needs, needy);

  const std::vector<object::Kernel> &kernels = program.text.object->kernels;
  changes.kernels.resize(kernels.size());
  for (const analysis::Landmark &landmark : program.text.landmarks) {
    if (landmark.kind != analysis::Landmark::Kind::kernel)
      continue;
    uint32_t function = program.graph[program.graph.blockAt(landmark.begin)].function;
    object::ObjectChanges::Resources &declared = changes.kernels[landmark.kernel];
    declared.vgprs = needs[function].vgprs;
    declared.scratchBytes = needs[function].scratchBytes;
    if (const auto &metadata = kernels[landmark.kernel].metadata)
      declared.sgprs = sgprCountFor(needs[function], metadata->sgprs, headrooms, function);
  }
}

} // namespace restep::rewrite
