#include "rewriter/edit/stream.h"

#include "rewriter/isa/encode.h"
#include "rewriter/isa/matrix.h"

namespace restep::hazards {

using rules::Edit;

std::vector<Node> &Stream::nodesOf(BlockId id) {
  std::vector<Node> &nodes = decoded[id];
  if (!nodes.empty())
    return nodes;
  const analysis::Block &block = program.graph[id];
  const Edit *edit = edits ? edits->from(block.begin) : nullptr;
  size_t count = block.end - block.begin;
  for (const Edit *each = edit; edits && each != edits->end() && each->at < block.end; ++each)
    count += each->count;
  nodes.reserve(count);
  auto add = [&](const isa::Inst &inst, Pos at, uint16_t step) {
    Node &node = nodes.emplace_back(inst, Padding{at, step}, id);
    if (isa::isWmma(inst))
      node.wmma = &operands.emplace_back(
          WmmaOperands{inst.operand(0), inst.operand(1), inst.operand(2), inst.operand(3)});
  };
  program.forEachInst(id, [&](Pos at, const isa::Inst &inst) {
    uint16_t step = 0;
    if (edits && edit != edits->end() && edit->at == at) {
      for (const isa::Inst &added : edits->codeOf(*edit))
        add(added, at, step++);
      if (edit++->replacedWords)
        return;
    }
    add(inst, at, step);
  });
  nodes.back().endsBlock = true;
  return nodes;
}

bool Stream::leave(BlockId id, llvm::SmallVectorImpl<Node *> &next) {
  const analysis::Graph &graph = program.graph;
  const analysis::Block &block = graph[id];
  bool inSight = !block.branches() || block.target != analysis::noBlock;
  if (block.hasTransfer())
    inSight =
        !block.calls() && !graph.transferOf(block).returns && !graph.transferOf(block).unknown;
  graph.forEachSuccessor(id, [&](BlockId to) {
    // Another function's edits are not ours to see.
    if (edits && (to < function.firstBlock || to >= function.endBlock))
      inSight = false;
    else if (!graph[to].isRun())
      next.push_back(nodesOf(to).data());
  });
  return inSight;
}

std::vector<Node *> Stream::wmmas() {
  std::vector<Node *> found;
  for (BlockId id = function.firstBlock; id < function.endBlock; ++id) {
    if (!program.graph[id].hasMatrix || !program.graph[id].isCode())
      continue;
    for (Node &node : nodesOf(id))
      if (node.wmma)
        found.push_back(&node);
  }
  return found;
}

std::vector<Padding> Stream::paddings() const {
  std::vector<Padding> found;
  for (const auto &[id, nodes] : decoded)
    for (const Node &node : nodes)
      if (node.padding.nops || node.padding.waitsForResults)
        found.push_back(node.padding);
  std::ranges::sort(found, {},
                    [](const Padding &padding) { return std::pair(padding.at, padding.step); });
  return found;
}

rules::Edits withPaddings(const rules::Edits &edits, ArrayRef<Padding> paddings) {
  const isa::Inst nop = isa::make(isa::Op::v_nop), wait = isa::waitFor(isa::Counter::valuResult);
  rules::Edits result;
  result.code.reserve(edits.code.size() + 4 * paddings.size());
  auto padUpTo = [&](Pos at, uint32_t step) {
    for (; !paddings.empty() &&
           std::pair(paddings[0].at, uint32_t{paddings[0].step}) <= std::pair(at, step);
         paddings = paddings.drop_front()) {
      for (unsigned count = 0; count < paddings[0].nops; ++count)
        result.add(paddings[0].at, nop, 0);
      if (paddings[0].waitsForResults)
        result.add(paddings[0].at, wait, 0);
    }
  };
  for (const Edit &edit : edits.list) {
    for (uint32_t step = 0, next = 0; step <= edit.count; step = next) {
      padUpTo(edit.at, step);
      next = !paddings.empty() && paddings[0].at == edit.at ? paddings[0].step : edit.count + 1;
      result.add(edit.at, edits.codeOf(edit).take_front(next).drop_front(step), edit.replacedWords);
    }
  }
  padUpTo(analysis::noPos, 0);
  return result;
}

} // namespace restep::hazards
