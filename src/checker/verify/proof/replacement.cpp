#include "checker/verify/proof/replacement.h"

#include "checker/verify/proof/solver.h"

#include <llvm/ADT/StringMap.h>

#include <mutex>

namespace restep::verify {
namespace {

/// How far each shape has been shown to be equal. The whole process shares it.
class Shapes {
public:
  enum Level : uint8_t { unseen, tested, tooHard, proved };

  static Level levelOf(StringRef shape) {
    std::lock_guard lock(instance().mutex);
    return instance().levels.lookup(shape);
  }
  static void raise(StringRef shape, Level level) {
    constexpr size_t mostShapes = 1 << 14;
    Shapes &shapes = instance();
    std::lock_guard lock(shapes.mutex);
    if (shapes.levels.size() > mostShapes)
      shapes.levels.clear();
    Level &known = shapes.levels[shape];
    known = std::max(known, level);
  }

private:
  static Shapes &instance() {
    static auto *shapes = new Shapes; // Never freed: other threads may outlive main.
    return *shapes;
  }
  std::mutex mutex;
  llvm::StringMap<Level> levels;
};

Term withOneNan(Term bits, Real real) {
  auto half = [&](uint32_t shift) {
    return choose(isNan(bits >> shift, real), 0x7E00u, bits >> shift & 0xFFFFu) << shift;
  };
  return real == Real::f16   ? half(0) | half(16)
         : real == Real::f32 ? choose(isNan(bits), 0x7FC0'0000u, bits)
                             : bits;
}

/// A matrix instruction runs only with every lane active.
bool hasAllLanes(ArrayRef<Node> code) {
  for (const Node &node : code) {
    if (node->isMatrix)
      return true;
    if (node.scalarPairs() >> mc::code::exec / 2 & 1)
      break;
  }
  return false;
}

void worsen(Answer &answer, Answer other) {
  auto rank = [](const Answer &each) {
    return each.kind == Answer::differs ? Answer::undecided + 1 : each.kind;
  };
  if (rank(other) > rank(answer))
    answer = std::move(other);
}

} // namespace

class Replacement::Execution {
public:
  Execution(const Trial &trial, const Options &options)
      : trial(trial), options(options),
        original(terms, effects, trial.mode, trial.allLanes, options.e5m3),
        replaced(terms, effects, trial.mode, trial.allLanes, options.e5m3) {}

  /// `name` is the register that the terms are of. Without one they are of effects.
  Answer decide(Term left, Term right, std::optional<Register> name) {
    // Deeper terms would overflow the stack, and are beyond any solver.
    constexpr unsigned deepest = 400;
    if (left == right)
      return {};
    std::string shape = std::max(left.depth(), right.depth()) < deepest ? shapeOf(left, right) : "";
    Shapes::Level level = shape.empty() ? Shapes::unseen : Shapes::levelOf(shape);
    Answer answer{Answer::tested};
    if (level == Shapes::unseen) {
      if (!outcome)
        outcome = runTrial(trial, options.e5m3);
      answer = answerIn(*outcome, name);
      level = answer.kind == Answer::tested ? Shapes::tested : level;
    }
    if (answer.kind != Answer::differs && options.solver && level <= Shapes::tested &&
        !shape.empty()) {
      std::vector<Term> probes = probesOfStart();
      const std::string problem = shapeOf(left, right, /*forSolver=*/true);
      Solution solution = Shapes::levelOf(problem) == Shapes::proved
                              ? Solution{Solution::equal}
                              : options.solver->compare(left, right, probes);
      if (solution.kind == Solution::equal)
        Shapes::raise(problem, Shapes::proved);
      if (solution.kind == Solution::different) {
        Start start = startIn(solution);
        Answer shown = answerIn(runTrial(trial, options.e5m3, &start), name);
        if (shown.kind == Answer::differs)
          return shown;
        return {Answer::undecided,
                {"the solver finds a difference that the emulator does not show"}};
      }
      level = solution.kind == Solution::equal ? Shapes::proved
              : level == Shapes::tested        ? Shapes::tooHard
                                               : level;
    }
    if (!shape.empty())
      Shapes::raise(shape, level);
    return options.solver && level == Shapes::proved ? Answer{} : answer;
  }

