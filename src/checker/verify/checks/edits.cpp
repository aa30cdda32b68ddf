// Does each edit do what the segment that it stands for did?
//
// Execution shows what it leaves in registers and what it issues, and liveness excuses what nothing
// reads. An edit that is wrong by itself may be right together with those that follow it, as when a
// register is saved before several sites and restored after them.
#include "checker/verify/checks/waits.h"
#include "checker/verify/comparison.h"
#include "checker/verify/proof/replacement.h"

#include <llvm/ADT/SmallString.h>
#include <llvm/ADT/StringMap.h>

namespace restep::verify {

/// All that follows from an edit's instructions and mode.
struct Verdicts {
  struct Entry {
    Entry(ArrayRef<Node> before, ArrayRef<Node> after, Mode mode, const Options &options);

    Replacement replacement;
    llvm::SmallVector<LostWait, 0> lostWaits;
    bool computes = false, isIntrusive = false;
    std::optional<uint32_t> strayBankSwitch, misaligned; ///< Indices in the replacement.
    bool hasFewerValus = false;
  };
  llvm::StringMap<Entry> entries;
};

namespace {

bool staysWithin(const Node &part, const Node &whole, Mode mode) {
  Accesses allowed = accessesOf(whole, mode);
  return part->counters == whole->counters &&
         llvm::all_of(accessesOf(part, mode), [&](const Access &access) {
           return llvm::any_of(allowed, [&](const Access &other) {
             return other.first <= access.first && access.end() <= other.end() &&
                    other.read == access.read && other.written == access.written;
           });
         });
}

/// False if it only splits operations, which then meet the hazards that the whole ones met.
bool isIntrusive(ArrayRef<Node> before, ArrayRef<Node> after, Origins origins, Mode mode) {
  // These must be the original's own, in their places among the operations.
  auto isMarker = [](const Node &node) {
    return node->filler == Filler::bankSwitch || node.isFar();
  };
  size_t next = 0;
  auto passTo = [&](size_t end) {
    for (; next < end; ++next)
      if (isMarker(before[next]))
        return false;
    return true;
  };
  for (auto [node, origin] : llvm::zip(after, origins)) {
    if (isMarker(node)) {
      while (next < before.size() && !isMarker(before[next]))
        ++next;
      if (next == before.size() || before[next++].words != node.words)
        return true;
      mode = mode.after(node);
    } else if (node->filler == Filler::no) {
      if (!origin || *origin < next || !passTo(*origin) ||
          !staysWithin(node, before[*origin], mode))
        return true;
    }
  }
  return false;
}

bool isMisaligned(const Node &node) {
  return llvm::any_of(node.decoded().operands, [](const mc::Operand &operand) {
    return operand.kind == mc::Kind::vgpr && operand.dwords > 1 && operand.dwords != 3 &&
           operand.number % 2;
  });
}

} // namespace

Verdicts::Entry::Entry(ArrayRef<Node> before, ArrayRef<Node> after, Mode mode,
                       const Options &options)
    : replacement(before, after, mode, options),
      lostWaits(findLostWaits(before, after, replacement.origins)) {
  computes = llvm::any_of(llvm::concat<const Node>(before, after),
                          [](const Node &node) { return !node.computesNothing(); });
  isIntrusive = !lostWaits.empty() || verify::isIntrusive(before, after, replacement.origins, mode);
  auto valus = [](ArrayRef<Node> code) {
    return llvm::count_if(code, [](const Node &node) { return node->raises(Counter::vaVdst); });
  };
  hasFewerValus = mode.mayBeExpert && valus(after) < valus(before);
  for (auto [index, node] : llvm::enumerate(after)) {
    // What a replacement restores from a register is judged by executing it.
    mode.unknownBanks |= node.writesMode() ? 0xFF : 0;
    if (node->filler == Filler::bankSwitch && !mode.unknownBanks &&
        node.bits(15, 8) != mode.banks &&
        llvm::none_of(before, [&](const Node &old) { return old.words == node.words; }))
      strayBankSwitch = index;
    if (node->filler == Filler::no && isMisaligned(node) && llvm::none_of(before, isMisaligned))
      misaligned = index;
    mode = node.writesMode() ? mode : mode.after(node);
  }
}

namespace {

class EditChecker {
public:
  EditChecker(Comparison &comparison, Result &result)
      : input(comparison.input), output(comparison.output), alignment(comparison.alignment),
        options(comparison.options), findings(comparison.findings), result(result),
        hasUnprovedJump(comparison.discovery.unprovedJump != noPos), liveness(input),
        extra(output.code.size()), replaced(input.code.size()) {
    std::shared_ptr<Verdicts> &kept = comparison.workspace->verdicts;
    verdicts = kept ? kept : kept = std::make_shared<Verdicts>();
  }

