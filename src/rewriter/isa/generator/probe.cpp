#include "rewriter/isa/generator/probe.h"

#include <llvm-c/Target.h>
#include <llvm/MC/MCAsmInfo.h>
#include <llvm/MC/MCContext.h>
#include <llvm/MC/MCDisassembler/MCDisassembler.h>
#include <llvm/MC/MCInst.h>
#include <llvm/MC/MCInstPrinter.h>
#include <llvm/MC/MCInstrInfo.h>
#include <llvm/MC/MCRegisterInfo.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>

namespace restep::isa::generator {
namespace {

using llvm::StringRef;

struct Decoded {
  llvm::MCInst inst;
  uint64_t size = 0;
};

struct Llvm {
  static const llvm::Target *findTarget(const llvm::Triple &triple) {
    LLVMInitializeAMDGPUTargetInfo();
    LLVMInitializeAMDGPUTargetMC();
    LLVMInitializeAMDGPUDisassembler();
    std::string error;
    return llvm::TargetRegistry::lookupTarget(triple, error);
  }

  std::optional<Decoded> decode(const Words &words) const {
    Decoded result;
    llvm::ArrayRef bytes(reinterpret_cast<const uint8_t *>(words.data()), sizeof words);
    if (!disassembler->getInstruction(result.inst, result.size, bytes, 0, llvm::nulls()))
      return std::nullopt;
    return result;
  }

  /// The mnemonic, or both of a dual instruction.
  std::string nameOf(const llvm::MCInst &inst) const {
    std::string text;
    llvm::raw_string_ostream out(text);
    printer->printInst(&inst, 0, "", *subtarget, out);
    auto [first, second] = StringRef(text).trim().split(" :: ");
    return first.split(' ').first.str() +
           (second.empty() ? "" : " :: " + second.split(' ').first.str());
  }

  llvm::Triple triple{"amdgcn-amd-amdhsa"};
  const llvm::Target *target = findTarget(triple);
  std::unique_ptr<llvm::MCRegisterInfo> registers{target->createMCRegInfo(triple)};
  llvm::MCTargetOptions options;
  std::unique_ptr<llvm::MCAsmInfo> assembly{target->createMCAsmInfo(*registers, triple, options)};
  std::unique_ptr<llvm::MCSubtargetInfo> subtarget{
      target->createMCSubtargetInfo(triple, "gfx1250", "+real-true16")};
  std::unique_ptr<llvm::MCInstrInfo> instructions{target->createMCInstrInfo()};
  llvm::MCContext context{triple, assembly.get(), registers.get(), subtarget.get()};
  std::unique_ptr<llvm::MCDisassembler> disassembler{
      target->createMCDisassembler(*subtarget, context)};
  std::unique_ptr<llvm::MCInstPrinter> printer{
      target->createMCInstPrinter(triple, 0, *assembly, *instructions, *registers)};
};

const Llvm &llvmTools() {
  static const Llvm tools;
  return tools;
}

void setBits(Words &words, unsigned bit, unsigned count, uint32_t value) {
  uint32_t mask = ((1U << count) - 1) << bit % 32;
  words[bit / 32] = (words[bit / 32] & ~mask) | value << bit % 32;
}

/// `words` with `field` naming register 64 (or 65), which is aligned for any tuple.
std::vector<Words> withProbeRegister(Words words, const Field &field) {
  switch (field.kind) {
  case FieldKind::sgpr: setBits(words, field.bit, 7, 64); break;
  case FieldKind::sgprPair: setBits(words, field.bit, 6, 32); break;
  case FieldKind::dualDestY: setBits(words, field.bit, 7, 32); break;
  case FieldKind::scalarSource:
  case FieldKind::vgpr: setBits(words, field.bit, 8, 64); break;
  case FieldKind::source: {
    Words vector = words;
    setBits(vector, field.bit, 9, 256 + 64);
    setBits(words, field.bit, 9, 64);
    return {vector, words};
  }
  }
  return {words};
}

/// Fills in `field` from the operands of `inst` that hold the probe register, if any do.
bool describe(Field &field, const llvm::MCInst &inst, bool compact) {
  const Llvm &tools = llvmTools();
  bool read = false, written = false, half = false;
  for (unsigned index = 0; index < inst.getNumOperands(); ++index) {
    if (!inst.getOperand(index).isReg())
      continue;
    // Such as VGPR64_VGPR65 or VGPR64_LO16.
    StringRef name = tools.registers->getName(inst.getOperand(index).getReg());
    if (name.substr(1, 5) != "GPR64" && name.substr(1, 5) != "GPR65")
      continue;
    field.registers = name.count("GPR");
    half |= name.ends_with("LO16") || name.ends_with("HI16");
    if (field.kind == FieldKind::vgpr && name.starts_with("S"))
      field.kind = FieldKind::sgpr;
    (index < tools.instructions->get(inst.getOpcode()).getNumDefs() ? written : read) = true;
  }
  field.halfSelect = half && compact;
  field.access = !written ? Access::read : read || half ? Access::merge : Access::write;
  return read || written;
}

uint32_t implicitTraits(const llvm::MCInst &inst) {
  const Llvm &tools = llvmTools();
  const llvm::MCInstrDesc &description = tools.instructions->get(inst.getOpcode());
  uint32_t traits = 0;
  auto note = [&](llvm::ArrayRef<llvm::MCPhysReg> list, StringRef prefix, Trait trait) {
    for (llvm::MCPhysReg reg : list)
      if (StringRef(tools.registers->getName(reg)).starts_with(prefix))
        traits |= trait;
  };
  note(description.implicit_uses(), "SCC", readsScc);
  note(description.implicit_uses(), "VCC", readsVcc);
  note(description.implicit_uses(), "M0", readsM0);
  note(description.implicit_defs(), "SCC", writesScc);
  note(description.implicit_defs(), "VCC", writesVcc);
  note(description.implicit_defs(), "EXEC", writesExec);
  return traits;
}

bool decodesWithDpp(const FamilyLayout &layout, Words words) {
  if (layout.literalFields.empty() || layout.fields.back().kind == FieldKind::scalarSource)
    return false;
  constexpr uint32_t dpp16 = 250, identityForAllRows = 0xff00e400;
  setBits(words, layout.literalFields[0], 9, dpp16);
  words[layout.words] = identityForAllRows;
  std::optional<Decoded> decoded = llvmTools().decode(words);
  return decoded && decoded->size == (layout.words + 1) * 4;
}

} // namespace

std::optional<ProbedOp> probe(const FamilyLayout &layout, unsigned opcode) {
  const Llvm &tools = llvmTools();
  uint32_t encoding = layout.first << 23 | opcode << layout.opcodeShift;
  for (Words words : layout.seeds) {
    words[0] |= encoding;
    std::optional<Decoded> base = tools.decode(words);
    if (!base)
      continue;

    ProbedOp op{tools.nameOf(base->inst)};
    op.info.encoding = encoding;
    op.info.family = layout.family;
    op.info.words = base->size / 4;
    op.info.traits =
        implicitTraits(base->inst) | (op.info.words > layout.words ? ownLiteral : 0U) |
        (op.info.words == layout.words && decodesWithDpp(layout, words) ? takesDpp : 0U);
    for (Field field : layout.fields) {
      for (const Words &changed : withProbeRegister(words, field)) {
        std::optional<Decoded> decoded = tools.decode(changed);
        if (decoded && describe(field, decoded->inst, layout.words == 1)) {
          op.info.fields[op.info.fieldCount++] = field;
          break;
        }
      }
    }
    return op;
  }
  return std::nullopt;
}

} // namespace restep::isa::generator
