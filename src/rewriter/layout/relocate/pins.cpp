#include "rewriter/layout/relocate/pins.h"

#include "rewriter/addresses/escape.h"

namespace restep::layout {
namespace {

using analysis::PcRead;

/// The block that a read leads to, if it is a target and can execute.
BlockId targetOf(const analysis::Program &program, const PcRead &read) {
  const analysis::Graph &graph = program.graph;
  return read.kind == PcRead::Kind::target && graph[graph.blockAt(read.at)].isCode()
             ? graph.blockAt(program.text.wordAt(read.address))
             : analysis::noBlock;
}

} // namespace

Pins::Pins(const Job &job)
    : blocks(job.program.graph.openBlocks), job(job), following(job.program.pcReads.all.size()) {
  decide([&](BlockId target) { return !job.program.graph[target].isOpen; });
  for (const PcRead &read : job.program.pcReads.all)
    if (BlockId target = targetOf(job.program, read); target != analysis::noBlock && !follows(read))
      if (!job.program.graph[target].isOpen)
        blocks.push_back(target);
  llvm::sort(blocks);
  blocks.erase(llvm::unique(blocks), blocks.end());
}

void Pins::decide(llvm::function_ref<bool(BlockId)> isWanted) {
  const analysis::Program &program = job.program;
  const std::vector<PcRead> &reads = program.pcReads.all;
  llvm::cantFail(program.functions.forEach(job.jobs, [&](uint32_t index, unsigned) {
    const analysis::Function &function = program.functions.all[index];
    analysis::EscapeAnalysis escapes(program);
    for (auto read = std::ranges::lower_bound(reads, function.begin, {}, &PcRead::at);
         read != reads.end() && read->at < function.end; ++read)
      if (BlockId target = targetOf(program, *read);
          target != analysis::noBlock && isWanted(target))
        following[read - reads.begin()] = !escapes.mayEscape(*read);
    return Error::success();
  }));
}

void Pins::followMovedCode(const Placement &placement) {
  const analysis::Program &program = job.program;
  decide([&](BlockId target) {
    Pos at = program.graph[target].begin;
    return program.graph[target].isOpen &&
           placement.addressOf(job, at) != program.text.addressOf(at);
  });
}

Expected<Words> Pins::jumpFor(const Placement::Item &item, const Placement &placement,
                              FarJumps &farJumps) const {
  if (item.keepsNoOps)
    return Words(item.words, isa::nopWord);
  const Pos at = job.program.graph[item.pinned].begin;
  const uint64_t target = placement.addressOf(job, at);
  if (int64_t distance = target - (item.address + 4); isa::branchReaches(distance))
    return Words{isa::branch(isa::Op::s_branch, distance).words[0]};
  std::optional<FarJump> jump = farJumps.before(at);
  Words words = jump ? jump->encode(item.address, target) : Words();
  if (jump && words.size() <= item.words)
    return words;
  return atPlace(job.program.placeOf(at),
                 refuse("this address must stay valid, but its code moves out of a branch's reach, "
                        "and {0}",
                        jump ? "there is no room for a longer jump" : "no SGPR pair is free"));
}

} // namespace restep::layout