  EditSummary run() {
    for (ArrayRef<Edit> rest = alignment.edits; !rest.empty() && !findings.areEnough();) {
      findings.doubtedJump = rest.front().isDoubted ? alignment.doubtedJump : noPos;
      rest = rest.drop_front(checkFirst(rest));
    }
    findings.doubtedJump = noPos;
    for (const Obligation &wait : obligations)
      if (!isCovered(output, extra, wait.at.output, wait.counter,
                     input.code[wait.at.input]->waits[wait.counter]))
        findings.differs(Check::hazard, wait.at, "no wait in the output covers what it does");
    result.replacements = replaced.count(0, input.code.size());
    return std::move(summary);
  }

private:
  struct Obligation {
    Pair at;
    Counter counter;
  };

  /// Returns how many edits it dealt with.
  size_t checkFirst(ArrayRef<Edit> edits) {
    constexpr size_t longestWindow = 1 << 12, mostAttempts = 64;
    size_t firstFinding = findings.all.size();
    if (check(edits.take_front()))
      return 1;
    std::vector<Finding> alone(findings.all.begin() + firstFinding, findings.all.end());
    for (size_t count = 2, attempts = 0;
         edits[count - 2].continues && attempts < mostAttempts &&
         edits[count - 1].end.input - edits[0].end.input < longestWindow;
         ++count) {
      if (count > 2 && !restoresSomething(edits[count - 1]))
        continue;
      ++attempts;
      findings.truncate(firstFinding);
      if (check(edits.take_front(count)) ||
          llvm::all_of(llvm::drop_begin(findings.all, firstFinding), [](const Finding &finding) {
            return finding.verdict == Verdict::undecided;
          }))
        return count;
    }
    findings.truncate(firstFinding);
    for (Finding &finding : alone)
      findings.add(std::move(finding));
    return 1;
  }

  bool restoresSomething(const Edit &edit) const {
    return llvm::any_of(alignment.after(edit), [&](Pos at) {
      Instruction instruction = output.code.instructionAt(at);
      return instruction->mnemonic.starts_with("scratch_load") ||
             instruction->is("v_readlane_b32") || instruction->mnemonic.contains("_mov_b");
    });
  }

  /// Reads the edits and what lies between them.
  void read(ArrayRef<Edit> edits) {
    before.clear();
    after.clear();
    auto take = [&](llvm::SmallVectorImpl<Node> &nodes, const Node &node) {
      if (node->filler != Filler::hint && (node.flow != Flow::jump || node.isFar()))
        nodes.push_back(node);
      return node.next;
    };
    for (Pair at = edits[0].start; const Edit &edit : edits) {
      while (at.input < edit.start.input)
        at = {take(before, input.code[at.input]), take(after, output.code[at.output])};
      for (Pos each : alignment.before(edit))
        take(before, input.code[each]);
      for (Pos each : alignment.after(edit))
        take(after, output.code[each]);
      at = edit.end;
    }
  }

  Verdicts::Entry &lookUp(Mode mode) {
    constexpr size_t mostKept = 1 << 14;
    key.clear();
    auto append = [&](const auto &value, size_t size) {
      key.append(StringRef(reinterpret_cast<const char *>(&value), size));
    };
    append(mode, sizeof mode);
    append(std::array<uint32_t, 3>{static_cast<uint32_t>(before.size()),
                                   static_cast<uint32_t>(options.e5m3), options.solver != nullptr},
           12);
    for (const Node &node : llvm::concat<const Node>(before, after)) {
      append(node.words, 4 * node->words);
      append(node.flow, node->isGetPc);
    }
    if (verdicts->entries.size() > mostKept)
      verdicts->entries.clear();
    return verdicts->entries.try_emplace(key, before, after, mode, options).first->second;
  }

