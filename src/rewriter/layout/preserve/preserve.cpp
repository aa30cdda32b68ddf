// The preserve layout.
//
// No old instruction, symbol or datum changes its address. An edit that fits goes in place. Any
// other makes its site a jump to a trampoline, which runs the new code and jumps back.
#include "rewriter/layout/preserve/router.h"

namespace restep::layout {
namespace {

using analysis::CodeSection;

void patchInPlace(const Job &job, uint32_t function, const Regions &regions, Patches &patches) {
  const analysis::Text &text = job.program.text;
  const edit::Function &edited = job.functions[function];
  for (const edit::Edit &edit : edited.edits()) {
    if (!fitsInPlace(job, edit) || regions.covers(edit.at))
      continue;
    Words words = wordsOf(edited.codeOf(edit));
    if (edit.isMark()) {
      uint64_t target = text.addressOf(text.eventsIn(edit.at, edit.at + 1)[0].target);
      append(words, isa::branch(isa::Op::s_branch, target - (text.addressOf(edit.at) + 4)));
    }
    patches.overwrite(edit.at, words, edit.at + text.decode(edit.at).size);
  }
}

void addEntryStub(const Job &job, uint32_t index, Patches &patches,
                  object::ObjectChanges &changes) {
  const analysis::Program &program = job.program;
  const object::Kernel &kernel = program.text.object->kernels[index];
  patches.padPoolTo(llvm::alignTo(patches.poolEnd(), kernelAlignment));
  std::array<isa::Inst, 3> prologue = isa::entryPrologue();
  Words words = wordsOf(prologue);
  // Hardware leaves the prologue's pair undefined, so it is free for the jump too.
  FarJump jump{prologue[0].operand(0), {isa::waitFor(isa::Counter::translation)}};
  uint64_t from = patches.poolEnd() + words.size() * 4;
  if (int64_t distance = kernel.entry - (from + 4); isa::branchReaches(distance))
    append(words, isa::branch(isa::Op::s_branch, distance));
  else
    words.append(jump.encode(from, kernel.entry));

  Pos entry = program.text.wordAt(kernel.entry);
  changes.kernels.resize(program.text.object->kernels.size());
  changes.kernels[index].entry = patches.poolEnd();
  changes.kernels[index].prefetchBytes =
      std::min<unsigned>(kernel.descriptor.prefetchBytes(), kernelAlignment);
  changes.addresses.detours.push_back(
      {kernel.entry, patches.poolEnd(), 0, static_cast<uint32_t>(words.size() * 4)});
  job.needs[program.functionIndexAt(entry)].cover({0, jump.pair.end()});
  patches.addToPool(words, entry, analysis::entrySuffix);
  patches.padPoolTo(llvm::alignTo(patches.poolEnd(), kernelAlignment));
}

/// Patches sections that share the pool at `poolAddress`, and returns that pool.
Expected<ByteVector> patchSections(const Job &job, const PreserveOptions &options,
                                   ArrayRef<CodeSection> sections, uint64_t poolAddress,
                                   object::ObjectChanges &changes) {
  Patches patches(job.program, changes, poolAddress);
  Regions regions(job, options.knowsEveryTarget);
  Holes holes(job.program.text);
  std::vector<uint32_t> functions;
  std::vector<Region> pending;
  for (const CodeSection &section : sections) {
    if (options.knowsEveryTarget)
      holes.addPadding(job.program, section);
    for (uint32_t function = job.program.functionIndexAt(section.begin);
         function <= job.program.functionIndexAt(section.end - 1); ++function)
      llvm::append_range(pending, regions.addFor(functions.emplace_back(function)));
  }

  TRY(Router(job, options, changes, patches, regions, holes).route(pending));
  for (uint32_t function : functions)
    patchInPlace(job, function, regions, patches);
  if (options.entryStubs)
    for (const analysis::CodeSymbol &symbol : job.program.text.symbols)
      if (symbol.kind == analysis::CodeSymbol::Kind::kernel &&
          std::ranges::binary_search(job.functions[job.program.functionIndexAt(symbol.begin)].sites,
                                     edit::Site{symbol.begin, rules::Rule::entryPrologue}))
        addEntryStub(job, symbol.kernel, patches, changes);
  for (const CodeSection &section : sections)
    changes.code.push_back({section.index, patches.imageOf(section)});
  return patches.takePool();
}

} // namespace

Expected<object::ObjectChanges> preserve(const Job &job, const PreserveOptions &options) {
  const analysis::Text &text = job.program.text;
  object::ObjectChanges changes;
  if (!text.object->relocatable) {
    TRY_ASSIGN(ByteVector pool, patchSections(job, options, text.sections,
                                              object::appendAddress(*text.object), changes));
    if (!pool.empty())
      changes.appended = Image(std::move(pool));
    return changes;
  }

  // The linker may put sections anywhere, so each gets its own pool, at its end.
  for (const CodeSection &section : text.sections) {
    uint64_t poolAddress = llvm::alignTo(text.object->sections[section.index].end(), 4);
    TRY_ASSIGN(ByteVector pool, patchSections(job, options, section, poolAddress, changes));
    if (pool.empty())
      continue;
    changes.code.back().contents.padTo(poolAddress - section.address);
    changes.code.back().contents.append(std::move(pool));
  }
  return changes;
}

} // namespace restep::layout
