#include "checker/verify/alignment.h"

#include "checker/verify/addresses.h"
#include "checker/verify/matching.h"

namespace restep::verify {
namespace {

std::optional<Rule> ruleBehind(Match match) {
  switch (match) {
  case Match::hintsCleared: return Rule::wmmaSpacing;
  case Match::scaleFieldSet: return Rule::wmmaScaleSrc2;
  case Match::scaleAdded: return Rule::wmmaScaleWrap;
  case Match::sccDropped: return Rule::barrierIsFirst;
  default: return std::nullopt;
  }
}

/// Passes fillers and jumps. If they form an endless loop, the result is one of them.
NodeId skipIdle(const Program &program, NodeId id) {
  for (size_t steps = 0; computesNothing(program[id]) && steps <= program.size(); ++steps)
    id = following(program[id]);
  return id;
}

class Aligner {
public:
  Aligner(const Program &input, const Program &output, Findings &findings)
      : input(input), output(output), findings(findings), addresses(input, output, findings) {
    result.counterpart.assign(input.size(), noNode);
    result.origin.assign(output.size(), noNode);
  }

  Alignment run(ArrayRef<uint64_t> landings) {
    size_t firstFinding = findings.all.size();
    pending = addresses.roots();
    drain();
    addresses.checkPlaces(result);
    if (input.computedJump != noNode)
      alignLandings(landings, findings.all.size() == firstFinding);
    return std::move(result);
  }

private:
  void drain() {
    while (!pending.empty()) {
      while (!pending.empty()) {
        NodePair start = pending.back();
        pending.pop_back();
        alignFrom(start);
      }
      pending = addresses.compareUses(result);
    }
  }

  /// A computed jump is known to be right only if any instruction would do as its target.
  void alignLandings(ArrayRef<uint64_t> landings, bool report) {
    size_t firstFinding = findings.all.size();
    atLandings = true;
    for (uint64_t address : landings)
      pending.push_back({input.nodeAt(address), output.nodeAt(address)});
    auto stayed = [&](NodePair at) {
      return at.output != noNode &&
             (!isAnchor(input[at.input]) || computesNothing(output[at.output]) ||
              matchOf(input, at.input, output, at.output) != Match::no);
    };
    if (llvm::all_of(pending, stayed)) {
      drain();
      if (findings.all.size() == firstFinding)
        return;
    }
    findings.all.resize(firstFinding);
    if (report)
      findings.undecided(Check::address, {input.computedJump, noNode},
                         "its target is computed at run time, and not every instruction of the "
                         "input kept its address");
  }

  /// Fills `edit.before` and finds its anchor. False if the path never reaches one.
  bool readInput(NodeId id) {
    for (; !isAnchor(input[id]); id = following(input[id])) {
      if (edit.before.size() > input.size())
        return false;
      edit.before.push_back(id);
      if (input[id].instruction->site) {
        ++sites;
        operations += operationsIn(*input[id].instruction);
      }
    }
    edit.anchor.input = id;
    return true;
  }

  /// Whether the next few anchors match too, so that this is no look-alike within a replacement.
  bool continuesAlike(NodeId before, NodeId after) const {
    constexpr unsigned lookahead = 6;
    for (unsigned count = 0; count < lookahead && input[before].flow == Flow::next; ++count) {
      before = skipIdle(input, input[before].next);
      after = skipIdle(output, output[after].next);
      if (!isAnchor(input[before]) || input[before].flow >= Flow::padding ||
          output[after].instruction->isGetPc || output.addressSteps.contains(output[after].address))
        break;
      if (matchOf(input, before, output, after) == Match::no)
        return false;
    }
    return true;
  }

  /// Fills `edit.after` and finds its anchor.
  bool readOutput(NodeId id) {
    constexpr size_t longestReplacement = 256;
    NodeId anchor = edit.anchor.input, known = result.counterpart[anchor];
    size_t generated = 0, operationsSeen = 0;
    std::optional<size_t> firstCandidate;
    for (; edit.after.size() <= output.size(); id = following(output[id])) {
      const Node &node = output[id];
      if (!computesNothing(node)) {
        bool matches =
            known != noNode ? id == known : matchOf(input, anchor, output, id) != Match::no;
        if (matches && (known != noNode || !(sites || generated) ||
                        (operationsSeen >= operations && continuesAlike(anchor, id)))) {
          edit.anchor.output = id;
          return true;
        }
        if (matches && sites && !firstCandidate)
          firstCandidate = edit.after.size();
        if (node.flow != Flow::next || ++generated > 32 + sites * longestReplacement) {
          edit.after.push_back(id);
          break;
        }
        operationsSeen += operationsIn(*node.instruction);
      }
      edit.after.push_back(id);
    }
    if (!firstCandidate)
      return false;
    edit.anchor.output = edit.after[*firstCandidate];
    edit.after.truncate(*firstCandidate);
    return true;
  }