  /// False if it has added a finding, and has then recorded nothing else.
  bool check(ArrayRef<Edit> edits) {
    read(edits);
    auto isPlainFiller = [](const Node &node) {
      return node->filler == Filler::wait || node->filler == Filler::nop;
    };
    if (before.empty() && llvm::all_of(after, isPlainFiller))
      return true;
    const Node *site =
        llvm::find_if(before, [](const Node &node) { return !node.computesNothing(); });
    place = {site == before.end() ? edits[0].end.input : site->at, edits[0].start.output};
    Verdicts::Entry &entry = lookUp(input.modeAt(edits[0].start.input));
    size_t firstFinding = findings.all.size();
    isTested = entry.replacement.effects.kind == Answer::tested;
    if (entry.replacement.effects.kind >= Answer::differs)
      reportEffects(entry.replacement);
    else
      checkForm(entry, edits.back());
    for (Replacement::Difference &difference : entry.replacement.differences)
      if (findings.all.size() == firstFinding)
        checkRegister(entry.replacement, difference, edits);
    if (findings.all.size() != firstFinding)
      return false;
    accept(entry, edits);
    return true;
  }

  void reportEffects(const Replacement &replacement) {
    const auto &[kind, discrepancy, interest] = replacement.effects;
    Verdict verdict = kind == Answer::differs ? Verdict::differs : Verdict::undecided;
    if (std::optional<size_t> index = replacement.blamedAfter)
      findings.add(Check::code, verdict, {place.input, after[*index].at},
                   discrepancy.what + " " + findings.quote(after[*index]));
    else
      findings
          .add(Check::replacement, verdict,
               {replacement.blamedBefore ? before[*replacement.blamedBefore].at : place.input,
                place.output},
               discrepancy.what)
          .state = discrepancy.state;
  }

  /// What execution does not show.
  void checkForm(const Verdicts::Entry &entry, const Edit &last) {
    for (LostWait lost : entry.lostWaits)
      if (!lost.counter)
        findings.differs(Check::hazard, {before[lost.before].at, last.end.output},
                         "it is missing from the output");
    if (std::optional<uint32_t> index = entry.strayBankSwitch)
      findings.differs(Check::code, {place.input, after[*index].at},
                       "{0} does not repeat the previous banks", findings.quote(after[*index]));
    if (std::optional<uint32_t> index = entry.misaligned)
      findings.differs(Check::code, {place.input, after[*index].at},
                       "{0} has a group of VGPRs that starts at an odd one",
                       findings.quote(after[*index]));
    if (entry.hasFewerValus)
      findings.undecided(
          Check::hazard, place,
          "its replacement has fewer VALU instructions, which later waits may count on");
  }

  /// Hardware initialises at most 32 SGPRs, so that a kernel's prologue may write any above.
  bool isUninitialised(Pos at, Register name) const {
    constexpr Register mostUserSgprs = 32;
    BlockId id = input.blockAt(at);
    const Function &function = input.functionAt(at);
    if (name < mostUserSgprs || name >= sgprCount || !function.isKernel || function.entry != id ||
        !function.callers.empty() ||
        llvm::any_of(
            input.predecessors(id),
            [&](BlockId other) {
              return input.blocks[other].function == input.blocks[id].function;
            }))
      return false;
    for (Node node = input.code[input.blocks[id].begin]; node.at < at; node = input.code[node.next])
      if (!node->isSetreg && !node.computesNothing())
        return false;
    return true;
  }

  /// Only a call through a pointer runs the jump that a moved function leaves at its old entry.
  bool isFreeAtOldEntry(const Edit &edit, Register name) const {
    const Function &function = input.functionAt(edit.start.input);
    return name < firstVgpr && isCallerSaved(name) && !function.isKernel &&
           input.blocks[function.entry].begin == edit.start.input &&
           input.code.addressOf(edit.start.input) == output.code.addressOf(edit.start.output) &&
           llvm::all_of(
               after,
               [&](const Node &node) {
                 return node.isFar() || !(node.scalarPairs() >> name / 2 & 1);
               });
  }

