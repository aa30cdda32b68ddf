// revision-tag: the stepping that a kernel's metadata names.
//
// Some loaders reject a kernel whose tag is not the device's. The writer sets each tag that is
// there, and adds none:
//
//   .gfx1250_revision: B0  ->  .gfx1250_revision: A0
//
// To avoid it: leave the key out, as LLVM 22 does, or set it to A0.
//
// Source: ROCm/llvm-project, amd/comgr/src/hotswap.
#include "rewriter/errata/erratum.h"

namespace restep::errata {
namespace {

bool namesAnother(const analysis::Program &program, const analysis::CodeSymbol &kernel) {
  const auto &metadata = program.text.object->kernels[kernel.kernel].metadata;
  return metadata && !metadata->revision.empty() && metadata->revision != "A0";
}

} // namespace

const Erratum revisionTag = {
    .info = {.rule = Rule::revisionTag,
             .consequence = Consequence::precaution,
             .trigger = ".gfx1250_revision other than A0",
             .action = "set it to A0",
             .reason = "Some loaders reject a kernel whose tag names the other stepping."},
    .triggersAtEntry = namesAnother,
};

} // namespace restep::errata
