// A kernel must declare what it uses, in its descriptor and in its metadata, and that includes what
// its callees use. Hand-written kernels often declare too little already, so a count is held
// against the output only where the output needs more than the input did.
#include "checker/verify/comparison.h"

#include <llvm/Support/MathExtras.h>

#include <map>

namespace restep::verify {
namespace {

using object::Kernel;

/// For each function, one past the highest register of each kind that it names.
struct Usage {
  explicit Usage(size_t functions) : vgprs(functions), sgprs(functions), vcc(functions) {}

  void add(uint32_t function, const Node &node, Mode mode) {
    for (auto [operand, source] : llvm::zip(node->sample.operands, node->sources)) {
      mc::Operand named = operand;
      named.number = source.in(node.words);
      if (named.kind == mc::Kind::vgpr)
        vgprs[function] = std::max(vgprs[function], named.physical(mode.banks) + named.dwords);
      else if (named.kind == mc::Kind::sgpr && named.number < sgprCount)
        sgprs[function] = std::max<unsigned>(sgprs[function], named.number + named.dwords);
      else if (named.kind == mc::Kind::sgpr && named.number <= mc::code::vccHi)
        vcc[function] = 2;
    }
  }
  /// Makes each function's figures cover its callees.
  void includeCallees(const Program &program) {
    for (std::vector<unsigned> *figures : {&vgprs, &sgprs, &vcc})
      *figures = program.greatestOfCallees(std::move(*figures));
  }

  std::vector<unsigned> vgprs, sgprs;
  std::vector<unsigned> vcc; ///< What it adds to the count of SGPRs.
};

unsigned wavesPerSimd(unsigned vgprs) { return std::min(16u, 1024 / vgprs); }

class ResourceChecker {
public:
  ResourceChecker(Comparison &comparison, const EditSummary &edits)
      : input(comparison.input), output(comparison.output), alignment(comparison.alignment),
        findings(comparison.findings), edits(edits), added(input.functions.size()),
        kept(input.functions.size()) {}

  void run() {
    std::map<uint64_t, const Kernel *> rewritten;
    for (const Kernel &kernel : output.object.kernels)
      rewritten[kernel.descriptorAddress] = &kernel;
    std::vector<std::pair<const Kernel *, const Kernel *>> kernels;
    for (const Kernel &kernel : input.object.kernels)
      if (auto found = rewritten.find(kernel.descriptorAddress);
          found != rewritten.end() && input.isReached(input.code.find(kernel.entry)))
        kernels.emplace_back(&kernel, found->second);

    measureEdits();
    measureSpills();
    // What the input uses takes long to find, and matters only where a count may be too low.
    std::vector<unsigned> isInDoubt(input.functions.size());
    for (auto [before, after] : kernels)
      isInDoubt[functionOf(*before)] |= mayLackRegisters(functionOf(*before), *after);
    isInDoubt = input.greatestOfCallers(std::move(isInDoubt));
    for (auto [id, block] : llvm::enumerate(input.blocks))
      if (isInDoubt[block.function])
        input.forEachNode(
            id, [&](const Node &node, Mode mode) { kept.add(block.function, node, mode); });
    kept.includeCallees(input);
    for (auto [before, after] : kernels)
      checkKernel(*before, *after);
  }

private:
  uint32_t functionAt(Pos at) const { return input.blocks[input.blockAt(at)].function; }
  uint32_t functionOf(const Kernel &kernel) const {
    return functionAt(input.code.find(kernel.entry));
  }

  void measureEdits() {
    for (const Edit *edit : edits.intrusive) {
      Mode mode = input.modeAt(edit->start.input);
      for (Pos at : alignment.after(*edit)) {
        Node node = output.code[at];
        added.add(functionAt(edit->start.input), node, mode);
        mode = mode.after(node);
        if (node->format == mc::Format::vopd3)
          checkLastVgpr(*edit, node, mode);
      }
    }
    added.includeCallees(input);
  }

  /// With a 64-bit first operation, the second of a VOPD3 must not read the wave's last VGPR.
  void checkLastVgpr(const Edit &edit, const Node &node, Mode mode) {
    auto readsLast = [&](const Node &each) {
      constexpr unsigned granule = 16;
      return each->format == mc::Format::vopd3 && each.operand(mc::Role::vdst).dwords == 2 &&
             llvm::any_of(each.decoded().operands, [&](const mc::Operand &source) {
               return source.part && source.read && source.kind == mc::Kind::vgpr &&
                      (source.physical(mode.banks) + 1) % granule == 0;
             });
    };
    if (readsLast(node) &&
        llvm::none_of(alignment.before(edit), [&](Pos at) { return readsLast(input.code[at]); }))
      findings.undecided(Check::hazard, alignment.placeOf(node.at),
                         "{0} may read the wave's last VGPR", findings.quote(node));
  }

  /// Whether the function calls, or names the stack pointer.
  std::vector<bool> findFrames() const {
    std::vector<bool> isAsked(input.functions.size()), hasFrame(input.functions.size());
    for (const Spill &spill : edits.spills)
      isAsked[functionAt(spill.at.input)] = true;
    for (auto [id, block] : llvm::enumerate(input.blocks))
      if (isAsked[block.function])
        input.forEachNode(id, [&](const Node &node, Mode) {
          if (node.isCall() || llvm::any_of(node.decoded().operands, [](const mc::Operand &named) {
                return named.kind == mc::Kind::sgpr &&
                       unsigned(stackPointer - named.number) < named.dwords;
              }))
            hasFrame[block.function] = true;
        });
    return hasFrame;
  }

