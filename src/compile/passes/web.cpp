#include "compile/passes/web.h"

#include "compile/passes/remarks.h"
#include "compile/passes/resources.h"

#include <llvm/Analysis/MemoryBuiltins.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Support/KnownBits.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/LowerAtomic.h>

#include <numeric>

using namespace llvm;

namespace restep::passes {
namespace {

/// No GPU has this much LDS, let alone for one lane.
constexpr uint64_t largestWeb = 1 << 20;
/// A longer copy or fill becomes a loop.
constexpr uint64_t longestUnrolledTransfer = 256, mostIndexedPieces = 16;

/// Null in any address space, or undefined.
bool pointsNowhere(const Value *value) {
  return isa<Constant>(value) && isa<ConstantPointerNull, UndefValue>(value->stripPointerCasts());
}

/// Whether `value` is the same pointer as its first operand.
bool isAlias(const Value *value) {
  if (const auto *intrinsic = dyn_cast<IntrinsicInst>(value))
    return intrinsic->isLaunderOrStripInvariantGroup();
  return isa<AddrSpaceCastInst, BitCastInst, FreezeInst>(value);
}

bool isSupported(Type *type, const DataLayout &layout) {
  if (!type->isSized() || type->isScalableTy() || layout.getTypeStoreSize(type) > 4096)
    return false;
  bool supported = true;
  forEachLeaf(type, layout, [&](Type *leaf, ArrayRef<unsigned>, unsigned) {
    Type *scalar = leaf->getScalarType();
    if (scalar->isPointerTy())
      supported &= !layout.isNonIntegralPointerType(scalar);
    else if (leaf->isVectorTy())
      supported &= layout.typeSizeEqualsStoreSize(scalar);
    else
      supported &= scalar->isIntegerTy() || scalar->isFloatingPointTy();
  });
  return supported;
}

/// The most bytes that `transfer` may move without a loop. At a variable place that is not aligned,
/// each byte has an index of its own to work out.
uint64_t longestUnrolled(const MemIntrinsic &transfer) {
  auto limitAt = [](const Value *pointer, MaybeAlign alignment) {
    const Value *base = pointer->stripInBoundsConstantOffsets();
    bool varies =
        !isa<AllocaInst, Constant>(base) &&
        is_contained({flatSpace, privateSpace}, base->getType()->getPointerAddressSpace());
    return varies ? mostIndexedPieces * std::min<uint64_t>(alignment.valueOrOne().value(), 4)
                  : longestUnrolledTransfer;
  };
  uint64_t limit = limitAt(transfer.getRawDest(), transfer.getDestAlign());
  const auto *copy = dyn_cast<MemTransferInst>(&transfer);
  return copy ? std::min(limit, limitAt(copy->getRawSource(), copy->getSourceAlign())) : limit;
}

/// How a copy or fill is done: as one vector, or as a loop over integers.
Type *transferType(const MemIntrinsic &transfer) {
  Value *length = transfer.getLength();
  unsigned zeros = computeKnownBits(length, transfer.getDataLayout()).countMinTrailingZeros();
  unsigned bytes = 1 << std::min(zeros, 2U);
  Type *chunk = Type::getIntNTy(transfer.getContext(), 8 * bytes);
  auto *known = dyn_cast<ConstantInt>(length);
  if (!known || known->isZero() || known->getValue().ugt(longestUnrolled(transfer)))
    return chunk;
  return FixedVectorType::get(chunk, known->getZExtValue() / bytes);
}

Stride join(Stride first, Stride second) {
  return {std::gcd(std::gcd(first.step, second.step), first.start - second.start), first.start};
}

/// A number that `index` is always a multiple of. The optimiser turns a walking pointer into a sum
/// that goes round a loop, which LLVM's known bits cannot follow. Such a sum is a multiple of
/// whatever all of its terms are.
int64_t factorOf(Value *index, const DataLayout &layout) {
  constexpr size_t mostTerms = 64;
  int64_t factor = 0;
  // Arithmetic that may wrap keeps only the remainders by powers of two.
  auto mayWrap = [&](Value *value) {
    factor = std::gcd(factor, int64_t{1} << std::min(value->getType()->getScalarSizeInBits(), 16U));
  };
  SetVector<Value *> terms;
  terms.insert(index);
  for (size_t next = 0; next < terms.size(); ++next) { // NOLINT(modernize-loop-convert): it grows
    Value *term = terms[next];
    auto *instruction = next < mostTerms ? dyn_cast<Instruction>(term) : nullptr;
    unsigned opcode = instruction ? instruction->getOpcode() : 0;
    if (opcode == Instruction::PHI || opcode == Instruction::SExt) {
      terms.insert_range(instruction->operand_values());
    } else if (opcode == Instruction::Select) {
      terms.insert_range(drop_begin(instruction->operand_values()));
    } else if (opcode == Instruction::Add || opcode == Instruction::Sub) {
      terms.insert_range(instruction->operand_values());
      if (!instruction->hasNoSignedWrap())
        mayWrap(term);
    } else if (auto *known = dyn_cast<ConstantInt>(term);
               known && known->getValue().isSignedIntN(16)) {
      factor = std::gcd(factor, known->getSExtValue());
    } else if (!isa<PoisonValue>(term)) {
      unsigned zeros = computeKnownBits(term, layout).countMinTrailingZeros();
      factor = std::gcd(factor, int64_t{1} << std::min(zeros, 16U));
    }
  }
  return factor;
}

Stride advance(Stride base, const GetElementPtrInst &gep) {
  const DataLayout &layout = gep.getDataLayout();
  unsigned width = layout.getIndexTypeSizeInBits(gep.getType());
  SmallMapVector<Value *, APInt, 4> variables;
  APInt constant(width, 0);
  if (!gep.collectOffset(layout, width, variables, constant))
    return {1, 0};
  base.start += constant.sextOrTrunc(32).getSExtValue();
  for (const auto &[index, scale] : variables) {
    int64_t step = scale.sextOrTrunc(32).getSExtValue();
    base.step = std::gcd(base.step, step * factorOf(index, layout));
  }
  if (!variables.empty() && !gep.hasNoUnsignedSignedWrap())
    base.step = std::gcd(base.step, int64_t{1} << 32);
  return base;
}

class Tracer {
public:
  explicit Tracer(const CallTree *tree) : tree(tree) {}