  /// It is not exported, and its callers may just be ones that we have not found.
  bool mayHaveNoOutsideCaller(const Function &function) const {
    return (function.escapes || hasUnprovedJump) &&
           llvm::none_of(input.walk.entries, [&](const Entry &entry) {
             return entry.exported && entry.at == input.blocks[function.entry].begin;
           });
  }

  /// Where the input is once the edit has had its effect on `name`. The end itself may lie behind a
  /// tail call, where less is known of the callers.
  Pos resumptionOf(const Edit &edit, Register name) const {
    Pos resumption = edit.end.input;
    for (Pos at : llvm::reverse(alignment.before(edit))) {
      Node node = input.code[at];
      if (!node.computesNothing() || (node.isFar() && node.resultPair() / 2 == name / 2u))
        break;
      resumption = at;
    }
    return resumption;
  }

  void checkRegister(Replacement &replacement, Replacement::Difference &difference,
                     ArrayRef<Edit> edits) {
    Register name = difference.name;
    auto readerFor = [&](Interest interest) -> Reader {
      if (name >= mc::code::ttmp0 && name <= mc::code::execHi && name != mc::code::m0)
        return {edits.back().end.input};
      if ((place.input == edits[0].end.input && isUninitialised(edits[0].start.input, name)) ||
          isFreeAtOldEntry(edits[0], name))
        return {};
      return liveness.readerOf(resumptionOf(edits.back(), name), name, interest);
    };
    if (!difference.isResult && !readerFor(difference.interest))
      return;
    const Answer &answer = replacement.answerFor(difference, options);
    isTested |= answer.kind == Answer::tested;
    Reader reader = answer.kind < Answer::differs
                        ? Reader{}
                        : readerFor(std::max(answer.interest, difference.interest));
    if (!reader)
      return;
    Node node = input.code[reader.at];
    const Indirect *jump = input.indirectOf(input.blocks[input.blockAt(reader.at)]);
    bool isGuess =
        reader.isUnseen && (node.flow == Flow::unreadable || (jump && jump->landsAnywhere) ||
                            mayHaveNoOutsideCaller(input.functionAt(reader.at)));
    if (answer.kind == Answer::undecided)
      findings.undecided(Check::replacement, place, "{0}", answer.discrepancy.what);
    else
      findings
          .add(Check::replacement, isGuess ? Verdict::undecided : Verdict::differs, place,
               llvm::formatv("afterwards {0}, and {1} at {2:x} may depend on it",
                             answer.discrepancy.what, findings.quote(node),
                             input.code.addressOf(reader.at)))
          .state = answer.discrepancy.state;
  }

  void accept(const Verdicts::Entry &entry, ArrayRef<Edit> edits) {
    const Replacement &replacement = entry.replacement;
    result.proved += entry.computes && !isTested;
    result.tested += isTested;
    result.executions += isTested ? replacement.states : 0;
    for (const Node &node : before)
      if (node->site)
        replaced.set(node.at);
    if (replacement.spills.end)
      summary.spills.push_back({place, replacement.spills});
    if (entry.isIntrusive)
      llvm::append_range(summary.intrusive, llvm::make_pointer_range(edits));
    for (LostWait lost : entry.lostWaits)
      obligations.push_back(
          {{before[lost.before].at,
            lost.after < after.size() ? after[lost.after].at : edits.back().end.output},
           *lost.counter});
    // Of the parts of one operation, the last stands for it.
    std::optional<uint32_t> later;
    for (size_t index = after.size(); index--;) {
      std::optional<uint32_t> origin = replacement.origins[index];
      if (!origin || origin == later)
        extra.set(after[index].at);
      later = origin ? origin : later;
    }
  }

  const Program &input, &output;
  const Alignment &alignment;
  const Options &options;
  Findings &findings;
  Result &result;
  bool hasUnprovedJump;
  Liveness liveness;
  std::shared_ptr<Verdicts> verdicts;
  EditSummary summary;
  Bitmap extra, replaced;
  std::vector<Obligation> obligations;
  // The edits in hand.
  llvm::SmallVector<Node, 16> before, after;
  llvm::SmallString<256> key;
  Pair place;
  bool isTested = false;
};

} // namespace

EditSummary checkEdits(Comparison &comparison, Result &result) {
  return EditChecker(comparison, result).run();
}

} // namespace restep::verify
