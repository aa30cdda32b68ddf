#include "checker/verify/align/aligner.h"

namespace restep::verify {
namespace {

bool areOpposites(const Instruction &first, const Instruction &second) {
  // The conditions come in pairs, from s_cbranch_scc0 to s_cbranch_execnz.
  constexpr unsigned firstCondition = 33, conditions = 6;
  unsigned one = first.bits(22, 16) - firstCondition, other = second.bits(22, 16) - firstCondition;
  return one < conditions && other == (one ^ 1);
}

bool differsOnlyInConstants(const Instruction &before, const Instruction &after) {
  return before->sample.opcode == after->sample.opcode &&
         llvm::all_of(std::array{mc::Role::sdst, mc::Role::src0, mc::Role::src1},
                      [&](mc::Role role) {
                        mc::Operand was = before.operand(role), is = after.operand(role);
                        return was.kind >= mc::Kind::constant
                                   ? is.kind >= mc::Kind::constant
                                   : was.kind == is.kind && was.number == is.number;
                      });
}

/// How many sums of constants to `pair` come first, among fillers and jumps.
unsigned countSums(const Code &code, Pos at, unsigned pair) {
  constexpr unsigned farthest = 256;
  unsigned sums = 0;
  for (unsigned distance = 0; distance < farthest; ++distance) {
    Node node = code[at];
    if (!node.computesNothing() && !node.addedTo(pair))
      break;
    sums += !node.computesNothing();
    at = node.following();
  }
  return sums;
}

} // namespace

Aligner::Aligner(const Program &input, const Discovery &discovery, Program &output,
                 Findings &findings)
    : input(input), discovery(discovery), output(output), findings(findings), result(input, output),
      starts(input.blocks.size(), noPos) {}

Aligner::Match Aligner::matchOf(const Node &before, const Node &after) {
  if (before.flow != after.flow)
    return Match::no;
  switch (before.flow) {
  case Flow::branch:
    if (areOpposites(before, after))
      return Match::inverted;
    return before.form == after.form ? Match::same : Match::no;
  case Flow::call: return before.resultPair() == after.resultPair() ? Match::same : Match::no;
  case Flow::jump:
    return (before.target == noPos) == (after.target == noPos) &&
                   (before.isFar() || after.isFar() ? before.words == after.words : true)
               ? Match::same
               : Match::no;
  case Flow::padding: return Match::same;
  default: break;
  }
  // Where a prefetch points changes no result.
  if (before.words == after.words ||
      (before->isPrefetch && before->format == mc::Format::smem &&
       before.words[0] == after.words[0] && before.bits(63, 56) == after.bits(63, 56)))
    return Match::same;
  return before->movesAddress && differsOnlyInConstants(before, after) ? Match::patched : Match::no;
}

bool Aligner::mayStandFor(Pair at) const {
  Node before = input.code[at.input], after = output.code[at.output];
  return before.computesNothing() || before->site || before->isMatrix || before->isGetPc ||
         after.flow == Flow::jump || matchOf(before, after) != Match::no;
}

Pos Aligner::knownStartOf(Pos at) const {
  if (findings.doubtedJump != noPos)
    return output.code.find(input.code.addressOf(at));
  return input.walk.leaders[at] ? starts[input.blockAt(at)] : noPos;
}

/// False if the walk has been there, or will be.
bool Aligner::claim(Pair at) {
  if (input.walk.leaders[at.input]) {
    Pos &known = starts[input.blockAt(at.input)];
    if (known == at.output)
      return false;
    if (known == noPos)
      return known = at.output, true;
  }
  return otherStarts.insert({at.input, at.output}).second;
}

void Aligner::require(Pair start) {
  output.walk.leaders.set(start.output);
  if (claim(start))
    pending.emplace(start.input, start.output);
}

void Aligner::require(uint64_t before, uint64_t after, Pair from, const llvm::Twine &what) {
  Pair place{input.code.find(before), output.code.find(after)};
  if (input.isReached(place.input) && place.output != noPos)
    require(place);
  else if (input.isReached(place.input) || before != after)
    findings.differs(Check::address, from,
                     "{0} was {1:x} and is now {2:x}, which is not its counterpart", what.str(),
                     before, after);
}

bool Aligner::drain() {
  bool any = !pending.empty();
  while (!pending.empty()) {
    const auto [before, after] = pending.top();
    pending.pop();
    if (!findings.areEnough())
      walk({before, after});
  }
  return any;
}

std::optional<bool> Aligner::leadsThere(Pair start) const {
  Pos known = knownStartOf(start.input);
  if (known == noPos || start.output == noPos)
    return start.output == noPos ? std::optional(false) : std::nullopt;
  auto skipIdle = [&](Pos at) {
    constexpr unsigned farthest = 1 << 16;
    for (unsigned distance = 0; distance < farthest && at != known; ++distance) {
      Node node = output.code[at];
      if (!node.computesNothing())
        break;
      at = node.following();
    }
    return at;
  };
  Pos reached = skipIdle(start.output);
  Node there = output.code[known];
  return reached == known || (there.computesNothing() && reached == skipIdle(there.following()));
}

void Aligner::walk(Pair at) {
  followsEdit = false;
  for (bool isFirst = true;; isFirst = false) {
    if (!isFirst && input.walk.leaders[at.input]) {
      BlockId block = input.blockAt(at.input);
      followsEdit &= input.predecessors(block).size() == 1 && !input.blocks[block].isEntry;
      if (!claim(at))
        return output.walk.leaders.set(at.output);
    }
    if (result.counterpartOf(at.input) == at.output)
      return output.walk.leaders.set(at.output);
    if (passRun(at))
      continue;
    Node before = input.code[at.input], after = output.code[at.output];
    bool isPlain = !result.matched[at.input] && !before.isFar() &&
                   (!before->site || before.isIndirect()) && before.flow != Flow::padding;
    Match match = isPlain ? matchOf(before, after) : Match::no;
    if (match == Match::no ? !passSegment(at) : !passAnchor(before, after, match, at))
      return;
  }
}

/// Passes the bytes that are the same, up to the end of the block or the next stop.
bool Aligner::passRun(Pair &at) {
  const Block &block = input.blocks[input.blockAt(at.input)];
  Pos end = result.matched.next(at.input, discovery.stops.next(at.input, block.last));
  Bytes before = input.code.bytesFrom(at.input), after = output.code.bytesFrom(at.output);
  size_t size = std::min({size_t{end - at.input} * 4, before.size(), after.size()});
  size_t same = std::memcmp(before.data(), after.data(), size) ? 0 : size;
  while (same + 4 <= size && load<uint32_t>(&before[same]) == load<uint32_t>(&after[same]))
    same += 4;
  Pos words = input.walk.starts.previous(at.input, at.input + same / 4 + 1) - at.input;
  if (!words)
    return false;
  result.addRun(at, words);
  output.code.shareForms(at.output, input.code, at.input, words);
  for (Bitmap Walk::*marks : {&Walk::starts, &Walk::notable, &Walk::bankSwitches})
    (output.walk.*marks).copy(at.output, input.walk.*marks, at.input, words);
  output.walk.covered.set(at.output, at.output + words);
  at = {at.input + words, at.output + words};
  return true;
}

/// The output may correct the value with a sum of its own. Returns where the output goes on.
Pos Aligner::passPcRead(const Node &before, const Node &after) {
  unsigned pair = before.resultPair();
  Node next = output.code[after.next];
  std::optional<uint64_t> correction = next.addedTo(pair);
  if (correction &&
      countSums(output.code, after.next, pair) <= countSums(input.code, before.next, pair))
    correction.reset();
  pcReads.push_back({before.at, output.code.addressOf(after.at) + 4 + correction.value_or(0)});
  if (!correction)
    return after.next;
  output.walk.add(output.code, next);
  return next.next;
}

/// False if the walk ends here.
bool Aligner::passAnchor(const Node &before, const Node &after, Match match, Pair &at) {
  Pair here = at;
  result.addRun(here, before.words == after.words ? before->words : 1);
  output.walk.add(output.code, after);
  at = {before.next, after.next};
  followsEdit &= before.flow == Flow::next && before.words == after.words && !before->isGetPc;
  if (match == Match::patched)
    patchedSums.push_back(before.at);
  if (before.flow == Flow::next) {
    if (before->isGetPc)
      at.output = passPcRead(before, after);
    return true;
  }

  if (before.flow == Flow::unreadable)
    findings.undecided(Check::code, here, "execution can reach a word that LLVM cannot decode");
  if (before.isIndirect())
    indirectJumps.push_back(here);
  if (before.hasTarget()) {
    Pos target = after.target;
    if (match == Match::inverted)
      std::swap(target, at.output);
    if (before.target != noPos && target != noPos && at.output != noPos)
      require({before.target, target});
    else if (match == Match::inverted)
      return findings.differs(Check::address, here, "one of its two ways leaves the code"), false;
    else
      require(input.code.targetAddressOf(before), output.code.targetAddressOf(after), here,
              "its target");
  }
  return input.blocks[input.blockAt(before.at)].fallsThrough;
}

void Aligner::record(Pair start, Pair end, ArrayRef<Node> before, ArrayRef<Node> after) {
  bool hasSite = false;
  for (const Node &node : before) {
    result.seen.set(node.at);
    hasSite |= node->site.has_value();
    // After a far jump its pair holds the target, which the program may go on to use.
    for (const Node &twin : llvm::reverse(node.isFar() ? after : ArrayRef<Node>())) {
      if (twin.isFar() && twin.words == node.words) {
        pcReads.push_back({node.at, output.code.targetAddressOf(twin)});
        break;
      }
    }
  }
  for (const Node &node : after)
    output.walk.add(output.code, node);
  if (!hasSite && std::ranges::equal(before, after, {}, &Node::words, &Node::words)) {
    followsEdit = false;
    return;
  }
  if (std::exchange(followsEdit, true))
    result.edits.back().continues = true;
  result.edits.push_back({start, end, static_cast<uint32_t>(result.nodes.size()),
                          static_cast<uint32_t>(before.size()), static_cast<uint32_t>(after.size()),
                          false, findings.doubtedJump != noPos});
  for (const Node &node : llvm::concat<const Node>(before, after))
    result.nodes.push_back(node.at);
}

Alignment Aligner::finish() {
  for (Entry entry : input.walk.entries) {
    entry.at = input.isReached(entry.at) ? knownStartOf(entry.at) : noPos;
    if (entry.at != noPos)
      output.walk.entries.push_back(entry);
  }
  return std::move(result);
}

} // namespace restep::verify
