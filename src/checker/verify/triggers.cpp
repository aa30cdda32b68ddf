// Instructions that must not be left in the output, whatever the state. Those that are wrong only
// in some states, the multicast loads, are judged when their edits are executed.
#include "checker/verify/comparison.h"

#include "checker/verify/matching.h"

namespace restep::verify {
namespace {

using mc::Format;

bool selectsBlock16(const Decoded &instruction) {
  StringRef name = instruction.mnemonic;
  if (instruction.format != Format::vop3 || !name.starts_with("v_cvt_scale_pk"))
    return false;
  return instruction.bits(14, 11) >= (name.ends_with("8") ? 8 : 4);
}

std::optional<Rule> triggerOf(const Decoded &instruction) {
  if (instruction.site)
    return instruction.site == Rule::clusterLoad || instruction.site == Rule::tensorMask
               ? std::nullopt
               : instruction.site;
  if (instruction.format == Format::sopp && instruction.is("s_clause"))
    return Rule::clause;
  if (instruction.words[0] == clusterSignalIsFirst)
    return Rule::barrierIsFirst;
  if (instruction.format == Format::sop1 && instruction.is("s_add_pc_i64"))
    return Rule::addPc;
  if (instruction.format == Format::vop3px2 && instruction.bits(58, 50) != 0x100)
    return Rule::wmmaScaleSrc2;
  if (instruction.isMatrix && instruction.is("v_wmma_f32_16x16x128_f8f6f4"))
    return Rule::wmmaScaleWrap;
  return selectsBlock16(instruction) ? std::optional(Rule::cvtScaleBlock16) : std::nullopt;
}

bool followsVNops(const Program &program, NodeId id, unsigned count) {
  if (!count)
    return true;
  return !program[id].isEntry && !program.predecessors(id).empty() &&
         llvm::all_of(program.predecessors(id), [&](NodeId earlier) {
           return program[earlier].instruction->isVNop() &&
                  followsVNops(program, earlier, count - 1);
         });
}

/// The matrix instruction that runs just before or after `id`, with only fillers and jumps between.
const Decoded *neighbour(const Program &program, NodeId id, bool later) {
  constexpr unsigned farthest = 64;
  for (unsigned distance = 0; distance < farthest; ++distance) {
    if (!later && program.predecessors(id).size() != 1)
      break;
    id = later ? following(program[id]) : program.predecessors(id).front();
    if (!computesNothing(program[id]))
      return program[id].instruction->isMatrix ? program[id].instruction : nullptr;
  }
  return nullptr;
}

/// A reuse hint is undefined unless the matrix instruction next to it is of the same kind.
bool lostItsPartner(const Comparison &comparison, NodePair at) {
  if (!comparison.alignment.isAnchor(at.output))
    return true;
  auto hasPartner = [](const Program &program, NodeId id, bool later) {
    const Decoded *other = neighbour(program, id, later);
    return other && other->opcode == program[id].instruction->opcode;
  };
  return llvm::any_of(std::array{false, true}, [&](bool later) {
    return hasPartner(comparison.input, at.input, later) &&
           !hasPartner(comparison.output, at.output, later);
  });
}

} // namespace

void checkTriggers(Comparison &comparison) {
  const Program &output = comparison.output;
  Findings &findings = comparison.findings;
  for (NodeId id = 0; id < output.size(); ++id) {
    NodePair at{comparison.alignment.origin[id], id};
    if (at.input == noNode)
      continue;
    const Decoded &instruction = *output[id].instruction;
    if (std::optional<Rule> rule = triggerOf(instruction))
      findings.breaks(*rule, Check::trigger, comparison.placeOf(id),
                      "the output still holds " + findings.quote(output[id]));
    else if (instruction.writesMode() && !followsVNops(output, id, 2))
      findings.breaks(Rule::setregMode, Check::trigger, at,
                      "two v_nop do not come directly before it");
    else if (reuseHintsOf(instruction) && lostItsPartner(comparison, at))
      findings.differs(Check::hazard, comparison.placeOf(id),
                       "it keeps a reuse hint, but no longer has the same neighbour");
  }
}

} // namespace restep::verify