  Web trace(AllocaInst &array) {
    add(&array);
    while (!pending.empty()) {
      Value *pointer = pending.pop_back_val();
      followSources(pointer);
      for (Use &use : pointer->uses())
        followUse(use);
    }
    if (web.whyNot.empty())
      findStrides();
    return std::move(web);
  }

private:
  void block(const std::string &reason) {
    if (web.whyNot.empty())
      web.whyNot = reason;
  }

  void leaveToLlvm(const std::string &reason) {
    web.suitsLlvm = true;
    block(reason);
  }

  void add(Value *pointer) {
    if (pointsNowhere(pointer))
      return;
    Type *type = pointer->getType();
    bool derived = isa<AllocaInst, GetElementPtrInst, PHINode, SelectInst>(pointer) ||
                   isAlias(pointer) || isOwnParameter(pointer);
    if (!derived)
      block("is mixed with a pointer that may lead elsewhere");
    else if (!type->isPointerTy())
      leaveToLlvm("is used through a vector of pointers");
    else if (!is_contained({flatSpace, privateSpace}, type->getPointerAddressSpace()))
      block("is cast to another address space");
    else if (web.pointers.try_emplace(pointer).second)
      pending.push_back(pointer);
  }

  bool isOwnParameter(const Value *value) const {
    const auto *parameter = dyn_cast<Argument>(value);
    return parameter && tree && !tree->isRoot(parameter->getParent()) &&
           !parameter->hasPassPointeeByValueCopyAttr();
  }

