#include "rewriter/addresses/escape.h"

#include "rewriter/dataflow/convention.h"

namespace restep::analysis {
namespace {

/// A function that stays valid at its old entry costs a call one jump. A label would cost a loop
/// as much, and force its function to move, so the search for one goes on for as long as it takes.
constexpr int64_t stepsForAFunction = 2048;

} // namespace

bool EscapeAnalysis::mayEscape(const PcRead &read) {
  const BlockId target = program.graph.blockAt(program.text.wordAt(read.address));
  steps = program.graph.isEntry(target) ? stepsForAFunction : INT64_MAX;
  return llvm::any_of(program.pcReads.holdersOf(read),
                      [&](const Holder &holder) { return isSeen(holder, target); });
}

/// Follows the low half alone: the high half is no address without it.
bool EscapeAnalysis::isSeen(const Holder &holder, BlockId target) {
  followed = isa::sgpr(holder.sgpr);
  pending = {{program.graph.blockAt(holder.before), holder.before}};
  entered.clear();
  meetsSeen = false;
  // A function's address that is not called on the way may be what this function returns.
  hasJumped = !program.graph.isEntry(target);
  while (!meetsSeen && !pending.empty()) {
    Visit visit = pending.pop_back_val();
    Outcome outcome = pass(visit);
    if (outcome == Outcome::isSeen || (outcome == Outcome::survives && !leave(visit, target)))
      meetsSeen = true;
  }
  for (uint64_t key : entered)
    verdicts[key] = meetsSeen;
  return meetsSeen;
}

EscapeAnalysis::Outcome EscapeAnalysis::pass(const Visit &visit) {
  const Block &block = program.graph[visit.block];
  jumpsThroughIt = false;
  if (block.isRun())
    return block.exit == isa::Class::padding ? Outcome::overwritten : Outcome::isSeen;
  for (Pos at = visit.from; at < block.end; at = program.text.starts.next(at + 1, block.end)) {
    if (--steps < 0)
      return Outcome::isSeen;
    if (!isa::mayNameSgpr(program.text.word(at), followed))
      continue;
    const isa::Inst inst = program.text.decode(at);
    const isa::Class kind = inst.info().kind;
    bool isOverwritten = false;
    for (const isa::Use &use : isa::Uses(inst)) {
      bool isJump = (kind == isa::Class::indirectCall || kind == isa::Class::indirectJump) &&
                    use.reads() && use.registers.code == followed.code;
      bool isNamed = use.registers.mayOverlap(followed);
      if (!isJump && (isNamed ? use.reads()
                              : inst.has(isa::indexed) && !use.registers.isVgpr() &&
                                    isa::isScalarAlu(inst.family())))
        return Outcome::isSeen;
      jumpsThroughIt |= isJump;
      isOverwritten |= isNamed && use.writes();
    }
    hasJumped |= jumpsThroughIt;
    if (isOverwritten)
      return Outcome::overwritten;
  }
  return Outcome::survives;
}

/// Returns false if the value goes where we cannot look.
bool EscapeAnalysis::leave(const Visit &visit, BlockId target) {
  const Graph &graph = program.graph;
  const Block &block = graph[visit.block];
  graph.forEachSuccessor(visit.block, [&](BlockId next) { enter(next, visit.isInCallee); });
  if (!block.hasTransfer())
    return !block.branches() || block.target != noBlock;

  const Transfer &transfer = graph.transferOf(block);
  const bool isConventional =
      program.text.decode(transfer.at).operand(0).code == convention::returnAddress;
  if (!block.calls()) {
    if (jumpsThroughIt)
      enter(target, visit.isInCallee);
    bool returns = transfer.returns || transfer.unknown;
    return !returns || jumpsThroughIt ||
           (!transfer.isUnproved && (visit.isInCallee || (isConventional && hasJumped)));
  }
  if (isConventional && followed.code >= convention::firstPrivateSgpr)
    return true;
  if (jumpsThroughIt)
    return enter(target, true), true;
  for (BlockId callee : transfer.targets)
    enter(callee, true);
  return !transfer.unknown;
}

void EscapeAnalysis::enter(BlockId block, bool isInCallee) {
  uint64_t key = uint64_t{block} << 32 | followed.code << 2 | isInCallee << 1 | hasJumped;
  auto [verdict, isNew] = verdicts.try_emplace(key, false);
  meetsSeen |= verdict->second;
  if (!isNew)
    return;
  entered.push_back(key);
  pending.push_back({block, program.graph[block].begin, isInCallee});
}

} // namespace restep::analysis
