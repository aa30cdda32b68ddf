// Each pointer of a web becomes a 32-bit offset, and each load and store goes to the web's storage.
//
// LDS belongs to the kernel, which also works out each lane's place in it, once. A callee gets that
// place as an extra parameter, and offsets where it had pointers.

#include "compile/passes/move.h"

#include "compile/passes/resources.h"

#include <llvm/Analysis/Utils/Local.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/IntrinsicsAMDGPU.h>
#include <llvm/IR/IntrinsicsR600.h>
#include <llvm/IR/Module.h>

using namespace llvm;

namespace restep::passes {
namespace {

/// The offsets that stand for pointers.
class Offsets {
public:
  explicit Offsets(LLVMContext &context) : type(Type::getInt32Ty(context)) {}

  void set(Value *pointer, Value *offset) { offsets[pointer] = offset; }

  void translate(const Web &web) {
    for (auto [array, start] : web.arrays)
      set(array, ConstantInt::get(type, start));
    // Every cycle passes through a phi, so these come first and are filled in last.
    auto phis = make_filter_range(make_first_range(web.pointers), IsaPred<PHINode>);
    for (Value *phi : phis)
      set(phi, IRBuilder<>(cast<PHINode>(phi)).CreatePHI(type, 2, phi->getName()));
    for (Value *pointer : phis) {
      auto *phi = cast<PHINode>(pointer);
      for (auto [value, block] : zip(phi->incoming_values(), phi->blocks())) {
        Value *incoming = of(value);
        cast<PHINode>(of(phi))->addIncoming(incoming, block);
      }
    }
  }

  Value *of(Value *pointer) {
    if (isa<UndefValue>(pointer))
      return UndefValue::get(type);
    if (isa<Constant>(pointer)) // Null: below every offset, as it is below every address.
      return ConstantInt::getSigned(type, INT32_MIN);
    // Unreachable code may define a pointer by itself. It then finds the poison.
    auto [entry, isNew] = offsets.try_emplace(pointer, PoisonValue::get(type));
    if (!isNew)
      return entry->second;
    Value *offset = derive(*cast<Instruction>(pointer));
    offsets[pointer] = offset;
    return offset;
  }

private:
  Value *derive(Instruction &pointer) {
    IRBuilder<> builder(&pointer);
    if (auto *select = dyn_cast<SelectInst>(&pointer)) {
      Value *first = of(select->getTrueValue());
      return builder.CreateSelect(select->getCondition(), first, of(select->getFalseValue()));
    }
    Value *base = of(pointer.getOperand(0));
    if (auto *gep = dyn_cast<GetElementPtrInst>(&pointer)) {
      Value *distance = emitGEPOffset(&builder, gep->getDataLayout(), gep);
      return builder.CreateAdd(base, builder.CreateSExtOrTrunc(distance, type), gep->getName(),
                               false, gep->isInBounds());
    }
    return isa<FreezeInst>(pointer) ? builder.CreateFreeze(base) : base;
  }