  /// The pointers that `pointer` is made from.
  SmallVector<Value *> sourcesOf(Value *pointer) const {
    SmallVector<Value *> sources;
    if (auto *parameter = dyn_cast<Argument>(pointer))
      for (CallInst *call : tree->callsTo(parameter->getParent()))
        sources.push_back(call->getArgOperand(parameter->getArgNo()));
    else if (auto *phi = dyn_cast<PHINode>(pointer))
      append_range(sources, phi->incoming_values());
    else if (auto *select = dyn_cast<SelectInst>(pointer))
      sources = {select->getTrueValue(), select->getFalseValue()};
    else if (!isa<AllocaInst>(pointer))
      sources = {cast<Instruction>(pointer)->getOperand(0)};
    return sources;
  }

  void followSources(Value *pointer) {
    if (auto *array = dyn_cast<AllocaInst>(pointer))
      addArray(*array);
    if (auto *parameter = dyn_cast<Argument>(pointer))
      web.users.insert_range(tree->callsTo(parameter->getParent()));
    for (Value *source : sourcesOf(pointer))
      add(source);
  }

  void addArray(AllocaInst &array) {
    std::optional<TypeSize> size = array.getAllocationSize(array.getDataLayout());
    unsigned alignment = std::min<uint64_t>(array.getAlign().value(), 4);
    uint32_t start = alignTo(web.bytes, alignment);
    web.arrays[&array] = start;
    if (featureOf(*array.getFunction(), "promote-alloca") == false)
      block("is in a function with -promote-alloca");
    if (!array.isStaticAlloca() || !size || size->isScalable())
      return block("is allocated at run time");
    if (*size > largestWeb || start + *size > largestWeb)
      return block("is far larger than any LDS");
    web.alignment = std::min(web.alignment, alignment);
    web.bytes = start + std::max<uint32_t>(*size, 1);
  }

  void followUse(Use &use) {
    auto *user = cast<Instruction>(use.getUser());
    if (isa<GetElementPtrInst, PHINode, SelectInst>(user) || isAlias(user))
      return add(user);
    web.users.insert(user);
    if (user->isVolatile() && isa<MemIntrinsic>(user))
      return leaveToLlvm("is copied or filled as volatile");
    if (user->isVolatile())
      return block("is accessed as volatile");
    if (isa<InsertElementInst>(user))
      return leaveToLlvm("is used through a vector of pointers");
    if (isa<LoadInst>(user))
      return addAccess(use, user->getType(), true);
    if (isa<StoreInst, AtomicRMWInst, AtomicCmpXchgInst>(user)) {
      bool isStore = isa<StoreInst>(user);
      if (use.getOperandNo() != (isStore ? 1 : 0))
        return block("has its address stored in memory");
      return addAccess(use, user->getOperand(isStore ? 0 : 1)->getType(), !isStore);
    }
    if (isa<ICmpInst>(user))
      return add(user->getOperand(1 - use.getOperandNo()));
    if (auto *number = dyn_cast<PtrToIntInst>(user))
      return followDifferences(*number);
    if (auto *call = dyn_cast<CallInst>(user))
      return followCall(*call, use);
    block(formatv("is used by a '{0}' instruction", user->getOpcodeName()));
  }

  /// An address may become a number only to be subtracted from another of the same web.
  void followDifferences(PtrToIntInst &number) {
    for (User *user : number.users()) {
      for (Value *side : user->operands()) {
        auto *other = dyn_cast<PtrToIntInst>(side);
        if (cast<Instruction>(user)->getOpcode() != Instruction::Sub || !other ||
            isa<Constant>(other->getOperand(0)))
          return block("has its address turned into a number");
        add(other->getOperand(0));
      }
    }
  }

