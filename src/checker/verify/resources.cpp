// A kernel must declare what it uses, in its descriptor and in its metadata, and that includes what
// its callees use. Hand-written kernels often declare too little already, so a count is held
// against the output only where the output needs more than the input did.
#include "checker/verify/comparison.h"

#include <llvm/Support/MathExtras.h>

namespace restep::verify {
namespace {

using object::Kernel;

struct Usage {
  unsigned vgprs = 0, sgprs = 0;
  bool vcc = false;
  bool hasFrame = false; ///< Of one function: it calls, or names the stack pointer.

  void add(Usage other) {
    *this = {std::max(vgprs, other.vgprs), std::max(sgprs, other.sgprs), vcc || other.vcc,
             hasFrame || other.hasFrame};
  }
  unsigned sgprsWithVcc() const { return sgprs + (vcc ? 2 : 0); }
};

std::vector<Usage> usageByFunction(const Program &program) {
  std::vector<Usage> usage(program.functions.size());
  for (NodeId id = 0; id < program.size(); ++id) {
    const Node &node = program[id];
    usage[node.function].hasFrame |= node.isCall();
    for (const mc::Operand &operand : node.instruction->operands) {
      usage[node.function].hasFrame |= operand.kind == mc::Kind::sgpr &&
                                       unsigned(stackPointer - operand.number) < operand.dwords;
      if (operand.kind == mc::Kind::vgpr)
        usage[node.function].add({.vgprs = operand.physical(node.mode.banks) + operand.dwords});
      else if (operand.kind == mc::Kind::sgpr && operand.number < sgprCount)
        usage[node.function].add({.sgprs = unsigned{operand.number} + operand.dwords});
      else if (operand.kind == mc::Kind::sgpr && operand.number <= mc::code::vccHi)
        usage[node.function].vcc = true;
    }
  }
  return usage;
}

unsigned wavesPerSimd(unsigned vgprs) { return std::min(16u, 1024 / vgprs); }

class ResourceChecker {
public:
  ResourceChecker(Comparison &comparison, ArrayRef<Spill> spills)
      : input(comparison.input), output(comparison.output), findings(comparison.findings),
        usedBefore(usageByFunction(input)), usedAfter(usageByFunction(output)) {
    for (const Spill &spill : spills)
      spillsIn[input[spill.at.input].function].push_back(spill);
  }

  void run() {
    std::map<uint64_t, const Kernel *> rewritten;
    for (const Kernel &kernel : output.object.kernels)
      rewritten[kernel.descriptorAddress] = &kernel;
    for (const Kernel &kernel : input.object.kernels)
      if (auto found = rewritten.find(kernel.descriptorAddress); found != rewritten.end())
        checkKernel(kernel, *found->second);
    for (auto &[function, spills] : spillsIn)
      if (llvm::all_of(spills, [](const Spill &spill) { return spill.isOnStack; }))
        checkHasNoFrame(function, spills.front());
      else if (!input.forEachReturnPoint(function, [](NodeId) {}))
        findings.undecided(Check::resources, spills.front().at,
                           "its replacement uses scratch, but its callers are not all known");
  }

private:
  /// What lies above the stack pointer is free only in a function that keeps nothing there.
  void checkHasNoFrame(uint32_t function, const Spill &spill) {
    if (usedBefore[function].hasFrame)
      findings.differs(Check::resources, spill.at,
                       "its replacement writes above the stack pointer, which its function uses");
  }

  void checkKernel(const Kernel &before, const Kernel &after) {
    NodePair entry{input.nodeAt(before.entry), output.nodeAt(after.entry)};
    Usage was, is;
    for (uint32_t function : input.functionsReachedFrom(entry.input)) {
      was.add(usedBefore[function]);
      if (auto spills = spillsIn.find(function); spills != spillsIn.end())
        for (const Spill &spill : spills->second)
          checkSpill(spill, before, after);
    }
    for (uint32_t function : output.functionsReachedFrom(entry.output))
      is.add(usedAfter[function]);

    auto checkCount = [&](StringRef what, unsigned oldCount, unsigned count, unsigned oldNeed,
                          unsigned need) {
      if (count < oldCount)
        findings.differs(Check::resources, entry, "{0} fell from {1} to {2}", what, oldCount,
                         count);
      else if (need > count && need > oldNeed)
        findings.differs(Check::resources, entry, "{0} is {1}, but {2} are needed", what, count,
                         need);
    };
    const object::Descriptor &old = before.descriptor, &now = after.descriptor;
    checkCount("the descriptor's VGPR count", old.vgprs(), now.vgprs(), was.vgprs, is.vgprs);
    checkCount("the descriptor's scratch size", old.scratchBytes, now.scratchBytes, 0, 0);
    if (!now.scratchEnabled() && (old.scratchEnabled() || now.scratchBytes > old.scratchBytes))
      findings.differs(Check::resources, entry, "the descriptor does not enable scratch");
    if (now.vgprs() != old.vgprs())
      checkLaunchable(before, after, entry);
    if (!before.metadata || !after.metadata)
      return;
    const object::KernelMetadata &oldNote = *before.metadata, &note = *after.metadata;
    if (!oldNote.encodedVgprs.empty())
      checkCount(".vgpr_count", oldNote.vgprs, note.vgprs, was.vgprs, is.vgprs);
    if (!oldNote.encodedSgprs.empty())
      checkCount(".sgpr_count", oldNote.sgprs, note.sgprs, was.sgprsWithVcc(), is.sgprsWithVcc());
    if (!oldNote.encodedScratchBytes.empty())
      checkCount(".private_segment_fixed_size", oldNote.scratchBytes, note.scratchBytes,
                 old.scratchBytes, now.scratchBytes);
  }

  /// The largest workgroup must still fit on the four SIMDs of one WGP.
  void checkLaunchable(const Kernel &before, const Kernel &after, NodePair entry) {
    unsigned size = before.metadata ? before.metadata->maxWorkgroupSize : 0;
    unsigned needed = llvm::divideCeil(size ? size : 1024, 4 * emulator::waveSize);
    unsigned available = wavesPerSimd(after.descriptor.vgprs());
    if (available < needed && available < wavesPerSimd(before.descriptor.vgprs()))
      findings.differs(Check::resources, entry,
                       "with {0} VGPRs its largest workgroup can no longer be launched",
                       after.descriptor.vgprs());
  }

  void checkSpill(const Spill &spill, const Kernel &before, const Kernel &after) {
    if (spill.isOnStack) {
      if (before.descriptor.scratchBytes + spill.end > after.descriptor.scratchBytes)
        findings.differs(Check::resources, spill.at,
                         "its replacement needs {0} more bytes of stack than {1} declares",
                         spill.end, before.name);
    } else if (before.descriptor.dynamicStack() || spill.begin < before.descriptor.scratchBytes)
      findings.differs(Check::resources, spill.at,
                       "its replacement writes scratch at offset {0}, which {1} may be using",
                       spill.begin, before.name);
    else if (spill.end > after.descriptor.scratchBytes)
      findings.differs(Check::resources, spill.at,
                       "its replacement needs {0} bytes of scratch, but {1} declares {2}",
                       spill.end, before.name, after.descriptor.scratchBytes);
  }

  const Program &input, &output;
  Findings &findings;
  std::vector<Usage> usedBefore, usedAfter;
  std::map<uint32_t, std::vector<Spill>> spillsIn;
};

} // namespace

void checkResources(Comparison &comparison, ArrayRef<Spill> spills) {
  ResourceChecker(comparison, spills).run();
}

} // namespace restep::verify