  IntegerType *type;
  /// Tracked, since an offset may be a load that is moved later.
  DenseMap<Value *, WeakTrackingVH> offsets;
};

/// Replaces what uses the pointers of `web`, but for calls to other functions.
void moveUsers(const Web &web, Storage &storage, Offsets &offsets) {
  offsets.translate(web);
  for (Instruction *user : web.users) {
    IRBuilder<> builder(user);
    auto spotOf = [&](Value *pointer, Align alignment) {
      return Spot{offsets.of(pointer), web.strideOf(pointer),
                  std::min<unsigned>(alignment.value(), web.alignment)};
    };
    if (auto *load = dyn_cast<LoadInst>(user)) {
      Spot spot = spotOf(load->getPointerOperand(), load->getAlign());
      load->replaceAllUsesWith(storage.load(builder, spot, load->getType()));
    } else if (auto *store = dyn_cast<StoreInst>(user)) {
      storage.store(builder, spotOf(store->getPointerOperand(), store->getAlign()),
                    store->getValueOperand());
    } else if (auto *compare = dyn_cast<ICmpInst>(user)) {
      // A walk may step just below its array, to a negative offset.
      Value *left = offsets.of(compare->getOperand(0)), *right = offsets.of(compare->getOperand(1));
      compare->replaceAllUsesWith(builder.CreateICmp(compare->getSignedPredicate(), left, right));
    } else if (isa<PtrToIntInst>(user)) {
      for (User *difference : user->users())
        cast<Instruction>(difference)->dropPoisonGeneratingFlags();
      user->replaceAllUsesWith(
          builder.CreateSExtOrTrunc(offsets.of(user->getOperand(0)), user->getType()));
    } else if (user->isLifetimeStartOrEnd() && web.arrays.size() == 1) {
      storage.forget(builder);
    }
  }
}

/// Erases what has been replaced. Several webs may share a user.
void eraseWebs(ArrayRef<Web> webs) {
  SetVector<Instruction *> dead;
  for (const Web &web : webs) {
    dead.insert_range(web.users);
    for (Value *pointer : make_first_range(web.pointers))
      if (auto *instruction = dyn_cast<Instruction>(pointer))
        dead.insert(instruction);
  }
  for (Instruction *instruction : dead) {
    if (!instruction->getType()->isVoidTy())
      instruction->replaceAllUsesWith(PoisonValue::get(instruction->getType()));
    instruction->eraseFromParent();
  }
}

std::optional<std::array<unsigned, 3>> requiredGroupSize(const Function &kernel) {
  const MDNode *node = kernel.getMetadata("reqd_work_group_size");
  if (!node || node->getNumOperands() != 3)
    return std::nullopt;
  std::array<unsigned, 3> sizes{};
  for (auto [size, operand] : zip(sizes, node->operands())) {
    auto *constant = mdconst::dyn_extract_or_null<ConstantInt>(operand);
    if (!constant)
      return std::nullopt;
    size = constant->getZExtValue();
  }
  return sizes;
}

/// The workgroup's size in dimension 0 or 1.
Value *groupSize(IRBuilder<> &builder, Function &kernel, unsigned dimension) {
  if (auto required = requiredGroupSize(kernel))
    return builder.getInt32((*required)[dimension]);
  if (kernel.getParent()->getTargetTriple().getOS() != Triple::AMDHSA)
    return builder.CreateIntrinsic(
        dimension == 0 ? Intrinsic::r600_read_local_size_x : Intrinsic::r600_read_local_size_y, {});

  // The dispatch packet has both in its second word. Whole words can be loaded as scalars.
  kernel.removeFnAttr("amdgpu-no-dispatch-ptr");
  Value *packet = builder.CreateIntrinsic(Intrinsic::amdgcn_dispatch_ptr, {});
  LoadInst *sizes = builder.CreateAlignedLoad(
      builder.getInt32Ty(), builder.CreateInBoundsPtrAdd(packet, builder.getInt64(4)), Align(4));
  sizes->setMetadata(LLVMContext::MD_invariant_load, MDNode::get(kernel.getContext(), {}));
  return dimension == 0 ? builder.CreateAnd(sizes, 0xffff) : builder.CreateLShr(sizes, 16);
}

/// x + sizeX * (y + sizeY * z): the order in which work-items fill waves.
Value *laneNumber(IRBuilder<> &builder, Function &kernel) {
  constexpr std::array ids{Intrinsic::amdgcn_workitem_id_x, Intrinsic::amdgcn_workitem_id_y,
                           Intrinsic::amdgcn_workitem_id_z};
  auto required = requiredGroupSize(kernel);
  Value *number = nullptr;
  for (unsigned dimension : {2, 1, 0}) {
    if (required && (*required)[dimension] == 1)
      continue;
    kernel.removeFnAttr(std::string("amdgpu-no-workitem-id-") + "xyz"[dimension]);
    Value *id = builder.CreateIntrinsic(ids[dimension], {});
    if (number)
      id = builder.CreateAdd(builder.CreateMul(number, groupSize(builder, kernel, dimension)), id);
    number = id;
  }
  return number ? number : builder.getInt32(0);
}

/// Moves the webs of one kernel, and gives its callees the parameters that they then need.
class LdsMover {
public:
  LdsMover(Function &kernel, ArrayRef<LdsMove> moves)
      : kernel(kernel), moves(moves), tree({&kernel}), offsets(kernel.getContext()) {}

  FunctionSet run() {
    for (const LdsMove &move : moves)
      lowerToLoadsAndStores(traceWeb(*move.array, &tree));
    for (const LdsMove &move : moves)
      addWeb(move);
    createPools();
    for (auto &[function, callee] : callees)
      retype(*function, callee);
    for (auto [move, web] : zip(moves, webs)) {
      auto laneBase = [&, unit = move.slot.unit](Function &in) { return bases.at({&in, unit}); };
      moveUsers(web, *makeLds(move.slot, laneBase), offsets);
    }
    for (auto &[function, callee] : callees)
      for (CallInst *call : tree.callsTo(function))
        replaceCall(*call, callee);
    eraseWebs(webs);

    kernel.removeFnAttr(Attribute::Memory);
    FunctionSet changed;
    changed.insert(&kernel);
    for (auto &[function, callee] : callees) {
      function->eraseFromParent();
      changed.insert(callee.replacement);
    }
    return changed;
  }

private:
  struct Callee {
    SmallSetVector<unsigned, 3> units; ///< The pools that it or its callees use.
    Function *replacement = nullptr;
  };

  void addWeb(const LdsMove &move) {
    const Web &web = webs.emplace_back(traceWeb(*move.array, &tree));
    uint32_t &poolSize = poolSizes[move.slot.unit];
    poolSize = std::max<uint32_t>(poolSize, move.slot.start + alignTo(web.bytes, move.slot.unit));
    for (Function *function : tree.pathsTo(web.functions()))
      callees[function].units.insert(move.slot.unit);
    for (Value *pointer : make_first_range(web.pointers))
      if (auto *parameter = dyn_cast<Argument>(pointer))
        offsetParameters.insert(parameter);
  }

