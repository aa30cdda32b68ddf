#include "checker/verify/findings.h"

namespace restep::verify {

Finding &Findings::add(Check check, Verdict verdict, Pair at, std::string cause) {
  if (doubtedJump != noPos) {
    std::tie(check, verdict, at) =
        std::tuple(Check::address, Verdict::undecided, Pair{doubtedJump});
    cause = "its target is not known until run time, and not every instruction that it may be "
            "kept its address";
  }
  Finding &finding = add({check, verdict, std::move(cause)});
  if (at.output != noPos)
    finding.outputAddress = output.code.addressOf(at.output);
  if (at.input == noPos)
    return finding;
  Instruction instruction = input.code.instructionAt(at.input);
  auto [name, start] = input.symbolAt(at.input);
  finding.inputAddress = input.code.addressOf(at.input);
  finding.place = {name.empty() ? llvm::formatv("{0:x}", start).str() : name.str(),
                   *finding.inputAddress - start, input.code.cache.text(instruction)};
  if (instruction->site)
    finding.place->rule = rules::nameOf(*instruction->site);
  return finding;
}

Finding &Findings::add(Finding finding) {
  differences += finding.verdict == Verdict::differs;
  return all.emplace_back(std::move(finding));
}

void Findings::truncate(size_t count) {
  for (; all.size() > count; all.pop_back())
    differences -= all.back().verdict == Verdict::differs;
}

Finding &Findings::breaks(Rule rule, Check check, Pair at, std::string cause) {
  Finding &finding = add(check, Verdict::differs, at, std::move(cause));
  if (finding.place)
    finding.place->rule = rules::nameOf(rule);
  return finding;
}

std::string Findings::quote(const Instruction &instruction) const {
  return "`" + input.code.cache.text(instruction) + "`";
}

std::string Finding::message() const {
  std::string text = Failure{Status::finding, cause, place}.message();
  if (outputAddress)
    text += llvm::formatv(" (output address {0:x})", *outputAddress).str();
  return state.empty() ? text : text + "; starting from " + state;
}

StringRef nameOf(Verdict verdict) {
  static constexpr StringRef names[] = {"same", "differs", "undecided"};
  return names[static_cast<unsigned>(verdict)];
}

StringRef nameOf(Check check) {
  static constexpr StringRef names[] = {"loader",  "data",      "address",     "code",
                                        "trigger", "resources", "replacement", "hazard"};
  return names[static_cast<unsigned>(check)];
}

} // namespace restep::verify