  Answer decide(Register name) {
    Real real = Real::no;
    for (const Node &node : trial.before)
      if (!node.computesNothing() && original.written.count(name))
        real = std::max(real, writes(node, name) ? realResultOf(node) : Real::no);
    return decide(withOneNan(original.read(name), real), withOneNan(replaced.read(name), real),
                  name);
  }

  /// The part of a register outside which the two sides are the same terms.
  Interest interestIn(Register name, Term inactive) const {
    Term left = original.read(name), right = replaced.read(name);
    if (name >= firstVgpr)
      return inactive == Term(0) || assuming(inactive, left) == assuming(inactive, right)
                 ? Interest::activeLanes
                 : Interest::whole;
    bool isMask = name < sgprCount && (left & ~0xFFFFu) == (right & ~0xFFFFu);
    return isMask ? Interest::multicastMask : Interest::whole;
  }

  const Trial &trial;
  const Options &options;
  Terms terms;
  Effects effects;
  Machine original, replaced;

private:
  /// Banks aside, since only sites have a say in which NaNs are alike.
  static bool writes(const Node &node, Register name) {
    mc::Operand result = node.operand(mc::Role::vdst);
    return name >= firstVgpr && result.isRegister() &&
           (name - result.number) % 256u < result.dwords;
  }

  static Answer answerIn(const Outcome &shown, std::optional<Register> name) {
    if (shown.obstruction)
      return {Answer::undecided, {*shown.obstruction}};
    if (!name)
      return shown.effects ? Answer{Answer::differs, *shown.effects} : Answer{Answer::tested};
    for (Interest interest : {Interest::whole, Interest::activeLanes, Interest::multicastMask})
      if (auto found = shown.registers.find({*name, interest}); found != shown.registers.end())
        return {Answer::differs, found->second, interest};
    return {Answer::tested};
  }

  std::vector<Term> probesOfStart() {
    inputs = terms.inputs();
    std::vector<Term> probes = inputs;
    for (const Operation &operation : effects.original)
      probes.push_back(operation.ldsAddress);
    return probes;
  }

  Start startIn(const Solution &solution) const {
    Start start;
    for (auto [term, value] : llvm::zip(inputs, solution.probes)) {
      uint32_t name = term[0].value();
      if (name < input::firstResult) {
        start.inputs[name] = value;
        continue;
      }
      size_t index = (name - input::firstResult) / input::resultsOfOne;
      uint32_t dword = name % input::resultsOfOne;
      if (dword < effects.original[index].ldsDwords)
        start.lds[solution.probes[inputs.size() + index] + 4 * dword] = value;
    }
    return start;
  }