  void reportLost(NodePair start) {
    NodeId anchor = edit.anchor.input, found = skipIdle(output, start.output);
    const Node &node = input[anchor];
    if (sites) {
      findings.differs(Check::code, {anchor, start.output},
                       "it does not follow the replacement before it in the output");
    } else if (result.counterpart[anchor] != noNode || result.origin[found] != noNode) {
      findings.differs(Check::address, {anchor, found}, "a path that led here now leads to {0}",
                       findings.quote(output[found]));
    } else {
      findings.differs(Check::code, {anchor, found}, "the output has {0} in its place",
                       findings.quote(output[found]));
      // Go on behind an instruction that was merely changed, to find any other differences.
      if (node.flow == Flow::next && output[found].flow == Flow::next &&
          continuesAlike(anchor, found)) {
        result.counterpart[anchor] = found;
        result.origin[found] = anchor;
        pending.push_back({node.next, output[found].next});
      }
    }
  }

  void alignFrom(NodePair start) {
    edit.before.clear();
    edit.after.clear();
    sites = operations = 0;
    if (!readInput(start.input)) {
      if (sites || !computesNothing(output[skipIdle(output, start.output)]))
        findings.undecided(Check::code, start, "an endless loop without a branch was changed");
      return;
    }
    const Node &anchor = input[edit.anchor.input];
    bool outside = !input.code.contains(anchor.address) && !input.code.contains(anchor.address - 4);
    if (anchor.flow == Flow::padding && !outside && !sites)
      return; // The compiler took this path to be impossible.
    if (!readOutput(start.output) ||
        (outside && output[edit.anchor.output].address != anchor.address))
      return reportLost(start);

    Match match = matchOf(input, edit.anchor.input, output, edit.anchor.output);
    edit.anchorRule = ruleBehind(match);
    recordSegment();
    if (result.counterpart[edit.anchor.input] == noNode)
      passAnchor(match);
  }

  void recordSegment() {
    bool computesOwnAddress = false;
    for (NodeId id : edit.after) {
      const Node &node = output[id];
      result.origin[id] = edit.anchor.input;
      computesOwnAddress |= node.instruction->isGetPc && !node.isFarJump();
      if (auto step = output.addressSteps.find(node.address);
          !computesOwnAddress && step != output.addressSteps.end() &&
          node.instruction->addedTo(step->second))
        result.addressFixes.insert(id);
    }
    // After a far jump its pair holds the target, which the program may go on to use.
    for (NodeId before : edit.before)
      if (input[before].isFarJump())
        for (NodeId after : llvm::reverse(edit.after))
          if (output[after].instruction == input[before].instruction) {
            addresses.addBirth({before, after});
            break;
          }
    auto same = [&](NodeId before, NodeId after) {
      return input[before].instruction == output[after].instruction;
    };
    if (sites || edit.anchorRule || !std::ranges::equal(edit.before, edit.after, same))
      result.edits.push_back(edit);
  }

  void passAnchor(Match match) {
    const Node &before = input[edit.anchor.input], &after = output[edit.anchor.output];
    result.counterpart[edit.anchor.input] = edit.anchor.output;
    result.origin[edit.anchor.output] = edit.anchor.input;
    ++result.anchors;
    if (match == Match::addressFixed)
      result.addressFixes.insert(edit.anchor.output);
    if (before.instruction->isGetPc)
      addresses.addBirth(edit.anchor);
    if (before.flow == Flow::unreadable && !atLandings)
      findings.undecided(Check::code, edit.anchor,
                         "execution can reach a word that LLVM cannot decode");

    NodeId next = after.next, target = after.target;
    if (match == Match::inverted)
      std::swap(next, target);
    if (match == Match::farCall)
      target = output.targetsOf(edit.anchor.output).front();
    if (before.target != noNode)
      pending.push_back({before.target, target});
    if (before.next != noNode && next == noNode)
      findings.differs(Check::code, edit.anchor, "nothing follows this call in the output");
    else if (before.next != noNode)
      pending.push_back({before.next, next});
  }

  const Program &input, &output;
  Findings &findings;
  Addresses addresses;
  Alignment result;
  std::vector<NodePair> pending;
  bool atLandings = false;
  // The segment in hand.
  Edit edit;
  size_t sites = 0, operations = 0;
};

} // namespace

NodeId anchorAfter(const Program &input, NodeId id) {
  for (size_t steps = 0; id != noNode && !isAnchor(input[id]); ++steps)
    id = steps > input.size() ? noNode : following(input[id]);
  return id;
}

unsigned operationsIn(const Decoded &instruction) {
  if (instruction.site == Rule::ds2addr)
    return instruction.bits(7, 0) == instruction.bits(15, 8) ? 1 : 2;
  if (instruction.format == mc::Format::scratch)
    return 0; // A spill.
  return instruction.site == Rule::wmmaM32 ? 2
                                           : instruction.accessesMemory() || instruction.isMatrix;
}

Alignment align(const Program &input, const Program &output, ArrayRef<uint64_t> landings,
                Findings &findings) {
  return Aligner(input, output, findings).run(landings);
}

} // namespace restep::verify
