// Does each edit do what the segment that it stands for did?
//
// Execution shows what it leaves in registers and memory, and liveness excuses what nothing reads.
// What execution cannot show is checked on the instructions themselves: that the input's waits are
// still there, in their place among the memory operations, and that nothing has other effects.
#include "checker/verify/comparison.h"

#include "checker/verify/trial.h"
#include "support/parallel.h"

namespace restep::verify {
namespace {

using mc::Format;
using mc::Role;

/// Whether all that it does shows in the registers and memory of a trial.
bool isObservable(const Decoded &instruction) {
  if (instruction.indexed || instruction.drainsTranslations)
    return false;
  if (instruction.format == Format::sopp)
    return instruction.setsFloatMode;
  if (mc::isScalarAlu(instruction.format))
    return !instruction.counters && !instruction.mnemonic.contains("barrier") &&
           !instruction.mnemonic.contains("alloc") &&
           (!instruction.isSetreg || instruction.writesMode());
  return mc::isVectorAlu(instruction.format) || instruction.format == Format::ds ||
         instruction.format == Format::scratch || instruction.isPrefetch ||
         multicastMaskOf(instruction);
}

/// Whether the low 16 bits of `name` are zero on every path to `id`.
bool isMasked(const Program &program, NodeId id, Register name, unsigned depth = 8) {
  return depth &&
         llvm::all_of(program.definitions(id, name, /*callsKeepIt=*/false), [&](NodeId writer) {
           if (writer == noNode || !mc::isScalarAlu(program[writer].instruction->format))
             return false;
           const Decoded &instruction = *program[writer].instruction;
           auto clear = [&](Role role) {
             const mc::Operand &source = *instruction.find(role);
             if (source.kind == mc::Kind::sgpr)
               return isMasked(program, writer, source.number, depth - 1);
             return source.kind != mc::Kind::special && !(source.value & 0xFFFF);
           };
           StringRef operation = instruction.mnemonic;
           if (operation == "s_mov_b32" || operation.starts_with("s_pack_l") ||
               (operation == "s_mov_b64" && name == instruction.resultPair()))
             return clear(Role::src0);
           if (operation.starts_with("s_pack_h"))
             return instruction.find(Role::src0)->kind >= mc::Kind::constant &&
                    !(instruction.find(Role::src0)->value >> 16);
           if (operation == "s_and_b32")
             return clear(Role::src0) || clear(Role::src1);
           if (operation == "s_or_b32" || operation == "s_cselect_b32")
             return clear(Role::src0) && clear(Role::src1);
           return operation == "s_movk_i32" && !instruction.immediate;
         });
}

class EditChecker {
public:
  explicit EditChecker(Comparison &comparison)
      : comparison(comparison), input(comparison.input), output(comparison.output),
        findings(comparison.findings), liveness(input) {}

  std::vector<Spill> run(const Options &options, Result &result) {
    std::map<Trial, Outcome> trials;
    std::vector<std::pair<const Edit *, const Outcome *>> tried;
    llvm::DenseSet<NodeId> replaced;
    for (const Edit &edit : comparison.alignment.edits) {
      checkOrder(edit);
      checkBanks(edit);
      checkChangedAnchor(edit);
      if (std::optional<Trial> trial = trialOf(edit))
        tried.emplace_back(&edit, &trials[std::move(*trial)]);
      for (NodeId id : edit.before)
        if (input[id].instruction->site)
          replaced.insert(id);
      if (edit.anchorRule)
        replaced.insert(edit.anchor.input);
    }

    auto work = llvm::to_vector(llvm::make_pointer_range(trials));
    llvm::cantFail(parallelFor(work.size(), options.jobs, [&](size_t index, unsigned) {
      work[index]->second = runTrial(work[index]->first, options.e5m3);
      return Error::success();
    }));
    for (auto [edit, outcome] : tried)
      judge(*edit, *outcome);
    result.replacements = replaced.size();
    for (const auto &[trial, outcome] : trials)
      result.executions += outcome.executions;
    return std::move(spills);
  }

private:
  NodeId startOf(const Edit &edit) const {
    return edit.before.empty() ? edit.anchor.input : edit.before.front();
  }

