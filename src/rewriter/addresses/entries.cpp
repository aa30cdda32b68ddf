#include "rewriter/addresses/entries.h"

#include "rewriter/cfg/reachability.h"
#include "rewriter/dataflow/convention.h"

#include <llvm/BinaryFormat/ELF.h>

namespace restep::analysis {
namespace {

using namespace llvm::ELF;
using isa::Class;

/// Clang gives each OpenCL kernel a copy for other kernels to call. The language has no way to
/// reach it but by name, which would show as a call, a PC read or a relocation.
bool isKernelCopy(const CodeSymbol &symbol) {
  return symbol.name.starts_with("__clang_ocl_kern_imp_");
}

bool isFirstOfDeadCode(const Graph &graph, BlockId id) {
  return graph[id].role == Block::Role::dead &&
         llvm::all_of(graph.predecessors[id], [&](BlockId from) { return from >= id; });
}

bool isInKernel(const Text &text, Pos at) {
  auto after = std::ranges::upper_bound(text.symbols, at, {}, &CodeSymbol::begin);
  if (after == text.symbols.begin())
    return false;
  ArrayRef<CodeSymbol> aliases = text.symbolsIn(after[-1].begin, after[-1].begin + 1);
  Pos end = std::ranges::max(aliases, {}, &CodeSymbol::end).end;
  return aliases[0].kind == CodeSymbol::Kind::kernel && (at < end || end == aliases[0].begin);
}

} // namespace

Pos codeReferredToBy(const Text &text, const object::Relocation &relocation) {
  const object::Symbol *symbol = relocation.symbol;
  const bool isDefined = symbol && symbol->section != SHN_UNDEF;
  // With a symbol that is no code, the address is that of data, biased by the addend.
  if (isDefined && text.wordHolding(symbol->address) == noPos)
    return noPos;
  if (isDefined && relocation.type >= R_AMDGPU_GOTPCREL &&
      relocation.type <= R_AMDGPU_GOTPCREL32_HI)
    return text.wordHolding(symbol->address);
  std::optional<uint64_t> target = absoluteTargetOf(relocation);
  return target ? text.wordHolding(*target) : noPos;
}

std::vector<Pos> findRelocatedCode(const Text &text) {
  std::vector<Pos> found;
  for (const object::Relocation &relocation : text.object->relocations)
    if (Pos at = codeReferredToBy(text, relocation); at != noPos && mayBeCode(text, at))
      found.push_back(at);
  return found;
}

bool hasOffsetsToCode(const Text &text) {
  const object::CodeObject &object = *text.object;
  if (!object.relocatable)
    return false;
  llvm::DenseSet<uint64_t> entryFields;
  for (const object::Kernel &kernel : object.kernels)
    entryFields.insert(kernel.descriptorAddress + offsetof(object::Descriptor, entryOffset));
  return llvm::any_of(object.relocations, [&](const object::Relocation &relocation) {
    const object::Section *home = object.sectionAt(relocation.address);
    return home && !home->isCode() && !home->isUnwindTable() && relocation.symbol &&
           text.wordHolding(relocation.symbol->address) != noPos && !absoluteTargetOf(relocation) &&
           !entryFields.contains(relocation.address);
  });
}

std::vector<Pos> findHiddenEntries(const Text &text) {
  std::vector<Pos> found;
  Pos covered = 0;
  auto searchUpTo = [&](Pos end) {
    constexpr Pos longestExit = 3;
    for (const Event &event : text.eventsIn(covered - std::min(covered, longestExit), end)) {
      if (!event.endsBlock() || event.kind == Class::conditionalBranch || event.end() < covered)
        continue;
      const Pos next = text.skipNoOps(event.end(), end);
      if (next < end && (next > event.end() || hasCompiledPrologue(text, next)))
        found.push_back(next);
    }
  };
  for (const CodeSymbol &symbol : text.symbols) {
    if (symbol.begin > covered)
      searchUpTo(symbol.begin);
    covered = std::max(covered, symbol.end);
  }
  searchUpTo(text.limit());
  return found;
}

void classifyUnknownTransfers(const Text &text, const PcReads &pcReads, Graph &graph) {
  const bool sumsWithCode =
      llvm::any_of(pcReads.all, [](const PcRead &read) { return read.problem != nullptr; });
  for (Transfer &transfer : graph.transfers) {
    const Block &block = graph[transfer.block];
    if (!transfer.unknown)
      continue;
    // A jump through the link register is a return, however its value got there.
    bool returns = !block.calls() && !transfer.computed && !transfer.literal &&
                   text.decode(transfer.at).operand(0).code == convention::returnAddress;
    // A device function can end in a tail call, but a kernel can only be going to a label.
    bool mayGoToLabel = block.calls() ? transfer.computed && sumsWithCode
                                      : transfer.computed || isInKernel(text, transfer.at);
    transfer.isUnproved = !returns;
    transfer.landsAnywhere =
        !returns && (mayGoToLabel || transfer.literal) && block.role == Block::Role::live;
  }
}

std::vector<BlockId> findPossibleCallees(const Text &text, const PcReads &pcReads,
                                         const Graph &graph, bool all) {
  std::vector<BlockId> found;
  auto add = [&](BlockId id) {
    if (id != noBlock && graph[id].isCode() && !graph[id].isOpen)
      found.push_back(id);
  };
  for (const PcRead &read : pcReads.all) {
    if (read.kind != PcRead::Kind::target ||
        graph[graph.blockAt(read.at)].role != Block::Role::live)
      continue;
    BlockId id = graph.blockStarting(text.wordAt(read.address));
    if (id != noBlock && (graph[id].isCalled ? all : graph.predecessors[id].empty()))
      add(id);
  }
  if (!all)
    return found;

  for (const CodeSymbol &symbol : text.symbols)
    if (symbol.kind == CodeSymbol::Kind::function && !isKernelCopy(symbol) &&
        !isTrampoline(symbol) && symbol.name != gatewaySymbol)
      if (BlockId id = graph.blockAt(symbol.begin); !graph[id].startsKernel)
        add(id);
  for (Pos at : findHiddenEntries(text)) {
    const BlockId id = graph.blockStarting(at);
    if (id == noBlock)
      continue;
    if (hasCompiledPrologue(text, at))
      add(id);
    // A function that no compiler wrote may as well begin with the no-ops.
    else if (isFirstOfDeadCode(graph, id) && graph[id - 1].role == Block::Role::padding &&
             graph[id - 1].fallsThrough)
      found.push_back(id - 1);
  }
  for (const Transfer &call : graph.transfers)
    if (graph[call.block].calls())
      llvm::for_each(call.targets, add);
  // Without its symbol, a function that is tail-called or loops to its start is like a label.
  for (BlockId id = 0; id < graph.blocks.size(); ++id)
    if (!(id && graph[id - 1].fallsThrough && graph[id - 1].isCode()) &&
        (isFirstOfDeadCode(graph, id) ||
         (!graph[id].hasSymbol && hasCompiledPrologue(text, graph[id].begin))))
      add(id);
  return found;
}

} // namespace restep::analysis
