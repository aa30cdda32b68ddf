#include "checker/decode/roles.h"

namespace restep::mc {
namespace {

using enum Role;
using Operands = llvm::SmallVector<RegisterOperand *, 8>;

void assign(ArrayRef<RegisterOperand *> operands, std::initializer_list<Role> roles) {
  for (auto [operand, role] : llvm::zip(operands, roles))
    operand->role = role;
}

void assignDual(const Instruction &instruction, const Operands &results, const Operands &sources) {
  StringRef name = instruction.mnemonic;
  bool hasThird =
      instruction.format == Format::vopd3 && (name.contains("cndmask") || name.contains("_fma_"));
  size_t ofFirst = name.contains("_mov_") ? 1 : hasThird ? 3 : 2;
  assign(results, {vdst, vdst});
  results.back()->part = 1;
  assign(ArrayRef(sources).take_front(ofFirst), {src0, src1, src2});
  assign(ArrayRef(sources).drop_front(ofFirst), {src0, src1, src2});
  for (RegisterOperand *source : llvm::drop_begin(sources, ofFirst))
    source->part = 1;
}

void assignAlu(const Instruction &instruction, const Operands &results, const Operands &sources) {
  StringRef name = instruction.mnemonic;
  for (RegisterOperand *result : results)
    if (!result->vector || result == results.front())
      result->role = result->vector ? vdst : sdst;
  if (name.contains("_movrel") && results.empty())
    assign(sources, {isVectorAlu(instruction.format) ? vdst : sdst, src0});
  else if (name.contains("_fmac_")) // With DPP, the old value of the result comes first.
    assign(ArrayRef(sources).take_back(2), {src0, src1});
  else if (instruction.format == Format::sop1)
    assign(sources, {src0});
  else if (name.starts_with("v_cvt_") && llvm::is_contained({"fp8", "bf8"}, name.substr(9, 3)))
    assign(sources, {src0, src1}); // With DPP, the part of the result that is kept comes last.
  else if (instruction.format == Format::vop3px2)
    assign(sources, {src0, src1, src2, scaleA, scaleB});
  else
    assign(sources, {src0, src1, src2});
}

void assignMemory(const Instruction &instruction, const Operands &results, Operands sources) {
  StringRef name = instruction.mnemonic;
  Format format = instruction.format;
  assign(results, {format == Format::smem ? sdst : format == Format::buffer ? data0 : vdst, vaddr});
  for (RegisterOperand *source : sources)
    if (!source->vector)
      source->role = source->bits > 32 || format == Format::scratch ? saddr : soffset;
  llvm::erase_if(sources, [](const RegisterOperand *source) { return !source->vector; });

  bool isFlat = format == Format::flat || format == Format::scratch || format == Format::global;
  if (isFlat && name.contains("_load_d16")) // The half that is kept.
    sources.pop_back();
  if (name.contains("_async_to_lds"))
    assign(sources, {vdst, vaddr});
  else if (results.empty() &&
           (format == Format::buffer || format == Format::scratch || name.contains("addtid")))
    assign(sources, {data0, vaddr});
  else
    assign(sources, {vaddr, data0, data1});
}

} // namespace

void assignRoles(const Instruction &instruction, llvm::MutableArrayRef<RegisterOperand> operands) {
  Format format = instruction.format;
  bool isDual = format == Format::vopd || format == Format::vopd3;
  Operands results, sources;
  for (RegisterOperand &operand : operands) {
    // A tied operand repeats a result, except where it is the only mention of src0, as in a swap.
    bool isSource =
        operand.tiedTo < 0 || format == Format::sopk || (operand.tiedTo == 1 && !isDual);
    if (operand.defined || isSource)
      (operand.defined ? results : sources).push_back(&operand);
  }
  if (isDual)
    assignDual(instruction, results, sources);
  else if (isScalarAlu(format) || isVectorAlu(format))
    assignAlu(instruction, results, sources);
  else if (format == Format::tensor)
    assign(sources, {group0, group1, group2, group3});
  else
    assignMemory(instruction, results, sources);
}

} // namespace restep::mc
