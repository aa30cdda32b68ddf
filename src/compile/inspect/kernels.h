// What each kernel of a code object asks of the GPU, for any AMDGPU processor.
//
// The GPU obeys the kernel's header, so the figures come from there. The metadata adds exact
// register counts and the workgroup size, and is what runtimes and people read, so the two are
// compared.
#pragma once

#include "compile/inspect/headers.h"

namespace restep::inspect {

struct KernelSummary {
  std::string name;
  Header header;
  uint64_t codeBytes = 0;
  unsigned vgprs = 0, sgprs = 0; ///< As used, where that is recorded, and else as allocated.
  uint32_t scratchBytes = 0;
  bool dynamicStack = false;
  unsigned waveSize = 0;
  /// As allocated. The workgroup size is 0 if it is not recorded.
  occupancy::Usage usage;
  /// Unset for a processor that the model does not know.
  std::optional<occupancy::Gpu> gpu;
  /// Where the header and the metadata differ, a sentence each.
  std::vector<std::string> disagreements;

  std::optional<occupancy::Occupancy> occupancy() const {
    return gpu ? std::optional(occupancyOf(*gpu, usage)) : std::nullopt;
  }
};

struct ObjectSummary {
  std::string location; ///< Within its file, if that is a container.
  std::string processor;
  std::vector<KernelSummary> kernels;
};

Expected<ObjectSummary> summarise(Bytes object);

} // namespace restep::inspect
