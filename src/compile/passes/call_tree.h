// The functions that kernels call directly, and private copies of them.
//
// Both passes change a callee for the sake of certain kernels. Anybody else who can call it must
// keep the original, and so must every function on the way there.
#pragma once

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/IR/Instructions.h>
#include <llvm/Transforms/Utils/ValueMapper.h>

#include <map>

namespace restep::passes {

using FunctionSet = llvm::SetVector<llvm::Function *>;

class CallTree {
public:
  /// Follows well-typed calls to functions that can be copied and that `enter` accepts.
  explicit CallTree(llvm::ArrayRef<llvm::Function *> roots,
                    llvm::function_ref<bool(llvm::Function &)> enter = nullptr);

  /// The roots first.
  const FunctionSet &functions() const { return members; }
  bool isRoot(const llvm::Function *function) const { return llvm::is_contained(roots, function); }
  /// The function that `call` enters, if the tree follows it.
  llvm::Function *calleeOf(const llvm::CallInst &call) const;
  llvm::ArrayRef<llvm::CallInst *> callsTo(const llvm::Function *callee) const;
  /// Whether some call leads out of the tree.
  bool isOpen() const { return open; }

  /// The functions from which one or more calls lead to `function`.
  const FunctionSet &ancestorsOf(llvm::Function *function) const;
  /// `chosen` and their ancestors, without the roots.
  FunctionSet pathsTo(const FunctionSet &chosen) const;

  /// Makes the roots the only way into `chosen`, by copying what others can reach too. `copies`
  /// leads from each copied function and instruction to its copy. The tree is stale afterwards.
  void makePrivate(const FunctionSet &chosen, llvm::ValueToValueMapTy &copies) const;

private:
  FunctionSet sharedAmong(const FunctionSet &paths) const;

  std::vector<llvm::Function *> roots;
  FunctionSet members;
  llvm::DenseMap<const llvm::Function *, std::vector<llvm::CallInst *>> calls;
  mutable std::map<const llvm::Function *, FunctionSet> ancestors;
  bool open = false;
};

/// A callee that gets a private array in one call and another kind of pointer in the next cannot be
/// changed for either. For as long as this object lives, a kernel has a version of each callee for
/// each pattern of arguments. Then the versions that were not replaced merge again.
class CalleeVersions {
public:
  /// `onErase` is told of each version before it goes.
  CalleeVersions(llvm::Function &kernel, std::function<void(llvm::Function &)> onErase);
  ~CalleeVersions();
  CalleeVersions(const CalleeVersions &) = delete;
  CalleeVersions &operator=(const CalleeVersions &) = delete;

private:
  /// Each copy with its original. A handle turns null when its function is erased.
  std::vector<std::pair<llvm::WeakVH, llvm::WeakVH>> copies;
  std::function<void(llvm::Function &)> onErase;
};

} // namespace restep::passes