  void followCall(CallInst &call, Use &use) {
    if (auto *transfer = dyn_cast<MemIntrinsic>(&call)) {
      Type *type = transferType(*transfer);
      return addAccess(use, type, use.getOperandNo() == 1, !type->isVectorTy());
    }
    if (is_contained({Intrinsic::lifetime_start, Intrinsic::lifetime_end, Intrinsic::assume,
                      Intrinsic::invariant_start, Intrinsic::invariant_end, Intrinsic::objectsize},
                     call.getIntrinsicID()))
      return;
    Function *callee = call.getCalledFunction();
    if (!callee || !call.isArgOperand(&use))
      return block(call.isInlineAsm() ? "is passed to inline assembly"
                                      : "is passed through an indirect call");
    if (!tree)
      return block("is passed to " + nameOf(*callee));
    if (!tree->calleeOf(call) || !isOwnParameter(callee->getArg(use.getOperandNo())))
      return block("is passed to " + nameOf(*callee) + ", whose parameter cannot be changed");
    add(callee->getArg(use.getOperandNo()));
  }

  void addAccess(Use &use, Type *type, bool reads, bool loops = false) {
    auto *user = cast<Instruction>(use.getUser());
    if (!isSupported(type, user->getDataLayout()))
      return block("holds a type that cannot be split into bytes");
    web.accesses.push_back({user, use.get(), {}, type, reads, loops});
  }

  std::optional<Stride> strideFromSources(Value *pointer) const {
    if (auto *array = dyn_cast<AllocaInst>(pointer))
      return Stride{0, web.arrays.lookup(array)};
    std::optional<Stride> stride;
    for (Value *source : sourcesOf(pointer))
      if (std::optional<Stride> known = web.pointers.lookup(source))
        stride = stride ? join(*stride, *known) : known;
    auto *gep = dyn_cast<GetElementPtrInst>(pointer);
    return gep && stride ? advance(*stride, *gep) : stride;
  }

  /// Each change to a stride makes its step a divisor of the old one, so this ends.
  void findStrides() {
    for (bool changed = true; changed;) {
      changed = false;
      for (auto &[pointer, stride] : web.pointers) {
        std::optional<Stride> found = strideFromSources(pointer);
        if (found && stride)
          found = join(*stride, *found);
        changed |= found != stride;
        stride = found;
      }
    }
    for (Access &access : web.accesses) {
      access.stride = web.strideOf(access.pointer);
      if (access.loops)
        access.stride.step = std::gcd(access.stride.step, access.type->getIntegerBitWidth() / 8);
    }
  }

