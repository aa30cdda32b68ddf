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
    auto edits = llvm::to_vector(llvm::make_pointer_range(alignment.edits));
    std::ranges::sort(edits, std::greater(),
                      [](const Edit *edit) { return std::pair(edit->beforeCount, edit); });
    for (const Edit *edit : edits)
      describe(*edit);
    std::ranges::sort(changes, {}, [](const Change &change) {
      return std::pair(change.before.address, change.before.size);
    });
    return std::move(changes);
  }

private:
  static bool isKept(const Node &was, const Node &is) {
    return !was->site && (was.words == is.words || (was.flow == Flow::jump && was.form == is.form));
  }

  /// How much of `after` stands for the first node of `before`.
  static size_t extentOf(ArrayRef<Node> before, ArrayRef<Node> after) {
    const Node &replaced = before.front();
    if (before.size() == 1 && replaced->site)
      return after.size();
    size_t end = 0;
    if (unsigned needed = operationsIn(replaced)) {
      for (; needed && end < after.size(); ++end)
        needed -= std::min(needed, operationsIn(after[end]));
    } else if (mc::Operand result = replaced.operand(mc::Role::vdst);
               replaced->site && result.isRegister()) {
      // A conversion ends with the last write of its result before the next site's.
      constexpr size_t longestConversion = 256;
      for (auto [index, node] : llvm::enumerate(after.take_front(longestConversion)))
        if (mc::Operand written = node.operand(mc::Role::vdst);
            written.isRegister() && written.number == result.number)
          end = index + 1;
    } else if (!replaced.computesNothing()) {
      end = after.take_while([](const Node &node) { return node.computesNothing(); }).size();
      end += end < after.size();
    } else {
      end = replaced.flow != Flow::jump && !after.empty() && after[0]->is("s_nop");
    }
    if (before.size() == 1)
      return after.size();
    // It also takes what comes before the next thing that was kept.
    constexpr size_t farthest = 256;
    for (size_t index = end; index < std::min(after.size(), end + farthest); ++index) {
      if (isKept(before[1], after[index]))
        return index;
      if (before[1]->site && !after[index].computesNothing() &&
          !mc::isScalarAlu(after[index]->format))
        break;
    }
    return end;
  }

  static std::vector<Node> nodesOf(const Program &program, ArrayRef<Pos> places) {
    std::vector<Node> nodes;
    for (Pos at : places)
      nodes.push_back(program.code[at]);
    return nodes;
  }

  void describe(const Edit &edit) {
    std::vector<Node> old = nodesOf(input, alignment.before(edit)),
                      now = nodesOf(output, alignment.after(edit));
    ArrayRef<Node> after = now;
    for (ArrayRef<Node> before = old; !before.empty(); before = before.drop_front()) {
      const Node &node = before.front();
      size_t taken = after
                         .take_while([&](const Node &other) {
                           return !isKept(node, other) && other.computesNothing();
                         })
                         .size();
      if (taken < after.size() && isKept(node, after[taken])) {
        add(node, false, after.take_front(taken), insertionRule(node, after.take_front(taken)));
        ++taken;
      } else {
        taken = extentOf(before, after);
        bool isAsItWas = taken == 1 && after[0].words == node.words;
        if (!isAsItWas && (node.flow != Flow::jump || node->format == mc::Format::sop1 || taken))
          add(node, true, after.take_front(taken), ruleOf(node));
      }
      after = after.drop_front(taken);
    }
    Node anchor = input.code[edit.end.input];
    add(anchor, false, after, insertionRule(anchor, after));
  }

  static std::optional<Rule> ruleOf(const Node &node) {
    if (node->isClause)
      return Rule::clause;
    return node->site || !node->isMatrix ? node->site : Rule::wmmaSpacing;
  }

  static std::optional<Rule> insertionRule(const Node &anchor, ArrayRef<Node> inserted) {
    std::optional<Rule> rule;
    for (const Node &node : inserted) {
      if (node->isPrefetch)
        return Rule::entryPrologue;
      if (node->is("s_pack_hh_b32_b16"))
        return Rule::tensorMask;
      if (node->isVNop())
        rule = anchor.writesMode() ? Rule::setregMode : Rule::wmmaSpacing;
      else if (!rule && node->is("s_wait_alu") && node->waits[Counter::vaVdst] != Waits::unlimited)
        rule = Rule::wmmaCompletion;
    }
    return rule;
  }

  void add(const Node &node, bool replaced, ArrayRef<Node> nodes, std::optional<Rule> rule) {
    // A jump that a moved function leaves at its old entry changes no code.
    bool isEntryJump =
        !nodes.empty() &&
        llvm::all_of(nodes, [](const Node &each) { return each.computesNothing(); }) &&
        nodes.back().flow == Flow::jump &&
        input.symbolAt(node.at).second == output.code.addressOf(nodes[0].at) &&
        !input.functionAt(node.at).isKernel;
    if ((!replaced && (nodes.empty() || isEntryJump)) || !seen.emplace(node.at, replaced).second)
      return;
    auto [name, start] = input.symbolAt(node.at);
    Change change{
        name.str(), start, {input.code.addressOf(node.at), replaced ? 4u * node->words : 0u}};
    change.rule = rule ? rules::nameOf(*rule) : "";
    for (const Node &each : nodes) {
      for (Pos part : output.code.partsOf(each)) {
        std::vector<Range> &ranges = change.after;
        uint64_t address = output.code.addressOf(part);
        if (ranges.empty() || ranges.back().address + ranges.back().size != address)
          ranges.push_back({address, 0});
        ranges.back().size += 4 * output.code.instructionAt(part)->words;
      }
    }
    changes.push_back(std::move(change));
  }

  const Program &input, &output;
  const Alignment &alignment;
  std::vector<Change> changes;
  std::set<std::pair<Pos, bool>> seen;
};

} // namespace

Expected<Changes> findChanges(Bytes input, Bytes output) {
  TRY_ASSIGN(object::CodeObject before, object::CodeObject::parse(input));
  TRY_ASSIGN(object::CodeObject after, object::CodeObject::parse(output));
  Comparison comparison(before, after, {});
  return Changes{ChangeFinder(comparison).run(), comparison.findings.all.empty()};
}

} // namespace restep::verify
