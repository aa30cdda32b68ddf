#include "rewriter/edit/function.h"

namespace restep::edit {

using isa::Inst;

Cursor::Cursor(const analysis::Program &program, const Function *function, BlockId block)
    : block(block), program(&program), function(function) {
  const analysis::Block &extent = program.graph[block];
  if (function) {
    ArrayRef<Edit> edits = function->editsIn(extent.begin, extent.end);
    edit = edits.begin(), lastEdit = edits.end();
  }
  point.at = extent.begin;
  old = program.text.decode(extent.begin, program.modes.before(block, extent.begin).banks);
  // A block whose instructions are all removed reads as one that does nothing.
  static const Inst nothing = isa::make(isa::Op::s_nop);
  if (!settle(point))
    added = &nothing;
}

/// Goes to the first instruction at or after `next`, whose old instruction is `old`.
bool Cursor::settle(Point next) {
  const Edit *nextEdit = edit;
  Inst nextOld = old;
  for (const Pos end = program->graph[block].end;;) {
    const bool isEdited = nextEdit != lastEdit && nextEdit->at == next.at;
    const uint32_t count = isEdited ? nextEdit->count : 0;
    if (next.step < count + !(isEdited && nextEdit->replacedWords)) {
      added = next.step < count ? &function->codeOf(*nextEdit)[next.step] : nullptr;
      plainEnd = nextEdit == lastEdit ? end : nextEdit->at;
      point = next, edit = nextEdit, old = nextOld;
      return true;
    }
    if (next.at + nextOld.size >= end)
      return false;
    const isa::Banks banks = program->modes.banksAfter(nextOld, next.at, nextOld.banks);
    next = {next.at + nextOld.size};
    nextEdit += isEdited;
    nextOld = program->text.decode(next.at, banks);
  }
}

bool Function::successors(BlockId id, ArrayRef<Function> all,
                          llvm::SmallVectorImpl<Cursor> &next) const {
  const analysis::Graph &graph = program.graph;
  const analysis::Block &block = graph[id];
  bool inSight = !block.branches() || block.target != analysis::noBlock;
  if (block.hasTransfer())
    inSight =
        !block.calls() && !graph.transferOf(block).returns && !graph.transferOf(block).unknown;
  graph.forEachSuccessor(id, [&](BlockId to) {
    const Function &owner = all[graph[to].function];
    if (&owner != this && owner.hasSites)
      inSight = false;
    else if (!graph[to].isRun())
      next.emplace_back(program, &owner == this ? this : nullptr, to);
  });
  return inSight;
}

ArrayRef<Edit> Function::editsIn(Pos begin, Pos end) const {
  auto first = std::ranges::lower_bound(list, begin, {}, &Edit::at);
  auto last = std::ranges::lower_bound(first, list.end(), end, {}, &Edit::at);
  return {std::to_address(first), std::to_address(last)};
}

const Edit *Function::editAt(Pos at) const {
  auto found = std::ranges::lower_bound(list, at, {}, &Edit::at);
  return found != list.end() && found->at == at ? &*found : nullptr;
}

Point Function::lastOf(Pos at) const {
  const Edit *edit = editAt(at);
  return {at, edit ? edit->count - (edit->count && edit->replacedWords) : 0};
}

Inst Function::lastInstOf(Pos at) const {
  const Edit *edit = editAt(at);
  return edit && edit->count && edit->replacedWords ? codeOf(*edit).back() : program.decode(at);
}

void Function::insert(Point before, ArrayRef<Inst> added, std::optional<Rule> rule) {
  change(before, added, false, rule);
}

void Function::replace(Point old, ArrayRef<Inst> added, std::optional<Rule> rule) {
  change(old, added, true, rule);
}

void Function::change(Point point, ArrayRef<Inst> added, bool removes, std::optional<Rule> rule) {
  pending.push_back({point, static_cast<uint32_t>(pendingCode.size()),
                     static_cast<uint32_t>(added.size()), removes});
  pendingCode.insert(pendingCode.end(), added.begin(), added.end());
  if (!rule || added.size() == removes)
    return;
  auto *charged = std::ranges::find(addedByRule, *rule, &std::pair<Rule, int32_t>::first);
  (charged == addedByRule.end() ? addedByRule.emplace_back(*rule, 0) : *charged).second +=
      added.size() - removes;
}

void Function::commit() {
  if (!std::ranges::is_sorted(sites))
    llvm::sort(sites);
  sites.erase(llvm::unique(sites), sites.end());
  if (pending.empty())
    return;
  auto order = [](const Change &change) {
    return std::tuple(change.point, change.removes, change.first);
  };
  if (!std::ranges::is_sorted(pending, {}, order))
    std::ranges::sort(pending, {}, order);

  const std::vector<Edit> oldList = std::exchange(list, {});
  const std::vector<Inst> oldCode = std::exchange(code, {}), added = std::exchange(pendingCode, {});
  const std::vector<Change> changes = std::exchange(pending, {});
  list.reserve(oldList.size() + changes.size());
  code.reserve(oldCode.size() + added.size());
  auto append = [&](ArrayRef<Inst> insts) {
    code.insert(code.end(), insts.begin(), insts.end());
    list.back().count += insts.size();
    for (const Inst &inst : insts)
      list.back().words += inst.size;
  };

  ArrayRef<Edit> edits = oldList;
  for (ArrayRef<Change> rest = changes; !rest.empty() || !edits.empty();) {
    const Pos at = std::min(rest.empty() ? analysis::noPos : rest[0].point.at,
                            edits.empty() ? analysis::noPos : edits[0].at);
    const Edit old = !edits.empty() && edits[0].at == at ? edits.consume_front() : Edit{at};
    const ArrayRef<Inst> kept = ArrayRef(oldCode).slice(old.first, old.count);
    list.push_back({at, static_cast<uint32_t>(code.size()), 0, 0, old.replacedWords});
    uint32_t step = 0;
    while (!rest.empty() && rest[0].point.at == at) {
      const Change &next = rest.consume_front();
      append(kept.take_front(next.point.step).drop_front(std::min(step, next.point.step)));
      append(ArrayRef(added).slice(next.first, next.count));
      step = std::min(old.count, next.point.step + next.removes);
      if (next.removes && next.point.step == old.count)
        list.back().replacedWords = program.text.decode(at).size;
    }
    append(kept.drop_front(step));
  }
}

} // namespace restep::edit