  /// Its first site, if it has one.
  NodePair placeOf(const Edit &edit) const {
    const NodeId *site = llvm::find_if(
        edit.before, [&](NodeId id) { return input[id].instruction->site.has_value(); });
    return {site == edit.before.end() ? edit.anchor.input : *site,
            edit.after.empty() ? edit.anchor.output : edit.after.front()};
  }

  static bool standsFor(const Decoded &after, const Decoded &before) {
    if (before.filler == Filler::wait)
      return after.filler == Filler::wait && after.waits.implies(before.waits);
    if (before.filler == Filler::nop)
      return &after == &before;
    return operationsIn(after) && after.counters == before.counters;
  }

  /// The input's waits, nops and operations must all be there, in their order.
  void checkOrder(const Edit &edit) {
    ArrayRef<NodeId> rest = edit.after;
    NodeId undrained = noNode;
    for (NodeId id : edit.before) {
      const Decoded &before = *input[id].instruction;
      bool waits = before.filler == Filler::wait || before.filler == Filler::nop;
      for (unsigned needed = waits ? 1 : operationsIn(before); needed;) {
        rest = rest.drop_until(
            [&](NodeId other) { return standsFor(*output[other].instruction, before); });
        if (rest.empty())
          return void(findings.differs(waits ? Check::hazard : Check::replacement,
                                       {id, edit.anchor.output},
                                       waits ? "it is missing from the output"
                                             : "its replacement issues too few operations"));
        // One wait may stand for several.
        if (before.filler == Filler::wait)
          break;
        const Decoded &after = *output[rest.consume_front()].instruction;
        needed -= waits ? 1 : std::min(needed, operationsIn(after));
        if (before.site == Rule::ds2addr && !after.site)
          undrained = id;
      }
      if (undrained == id && llvm::any_of(rest, [&](NodeId other) {
            return output[other].instruction->waits[Counter::ds] == 0;
          }))
        undrained = noNode;
    }
    if (undrained != noNode)
      findings.differs(Check::hazard, {undrained, edit.anchor.output},
                       "its replacement does not end with s_wait_dscnt 0");
  }

  void checkBanks(const Edit &edit) {
    Mode before = input[startOf(edit)].mode, after = before;
    for (NodeId id : edit.before)
      before = before.after(*input[id].instruction);
    for (NodeId id : edit.after) {
      const Decoded &instruction = *output[id].instruction;
      if (instruction.filler == Filler::bankSwitch && !after.unknownBanks &&
          instruction.bits(15, 8) != after.banks && llvm::none_of(edit.before, [&](NodeId old) {
            return input[old].instruction == &instruction;
          }))
        findings.differs(Check::code, comparison.placeOf(id),
                         "{0} does not repeat the previous banks, {1:x}",
                         findings.quote(output[id]), after.banks);
      // What a replacement restores from a register is judged by executing it.
      if (instruction.writesMode())
        return;
      after = after.after(instruction);
    }
    if (!before.hasBanksOf(after))
      findings.differs(Check::replacement, edit.anchor, "it runs with VGPR banks {0:x}, not {1:x}",
                       after.banks, before.banks);
  }

  void checkChangedAnchor(const Edit &edit) {
    if (edit.anchorRule != Rule::barrierIsFirst)
      return;
    if (NodeId reader = liveness.readerOf(input[edit.anchor.input].next, scc); reader != noNode)
      findings.breaks(Rule::barrierIsFirst, Check::replacement, edit.anchor,
                      "its replacement does not set SCC, which " + findings.quote(input[reader]) +
                          " may read");
  }

