#include "compile/passes/call_tree.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Support/Regex.h>
#include <llvm/Transforms/Utils/Cloning.h>

using namespace llvm;

namespace restep::passes {
namespace {

/// Whether `instruction` is inline assembly that defines a name, which a copy would define again.
/// Numbered labels and those made with `%=` may be repeated.
bool definesName(const Instruction &instruction) {
  static const Regex definition(
      R"((^|[:/])[[:blank:]]*\.(macro|equiv)[[:blank:]]|(^|\*/|[0-9}]:[[:blank:]])[[:blank:]]*)"
      R"(("[^"]*"|([[:alpha:]_.$]|\$\{[0-9]+(:.)?})([[:alnum:]_.$@]|\$\{[0-9]+(:.)?})*))"
      R"([[:blank:]]*:)",
      Regex::Newline);
  const auto *call = dyn_cast<CallBase>(&instruction);
  return call && call->isInlineAsm() &&
         definition.match(cast<InlineAsm>(call->getCalledOperand())->getAsmString());
}

/// Whether a copy of `function`, perhaps with other parameters, can stand in for it.
bool canCopy(const Function &function) {
  if (function.isDeclaration() || function.isInterposable() || function.isVarArg() ||
      function.hasFnAttribute(Attribute::Naked))
    return false;
  return none_of(function, [](const BasicBlock &block) {
    return block.hasAddressTaken() || block.getTerminatingMustTailCall() ||
           any_of(block, definesName);
  });
}

Function *internalCopy(Function &function, const Function &user, ValueToValueMapTy &map) {
  Function *copy = CloneFunction(&function, map);
  copy->setName(function.getName() + "." + user.getName());
  copy->setLinkage(GlobalValue::InternalLinkage);
  copy->setComdat(nullptr);
  return copy;
}

/// Which arguments of a call may point into a private array.
using Pattern = std::vector<bool>;

Pattern patternOf(const CallInst &call, const Pattern &ofCaller) {
  Pattern pattern;
  for (const Value *argument : call.args()) {
    SmallVector<const Value *> objects;
    if (argument->getType()->isPointerTy())
      getUnderlyingObjects(argument, objects, nullptr, 0);
    pattern.push_back(any_of(objects, [&](const Value *object) {
      const auto *parameter = dyn_cast<Argument>(object);
      return parameter ? ofCaller[parameter->getArgNo()] : isa<AllocaInst>(object);
    }));
  }
  return pattern;
}

} // namespace

CallTree::CallTree(ArrayRef<Function *> roots, function_ref<bool(Function &)> enter)
    : roots(roots), members(roots.begin(), roots.end()) {
  auto follows = [&](const CallInst *call) {
    Function *callee = call ? call->getCalledFunction() : nullptr;
    if (!callee || call->isMustTailCall() || isRoot(callee))
      return false;
    return members.contains(callee) || (canCopy(*callee) && (!enter || enter(*callee)));
  };
  for (size_t next = 0; next < members.size(); ++next) { // NOLINT(modernize-loop-convert): it grows
    for (Instruction &instruction : instructions(*members[next])) {
      auto *base = dyn_cast<CallBase>(&instruction);
      if (!base || base->isInlineAsm() || base->getIntrinsicID() != Intrinsic::not_intrinsic)
        continue;
      if (auto *call = dyn_cast<CallInst>(base); follows(call)) {
        members.insert(call->getCalledFunction());
        calls[call->getCalledFunction()].push_back(call);
      } else {
        open = true;
      }
    }
  }
}

Function *CallTree::calleeOf(const CallInst &call) const {
  Function *callee = call.getCalledFunction();
  return calls.contains(callee) && !call.isMustTailCall() ? callee : nullptr;
}

ArrayRef<CallInst *> CallTree::callsTo(const Function *callee) const {
  auto found = calls.find(callee);
  return found == calls.end() ? ArrayRef<CallInst *>() : ArrayRef(found->second);
}

const FunctionSet &CallTree::ancestorsOf(Function *function) const {
  auto [entry, isNew] = ancestors.try_emplace(function);
  SmallVector<Function *> pending(isNew ? 1 : 0, function);
  while (!pending.empty())
    for (CallInst *call : callsTo(pending.pop_back_val()))
      if (entry->second.insert(call->getFunction()))
        pending.push_back(call->getFunction());
  return entry->second;
}

FunctionSet CallTree::pathsTo(const FunctionSet &chosen) const {
  FunctionSet paths = chosen;
  for (Function *function : chosen)
    paths.insert_range(ancestorsOf(function));
  paths.remove_if([&](Function *function) { return isRoot(function); });
  return paths;
}

FunctionSet CallTree::sharedAmong(const FunctionSet &paths) const {
  auto hasOtherUsers = [&](Function *function) {
    return !isRoot(function) &&
           (!function->hasLocalLinkage() || function->getNumUses() != callsTo(function).size());
  };
  FunctionSet shared;
  for (Function *function : paths)
    if (hasOtherUsers(function) || any_of(ancestorsOf(function), hasOtherUsers))
      shared.insert(function);
  return shared;
}

void CallTree::makePrivate(const FunctionSet &chosen, ValueToValueMapTy &copies) const {
  FunctionSet shared = sharedAmong(pathsTo(chosen));
  DenseMap<Function *, Function *> copyOf;
  for (Function *function : shared) {
    // A map of its own, or the copy would also take the addresses of earlier copies.
    ValueToValueMapTy map;
    copies[function] = copyOf[function] = internalCopy(*function, *roots.front(), map);
    for (Instruction &instruction : instructions(*function))
      copies[&instruction] = map[&instruction];
  }
  for (Function *function : shared) {
    for (CallInst *call : callsTo(function)) {
      Value *ours = shared.contains(call->getFunction()) ? &*copies[call] : call;
      cast<CallInst>(ours)->setCalledFunction(copyOf[function]);
    }
  }
}

CalleeVersions::CalleeVersions(Function &kernel, std::function<void(Function &)> onErase)
    : onErase(std::move(onErase)) {
  constexpr size_t mostVersions = 8;
  CallTree tree({&kernel});
  DenseMap<Function *, Function *> originals;
  for (Function *callee : drop_begin(tree.functions()))
    originals[callee] = callee;
  std::map<Function *, std::map<Pattern, Function *>> versions;

  std::vector<std::pair<Function *, Pattern>> pending{{&kernel, Pattern(kernel.arg_size())}};
  while (!pending.empty()) {
    auto [caller, ofCaller] = std::move(pending.back());
    pending.pop_back();
    for (Instruction &instruction : instructions(*caller)) {
      auto *call = dyn_cast<CallInst>(&instruction);
      Function *original = call ? originals.lookup(call->getCalledFunction()) : nullptr;
      if (!original)
        continue;
      Pattern pattern = patternOf(*call, ofCaller);
      auto &known = versions[original];
      if (!known.contains(pattern)) {
        if (known.size() == mostVersions)
          continue;
        ValueToValueMapTy map;
        Function *version = known.empty() ? original : internalCopy(*original, kernel, map);
        if (version != original)
          copies.emplace_back(version, original);
        originals[version] = original;
        known[pattern] = version;
        pending.emplace_back(version, pattern);
      }
      call->setCalledFunction(known[pattern]);
    }
  }
}

CalleeVersions::~CalleeVersions() {
  for (auto &[copy, original] : copies) {
    if (!copy || !original)
      continue;
    copy->replaceAllUsesWith(original);
    onErase(*cast<Function>(copy));
    cast<Function>(copy)->eraseFromParent();
  }
}

} // namespace restep::passes
