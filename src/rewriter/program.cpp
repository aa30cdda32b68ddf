#include "rewriter/program.h"

#include "rewriter/addresses/entries.h"
#include "rewriter/addresses/targets.h"
#include "rewriter/cfg/reachability.h"
#include "rewriter/cfg/scan.h"

namespace restep::analysis {
namespace {

using Role = Block::Role;

constexpr unsigned rescanLimit = 8;

/// Adds the edges that tracing found, and drops those that it ruled out.
void applyTraces(const PcReads &pcReads, Graph &graph) {
  for (auto [jump, target] : pcReads.jumps) {
    const Block &block = graph[graph.blockAt(jump)];
    if (BlockId id = graph.blockStarting(target); id != noBlock && block.hasTransfer())
      graph.transfers[block.target].targets.push_back(id);
  }
  for (const Decision &decision : pcReads.decisions) {
    BlockId id = graph.blockAt(decision.at);
    Block &block = graph.blocks[id];
    if (decision.since < block.begin || block.exit != isa::Class::conditionalBranch ||
        !block.fallsThrough)
      continue;
    if (decision.isTaken) {
      block.fallsThrough = false;
    } else {
      block.target = id + 1;
      block.isRerouted = true;
    }
  }
}

/// Data among the code may have put the scan out of step, and a computed jump does not say where
/// the code resumes. Returns a word that the scan passed over, but that would be a site.
Pos findHiddenSite(const Program &program, const Function &function) {
  const Text &text = program.text;
  ArrayRef<Block> blocks(&program.graph[function.firstBlock],
                         function.endBlock - function.firstBlock);
  for (const Block &block :
       blocks.drop_until([](const Block &block) { return block.role == Role::data; }))
    for (Pos at = block.begin; at < block.end; ++at)
      if ((!block.isCode() || !text.starts[at]) && text.mayBeSite(at))
        return at;
  return noPos;
}

} // namespace

void Program::resolveJumps(unsigned jobs) {
  holdsData = markUnreached(text, graph);
  resolve(jobs);
  openEntries(jobs);
  findImmovable();
  if (immovable) {
    markPossiblyLive(text, pcReads, graph);
    resolve(jobs);
  }
}

/// Data among the code can put the scan out of step. A jump past the data shows that, and the
/// scan is then done again with a restart at its target.
Error Program::findBlocks(const object::CodeObject &object, const isa::Watchlist &watchlist,
                          unsigned jobs) {
  TRY_ASSIGN(text, Text::of(object, watchlist));
  std::vector<Pos> restarts;
  for (unsigned round = 0;; ++round) {
    scanText(text, restarts, jobs);
    pcReads = tracePcReads(text, jobs);
    std::vector<Pos> relocated = findRelocatedCode(text), labels = relocated;
    llvm::append_range(labels, findHiddenEntries(text));
    llvm::append_range(labels, llvm::make_second_range(pcReads.escapes));
    for (const PcRead &read : pcReads.all)
      if (read.kind == PcRead::Kind::target)
        labels.push_back(text.wordAt(read.address));
    for (auto [jump, target] : pcReads.jumps)
      labels.push_back(target);
    graph.split(text, labels, jobs);

    applyTraces(pcReads, graph);
    std::vector<Pos> missed = markLive(text, pcReads, relocated, graph, jobs);
    if (missed.empty())
      return Error::success();
    if (round == rescanLimit)
      return refuse("code and data are too mixed to tell apart, near address {0:x}",
                    text.addressOf(missed[0]));
    llvm::append_range(restarts, missed);
  }
}

void Program::resolve(unsigned jobs) {
  graph.link(jobs);
  resolveTargets(text, pcReads, graph, jobs);
  classifyUnknownTransfers(text, pcReads, graph);
}

/// A pointer can be made in ways that leave no trace, as by a table of offsets. So one unproved
/// call may reach any function, and code that nothing seems to lead to is no longer dead.
void Program::openEntries(unsigned jobs) {
  opensEveryEntry =
      hasOffsetsToCode(text) || llvm::any_of(graph.transfers, [&](const auto &call) {
        return (call.isUnproved || call.viaTable) && graph[call.block].role == Role::live;
      });
  std::vector<Pos> roots;
  bool isReshaped = false;
  for (BlockId id : findPossibleCallees(text, pcReads, graph, opensEveryEntry)) {
    isReshaped |= graph[id].role != Role::live || !graph.isEntry(id);
    roots.push_back(graph[id].begin);
    graph.open(id);
  }
  if (!isReshaped)
    return;
  if (std::vector<Pos> missed = markLive(text, pcReads, roots, graph, jobs); !missed.empty())
    immovable = {missed[0], "code that may be called branches into this instruction"};
  resolve(jobs);
}

void Program::findImmovable() {
  auto note = [&](Pos at, const char *cause) {
    if (!immovable)
      immovable = {at, cause};
  };
  auto isLive = [&](Pos at) { return graph[graph.blockAt(at)].role == Role::live; };
  for (const PcRead &read : pcReads.all) {
    if (!(read.problem || read.readsCode || read.sumsWithLabel) || !isLive(read.at))
      continue;
    if (read.problem)
      note(read.at, read.problem);
    else if (read.sumsWithLabel && opensEveryEntry)
      note(read.at, "a sum with the address of a label is handed on, and may be jumped to");
    else if (read.readsCode && !read.relocated &&
             (holdsData || text.object->relocatable ||
              graph[graph.blockAt(text.wordHolding(read.address))].role == Role::dead))
      note(read.at, "it may read data that is kept among the code");
  }
  for (auto [read, target] : pcReads.escapes)
    if (holdsData && isLive(read) && !isFunctionEntry(text, target))
      note(read, "it may point to data that is kept among the code");
  for (BlockId id : graph.irregular) {
    const Block &block = graph[id];
    if (block.role != Role::live)
      continue;
    if (const Transfer *jump = block.hasTransfer() ? &graph.transferOf(block) : nullptr;
        jump && jump->landsAnywhere)
      note(jump->at, jump->literal ? "its target is a literal address"
                                   : "its target is not proved, and may lie inside a function");
    if (block.exit != isa::Class::call && (!block.branches() || block.target != noBlock))
      continue;
    const Event &branch = graph.lastEventOf(id);
    if (branch.target == noPos && !text.relocationIn(branch.at, branch.end()))
      note(branch.at, "its target is not a constant place in the code");
  }
  for (const CodeSymbol &symbol : text.symbols)
    if (symbol.kind == CodeSymbol::Kind::data)
      note(symbol.begin, "a data symbol lies among the code");
  for (const object::Relocation &relocation : text.object->relocations)
    if (Pos at = holdsData ? codeReferredToBy(text, relocation) : noPos;
        at != noPos && !isFunctionEntry(text, at))
      note(at, "a relocation points here, where data may be kept among the code");
}

bool Program::infersWhatIsCode() const {
  auto isUnclear = [&](const PcRead &read) {
    return read.problem || read.readsCode ||
           (read.kind == PcRead::Kind::target && graph[graph.blockAt(read.at)].role != Role::live &&
            !isFunctionEntry(text, text.wordAt(read.address)));
  };
  return immovable || holdsData || llvm::any_of(pcReads.all, isUnclear) ||
         llvm::any_of(llvm::make_second_range(pcReads.escapes),
                      [&](Pos target) { return !isFunctionEntry(text, target); });
}

Pos Program::onlyPrevious(Pos at) const {
  BlockId block = graph.blockAt(at);
  if (mayLandAt(at))
    return noPos;
  if (at == graph[block].begin) {
    block = graph.onlyPredecessor(block);
    if (block == noBlock)
      return noPos;
    at = graph[block].end;
  }
  return text.starts.previous(graph[block].begin, at);
}

bool Program::startsWave(Pos at) const {
  BlockId id = graph.blockStarting(at);
  return id != noBlock && graph[id].startsKernel && !graph[id].isCalled && !graph[id].isOpen &&
         graph.predecessors[id].empty() && !mayLandAt(at);
}

Owner Program::ownerOf(Pos at) const {
  const Function &function = functionAt(at);
  Owner owner{function.begin, graph[function.endBlock - 1].end};
  auto after = std::ranges::upper_bound(text.symbols, at, {}, &CodeSymbol::begin);
  if (after != text.symbols.end())
    owner.end = std::min(owner.end, after->begin);
  if (after != text.symbols.begin() && after[-1].begin >= owner.begin) {
    owner.begin = after[-1].begin;
    owner.symbol = text.symbolsIn(owner.begin, owner.begin + 1).data();
  }
  return owner;
}

std::string Program::nameOf(const Owner &owner) const {
  return owner.symbol ? owner.symbol->name.str()
                      : llvm::formatv("code_at_{0:x}", text.addressOf(owner.begin)).str();
}

Place Program::placeOf(Pos at, StringRef rule) const {
  Owner owner = ownerOf(at);
  isa::Inst inst = text.decode(at);
  bool decodes = text.starts[at] && graph[graph.blockAt(at)].exit != isa::Class::invalid &&
                 inst.family() != isa::Family::invalid;
  return {nameOf(owner), uint64_t{at - owner.begin} * 4,
          decodes ? inst.info().name : llvm::formatv(".long {0:x8}", text.word(at)).str(),
          rule.str()};
}

bool Program::knowsEveryTarget() const {
  return llvm::none_of(graph.irregular, [&](BlockId id) {
    const Block &block = graph[id];
    return block.role == Block::Role::live &&
           (block.exit == isa::Class::invalid || (block.branches() && block.target == noBlock) ||
            (block.hasTransfer() && graph.transferOf(block).unknown));
  });
}

Error Program::checkDecodable() const {
  for (BlockId id : graph.irregular)
    if (graph[id].role == Role::live && graph[id].exit == isa::Class::invalid)
      return atPlace(placeOf(graph[id].begin),
                     refuse("execution can reach a word that is no gfx1250 instruction"));
  for (const Function &function : functions.all)
    if (Pos at = function.hasComputedJump ? findHiddenSite(*this, function) : noPos; at != noPos)
      return atPlace(
          placeOf(at),
          refuse("a computed jump may land on these words, which may be data or a site"));
  return Error::success();
}

} // namespace restep::analysis
