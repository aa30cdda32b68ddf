#include "checker/verify/findings.h"

namespace restep::verify {

Finding &Findings::add(Check check, Verdict verdict, NodePair at, std::string cause) {
  Finding &finding = all.emplace_back(Finding{check, verdict, std::move(cause)});
  if (at.output != noNode)
    finding.outputAddress = output[at.output].address;
  if (at.input == noNode)
    return finding;
  const Node &node = input[at.input];
  auto [name, start] = input.symbolAt(node.address);
  finding.inputAddress = node.address;
  finding.place = {name.empty() ? llvm::formatv("{0:x}", start).str() : name.str(),
                   node.address - start, cache.text(*node.instruction)};
  if (node.instruction->site)
    finding.place->rule = rules::nameOf(*node.instruction->site);
  return finding;
}

Finding &Findings::breaks(Rule rule, Check check, NodePair at, std::string cause) {
  Finding &finding = add(check, Verdict::differs, at, std::move(cause));
  if (finding.place)
    finding.place->rule = rules::nameOf(rule);
  return finding;
}

std::string Findings::quote(const Node &node) const {
  return "`" + cache.text(*node.instruction) + "`";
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
