#include "compile/passes/workarounds.h"

#include "compile/passes/passes.h"
#include "compile/passes/remarks.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicsAMDGPU.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Support/KnownBits.h>

using namespace llvm;
using namespace llvm::PatternMatch;

namespace restep::passes {
namespace {

/// Whether `value` only moves or masks the bits of its operands, so that a byte can be traced
/// through it.
bool movesBits(const Value *value) {
  const auto *instruction = dyn_cast<Instruction>(value);
  if (!instruction)
    return false;
  if (const auto *intrinsic = dyn_cast<IntrinsicInst>(value))
    return is_contained<Intrinsic::ID>({Intrinsic::fshl, Intrinsic::fshr, Intrinsic::bswap,
                                        Intrinsic::amdgcn_perm, Intrinsic::amdgcn_ubfe,
                                        Intrinsic::amdgcn_sbfe},
                                       intrinsic->getIntrinsicID());
  return instruction->isShift() || instruction->isBitwiseLogicOp() ||
         isa<BitCastInst, TruncInst, ZExtInst, SExtInst, FreezeInst, ExtractElementInst,
             InsertElementInst, ShuffleVectorInst>(value);
}

/// Whether instruction selection may see `value` as a right shift by whole bytes.
bool mayShiftBytes(const Value *value) {
  const Value *operand = nullptr;
  const APInt *amount = nullptr;
  // A neighbouring shift may be merged with this one.
  if (match(value, m_Shr(m_Value(operand), m_APInt(amount))))
    return amount->urem(8) == 0 || movesBits(operand) ||
           any_of(value->users(),
                  [](const User *user) { return match(user, m_Shift(m_Value(), m_Value())); });
  return match(value, m_Shr(m_Value(), m_Constant())) ||
         match(value, m_IDiv(m_Value(), m_Constant())) ||
         match(value, m_ZExtOrSExt(m_ExtractElt(m_Value(), m_Value()))) ||
         (isa<IntrinsicInst>(value) && movesBits(value));
}

/// The casts that split a shifted word into bytes or halves.
SmallVector<Instruction *> findSplits(Function &function) {
  SetVector<Instruction *> shifted;
  shifted.insert_range(
      make_filter_range(make_pointer_range(instructions(function)), mayShiftBytes));
  SetVector<Instruction *> splits;
  for (size_t next = 0; next < shifted.size(); ++next) { // NOLINT(modernize-loop-convert): it grows
    for (User *user : shifted[next]->users()) {
      unsigned width = user->getType()->getScalarSizeInBits();
      if (isa<BitCastInst>(user) && (width == 8 || width == 16) &&
          width < shifted[next]->getType()->getScalarSizeInBits())
        splits.insert(cast<Instruction>(user));
      else if (movesBits(user))
        shifted.insert(cast<Instruction>(user));
    }
  }
  return splits.takeVector();
}

/// Only values that differ by lane are permuted. So the bytes of a uniform split are followed to
/// where they enter vector registers anyway, and their scalar users are left alone.
SetVector<Use *> findUsesToHide(Function &function, const UniformityInfo &uniformity) {
  SetVector<Use *> hidden, pending;
  for (Instruction *split : findSplits(function))
    pending.insert(&split->getOperandUse(0));
  for (size_t next = 0; next < pending.size(); ++next) { // NOLINT(modernize-loop-convert): it grows
    Use *use = pending[next];
    auto *user = cast<Instruction>(use->getUser());
    // Byte products are packed for dot instructions, and neighbouring stores are merged.
    bool passesBytesOn = movesBits(user) || isa<SelectInst, BinaryOperator>(user);
    if (isa<StoreInst>(user) || (passesBytesOn && uniformity.isDivergent(user)))
      hidden.insert(use);
    else if (movesBits(user) || (passesBytesOn && user->getType()->isVectorTy()))
      pending.insert_range(make_pointer_range(user->uses()));
  }
  hidden.remove_if([](Use *use) { return use->get()->getType()->getScalarSizeInBits() < 8; });
  return hidden;
}

/// The same bits, each word passed through an empty piece of assembly.
Value *opaqueCopy(IRBuilder<> &builder, Value *value) {
  unsigned bits = value->getType()->getPrimitiveSizeInBits(), count = divideCeil(bits, 32);
  Type *word = builder.getInt32Ty(), *exact = builder.getIntNTy(bits),
       *padded = builder.getIntNTy(32 * count);
  auto *nothing = InlineAsm::get(FunctionType::get(word, word, false), "", "=v,0", false);
  Value *words =
      builder.CreateBitCast(builder.CreateZExt(builder.CreateBitCast(value, exact), padded),
                            FixedVectorType::get(word, count));
  Value *copies = PoisonValue::get(words->getType());
  for (unsigned i = 0; i < count; ++i) {
    CallInst *copy = builder.CreateCall(nothing, builder.CreateExtractElement(words, i));
    copy->setDoesNotAccessMemory();
    copy->setDoesNotThrow();
    copies = builder.CreateInsertElement(copies, copy, i);
  }
  return builder.CreateBitCast(builder.CreateTrunc(builder.CreateBitCast(copies, padded), exact),
                               value->getType());
}

} // namespace

bool boundIndex(Instruction &access) {
  Use &index = access.getOperandUse(access.getNumOperands() - 1);
  unsigned last = cast<FixedVectorType>(access.getOperand(0)->getType())->getNumElements() - 1;
  // Neither flags nor guards may be trusted here.
  SimplifyQuery anywhere(access.getDataLayout(), nullptr, nullptr, nullptr, false);
  Value *given = nullptr;
  if (isa<Constant>(index) ||
      computeConstantRangeIncludingKnownBits(index.get(), false, anywhere)
          .getUnsignedMax()
          .ule(last) ||
      match(index.get(), m_Sub(m_Value(given), m_Intrinsic<Intrinsic::usub_sat>(
                                                   m_Deferred(given), m_SpecificInt(last)))))
    return false;

  IRBuilder<> builder(&access);
  given = builder.CreateFreeze(builder.CreateZExtOrTrunc(index, builder.getInt32Ty()));
  // The difference is a minimum, in a form that EarlyCSE does not drop under the guard.
  index = isMask_32(last)
              ? builder.CreateAnd(given, last)
              : builder.CreateSub(given, builder.CreateBinaryIntrinsic(Intrinsic::usub_sat, given,
                                                                       builder.getInt32(last)));
  return true;
}

bool applyWorkarounds(Function &function, const UniformityInfo &uniformity) {
  // An index that differs by lane becomes compares and selects, which reach nothing else.
  SmallVector<Instruction *> accesses;
  for (Instruction &each : instructions(function))
    if (isa<InsertElementInst, ExtractElementInst>(each) &&
        uniformity.isUniform(each.getOperand(each.getNumOperands() - 1)))
      accesses.push_back(&each);
  SetVector<Use *> uses = findUsesToHide(function, uniformity);
  for (Use *use : uses) {
    IRBuilder<> builder(cast<Instruction>(use->getUser()));
    use->set(opaqueCopy(builder, use->get()));
  }
  erase_if(accesses, [](Instruction *access) { return !boundIndex(*access); });

  auto say = [&](const Instruction *first, const char *format, size_t count) {
    explain(workaroundsPass, "Workaround", first, formatv(format, nameOf(function), count));
  };
  if (!uses.empty())
    say(cast<Instruction>(uses.front()->getUser()),
        "{0}: a right shift is hidden in {1} place(s), as LLVM could make a wrong v_perm_b32 of it",
        uses.size());
  if (!accesses.empty())
    say(accesses.front(),
        "{0}: {1} register index(es) are bounded, as LLVM could hoist their use above a "
        "guard",
        accesses.size());
  return !uses.empty() || !accesses.empty();
}

} // namespace restep::passes
