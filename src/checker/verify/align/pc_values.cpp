// Each value made from the PC is worked out twice over the input's graph: as the input makes it,
// and as the counterparts of the same instructions do.
//
// Release 0.1.0 moved function pointers with their functions. Unless entries have to be pinned,
// that is accepted where all pointers to a function agree and none is seen to be used as data.
#include "checker/verify/align/addresses.h"

namespace restep::verify {
namespace {

using mc::Role;
using Part = Value::Part;

bool copiesPart(const Node &node, unsigned part) {
  StringRef name = part ? node->sample.secondMnemonic : node->mnemonic;
  return name.contains("mov_b") || name.contains("cndmask") || name.contains("cselect") ||
         name.contains("readfirstlane");
}

} // namespace

std::optional<uint64_t> PcValues::pcOf(Pos at) const {
  auto found = pcs.find(at);
  return found == pcs.end() ? std::nullopt : std::optional(found->second);
}

std::optional<Instruction> PcValues::stepOf(const Node &node) const {
  if (Pos twin = aligner.result.counterpartOf(node.at); twin != noPos)
    return output.code.instructionAt(twin);
  return aligner.result.seen[node.at] ? std::optional<Instruction>(node) : std::nullopt;
}

/// False if some instruction that makes its target has no counterpart yet.
bool PcValues::followJump(Pair jump) {
  const Indirect &known = input.walk.indirect.at(jump.input);
  Indirect &mirrored = aligner.output.walk.indirect[jump.output] = known;
  mirrored.targets.clear();
  if (known.targets.empty() && (known.isReturn || known.isUnproved || !known.isOpen))
    return true;
  Node node = input.code[jump.input];
  Possible before = values.targetsOf(node), after = values.targetsOf(node, this);
  if (before.values.size() != after.values.size() || before.isComputed != after.isComputed) {
    if (!llvm::is_contained(after.values, Value{Part::unaligned}))
      findings.differs(Check::address, jump, "the output does not make its target the same way");
    return false;
  }
  bool isWhole = true;
  for (auto [was, is] : llvm::zip(before.values, after.values)) {
    isWhole &= is.part != Part::unaligned;
    if (is.part == Part::unaligned)
      continue;
    aligner.require(was.bits, is.bits, jump, "its target");
    if (Pos target = output.code.find(is.bits); target != noPos) {
      mirrored.targets.push_back(target);
      if (node.isCall())
        aligner.output.walk.entries.push_back({target});
    }
  }
  return isWhole;
}

void PcValues::followJumps() {
  for (; readsIndexed < aligner.pcReads.size(); ++readsIndexed)
    pcs.try_emplace(aligner.pcReads[readsIndexed].input, aligner.pcReads[readsIndexed].output);
  // What still waits at the end depends on code that nothing reaches.
  std::erase_if(waitingJumps, [&](Pair jump) { return followJump(jump); });
  for (; jumpsFollowed < aligner.indirectJumps.size(); ++jumpsFollowed)
    if (Pair jump = aligner.indirectJumps[jumpsFollowed]; !followJump(jump))
      waitingJumps.push_back(jump);
}

/// What first sees the result of `node`, other than a jump or an instruction whose own result is
/// then followed.
Reader PcValues::observerOf(const Node &node, Register name, Interest interest) {
  auto passesOn = [&](const Node &reader, const Access &, Register) {
    if (!mc::isScalarAlu(reader->format) || reader->hasEffects || reader->sample.indexed)
      return false;
    Accesses written = accessesOf(reader, {});
    llvm::erase_if(written, [](const Access &access) { return !access.written; });
    if (written.empty() || written[0].first >= mc::code::m0)
      return false;
    Possible result = values.after(reader, written[0].first);
    if (!result.isKnown())
      return false;
    for (const Access &access : written)
      for (unsigned each = access.first; each < access.end(); ++each)
        if (seenResults.insert({reader.at, each}).second)
          results.emplace_back(reader.at, each);
    return true;
  };
  return liveness.readerOf(node.following(), name, interest, passesOn);
}

/// An instruction that computes with the value, or accesses memory through it.
Reader PcValues::dataUseOf(Pos start, Register name) {
  llvm::SmallVector<std::pair<Pos, Register>, 4> pending = {{start, name}};
  llvm::SmallDenseSet<std::pair<Pos, Register>, 4> seen;
  auto onlyCopies = [&](const Node &reader, const Access &access, Register read) {
    if (reader->accessesMemory())
      return access.role == Role::data0 || access.role == Role::data1;
    Mode mode = input.modeAt(reader.at);
    for (const mc::Operand &source : reader.decoded().operands) {
      unsigned first =
          source.physical(mode.banks) + (source.kind == mc::Kind::vgpr ? firstVgpr : 0);
      if (!source.isRegister() || !source.read || first != access.first ||
          !copiesPart(reader, source.part))
        continue;
      mc::Operand result = reader.operand(Role::vdst, source.part);
      Register copy = result.isRegister() ? firstVgpr + result.physical(mode.banks)
                                          : reader.operand(Role::sdst).number;
      if (copy += read - first; seen.insert({reader.at, copy}).second)
        pending.emplace_back(reader.next, copy);
    }
    return reader->isCopy || reader->format == mc::Format::vop3p;
  };
  while (!pending.empty()) {
    auto [at, held] = pending.pop_back_val();
    if (Reader reader = liveness.readerOf(at, held, Interest::dataAddress, onlyCopies))
      return reader;
  }
  return {};
}

void PcValues::judgeSameBits(const Node &node, Register name, uint64_t address) {
  Pos word = input.code.find(address & ~uint64_t{3});
  Reader use = dataUseOf(node.following(), name);
  // A low half alone may seem to lie in the code, when the whole address is 4 GiB away.
  if (mc::Operand base = use ? input.code[use.at].operand(Role::saddr) : mc::Operand();
      base.kind == mc::Kind::sgpr && base.dwords == 2) {
    Possible upper = values.before(use.at, base.number + 1);
    if (upper.isKnown() && llvm::all_of(upper.values, [&](Value value) {
          return value.part == Part::high && value.bits >> 32 != address >> 32;
        }))
      return;
  }
  if (input.isReached(word) && address % 4 == 0 && input.walk.leaders[word]) {
    const Function &function = input.functionAt(word);
    bool mayBeCalled = pinsEntries || aligner.discovery.unprovedJump != noPos;
    if (!use && mayBeCalled && input.blocks[function.entry].begin == word && !function.isKernel) {
      requirePinned(aligner, word, "a pointer to it keeps its value");
      pointers.add(address, address, {node.at}, findings);
    }
  }

  Node user = use ? input.code[use.at] : node;
  Pair at{user.at, aligner.result.counterpartOf(user.at)};
  if (user->format == mc::Format::smem && user.operand(Role::sdst).isRegister() &&
      user.operand(Role::soffset).kind == mc::Kind::null) {
    uint64_t from = address + user.decoded().immediate, size = 4 * user.operand(Role::sdst).dwords;
    if (input.code.contains(from) && bytesAt(input, from, size) != bytesAt(output, from, size))
      findings.differs(Check::data, at, "it loads from the code at {0:x}, which changed", from);
  }
  // With an index, it reads either a table kept among the code or an array far from here.
  Bytes rest = input.code.bytesFrom(word);
  Pos end = input.walk.covered.next(word, word + rest.size() / 4);
  while (end > word && isPadding(load<uint32_t>(&rest[4 * (end - word - 1)])))
    --end;
  uint64_t start = input.code.addressOf(word), size = uint64_t{end - word} * 4;
  if (size && bytesAt(input, start, size) != bytesAt(output, start, size))
    findings.undecided(Check::data, at, "it may load from the code at {0:x}, which changed",
                       address);
}

void PcValues::judge(const Node &node, Register name, uint64_t before, uint64_t after) {
  if (before == after && !input.code.contains(before))
    return;
  Reader observer = observerOf(
      node, name, input.code.contains(before) ? Interest::codeAddress : Interest::address);
  if (!observer)
    return;
  if (before == after)
    return judgeSameBits(node, name, before);

  Pos target = input.code.find(before);
  bool isEntry =
      input.isReached(target) && input.blocks[input.functionAt(target).entry].begin == target;
  Reader use = isEntry && !pinsEntries ? dataUseOf(node.following(), name) : observer;
  if (use) {
    findings.differs(Check::address, {use.at, aligner.result.counterpartOf(use.at)},
                     "the address in {0} was {1:x} and is now {2:x}", registerName(name), before,
                     after);
  } else {
    aligner.require(before, after, {node.at}, "the address in " + registerName(name));
    pointers.add(before, after, {node.at}, findings);
  }
}

void PcValues::followResult(const Node &node, Register name) {
  Possible before = values.after(node, name), after = values.after(node, name, this);
  // The carry of an address is followed into the upper half. Any other flag must not be read.
  if (name == scc && before.isKnown() &&
      llvm::all_of(before.values, [](Value value) { return value.part != Part::constant; }))
    return void(observerOf(node, name));
  if (!before.isKnown() || !after.isKnown() || before.values.size() != after.values.size()) {
    // What cannot be worked out may still be something that nothing reads.
    if (Reader reader = liveness.readerOf(node.next, name);
        reader && (name != scc || !reader.isUnseen))
      findings.differs(Check::code, {node.at, aligner.result.counterpartOf(node.at)},
                       "the output has {0} in its place", findings.quote(*stepOf(node)));
    return;
  }
  for (auto [was, is] : llvm::zip(before.values, after.values)) {
    auto dwordOf = [](Value value) -> uint32_t {
      return value.bits >> (value.part == Part::high ? 32 : 0);
    };
    if (is.part == Part::unaligned)
      continue;
    if (was.part == Part::low)
      judge(node, name, was.bits, is.bits);
    else if (dwordOf(was) != dwordOf(is))
      if (Reader reader = observerOf(node, name))
        findings.differs(Check::address, {reader.at, aligner.result.counterpartOf(reader.at)},
                         "{0} was {1:x} and is now {2:x}", registerName(name), dwordOf(was),
                         dwordOf(is));
  }
}

void PcValues::followRead(PcRead read) {
  Node node = input.code[read.input];
  Register pair = node.resultPair();
  uint64_t before =
      node.isFar() ? input.code.targetAddressOf(node) : input.code.addressOf(node.at) + 4;
  // Nearly always, one sum follows at once and makes the address.
  Node sum = input.code[node.next];
  if (std::optional<uint64_t> added = sum.addedTo(pair);
      added && !node.isFar() && !input.walk.leaders[sum.at] && aligner.result.matched[sum.at]) {
    before += *added;
    read.output += *stepOf(sum)->addedTo(pair);
    node = sum;
    plainSums.set(sum.at);
  }
  judge(node, pair, before, read.output);
  if (before >> 32 != read.output >> 32)
    results.emplace_back(node.at, pair + 1);
}

void PcValues::followValues() {
  for (; readsFollowed < aligner.pcReads.size() && !findings.areEnough(); ++readsFollowed)
    followRead(aligner.pcReads[readsFollowed]);
  for (; sumsFollowed < aligner.patchedSums.size(); ++sumsFollowed) {
    Pos at = aligner.patchedSums[sumsFollowed];
    if (plainSums[at])
      continue;
    for (const Access &access : accessesOf(input.code[at], {}))
      for (Register name = access.first; access.written && name < access.end(); ++name)
        if (seenResults.insert({at, name}).second)
          results.emplace_back(at, name);
  }
  while (!results.empty()) {
    auto [at, name] = results.back();
    results.pop_back();
    followResult(input.code[at], name);
  }
}

} // namespace restep::verify