  std::optional<Trial> trialOf(const Edit &edit) {
    auto matters = [](const Node &node) {
      return !computesNothing(node) || node.isFarJump() ||
             node.instruction->filler == Filler::bankSwitch;
    };
    Trial trial{.mode = input[startOf(edit)].mode};
    for (NodeId id : edit.before)
      if (matters(input[id]))
        trial.before.push_back(input[id].instruction);
    for (NodeId id : edit.after) {
      const Decoded &instruction = *output[id].instruction;
      if (!matters(output[id]) || comparison.alignment.addressFixes.contains(id))
        continue;
      std::optional<Register> mask = multicastMaskOf(instruction);
      if (instruction.site && !mask)
        return std::nullopt; // It is reported as a trigger.
      if (instruction.filler == Filler::no && !isObservable(instruction)) {
        findings.differs(Check::code, comparison.placeOf(id), "the output adds {0}",
                         findings.quote(output[id]));
        return std::nullopt;
      }
      if (mask && isMasked(output, edit.after.front(), *mask))
        trial.masked.push_back(*mask);
      trial.after.push_back(&instruction);
    }
    auto all = llvm::concat<const Decoded *const>(trial.before, trial.after);
    if (llvm::all_of(all,
                     [](const Decoded *instruction) { return instruction->filler != Filler::no; }))
      return std::nullopt;
    for (const Decoded *instruction : all)
      instruction->operation();
    return trial;
  }

  /// Hardware initialises at most 32 SGPRs, so that a kernel's prologue may write any above.
  bool isUninitialised(NodeId id, Register name) const {
    constexpr Register mostUserSgprs = 32;
    if (name < mostUserSgprs || name >= sgprCount)
      return false;
    for (unsigned distance = 0; distance < 8; ++distance) {
      ArrayRef<NodeId> earlier = input.predecessors(id);
      if (input[id].isEntry)
        return input.functions[input[id].function].isKernel &&
               llvm::all_of(earlier,
                            [&](NodeId other) { return input[other].instruction->is("s_nop"); });
      if (earlier.size() != 1 ||
          (!input[earlier[0]].instruction->isSetreg && !computesNothing(input[earlier[0]])))
        break;
      id = earlier[0];
    }
    return false;
  }

  /// Where the input is once the edit has had its effect on `name`. The anchor itself may lie
  /// behind a tail call, where less is known of the callers.
  NodeId resumptionOf(const Edit &edit, Register name) const {
    NodeId resumption = edit.anchor.input;
    for (NodeId id : llvm::reverse(edit.before)) {
      const Node &node = input[id];
      if (!computesNothing(node) || (node.isFarJump() && node.accesses().front().covers(name)))
        break;
      resumption = id;
    }
    return resumption;
  }

  void judge(const Edit &edit, const Outcome &outcome) {
    NodePair at = placeOf(edit);
    if (outcome.failure) {
      Finding &finding = findings.differs(Check::replacement, at, "{0}", outcome.failure->what);
      finding.verdict = outcome.verdict;
      finding.state = outcome.failure->state;
      return;
    }
    for (const auto &[changed, discrepancy] : outcome.registers) {
      auto [name, lanes] = changed;
      if (isUninitialised(startOf(edit), name) && at.input == edit.anchor.input)
        continue;
      // Only a call through a pointer runs the jump that a moved function leaves at its old entry.
      if (name < sgprCount && isCallerSaved(name) && input[startOf(edit)].isEntry &&
          !edit.after.empty() && output[edit.after.front()].isEntry &&
          output[edit.after.front()].address == input[startOf(edit)].address &&
          !input.functions[input[startOf(edit)].function].isKernel)
        continue;
      bool alwaysLive = name >= mc::code::ttmp0 && name <= mc::code::execHi && name != mc::code::m0;
      NodeId reader =
          alwaysLive ? edit.anchor.input : liveness.readerOf(resumptionOf(edit, name), name, lanes);
      if (reader != noNode)
        findings
            .differs(Check::replacement, at, "afterwards {0}, and {1} at {2:x} may depend on it",
                     discrepancy.what, findings.quote(input[reader]), input[reader].address)
            .state = discrepancy.state;
    }
    if (outcome.spillEnd)
      spills.push_back({at, outcome.spillBegin, outcome.spillEnd, outcome.spillsOnStack});
  }

  const Comparison &comparison;
  const Program &input, &output;
  Findings &findings;
  Liveness liveness;
  std::vector<Spill> spills;
};

} // namespace

std::vector<Spill> checkEdits(Comparison &comparison, const Options &options, Result &result) {
  return EditChecker(comparison).run(options, result);
}

} // namespace restep::verify
