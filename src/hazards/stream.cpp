#include "hazards/stream.h"

#include "isa/encode.h"
#include "isa/matrix.h"

namespace restep::hazards {

using analysis::BlockId;
using rules::Edit;

const Edit *Stream::editAt(Pos at) const {
  const Edit *edit = edits ? edits->from(at) : nullptr;
  return edit && edit != edits->end() && edit->at == at ? edit : nullptr;
}

isa::Inst Stream::operator[](Cursor cursor) const {
  const Edit *edit = editAt(cursor.at);
  if (edit && cursor.step < edit->count)
    return edits->codeOf(*edit)[cursor.step];
  return program.decode(cursor.at);
}

bool Stream::successors(Cursor cursor, llvm::SmallVectorImpl<Cursor> &next) const {
  const Edit *edit = editAt(cursor.at);
  if (edit && cursor.step + 1 < edit->count + !edit->replacedWords) {
    next.push_back({cursor.at, cursor.step + 1});
    return true;
  }
  const analysis::Graph &graph = program.graph;
  BlockId id = graph.blockAt(cursor.at);
  const analysis::Block &block = graph[id];
  if (Pos at = program.text.starts.next(cursor.at + 1, block.end); at < block.end) {
    next.push_back({at});
    return true;
  }

  bool inSight = !block.branches() || block.target != analysis::noBlock;
  if (block.hasTransfer())
    inSight =
        !block.calls() && !graph.transferOf(block).returns && !graph.transferOf(block).unknown;
  graph.forEachSuccessor(id, [&](BlockId to) {
    // Another function's edits are not ours to see.
    if (edits && !holds({graph[to].begin}))
      inSight = false;
    else if (!graph[to].isRun())
      next.push_back({graph[to].begin});
  });
  return inSight;
}

std::vector<Cursor> Stream::products() const {
  std::vector<Cursor> found;
  for (BlockId id = function.firstBlock; id < function.endBlock; ++id) {
    for (const analysis::Event &event : program.graph.eventsOf(id)) {
      if (event.kind != isa::Class::matrix || !program.graph[id].isCode())
        continue;
      const Edit *edit = editAt(event.at);
      for (uint32_t step = 0; step < (edit ? edit->count + !edit->replacedWords : 1); ++step)
        if (isa::isProduct((*this)[{event.at, step}]))
          found.push_back({event.at, step});
    }
  }
  return found;
}

rules::Edits withPaddings(const rules::Edits &edits, const Paddings &paddings) {
  rules::Edits result;
  auto padding = paddings.begin();
  auto padUpTo = [&](Cursor limit) {
    for (; padding != paddings.end() && padding->first <= limit; ++padding) {
      llvm::SmallVector<isa::Inst> code(padding->second.nops, isa::make(isa::Op::v_nop));
      if (padding->second.waitsForResults)
        code.push_back(isa::waitFor(isa::Counter::valuResult));
      result.add(padding->first.at, code, 0);
    }
  };
  for (const Edit &edit : edits.list) {
    for (uint32_t step = 0; step <= edit.count; ++step) {
      padUpTo({edit.at, step});
      result.add(edit.at, edits.codeOf(edit).drop_front(step).take_front(1), edit.replacedWords);
    }
  }
  padUpTo({analysis::noPos});
  return result;
}

} // namespace restep::hazards
