#include "checker/emulator/step.h"

#include "checker/emulator/errata.h"
#include "checker/emulator/lanewise.h"

namespace restep::emulator {
namespace {

const Table &allSemantics() {
  static const Table *all = [] {
    auto *table = new Table; // Never freed: other threads may outlive main.
    for (auto add : {addAtomics, addCompares, addControl, addConversions, addCrossLane, addDivision,
                     addFloating, addIntegers, addLds, addLoadsAndStores, addMatrices,
                     addNarrowFloats, addScalars, addTensors})
      add(*table);
    return table;
  }();
  return *all;
}

/// Half of a VOPD does what the instruction of that name does alone.
const Semantics *findDual(StringRef mnemonic) {
  mnemonic.consume_front("v_dual_");
  return dynamic_cast<const Lanewise *>(allSemantics().find(("v_" + mnemonic).str()));
}

/// A block transfer names 32 registers, but touches only those that M0 selects.
unsigned certainDwords(const Operand &operand) { return operand.dwords == 32 ? 1 : operand.dwords; }

void checkVgprRange(Context &context) {
  for (const Operand &operand : context.instruction.operands)
    if (operand.kind == mc::Kind::vgpr)
      context.indexedVgpr(operand, certainDwords(operand) - 1);
}

} // namespace

Operation::Operation(mc::Instruction decoded) : instruction(std::move(decoded)), operands(1) {
  for (const Operand &operand : instruction.operands) {
    uint8_t &slot = slots[operand.part][static_cast<unsigned>(operand.role)];
    if (!slot) {
      slot = operands.size();
      operands.push_back(operand);
    }
    if (operand.kind == mc::Kind::vgpr)
      vgprLimit = std::max<unsigned>(vgprLimit, operand.number + certainDwords(operand));
  }
  if (instruction.secondMnemonic.empty()) {
    semantics = allSemantics().find(instruction.mnemonic);
  } else {
    secondSemantics = findDual(instruction.secondMnemonic);
    semantics = secondSemantics ? findDual(instruction.mnemonic) : nullptr;
  }
  erratum = findErratum(instruction);
}

std::optional<Fault> step(const Operation &operation, Wave &wave, Memory &memory,
                          const Machine &machine, Barriers *barriers) {
  const mc::Instruction &instruction = operation.instruction;
  std::optional<Fault> fault;
  Context context{
      operation,   instruction, wave, memory, machine, barriers, wave.pc + instruction.size,
      wave.exec(), fault};

  if (instruction.format == mc::Format::invalid)
    context.fail(FaultKind::unimplemented, "these bytes are no instruction that LLVM knows");
  else if (!operation.semantics)
    context.fail(FaultKind::unimplemented, "the emulator does not implement " +
                                               instruction.mnemonic +
                                               (instruction.secondMnemonic.empty() ? "" : " :: ") +
                                               instruction.secondMnemonic);
  if (operation.erratum && machine.stepping == Stepping::a0 && operation.erratum->bites(context))
    context.fail(FaultKind::erratum, operation.erratum->cause, operation.erratum->rule);
  if (wave.banks() || operation.vgprLimit > wave.vgprs.size())
    checkVgprRange(context);
  if (fault)
    return fault;

  operation.semantics->execute(context);
  wave.pc = context.nextPc;
  return fault;
}

} // namespace restep::emulator