  void measureSpills() {
    spillEnds = stackEnds = lowestSpills = std::vector<unsigned>(input.functions.size());
    if (edits.spills.empty())
      return;
    std::vector<bool> hasFrame = findFrames();
    std::vector<unsigned> isExported;
    isExported.reserve(input.functions.size());
    for (const Function &function : input.functions)
      isExported.push_back(function.exported);
    isExported = input.greatestOfCallers(std::move(isExported));
    for (auto [at, range] : edits.spills) {
      uint32_t function = functionAt(at.input);
      unsigned &end = (range.isOnStack ? stackEnds : spillEnds)[function];
      end = std::max(end, range.end);
      if (!range.isOnStack)
        lowestSpills[function] = std::max(lowestSpills[function], ~range.begin);
      if (range.isOnStack && (hasFrame[function] || input.functions[function].isKernel))
        findings.differs(Check::resources, at,
                         "its replacement writes above the stack pointer, where its function may "
                         "keep something");
      if (!range.isOnStack && isExported[function])
        findings.undecided(Check::resources, at,
                           "its replacement uses scratch, but its callers are not all known");
    }
    for (std::vector<unsigned> *figures : {&spillEnds, &stackEnds, &lowestSpills})
      *figures = input.greatestOfCallees(std::move(*figures));
  }

  bool mayLackRegisters(uint32_t function, const Kernel &after) const {
    object::KernelMetadata note = after.metadata.value_or(object::KernelMetadata());
    return added.vgprs[function] > after.descriptor.vgprs() ||
           (!note.encodedVgprs.empty() && added.vgprs[function] > note.vgprs) ||
           (!note.encodedSgprs.empty() &&
            (added.vcc[function] ||
             (added.sgprs[function] && added.sgprs[function] + 2 > note.sgprs)));
  }

  void checkKernel(const Kernel &before, const Kernel &after) {
    Pair entry{input.code.find(before.entry), output.code.find(after.entry)};
    uint32_t function = functionOf(before);
    checkSpills(function, before, after, entry);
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
    checkCount("the descriptor's VGPR count", old.vgprs(), now.vgprs(), kept.vgprs[function],
               added.vgprs[function]);
    checkCount("the descriptor's scratch size", old.scratchBytes, now.scratchBytes, 0, 0);
    if (!now.scratchEnabled() && (old.scratchEnabled() || now.scratchBytes > old.scratchBytes))
      findings.differs(Check::resources, entry, "the descriptor does not enable scratch");
    if (now.vgprs() != old.vgprs())
      checkLaunchable(before, after, entry);
    if (!before.metadata || !after.metadata)
      return;
    const object::KernelMetadata &oldNote = *before.metadata, &note = *after.metadata;
    if (!oldNote.encodedVgprs.empty())
      checkCount(".vgpr_count", oldNote.vgprs, note.vgprs, kept.vgprs[function],
                 added.vgprs[function]);
    if (!oldNote.encodedSgprs.empty())
      checkCount(".sgpr_count", oldNote.sgprs, note.sgprs,
                 kept.sgprs[function] + kept.vcc[function],
                 std::max(kept.sgprs[function], added.sgprs[function]) +
                     std::max(kept.vcc[function], added.vcc[function]));
    if (!oldNote.encodedScratchBytes.empty())
      checkCount(".private_segment_fixed_size", oldNote.scratchBytes, note.scratchBytes,
                 old.scratchBytes, now.scratchBytes);
  }

  /// The largest workgroup must still fit on the four SIMDs of one WGP.
  void checkLaunchable(const Kernel &before, const Kernel &after, Pair entry) {
    unsigned size = before.metadata ? before.metadata->maxWorkgroupSize : 0;
    unsigned needed = llvm::divideCeil(size ? size : 1024, 4 * 32);
    unsigned available = wavesPerSimd(after.descriptor.vgprs());
    if (available < needed && available < wavesPerSimd(before.descriptor.vgprs()))
      findings.differs(Check::resources, entry,
                       "with {0} VGPRs its largest workgroup can no longer be launched",
                       after.descriptor.vgprs());
  }

  void checkSpills(uint32_t function, const Kernel &before, const Kernel &after, Pair entry) {
    uint64_t own = before.descriptor.scratchBytes;
    uint64_t needed = std::max<uint64_t>(spillEnds[function],
                                         stackEnds[function] ? own + stackEnds[function] : 0);
    if (spillEnds[function] && (before.descriptor.dynamicStack() || ~lowestSpills[function] < own))
      findings.differs(Check::resources, entry,
                       "a replacement writes scratch at offset {0}, which {1} may be using",
                       ~lowestSpills[function], before.name);
    else if (needed > after.descriptor.scratchBytes)
      findings.differs(Check::resources, entry,
                       "a replacement needs {0} bytes of scratch, but {1} declares {2}", needed,
                       before.name, after.descriptor.scratchBytes);
  }

  const Program &input, &output;
  const Alignment &alignment;
  Findings &findings;
  const EditSummary &edits;
  Usage added, kept;
  /// For each function and its callees. The lowest offset is inverted, so that it is the greatest.
  std::vector<unsigned> spillEnds, stackEnds, lowestSpills;
};

} // namespace

void checkResources(Comparison &comparison, const EditSummary &edits) {
  ResourceChecker(comparison, edits).run();
}

} // namespace restep::verify
