// Propagation of occupancy bounds from kernels to their callees.
//
// A callee's registers count against every kernel that calls it, but the back end compiles it
// alone, from its own attributes. So each function takes on the ranges of its callers: for waves
// the largest minimum and maximum, for workgroup sizes the union. A function with a range of its
// own keeps it, and one that has callers we cannot see gets none.
//
// One range cannot suit callers that disagree: the callee either takes waves from the kernel that
// wants many, or spills for the kernel that has registers to spare. Then each gets a copy.

#include "compile/passes/call_tree.h"
#include "compile/passes/passes.h"
#include "compile/passes/remarks.h"
#include "compile/passes/resources.h"

#include <llvm/IR/Module.h>

using namespace llvm;

namespace restep::passes {
namespace {

/// What is known of one bound of one function. It only ever moves down this list of kinds.
struct Fact {
  enum class Kind { uncalled, merged, unknown, own } kind = Kind::uncalled;
  Range range;
  /// The callers that set each end. For an unknown range, `lowFrom` is an unknown caller.
  const Function *lowFrom = nullptr, *highFrom = nullptr;
  const char *whyUnknown = nullptr;

  bool isKnown() const { return kind == Kind::merged || kind == Kind::own; }
};

/// The call that `use` is the callee of, even if its type does not match.
const CallBase *asCall(const Use &use) {
  const auto *call = dyn_cast<CallBase>(use.getUser());
  return call && call->isCallee(&use) ? call : nullptr;
}

Fact initialFact(const Function &function, Bound bound) {
  std::optional<Range> written = writtenRange(function, bound);
  Range usual = defaultRange(function, bound);
  if (written && *written != usual)
    return {Fact::Kind::own, *written};
  if (bound == Bound::groupSize && usual.high < 1024) // A graphics stage is one wave wide.
    return {Fact::Kind::own, usual};

  const char *why = isKernel(function)                 ? "it is a kernel that sets none"
                    : !function.hasLocalLinkage()      ? "other modules can call it"
                    : !all_of(function.uses(), asCall) ? "its address is taken"
                                                       : nullptr;
  return why ? Fact{.kind = Fact::Kind::unknown, .whyUnknown = why} : Fact{};
}

/// Returns whether `callee` changed.
bool merge(Fact &callee, const Fact &caller, const Function *from, Bound bound) {
  if (callee.kind > Fact::Kind::merged || caller.kind == Fact::Kind::uncalled)
    return false;
  if (!caller.isKnown()) {
    callee = {.kind = Fact::Kind::unknown, .lowFrom = from};
    return true;
  }
  if (callee.kind == Fact::Kind::uncalled) {
    callee = {Fact::Kind::merged, caller.range, from, from};
    return true;
  }
  Range before = callee.range;
  if (bound == Bound::waves ? caller.range.low > before.low : caller.range.low < before.low)
    std::tie(callee.range.low, callee.lowFrom) = std::pair(caller.range.low, from);
  if (caller.range.high > before.high)
    std::tie(callee.range.high, callee.highFrom) = std::pair(caller.range.high, from);
  return callee.range != before;
}

/// The fixed point of one bound over a module.
class Solution {
public:
  Solution(Module &module, Bound bound) : bound(bound) {
    DenseMap<const Function *, SmallVector<const Function *>> callees;
    SetVector<const Function *> pending;
    for (Function &function : reverse(module)) {
      if (function.isDeclaration())
        continue;
      function.removeDeadConstantUsers();
      facts[&function] = initialFact(function, bound);
      pending.insert(&function);
      for (const Use &use : function.uses())
        if (const CallBase *call = asCall(use))
          callees[call->getFunction()].push_back(&function);
    }
    while (!pending.empty()) {
      const Function *caller = pending.pop_back_val();
      for (const Function *callee : callees[caller])
        if (merge(facts[callee], facts.lookup(caller), caller, bound))
          pending.insert(callee);
    }
    for (const Function &function : module)
      if (function.hasLocalLinkage() && !function.isDeclaration() && !isOwn(function))
        noteConsulted(function);
  }

  bool isOwn(const Function &function) const { return facts.at(&function).kind == Fact::Kind::own; }

  /// The range to write: clamped into the default one, and nothing if it is then that or is empty.
  std::optional<Range> rangeOf(const Function &function) const {
    const Fact &fact = facts.at(&function);
    Range usual = defaultRange(function, bound);
    Range range{std::max(fact.range.low, usual.low), std::min(fact.range.high, usual.high)};
    if (!fact.isKnown() || range == usual || range.low > range.high)
      return std::nullopt;
    return range;
  }

  std::string describe(const Function &function) const {
    const Fact &fact = facts.at(&function);
    std::optional<Range> range = rangeOf(function);
    std::string text = range ? range->text() : "unbounded";
    if (fact.isKnown() && range != fact.range)
      text = fact.range.text() + ", which is " + (range ? "clamped to " + text : "not usable");
    return text + " (" + originOf(fact) + ")";
  }

  bool write(Function &function) const {
    std::optional<Range> range = rangeOf(function);
    AttributeList before = function.getAttributes();
    if (range && (!isKernel(function) || consulted.contains(&function)))
      function.addFnAttr(attributeName(bound), range->text());
    return function.getAttributes() != before;
  }

private:
  /// LLVM clamps a kernel's own text only if a callee asks for it, and a callee stops asking at its
  /// first unknown user. Doing the same keeps our results equal to LLVM's.
  void noteConsulted(const Function &callee) {
    for (const Use &use : callee.uses()) {
      const CallBase *call = asCall(use);
      if (!call)
        break;
      // In a cycle, a caller may be unknown only because this callee is.
      const Function *cause = call->getFunction();
      while (cause && cause != &callee && facts.at(cause).kind == Fact::Kind::unknown)
        cause = facts.at(cause).lowFrom;
      if (!cause)
        break;
      consulted.insert(call->getFunction());
    }
  }