  const CallTree *tree;
  Web web;
  SmallVector<Value *> pending;
};

/// One step of `transfer`: a value of `type` at `offset`, which is a multiple of `grain`.
void transferValue(IRBuilder<> &builder, MemIntrinsic &transfer, Type *type, Value *offset,
                   uint64_t grain) {
  auto at = [&](Value *base) {
    return offset ? builder.CreateInBoundsGEP(type, base, offset) : base;
  };
  Value *value = nullptr;
  if (auto *copy = dyn_cast<MemTransferInst>(&transfer)) {
    Align alignment = commonAlignment(copy->getSourceAlign().valueOrOne(), grain);
    value = builder.CreateAlignedLoad(type, at(copy->getRawSource()), alignment);
  } else {
    unsigned bytes = transfer.getDataLayout().getTypeStoreSize(type);
    value = builder.CreateVectorSplat(bytes, cast<MemSetInst>(transfer).getValue());
    value = builder.CreateBitCast(value, type);
  }
  builder.CreateAlignedStore(value, at(transfer.getRawDest()),
                             commonAlignment(transfer.getDestAlign().valueOrOne(), grain));
}

void transferInLoop(MemIntrinsic &transfer, Type *chunk, bool mayOverlap) {
  IRBuilder<> builder(&transfer);
  unsigned bytes = chunk->getIntegerBitWidth() / 8;
  Value *length = builder.CreateZExtOrTrunc(transfer.getLength(), builder.getInt32Ty());
  Value *count = builder.CreateLShr(length, Log2_32(bytes));
  Value *backwards = builder.getFalse();
  if (mayOverlap) {
    auto flat = [&](Value *pointer) {
      return builder.CreatePointerBitCastOrAddrSpaceCast(pointer, builder.getPtrTy(flatSpace));
    };
    backwards = builder.CreateICmpULT(flat(transfer.getArgOperand(1)), flat(transfer.getRawDest()));
  }
  Instruction *nonEmpty =
      SplitBlockAndInsertIfThen(builder.CreateIsNotNull(count), transfer.getIterator(), false);
  auto [body, index] = SplitBlockAndInsertSimpleForLoop(count, nonEmpty->getIterator());
  builder.SetInsertPoint(body);
  builder.SetCurrentDebugLocation(transfer.getDebugLoc());
  if (mayOverlap)
    index =
        builder.CreateSelect(backwards, builder.CreateAdd(count, builder.CreateNot(index)), index);
  transferValue(builder, transfer, chunk, index, bytes);
}

void lowerTransfer(MemIntrinsic &transfer, const Web &web) {
  Type *type = transferType(transfer);
  if (type->isVectorTy()) {
    IRBuilder<> builder(&transfer);
    transferValue(builder, transfer, type, nullptr, 0);
  } else {
    transferInLoop(transfer, type,
                   isa<MemMoveInst>(transfer) && web.pointers.contains(transfer.getRawDest()) &&
                       web.pointers.contains(transfer.getArgOperand(1)));
  }
  transfer.eraseFromParent();
}

using LeafVisitor = function_ref<void(Type *, ArrayRef<unsigned>, unsigned)>;

void visitLeaves(Type *type, const DataLayout &layout, SmallVector<unsigned> &indices,
                 unsigned offset, LeafVisitor visit) {
  if (!type->isAggregateType())
    return visit(type, indices, offset);
  auto *structure = dyn_cast<StructType>(type);
  uint64_t count = structure ? structure->getNumElements() : type->getArrayNumElements();
  for (unsigned index = 0; index < count; ++index) {
    Type *member = type->getContainedType(structure ? index : 0);
    uint64_t start = structure ? layout.getStructLayout(structure)->getElementOffset(index)
                               : layout.getTypeAllocSize(member) * index;
    indices.push_back(index);
    visitLeaves(member, layout, indices, offset + start, visit);
    indices.pop_back();
  }
}

} // namespace

FunctionSet Web::functions() const {
  FunctionSet holders;
  for (Value *pointer : make_first_range(pointers)) {
    auto *parameter = dyn_cast<Argument>(pointer);
    holders.insert(parameter ? parameter->getParent() : cast<Instruction>(pointer)->getFunction());
  }
  return holders;
}

Stride Web::strideOf(Value *pointer) const {
  Stride stride = pointers.lookup(pointer).value_or(Stride{});
  // Of offsets this far apart, only one lies within the arrays.
  return stride.step >= bytes ? Stride{0, stride.phase(stride.step)} : stride;
}

Web traceWeb(AllocaInst &array, const CallTree *tree) { return Tracer(tree).trace(array); }

void lowerToLoadsAndStores(const Web &web) {
  for (Instruction *user : web.users) {
    // No other lane can see the array, so an atomic operation has nobody to exclude.
    if (auto *update = dyn_cast<AtomicRMWInst>(user))
      lowerAtomicRMWInst(update);
    else if (auto *exchange = dyn_cast<AtomicCmpXchgInst>(user))
      lowerAtomicCmpXchgInst(exchange);
    else if (auto *transfer = dyn_cast<MemIntrinsic>(user))
      lowerTransfer(*transfer, web);
    else if (auto *call = dyn_cast<IntrinsicInst>(user);
             call && call->getIntrinsicID() == Intrinsic::objectsize)
      call->replaceAllUsesWith(lowerObjectSizeCall(call, call->getDataLayout(), nullptr, true));
  }
}

void forEachLeaf(Type *type, const DataLayout &layout, LeafVisitor visit) {
  SmallVector<unsigned> indices;
  visitLeaves(type, layout, indices, 0, visit);
}

} // namespace restep::passes
