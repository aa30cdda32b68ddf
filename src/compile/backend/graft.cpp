#include "compile/backend/graft.h"

#include "compile/passes/call_tree.h"
#include "compile/passes/remarks.h"
#include "compile/passes/resources.h"

#include <llvm/Linker/Linker.h>
#include <llvm/Transforms/Utils/Cloning.h>

using namespace llvm;

namespace restep::compiler {
namespace {

passes::CallTree treeOf(const Module &module, KernelNames kernels) {
  return passes::CallTree(
      to_vector(map_range(kernels, [&](StringRef name) { return module.getFunction(name); })));
}

void eraseUnused(passes::FunctionSet functions) {
  auto erase = [](Function *function) {
    bool unused = function->hasLocalLinkage() && function->use_empty();
    if (unused)
      function->eraseFromParent();
    return unused;
  };
  while (functions.remove_if(erase)) {
  }
}

/// Whether no program can tell that `value` exists twice.
bool mayBeDuplicated(const GlobalValue &value) {
  if (const auto *function = dyn_cast<Function>(&value))
    return !function->hasAddressTaken();
  const auto *variable = dyn_cast<GlobalVariable>(&value);
  return variable && (variable->getAddressSpace() == passes::ldsSpace ||
                      (variable->isConstant() && variable->hasAtLeastLocalUnnamedAddr()));
}

} // namespace

std::unique_ptr<Module> extractKernels(const Module &module, KernelNames kernels) {
  passes::CallTree tree = treeOf(module, kernels);
  ValueToValueMapTy map;
  return CloneModule(module, map, [&](const GlobalValue *value) {
    return tree.isOpen() || isa<GlobalVariable>(value) || is_contained(tree.functions(), value);
  });
}

void removeKernels(Module &module, KernelNames kernels) {
  passes::FunctionSet callees = treeOf(module, kernels).functions();
  for (StringRef name : kernels) {
    module.getFunction(name)->deleteBody();
    module.getFunction(name)->setComdat(nullptr);
  }
  eraseUnused(callees);
}

void removeTwins(Module &module) {
  std::vector<Function *> twins;
  for (Function &function : module)
    if (passes::isTwin(function) && !function.isDeclaration())
      twins.emplace_back(&function)->setLinkage(GlobalValue::InternalLinkage);
  eraseUnused(passes::CallTree(twins).functions());
}

bool graftKernels(Module &module, const Module &donor, KernelNames kernels) {
  if (kernels.empty())
    return true;
  std::unique_ptr<Module> graft = extractKernels(donor, kernels);
  passes::CallTree tree = treeOf(*graft, kernels);
  if (tree.isOpen())
    return false;
  for (Function *function : tree.functions()) {
    function->setComdat(nullptr);
    if (!tree.isRoot(function))
      function->setLinkage(GlobalValue::InternalLinkage);
  }
  // The linker would append these to what `module` has already.
  graft->setModuleInlineAsm("");
  for (GlobalVariable &variable : make_early_inc_range(graft->globals()))
    if (variable.hasAppendingLinkage())
      variable.eraseFromParent();
  for (NamedMDNode &node : make_early_inc_range(graft->named_metadata()))
    if (node.getName() != "llvm.dbg.cu" && &node != graft->getModuleFlagsMetadata())
      node.eraseFromParent();

  auto internals = [&] {
    return make_filter_range(make_pointer_range(module.global_values()),
                             std::mem_fn(&GlobalValue::hasLocalLinkage));
  };
  DenseSet<GlobalValue *> own(from_range, internals());
  return !Linker::linkModules(module, std::move(graft), Linker::LinkOnlyNeeded) &&
         all_of(kernels, [&](StringRef name) { return !module.getFunction(name)->empty(); }) &&
         all_of(
             internals(),
             [&](GlobalValue *value) { return own.contains(value) || mayBeDuplicated(*value); }) &&
         // An internal function that the kernels only point to was left behind.
         none_of(module, [&](const Function &function) {
           const Function *original = donor.getFunction(function.getName());
           return function.isDeclaration() && original && !original->isDeclaration();
         });
}

} // namespace restep::compiler