  void createPools() {
    IRBuilder<> builder(&*kernel.getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
    Value *lane = laneNumber(builder, kernel);
    for (auto [unit, size] : poolSizes) {
      Type *unitType = ArrayType::get(builder.getInt8Ty(), unit);
      Type *type = ArrayType::get(ArrayType::get(unitType, moves.front().slot.lanes), size / unit);
      auto *pool = new GlobalVariable(
          *kernel.getParent(), type, false, GlobalValue::InternalLinkage, PoisonValue::get(type),
          kernel.getName() + ".private", nullptr, GlobalValue::NotThreadLocal, ldsSpace);
      pool->setAlignment(Align(unit));
      bases[{&kernel, unit}] = builder.CreateInBoundsGEP(unitType, pool, lane, "lane.base");
    }
  }

  /// `attributes` without the promises that were about pointers or about memory.
  AttributeList withoutPromises(AttributeList attributes, const Function &function) const {
    LLVMContext &context = function.getContext();
    for (const Argument &parameter : function.args())
      if (offsetParameters.contains(&parameter))
        attributes = attributes.removeParamAttributes(context, parameter.getArgNo());
    return attributes.removeFnAttribute(context, Attribute::Memory)
        .removeFnAttribute(context, Attribute::Speculatable);
  }

  /// Moves the body of `function` to a new one. The old parameters live on until the web is erased.
  void retype(Function &function, Callee &callee) {
    LLVMContext &context = function.getContext();
    SmallVector<Type *> types;
    for (Argument &parameter : function.args())
      types.push_back(offsetParameters.contains(&parameter) ? Type::getInt32Ty(context)
                                                            : parameter.getType());
    types.append(callee.units.size(), PointerType::get(context, ldsSpace));

    Function *replacement = callee.replacement =
        Function::Create(FunctionType::get(function.getReturnType(), types, false),
                         function.getLinkage(), function.getAddressSpace());
    function.getParent()->getFunctionList().insert(function.getIterator(), replacement);
    replacement->takeName(&function);
    replacement->copyAttributesFrom(&function);
    replacement->setAttributes(withoutPromises(function.getAttributes(), function));
    replacement->copyMetadata(&function, 0);
    replacement->splice(replacement->begin(), &function);
    for (auto [before, after] : zip(function.args(), replacement->args())) {
      after.takeName(&before);
      if (offsetParameters.contains(&before))
        offsets.set(&before, &after);
      else
        before.replaceAllUsesWith(&after);
    }
    for (auto [unit, base] :
         zip(callee.units, drop_begin(replacement->args(), function.arg_size()))) {
      base.setName("lane.base");
      bases[{replacement, unit}] = &base;
    }
  }

  void replaceCall(CallInst &call, const Callee &callee) {
    const Function &function = *call.getCalledFunction();
    SmallVector<Value *> arguments;
    for (auto [parameter, argument] : zip(function.args(), call.args()))
      arguments.push_back(offsetParameters.contains(&parameter) ? offsets.of(argument)
                                                                : argument.get());
    for (unsigned unit : callee.units)
      arguments.push_back(bases.at({call.getFunction(), unit}));
    SmallVector<OperandBundleDef> bundles;
    call.getOperandBundlesAsDefs(bundles);

    CallInst *replacement = IRBuilder<>(&call).CreateCall(callee.replacement, arguments, bundles);
    replacement->setCallingConv(call.getCallingConv());
    replacement->setAttributes(withoutPromises(call.getAttributes(), function));
    replacement->takeName(&call);
    call.replaceAllUsesWith(replacement);
    webs.front().users.insert(&call); // To be erased with the rest.
  }

  Function &kernel;
  ArrayRef<LdsMove> moves;
  CallTree tree;
  Offsets offsets;
  std::vector<Web> webs;
  std::map<unsigned, uint32_t> poolSizes; ///< For one lane, by unit.
  MapVector<Function *, Callee> callees;
  DenseSet<const Argument *> offsetParameters;
  DenseMap<std::pair<Function *, unsigned>, Value *> bases;
};

} // namespace

void moveToRegisters(AllocaInst &array) {
  lowerToLoadsAndStores(traceWeb(array, nullptr));
  Web web = traceWeb(array, nullptr);
  std::unique_ptr<Storage> registers = makeRegisters(web);
  Offsets offsets(array.getContext());
  moveUsers(web, *registers, offsets);
  eraseWebs(web);
  registers->finish();
}

FunctionSet moveToLds(Function &kernel, ArrayRef<LdsMove> moves) {
  return LdsMover(kernel, moves).run();
}

bool canNumberLanes(const Function &kernel) {
  return requiredGroupSize(kernel) ||
         kernel.getParent()->getTargetTriple().getOS() != Triple::AMDPAL;
}

} // namespace restep::passes
