#include "compile/passes/byte_permutes.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>

using namespace llvm;

namespace restep::passes {
namespace {

/// The values computed from a right shift, or from a division, which becomes one. Instruction
/// selection does not see through a load or a phi.
SetVector<Instruction *> findShiftedValues(Function &function) {
  SetVector<Instruction *> shifted;
  for (Instruction &each : instructions(function))
    if (is_contained({Instruction::LShr, Instruction::AShr, Instruction::UDiv, Instruction::SDiv},
                     each.getOpcode()))
      shifted.insert(&each);
  for (size_t next = 0; next < shifted.size(); ++next)
    for (User *user : shifted[next]->users())
      if (!isa<LoadInst, PHINode>(user))
        shifted.insert(cast<Instruction>(user));
  return shifted;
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
  for (unsigned i = 0; i < count; ++i) {
    CallInst *copy = builder.CreateCall(nothing, builder.CreateExtractElement(words, i));
    copy->setDoesNotAccessMemory();
    copy->setDoesNotThrow();
    words = builder.CreateInsertElement(words, copy, i);
  }
  return builder.CreateBitCast(builder.CreateTrunc(builder.CreateBitCast(words, padded), exact),
                               value->getType());
}

} // namespace

bool hideOriginsOfBytes(Function &function) {
  bool changed = false;
  for (Instruction *split : findShiftedValues(function)) {
    if (!isa<BitCastInst>(split))
      continue;
    Value *origin = split->getOperand(0);
    unsigned width = split->getType()->getScalarSizeInBits();
    if ((width != 8 && width != 16) || width >= origin->getType()->getScalarSizeInBits())
      continue;
    IRBuilder<> builder(split);
    split->setOperand(0, opaqueCopy(builder, origin));
    changed = true;
  }
  return changed;
}

} // namespace restep::passes