  std::optional<Outcome> outcome;
  std::vector<Term> inputs;
};

void Replacement::forEachExecution(const Options &options,
                                   llvm::function_ref<void(Execution &)> visit) {
  Trial variant;
  unsigned unknown = trial.mode.unknownBanks;
  for (unsigned banks = unknown;; banks = (banks - 1) & unknown) {
    if (unknown) {
      variant = trial;
      variant.mode.banks |= banks;
      variant.mode.unknownBanks = 0;
    }
    Execution execution(unknown ? variant : trial, options);
    auto runs = [&](Machine &machine, ArrayRef<Node> code, std::optional<size_t> &blamed) {
      for (auto [index, node] : llvm::enumerate(code)) {
        Machine::Trouble trouble = machine.execute(node, index);
        if (trouble == Machine::Trouble::none)
          continue;
        blamed = index;
        effects = trouble == Machine::Trouble::added ? Answer{Answer::differs, {"the output adds"}}
                  : trouble == Machine::Trouble::unknownBank
                      ? Answer{Answer::undecided, {"its VGPR banks are not known at"}}
                      : Answer{Answer::undecided,
                               {"both halves store to one address, and which wins is unconfirmed"}};
        return false;
      }
      return true;
    };
    if (!runs(execution.original, trial.before, blamedBefore))
      return;
    execution.effects.startReplacement();
    if (!runs(execution.replaced, trial.after, blamedAfter))
      return;
    visit(execution);
    if (!banks || effects.kind >= Answer::differs)
      return;
  }
}

void Replacement::takeFrom(Execution &execution) {
  Machine &original = execution.original, &replaced = execution.replaced;
  if (const Operation *missing = execution.effects.missing()) {
    blamedBefore = missing->step;
    effects = {Answer::differs, {"the output leaves out one of its operations"}};
    return;
  }
  if (original.banks.isConstant() && replaced.banks.isConstant() &&
      original.banks != replaced.banks) {
    effects = {Answer::differs,
               {llvm::formatv("what follows runs with VGPR banks {0:x}, not {1:x}",
                              replaced.banks.value(), original.banks.value())}};
    return;
  }
  auto &doubts = execution.effects.doubts;
  doubts.insert(doubts.end(), {{original.banks, replaced.banks},
                               {original.floats, replaced.floats},
                               {original.otherMode, replaced.otherMode}});
  for (auto [left, right] : doubts)
    worsen(effects, execution.decide(left, right, std::nullopt));
  for (auto [step, origin] : execution.effects.origins)
    origins[step] = origin;
  spills = replaced.spills;

  Term inactive =
      trial.allLanes ? 0 : Machine(execution.terms, execution.effects, {}, false, {}).active() ^ 1u;
  auto compare = [&](Register name, bool isResult) {
    if (original.read(name) == replaced.read(name))
      return;
    Interest interest = execution.interestIn(name, inactive);
    Difference *known =
        llvm::find_if(differences, [&](const Difference &each) { return each.name == name; });
    if (known == differences.end())
      known = &differences.emplace_back(Difference{name, interest});
    known->interest = known->interest == interest ? interest : Interest::whole;
    // With other banks, a result may be scratch.
    known->isResult = isResult && !trial.mode.unknownBanks;
    if (known->isResult)
      known->answer = execution.decide(name);
  };
  for (auto [name, value] : original.written)
    compare(name, name >= firstVgpr);
  for (auto [name, value] : replaced.written)
    if (!original.written.count(name))
      compare(name, false);
}

Replacement::Replacement(ArrayRef<Node> before, ArrayRef<Node> after, Mode mode,
                         const Options &options)
    : origins(after.size()),
      trial{
          {before.begin(), before.end()}, {after.begin(), after.end()}, mode, hasAllLanes(before)} {
  auto dependsOnBanks = [](const Node &node) {
    return node->changesMode || (node->filler == Filler::no && !mc::isScalarAlu(node->format));
  };
  if (llvm::none_of(llvm::concat<const Node>(before, after), dependsOnBanks))
    trial.mode.unknownBanks = 0;
  forEachExecution(options, [&](Execution &execution) { takeFrom(execution); });
  if (effects.kind != Answer::proved || !differences.empty())
    states = countStates(trial);

  // Matrix instructions finish in order, so they are paired by their order.
  size_t next = 0;
  for (auto [index, node] : llvm::enumerate(before))
    for (unsigned left = node->isMatrix ? operationsIn(node) : 0; left && next < after.size();
         ++next)
      if (after[next]->isMatrix) {
        origins[next] = index;
        left -= std::min(left, operationsIn(after[next]));
      }
}

const Answer &Replacement::answerFor(Difference &difference, const Options &options) {
  if (!difference.answer) {
    difference.answer.emplace();
    forEachExecution(options, [&](Execution &execution) {
      worsen(*difference.answer, execution.decide(difference.name));
    });
  }
  return *difference.answer;
}

} // namespace restep::verify