  static std::string originOf(const Fact &fact) {
    if (fact.kind == Fact::Kind::own)
      return "its own";
    if (fact.kind == Fact::Kind::uncalled)
      return "nothing calls it";
    if (fact.whyUnknown)
      return fact.whyUnknown;
    if (fact.kind == Fact::Kind::unknown)
      return "so is its caller " + nameOf(*fact.lowFrom);
    if (fact.lowFrom == fact.highFrom)
      return "from " + nameOf(*fact.lowFrom);
    return "minimum from " + nameOf(*fact.lowFrom) + ", maximum from " + nameOf(*fact.highFrom);
  }

  Bound bound;
  DenseMap<const Function *, Fact> facts;
  DenseSet<const Function *> consulted;
};

struct Solutions {
  explicit Solutions(Module &module)
      : waves(module, Bound::waves), groupSize(module, Bound::groupSize) {}

  Limits limitsFor(const Function &function) const {
    return limitsOf(function, waves.rangeOf(function), groupSize.rangeOf(function), 0);
  }

  Solution waves, groupSize;
};

/// Kernels with the same bounds, which can share their callees at no cost.
using Family = std::vector<Function *>;

std::vector<Family> familiesOf(Module &module) {
  Solutions solved(module);
  std::vector<Family> families;
  std::map<std::pair<std::optional<Range>, std::optional<Range>>, size_t> indices;
  for (Function &kernel : make_filter_range(module, isKernel)) {
    auto [entry, isNew] = indices.try_emplace(
        {solved.waves.rangeOf(kernel), solved.groupSize.rangeOf(kernel)}, families.size());
    (isNew ? families.emplace_back() : families[entry->second]).push_back(&kernel);
  }
  return families;
}

/// Copies the callees for which the limit of `family` and the one they would get lie on different
/// sides of what they need. `contested` are those that several families call.
void cloneFor(const Family &family, const DenseSet<Function *> &contested) {
  Function &kernel = *family.front();
  Solutions solved(*kernel.getParent());
  CallTree tree(family, [&](Function &callee) { return !solved.waves.isOwn(callee); });
  unsigned wanted = solved.limitsFor(kernel).vgprs();

  FunctionSet costly;
  for (Function *callee : drop_begin(tree.functions(), family.size())) {
    if (!contested.contains(callee) && !solved.waves.isOwn(kernel))
      continue;
    unsigned given = solved.limitsFor(*callee).vgprs();
    if (given != wanted && estimateVgprs(*callee) > std::min(given, wanted))
      costly.insert(callee);
  }
  ValueToValueMapTy copies;
  tree.makePrivate(costly, copies);
  for (Function *callee : costly)
    if (copies.count(callee))
      explain(boundsPass, "Cloned", callee,
              formatv("{0}: cloned for {1}, which allows it {2} VGPRs; shared, it may take {3}",
                      nameOf(*callee), nameOf(kernel), wanted, solved.limitsFor(*callee).vgprs()));
}

void cloneCostlyCallees(Module &module) {
  std::vector<Family> families = familiesOf(module);
  DenseSet<Function *> called, contested;
  for (const Family &family : families) {
    CallTree tree(family);
    for (Function *function : tree.functions())
      if (!called.insert(function).second)
        contested.insert(function);
  }
  for (const Family &family : families)
    cloneFor(family, contested);
}

void warnIfIgnored(Function &function, const Solutions &solved) {
  auto complain = [&](Bound bound, const std::string &problem) {
    StringRef text = function.getFnAttribute(attributeName(bound)).getValueAsString();
    warn(function, formatv("{0}: \"{1}\"=\"{2}\" {3}", nameOf(function), attributeName(bound), text,
                           problem));
  };
  for (Bound bound : {Bound::groupSize, Bound::waves}) {
    if (!function.hasFnAttribute(attributeName(bound)))
      continue;
    std::optional<Range> written = writtenRange(function, bound);
    Range usual = bound == Bound::waves ? defaultRange(function, bound) : Range{1, 1024};
    if (!written) {
      complain(bound, "is invalid: it is not a pair of numbers");
    } else if (written->low < usual.low || std::max(written->low, written->high) > usual.high) {
      complain(bound, "is invalid: this GPU allows " + usual.text());
    } else if (written->low > written->high) {
      complain(bound, "is invalid: its minimum exceeds its maximum");
    } else if (bound == Bound::waves && *written != usual) {
      Limits limits = limitsOf(function, written, solved.groupSize.rangeOf(function),
                               isKernel(function) ? ldsUseOf(function).bytes : 0);
      if (!limits.ignored.empty())
        complain(bound, formatv("will be ignored in favour of {0}: {1}", limits.waves.text(),
                                limits.ignored));
    }
  }
}

} // namespace

bool propagateBounds(Module &module, bool clone) {
  size_t functions = module.size();
  if (clone)
    cloneCostlyCallees(module);
  bool changed = module.size() != functions;
  Solutions solved(module);
  for (Function &function : module) {
    if (function.isDeclaration())
      continue;
    warnIfIgnored(function, solved);
    explain(boundsPass, "Bounds", &function,
            formatv("{0}: waves {1}; workgroup size {2}", nameOf(function),
                    solved.waves.describe(function), solved.groupSize.describe(function)));
    changed |= solved.waves.write(function);
    changed |= solved.groupSize.write(function);
  }
  return changed;
}

} // namespace restep::passes
