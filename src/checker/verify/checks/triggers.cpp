// What must not be left in the output, or only with the right instructions around it.
#include "checker/verify/comparison.h"
#include "checker/verify/graph/values.h"

namespace restep::verify {
namespace {

/// The instructions that can run directly before `at`. Nothing if execution may start there.
std::optional<llvm::SmallVector<Pos, 2>> instructionsBefore(const Program &program, Pos at) {
  BlockId id = program.blockAt(at);
  if (program.blocks[id].begin != at)
    return {{program.walk.starts.previous(program.blocks[id].begin, at)}};
  if (program.blocks[id].isEntry)
    return std::nullopt;
  return llvm::to_vector<2>(llvm::map_range(
      program.predecessors(id), [&](BlockId earlier) { return program.blocks[earlier].last; }));
}

bool followsVNops(const Program &program, Pos at, unsigned count) {
  auto earlier = count ? instructionsBefore(program, at) : std::nullopt;
  return !count || (earlier && llvm::all_of(*earlier, [&](Pos each) {
                      return program.code[each]->isVNop() && followsVNops(program, each, count - 1);
                    }));
}

/// Whether no instruction can run before it.
bool startsWave(const Program &program, Pos at) {
  const Function &function = program.functionAt(at);
  return function.isKernel && program.blocks[function.entry].begin == at && !function.escapes &&
         function.callers.empty() && program.predecessors(function.entry).empty();
}

/// The matrix instruction that runs just before or after `at`, with only fillers and jumps between.
const Form *neighbour(const Program &program, Pos at, bool later) {
  constexpr unsigned farthest = 64;
  Node node = program.code[at];
  for (unsigned distance = 0; distance < farthest; ++distance) {
    auto earlier = later ? std::nullopt : instructionsBefore(program, node.at);
    if (!later && (!earlier || earlier->size() != 1))
      break;
    node = program.code[later ? node.following() : earlier->front()];
    if (!node.computesNothing())
      return node->isMatrix ? node.form : nullptr;
  }
  return nullptr;
}

class TriggerChecker {
public:
  explicit TriggerChecker(Comparison &comparison)
      : input(comparison.input), output(comparison.output), alignment(comparison.alignment),
        findings(comparison.findings), skipped(comparison.options.skippedRules), values(output) {}

  void run() {
    for (const Block &block : output.blocks) {
      Pos end =
          block.last + (block.flow == Flow::next || output.code.instructionAt(block.last)->site);
      for (Pos at = block.begin;
           (at = output.walk.notable.next(at, end)) < end && !findings.areEnough(); ++at)

        check({output.code.instructionAt(at), at});
    }
  }

private:
  void breaks(Rule rule, const Node &node, const std::string &cause) {
    if (!skipped.has(rule))
      findings.breaks(rule, Check::trigger, alignment.placeOf(node.at), cause);
  }

  void check(const Node &node) {
    if (node->isWrongOnA0())
      breaks(*node->site, node, "the output still holds " + findings.quote(node));
    else if (node->site == Rule::clusterLoad || node->site == Rule::tensorMask)
      checkMask(node);
    else if (node.writesMode() && !startsWave(output, node.at) && !followsVNops(output, node.at, 2))
      breaks(Rule::setregMode, node, "two v_nop do not come directly before it");
    else if (node->isClause && !isKeptWhole(node))
      breaks(Rule::clause, node,
             "the output has " + findings.quote(node) +
                 " before instructions that were changed or parted");
    else if (node->needsFollower && !keepsFollower(node))
      findings.differs(Check::hazard, alignment.placeOf(node.at),
                       "it is parted from the instruction that must follow it");
    else if (node->reuseHints() && lostItsPartner(node))
      findings.differs(Check::hazard, alignment.placeOf(node.at),
                       "it keeps a reuse hint, but no longer has the same neighbour");
  }

  void checkMask(const Node &load) {
    mc::Operand group = load.operand(mc::Role::group1);
    Register mask = load->site == Rule::clusterLoad ? mc::code::m0 : group.number;
    if (mask != mc::code::null && !values.hasZeroLowHalf(load.at, mask))
      breaks(*load->site, load, "its multicast mask in " + registerName(mask) + " is not cleared");
  }

  /// The places in the input that hold the same instruction, and that it may stand for.
  llvm::SmallVector<Pos, 1> twinsOf(const Node &node) const {
    if (Pos origin = alignment.originOf(node.at); origin != noPos)
      return {origin};
    const Edit *edit = alignment.editAround(node.at);
    return llvm::to_vector<1>(
        llvm::make_filter_range(edit ? alignment.before(*edit) : ArrayRef<Pos>(), [&](Pos at) {
          return input.code.instructionAt(at).words == node.words;
        }));
  }

  bool isKeptWhole(const Node &clause) const {
    Pos end = clause.at + 1;
    for (unsigned count = 0; count <= clause.bits(5, 0) && end < output.code.size(); ++count) {
      // Whatever ends the block ends the clause too.
      Instruction next = output.code.instructionAt(end);
      if (next->flow > Flow::jump || next->isGetPc)
        break;
      end += next->words;
    }
    Bytes bytes = output.code.bytesFrom(clause.at).take_front(4 * (end - clause.at));
    return llvm::any_of(twinsOf(clause), [&](Pos twin) {
      return input.code.bytesFrom(twin).take_front(bytes.size()) == bytes;
    });
  }

  bool keepsFollower(const Node &node) const {
    Node follower = output.code[node.at + node->words];
    return follower->isVNop() || llvm::any_of(twinsOf(node), [&](Pos twin) {
             return input.code[twin + node->words]->mnemonic == follower->mnemonic;
           });
  }

  /// A reuse hint is undefined unless the matrix instruction next to it is of the same kind.
  bool lostItsPartner(const Node &node) const {
    Pair at = alignment.placeOf(node.at);
    if (at.input == noPos || input.code[at.input]->sample.opcode != node->sample.opcode ||
        (node->reuseHints() & ~input.code[at.input]->reuseHints()))
      return true;
    auto hasPartner = [&](const Program &program, Pos place, bool later) {
      const Form *other = neighbour(program, place, later);
      return other && other->sample.opcode == node->sample.opcode;
    };
    return llvm::any_of(std::array{false, true}, [&](bool later) {
      return hasPartner(input, at.input, later) && !hasPartner(output, at.output, later);
    });
  }

  const Program &input, &output;
  const Alignment &alignment;
  Findings &findings;
  rules::RuleSet skipped;
  Values values;
};

} // namespace

void checkTriggers(Comparison &comparison) { TriggerChecker(comparison).run(); }

} // namespace restep::verify
