// Accounting for the code that the walk has not come to.
//
// Where every jump is proved, such code cannot run. Otherwise it depends on the jump. A call goes
// to a function's entry, so each of those must still lead to its function. A jump may also go to
// any code of its own function, and one that is computed to any instruction at all. And whichever
// it is, nothing that A0 gets wrong may lie in wait in the output.
#include "checker/verify/align/addresses.h"

namespace restep::verify {
namespace {

Pos sameAddress(const Aligner &aligner, Pos at) {
  return aligner.output.code.find(aligner.input.code.addressOf(at));
}

void pinEntries(Aligner &aligner, bool pinsEntries) {
  const Program &input = aligner.input;
  const Discovery &discovery = aligner.discovery;
  for (Pos entry : discovery.inOffsetTables)
    requirePinned(aligner, entry, "a table holds its offset");
  if (discovery.unprovedJump == noPos || (!pinsEntries && discovery.computedCall == noPos))
    return;
  const std::string why = llvm::formatv("the call through a pointer at {0:x} may go there",
                                        input.code.addressOf(discovery.unprovedJump));
  for (const Function &function : ArrayRef(input.functions).drop_back()) {
    Pos entry = input.blocks[function.entry].begin;
    auto [name, start] = input.symbolAt(entry);
    bool isFunction =
        name.empty() ? input.blocks[function.entry].isEntry : start == input.code.addressOf(entry);

    if (isFunction && !function.isKernel && (function.escapes || !isKernelCopy(name)))
      requirePinned(aligner, entry, why, pinsEntries ? Verdict::differs : Verdict::undecided);
  }
}

/// The places that only a jump whose target we do not know may lead to.
std::vector<Pair> landingsOf(const Aligner &aligner, Pos &jump) {
  const Program &input = aligner.input;
  const Discovery &discovery = aligner.discovery;
  std::vector<Pair> landings;
  jump = discovery.landsAnywhere;
  if (jump != noPos) {
    for (Pos at = 0; (at = input.walk.starts.next(at, input.code.size())) < input.code.size(); ++at)
      if (Pos twin = sameAddress(aligner, at);
          input.code[at].flow != Flow::padding &&
          (twin == noPos || aligner.result.counterpartOf(at) != twin))
        landings.push_back({at, twin});
    return landings;
  }
  llvm::DenseMap<uint64_t, Pos> jumpsBySymbol;
  for (Pos each : discovery.openJumps)
    if (auto [name, start] = input.symbolAt(each); !name.empty() && aligner.result.seen[each])
      jumpsBySymbol.try_emplace(start, each);
  for (Pos at : discovery.orphans) {
    auto found = jumpsBySymbol.find(input.symbolAt(at).second);
    if (found != jumpsBySymbol.end() && !aligner.result.seen[at]) {
      landings.push_back({at, sameAddress(aligner, at)});
      jump = found->second;
    }
  }
  return landings;
}

/// Whether the words that are neither instructions nor padding are still where they were.
bool keepsUnreadCode(const Aligner &aligner) {
  const Program &input = aligner.input;
  for (Pos at = 0; (at = input.walk.covered.next(at, input.code.size(), false)) < input.code.size();
       ++at)
    if (Bytes word = input.code.bytesFrom(at).take_front(4);
        word.size() == 4 && !isPadding(load<uint32_t>(word.data())) &&
        word != bytesAt(aligner.output, input.code.addressOf(at), 4))
      return false;
  return true;
}

/// Finds the sites in the part of the output that was not lined up.
void sweepOutput(const Aligner &aligner, Pos jump, rules::RuleSet skippedRules) {
  const Program &output = aligner.output;
  const Pos size = output.code.size();
  for (Pos at = 0; (at = output.walk.covered.next(at, size, false)) < size;) {
    Bytes rest = output.code.bytesFrom(at);
    if (rest.size() < 4 || isPadding(load<uint32_t>(rest.data()))) {
      ++at;
      continue;
    }
    Instruction instruction = output.code.instructionAt(at);
    if (instruction->isWrongOnA0() && !skippedRules.has(*instruction->site)) {
      Pos twin = aligner.input.code.find(output.code.addressOf(at));
      if (twin == noPos || !aligner.discovery.data[twin])
        return void(aligner.findings.undecided(
            Check::trigger, {jump, at},
            "we cannot tell where it goes, and the output still holds {0}",
            aligner.findings.quote(instruction)));
    }
    at += instruction->words;
  }
}

} // namespace

void requirePinned(Aligner &aligner, Pos entry, StringRef why, Verdict otherwise) {
  Pair place{entry, sameAddress(aligner, entry)};
  if (aligner.leadsThere(place).value_or(otherwise == Verdict::differs ||
                                         (place.output != noPos && aligner.mayStandFor(place))))
    aligner.require(place);
  else
    aligner.findings.add(Check::address, otherwise, place,
                         (why + ", but its old address no longer leads to it").str());
}

Alignment align(const Program &input, const Discovery &discovery, Program &output,
                const Options &options, Findings &findings) {
  Aligner aligner(input, discovery, output, findings);
  Pointers pointers;
  Roots roots(aligner, pointers);
  PcValues values(aligner, pointers, options.pinsEntries);
  auto settle = [&] {
    do {
      while (aligner.drain())
        values.followJumps();
      values.followValues();
    } while (aligner.hasWork());
  };
  roots.require();
  settle();
  pinEntries(aligner, options.pinsEntries);
  settle();
  roots.checkPatchedCode();

  Pos jump = noPos;
  std::vector<Pair> landings = landingsOf(aligner, jump);
  findings.doubtedJump = jump;
  if (llvm::all_of(landings,
                   [&](Pair at) { return at.output != noPos && aligner.mayStandFor(at); }) &&
      (discovery.landsAnywhere == noPos || keepsUnreadCode(aligner))) {
    for (Pair at : landings)
      aligner.require(at);
    settle();
  } else {
    findings.undecided(Check::address, {}, "");
  }
  findings.doubtedJump = noPos;

  if (discovery.overlap != noPos)
    findings.undecided(Check::code, {discovery.overlap},
                       "execution also reaches its words as part of another instruction");
  auto open = llvm::find_if(aligner.indirectJumps,
                            [&](Pair at) { return input.walk.indirect.at(at.input).isOpen; });
  if (open != aligner.indirectJumps.end() && findings.all.empty())
    sweepOutput(aligner, discovery.unprovedJump != noPos ? discovery.unprovedJump : open->input,
                options.skippedRules);
  Alignment alignment = aligner.finish();
  alignment.doubtedJump = jump;
  return alignment;
}

} // namespace restep::verify
