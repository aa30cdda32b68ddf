// Edits as a reader wants them: each once, without what stayed, and one site at a time.
#include "checker/verify/changes.h"

#include "checker/verify/comparison.h"

#include <set>

namespace restep::verify {
namespace {

class ChangeFinder {
public:
  explicit ChangeFinder(const Comparison &comparison)
      : input(comparison.input), output(comparison.output), alignment(comparison.alignment) {}

  std::vector<Change> run() {
    // Of the edits that end alike, the longest goes first.
    std::vector<const Edit *> edits;
    edits.reserve(alignment.edits.size());
    for (const Edit &edit : alignment.edits)
      edits.push_back(&edit);
    std::ranges::sort(edits, std::greater(),
                      [](const Edit *edit) { return std::pair(edit->before.size(), edit); });
    for (const Edit *edit : edits)
      describe(*edit);
    std::ranges::sort(changes, {}, [](const Change &change) {
      return std::pair(change.before.address, change.before.size);
    });
    return std::move(changes);
  }

private:
  bool isKept(NodeId before, NodeId after) const {
    const Decoded &was = *input[before].instruction, &is = *output[after].instruction;
    return !was.site && (&was == &is || (was.flow == Flow::jump && was.opcode == is.opcode));
  }

  /// Whether it is the last part of a site's replacement that moves data.
  static bool completes(unsigned &needed, const Decoded &instruction) {
    return needed && !(needed -= std::min(needed, operationsIn(instruction)));
  }

  /// How much of `after` stands for the first node of `before`.
  size_t extentOf(ArrayRef<NodeId> before, ArrayRef<NodeId> after) const {
    const Decoded &replaced = *input[before.front()].instruction;
    if (before.size() == 1)
      return after.size();
    size_t end = 0;
    if (unsigned needed = operationsIn(replaced)) {
      for (bool done = false; !done && end < after.size(); ++end)
        done = completes(needed, *output[after[end]].instruction);
    } else if (replaced.site) {
      // A conversion ends with the last write of its result before the next site's.
      const mc::Operand *result = replaced.find(mc::Role::vdst);
      for (size_t index = 0; result && index < after.size(); ++index)
        if (const mc::Operand *written = output[after[index]].instruction->find(mc::Role::vdst);
            written && written->number == result->number)
          end = index + 1;
    } else {
      end = replaced.flow != Flow::jump && !after.empty() &&
            output[after[0]].instruction->is("s_nop");
    }
    // It also takes what comes before the next thing that was kept.
    for (size_t index = end; index < after.size(); ++index) {
      if (isKept(before[1], after[index]))
        return index;
      if (input[before[1]].instruction->site && !computesNothing(output[after[index]]) &&
          !mc::isScalarAlu(output[after[index]].instruction->format))
        break;
    }
    return end;
  }

  void describe(const Edit &edit) {
    ArrayRef<NodeId> before = edit.before, after = edit.after;
    while (!before.empty()) {
      NodeId id = before.front();
      const Decoded &instruction = *input[id].instruction;
      const NodeId *kept = llvm::find_if(after, [&](NodeId other) { return isKept(id, other); });
      size_t taken = kept - after.begin();
      if (kept != after.end() && llvm::all_of(after.take_front(taken), [&](NodeId other) {
            return computesNothing(output[other]);
          })) {
        ArrayRef<NodeId> inserted = after.take_front(taken);
        add(id, false, inserted, insertionRule(edit, inserted));
        ++taken;
      } else {
        taken = extentOf(before, after);
        if (instruction.flow != Flow::jump || instruction.format == mc::Format::sop1 || taken)
          add(id, true, after.take_front(taken), ruleOf(instruction));
      }
      before = before.drop_front();
      after = after.drop_front(taken);
    }
    add(edit.anchor.input, false, after, insertionRule(edit, after));
    if (edit.anchorRule)
      add(edit.anchor.input, true, edit.anchor.output, edit.anchorRule);
  }

  static std::optional<Rule> ruleOf(const Decoded &instruction) {
    if (instruction.is("s_clause"))
      return Rule::clause;
    if (instruction.is("s_sethalt"))
      return Rule::sethalt;
    return instruction.is("s_add_pc_i64") ? Rule::addPc : instruction.site;
  }

  std::optional<Rule> insertionRule(const Edit &edit, ArrayRef<NodeId> inserted) const {
    std::optional<Rule> rule;
    if (input[edit.anchor.input].instruction->is("s_monitor_sleep"))
      rule = Rule::monitorSleep;
    for (NodeId id : inserted) {
      const Decoded &instruction = *output[id].instruction;
      if (instruction.isPrefetch)
        return Rule::entryPrologue;
      if (instruction.isVNop())
        rule = input[edit.anchor.input].instruction->writesMode() ? Rule::setregMode
                                                                  : Rule::wmmaSpacing;
      else if (!rule && instruction.is("s_wait_alu") && instruction.waits[Counter::vaVdst] == 0)
        rule = Rule::wmmaCompletion;
    }
    return rule;
  }

  void add(NodeId at, bool replaced, ArrayRef<NodeId> nodes, std::optional<Rule> rule) {
    bool onlyAddresses =
        llvm::all_of(nodes, [&](NodeId id) { return alignment.addressFixes.contains(id); });
    if ((!replaced && onlyAddresses) || !seen.emplace(at, replaced).second)
      return;
    const Node &node = input[at];
    auto [name, start] = input.symbolAt(node.address);
    Change change{name.str(), start, {node.address, replaced ? node.instruction->size : 0u}};
    change.rule = rule ? rules::nameOf(*rule) : "";
    auto append = [&](uint64_t address) {
      std::vector<Range> &ranges = change.after;
      if (ranges.empty() || ranges.back().address + ranges.back().size != address)
        ranges.push_back({address, 0});
      ranges.back().size += output.code.at(address).size;
    };
    for (NodeId id : nodes)
      if (output[id].isFarJump())
        llvm::for_each(output.code.farJumpAt(output[id].address)->parts, append);
      else
        append(output[id].address);
    changes.push_back(std::move(change));
  }

  const Program &input, &output;
  const Alignment &alignment;
  std::vector<Change> changes;
  std::set<std::pair<NodeId, bool>> seen;
};

} // namespace

Expected<Changes> findChanges(Bytes input, Bytes output) {
  TRY_ASSIGN(object::CodeObject before, object::CodeObject::parse(input));
  TRY_ASSIGN(object::CodeObject after, object::CodeObject::parse(output));
  Comparison comparison(before, after);
  return Changes{ChangeFinder(comparison).run(), comparison.findings.all.empty()};
}

} // namespace restep::verify
