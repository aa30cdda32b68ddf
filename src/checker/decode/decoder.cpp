// From LLVM's MCInst to an Instruction.
//
// An MCInst is a bare list of operands, whose meaning depends on the opcode. That meaning is worked
// out once for each opcode, as a recipe. Decoding then only fills in register numbers and values.
#include "checker/decode/decoder.h"

#include "checker/decode/encoding.h"
#include "checker/decode/roles.h"

#include <llvm-c/Target.h>
#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/StringSet.h>
#include <llvm/MC/MCAsmInfo.h>
#include <llvm/MC/MCContext.h>
#include <llvm/MC/MCDisassembler/MCDisassembler.h>
#include <llvm/MC/MCInst.h>
#include <llvm/MC/MCInstPrinter.h>
#include <llvm/MC/MCInstrInfo.h>
#include <llvm/MC/MCRegisterInfo.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/MCTargetOptions.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/Format.h>

#include <mutex>

namespace restep::mc {
namespace {

/// LLVM's descriptions of the target, which all decoders share.
struct Target {
  llvm::Triple triple{"amdgcn-amd-amdhsa"};
  const llvm::Target *factory;
  std::unique_ptr<llvm::MCRegisterInfo> registers;
  std::unique_ptr<llvm::MCAsmInfo> assembly;
  std::unique_ptr<llvm::MCSubtargetInfo> subtarget;
  std::unique_ptr<llvm::MCInstrInfo> instructions;

  Target() {
    LLVMInitializeAMDGPUTargetInfo();
    LLVMInitializeAMDGPUTargetMC();
    LLVMInitializeAMDGPUDisassembler();
    std::string error;
    factory = llvm::TargetRegistry::lookupTarget(triple, error);
    registers.reset(factory->createMCRegInfo(triple));
    assembly.reset(factory->createMCAsmInfo(*registers, triple, llvm::MCTargetOptions()));
    subtarget.reset(factory->createMCSubtargetInfo(triple, "gfx1250", "+real-true16"));
    instructions.reset(factory->createMCInstrInfo());
  }
};

const Target &sharedTarget() {
  static const Target *target = new Target; // Never freed: other threads may outlive main.
  return *target;
}

StringRef intern(StringRef text) {
  static std::mutex mutex;
  static auto *strings = new llvm::StringSet<>;
  std::lock_guard lock(mutex);
  return strings->insert(text).first->getKey();
}

StringRef mnemonicOf(StringRef text) {
  StringRef name = text.ltrim().split(' ').first;
  for (StringRef suffix : {"_dpp", "_e64", "_e32"})
    name.consume_back(suffix);
  return intern(name);
}

/// How to make the Instruction of one opcode.
struct Recipe {
  static constexpr int8_t fixed = -1, trailingLiteral = -2;
  Instruction instruction;
  /// For each operand, its index in the MCInst, or one of the above.
  llvm::SmallVector<int8_t, 8> origins;

  Operand *find(Role role, unsigned part = 0) {
    return const_cast<Operand *>(instruction.find(role, part));
  }
  int8_t originOf(const Operand *operand) const {
    return origins[operand - instruction.operands.data()];
  }
  void add(Operand operand, int8_t origin) {
    instruction.operands.push_back(operand);
    origins.push_back(origin);
  }
  void addRegister(Role role, unsigned number, bool written, uint8_t part = 0) {
    add({.number = static_cast<uint16_t>(number),
         .role = role,
         .kind = Kind::sgpr,
         .part = part,
         .read = !written,
         .written = written},
        fixed);
  }
};

Bank bankOf(Role role, Format format) {
  switch (role) {
  case Role::vdst: return Bank::dst;
  case Role::src0:
  case Role::vaddr: return Bank::src0;
  case Role::src1: return Bank::src1;
  case Role::data0: return format == Format::buffer ? Bank::dst : Bank::src1;
  case Role::src2:
  case Role::data1: return Bank::src2;
  default: return Bank::none;
  }
}

/// Gives the three spellings of a multiply-add the sources of an FMA.
void spellOutFma(Recipe &recipe, StringRef name, uint8_t part) {
  Operand *result = recipe.find(Role::vdst, part);
  if (!result)
    result = recipe.find(Role::sdst);
  if (!result)
    return;
  Operand added{.kind = Kind::literal, .dwords = result->dwords, .part = part, .read = true};
  if (name.contains("_fmac_") || name.contains("_dot2acc_")) {
    added = *result;
    added.role = Role::src2;
    added.read = true;
    added.written = added.partial = false;
    recipe.add(added, recipe.originOf(result));
  } else if (name.contains("_fmaak_")) {
    added.role = Role::src2;
    recipe.add(added, Recipe::trailingLiteral);
  } else if (Operand *addend = recipe.find(Role::src1, part); addend && name.contains("_fmamk_")) {
    addend->role = Role::src2;
    addend->bank = Bank::src2;
    added.role = Role::src1;
    recipe.add(added, Recipe::trailingLiteral);
  }
}

/// Corrects what LLVM's tables say, or fail to say, about reads and writes.
void correctAccesses(Recipe &recipe) {
  Instruction &instruction = recipe.instruction;
  StringRef name = instruction.mnemonic;
  Operand *vdst = recipe.find(Role::vdst), *sdst = recipe.find(Role::sdst);
  Operand *data = recipe.find(Role::data0);

  instruction.indexed = name.contains("_movrel") || name.contains("_swaprel");
  if (Operand *result = vdst ? vdst : sdst) {
    if (instruction.indexed)
      result->read = false, result->written = result->partial = true;
    for (StringRef keeps :
         {"s_cmov", "s_bitset", "_d16", "writelane", "cvt_sr_fp8", "cvt_sr_bf8", "fma_mixlo",
          "fma_mixhi", "load_block", "v_permlane16", "v_permlanex16", "v_permlane64", "ashr_pk"})
      result->partial |= name.contains(keeps);
    result->read |= name.starts_with("v_swmmac");
  }
  if (name.starts_with("v_swap") || name == "v_permlane16_swap_b32")
    for (Operand *operand : {vdst, recipe.find(Role::src0)})
      operand->read = operand->written = true;
  if (name.contains("_async_to_lds"))
    vdst->role = Role::ldsAddress;
  if (name.contains("_async_from_lds"))
    data->role = Role::ldsAddress;
  if (instruction.format == Format::buffer && data && data->written) {
    Operand result = *data;
    result.role = Role::vdst;
    result.partial = name.contains("_d16");
    if (!name.contains("atomic")) {
      *data = result;
    } else {
      data->read = true, data->written = false;
      result.dwords /= name.contains("cmpswap") ? 2 : 1;
      recipe.add(result, recipe.originOf(data));
    }
  }
  if (name == "s_setreg_imm32_b32")
    recipe.add({.role = Role::src0, .kind = Kind::literal, .read = true}, Recipe::trailingLiteral);
}

void addImpliedOperands(Recipe &recipe, const llvm::MCInstrDesc &description) {
  Instruction &instruction = recipe.instruction;
  const llvm::MCRegisterInfo &registers = *sharedTarget().registers;
  bool vector = isVectorAlu(instruction.format);
  for (llvm::MCPhysReg used : description.implicit_uses()) {
    StringRef name = registers.getName(used);
    instruction.readsScc |= name == "SCC";
    instruction.readsExec |= name.starts_with("EXEC");
    if (name == "M0")
      recipe.addRegister(Role::implied, code::m0, false);
    if (!name.starts_with("VCC"))
      continue;
    if (instruction.format == Format::vopd) {
      for (uint8_t part : {0, 1})
        if ((part ? instruction.secondMnemonic : instruction.mnemonic).contains("cndmask"))
          recipe.addRegister(Role::src2, code::vcc, false, part);
    } else if (instruction.format != Format::vopd3) {
      bool third = instruction.format == Format::vop2;
      recipe.addRegister(third ? Role::src2 : Role::implied, code::vcc, false);
    }
  }
  for (llvm::MCPhysReg defined : description.implicit_defs()) {
    StringRef name = registers.getName(defined);
    instruction.writesScc |= name == "SCC";
    if (name.starts_with("EXEC"))
      recipe.addRegister(vector ? Role::sdst : Role::implied, code::exec, true);
    if (name.starts_with("VCC") && !recipe.find(Role::sdst))
      recipe.addRegister(Role::sdst, code::vcc, true);
  }
}

/// A literal is the instruction's last word, or its last two.
void takeLiteral(Operand &operand, const Instruction &instruction, bool wide) {
  unsigned last = instruction.size / 4 - 1;
  operand.kind = Kind::literal;
  operand.number = wide ? code::literal64 : code::literal;
  operand.value = instruction.words[last];
  if (wide)
    operand.value = operand.value << 32 | instruction.words[last - 1];
}

/// The parts of LLVM's encoding of a register.
constexpr unsigned indexMask = 0x3FF, vectorFlag = 1 << 10, highFlag = 1 << 12;

void takeRegister(Operand &operand, llvm::MCRegister llvmRegister) {
  unsigned encoding = sharedTarget().registers->getEncodingValue(llvmRegister);
  operand.number = encoding & indexMask;
  if (encoding & vectorFlag) {
    operand.kind = Kind::vgpr;
    operand.highHalf = encoding & highFlag;
  } else if (operand.number == code::null) {
    operand.kind = Kind::null;
  } else {
    operand.kind = operand.number < 128 ? Kind::sgpr : Kind::special;
  }
}

/// Undoes withScratchBaseLo() in the text of an instruction.
std::string withScratchBaseNames(std::string text, const Instruction &instruction) {
  constexpr std::string_view stem = "src_flat_scratch_base_";
  size_t at = 0;
  for (const Operand &operand : instruction.operands) {
    if (operand.kind != Kind::special || operand.number > code::scratchBaseHi)
      continue;
    at = text.find(stem, at);
    if (at == std::string::npos)
      break;
    at += stem.size();
    text.replace(at, 2, operand.number == code::scratchBaseHi ? "hi" : "lo");
  }
  return text;
}

} // namespace

struct Decoder::Llvm {
  const Target &target = sharedTarget();
  llvm::MCContext context{target.triple, target.assembly.get(), target.registers.get(),
                          target.subtarget.get()};
  std::unique_ptr<llvm::MCDisassembler> disassembler{
      target.factory->createMCDisassembler(*target.subtarget, context)};
  std::unique_ptr<llvm::MCInstPrinter> printer{target.factory->createMCInstPrinter(
      target.triple, 0, *target.assembly, *target.instructions, *target.registers)};
  llvm::DenseMap<unsigned, std::unique_ptr<Recipe>> recipes;

  /// A malformed operand can decode to no register at all, which crashes the printer. Only those
  /// that are never printed may be empty: tied ones, and the old value of a DPP comparison.
  bool lacksRegister(const llvm::MCInst &inst) const {
    const llvm::MCInstrDesc &description = target.instructions->get(inst.getOpcode());
    StringRef name = target.instructions->getName(inst.getOpcode());
    unsigned empty = 0;
    for (auto [index, operand] : llvm::enumerate(inst))
      empty += operand.isReg() && !operand.getReg() &&
               description.getOperandConstraint(index, llvm::MCOI::TIED_TO) < 0;
    return empty > (name.starts_with("V_CMP") && name.contains("dpp") ? 1U : 0U);
  }

  bool accepts(const Words &words, Shape shape, llvm::MCInst &inst) const {
    auto asWritten = [&](const Words &spelling) {
      uint64_t size = 0;
      // LLVM can crash if it wants a literal and finds no bytes left, so it gets room for one.
      std::array<uint8_t, sizeof spelling + sizeof(uint64_t)> padded{};
      std::memcpy(padded.data(), spelling.data(), shape.size);
      Bytes bytes(padded.data(), shape.size + sizeof(uint64_t));
      inst.clear();
      return disassembler->getInstruction(inst, size, bytes, 0, llvm::nulls()) &&
             size == shape.size && !lacksRegister(inst);
    };
    return asWritten(words) || asWritten(withScratchBaseLo(words, shape.format));
  }

  /// LLVM 22.1.0 wants zero in a source field without an operand, where other assemblers leave
  /// other values. Such a field is told from one with a malformed operand by taking s0 but not s8.
  bool acceptsWithoutUnusedSources(const Words &words, Shape shape, llvm::MCInst &inst) const {
    if (shape.format != Format::vop3 && shape.format != Format::vop3p)
      return false;
    for (unsigned used : {2, 1, 0}) {
      Words cleared = withSourcesFrom(words, used, 0);
      llvm::MCInst unwanted;
      if (accepts(cleared, shape, inst))
        return !accepts(withSourcesFrom(withSourcesFrom(words, used, 8), used + 1, 0), shape,
                        unwanted);
    }
    return false;
  }

  bool disassemble(const Words &original, Shape shape, llvm::MCInst &inst) const {
    if (shape.format == Format::invalid || crashesLlvm(original, shape.format))
      return false;
    Words words = normalised(original, shape.format);
    constexpr uint32_t standIn = 0x1234;
    std::optional<unsigned> hidden = misreadConstantOf(words, shape.format);
    if (hidden)
      words[*hidden] = standIn;
    if (!accepts(words, shape, inst) && !acceptsWithoutUnusedSources(words, shape, inst))
      return false;
    for (llvm::MCOperand &operand : inst)
      if (hidden && operand.isImm() && operand.getImm() == standIn)
        operand.setImm(original[*hidden]);
    return true;
  }

  std::string print(const llvm::MCInst &inst) const {
    std::string text;
    llvm::raw_string_ostream stream(text);
    printer->printInst(&inst, 0, "", *target.subtarget, stream);
    return StringRef(text).trim().str();
  }

  void addNamedOperands(Recipe &recipe, unsigned opcode) const {
    const llvm::MCInstrDesc &description = target.instructions->get(opcode);
    Format format = recipe.instruction.format;
    unsigned mode = target.subtarget->getHwMode(llvm::MCSubtargetInfo::HwMode_RegInfo);
    llvm::SmallVector<RegisterOperand, 10> operands;
    for (unsigned index = 0; index < description.getNumOperands(); ++index) {
      RegisterOperand operand{index, 32, false, index < description.getNumDefs(),
                              description.getOperandConstraint(index, llvm::MCOI::TIED_TO)};
      if (int id = target.instructions->getOpRegClassID(description.operands()[index], mode);
          id >= 0) {
        const llvm::MCRegisterClass &registers = target.registers->getRegClass(id);
        operand.bits = registers.getSizeInBits();
        operand.vector = target.registers->getEncodingValue(registers.getRegister(0)) & vectorFlag;
      } else if (format != Format::sop1 || !recipe.instruction.mnemonic.contains("barrier")) {
        continue; // A barrier id has no register class, although it may be M0.
      }
      operands.push_back(operand);
    }
    assignRoles(recipe.instruction, operands);
    for (const RegisterOperand &operand : operands)
      if (operand.role)
        recipe.add({.role = *operand.role,
                    .bank = bankOf(*operand.role, format),
                    .dwords = static_cast<uint8_t>((operand.bits + 31) / 32),
                    .part = operand.part,
                    .read = !operand.defined,
                    .written = operand.defined,
                    .partial = operand.defined && operand.bits == 16,
                    .is16 = operand.bits == 16},
                   operand.index);
  }

  const Recipe &recipeFor(const llvm::MCInst &inst, Format format) {
    std::unique_ptr<Recipe> &recipe = recipes[inst.getOpcode()];
    if (recipe)
      return *recipe;
    recipe = std::make_unique<Recipe>();
    const llvm::MCInstrDesc &description = target.instructions->get(inst.getOpcode());
    Instruction &instruction = recipe->instruction;
    std::string text = print(inst);
    auto [first, second] = StringRef(text).split("::");
    instruction.mnemonic = mnemonicOf(first);
    instruction.secondMnemonic = mnemonicOf(second);
    instruction.opcode = inst.getOpcode();
    instruction.format = format;
    instruction.loads = description.mayLoad();
    instruction.stores = description.mayStore();
    addNamedOperands(*recipe, inst.getOpcode());
    correctAccesses(*recipe);
    spellOutFma(*recipe, instruction.mnemonic, 0);
    spellOutFma(*recipe, instruction.secondMnemonic, 1);
    addImpliedOperands(*recipe, description);
    return *recipe;
  }
};

Decoder::Decoder() = default;
Decoder::~Decoder() = default;
Decoder::Decoder(Decoder &&) noexcept = default;
Decoder &Decoder::operator=(Decoder &&) noexcept = default;

Decoder::Llvm &Decoder::state() {
  if (!lazy)
    lazy = std::make_unique<Llvm>();
  return *lazy;
}

bool Decoder::decode(Bytes bytes, Instruction &instruction) {
  Words words{};
  std::copy_n(bytes.data(), std::min(bytes.size(), sizeof words),
              reinterpret_cast<uint8_t *>(words.data()));
  Shape shape = shapeOf(words);
  std::fill(words.begin() + shape.size / 4, words.end(), 0);
  auto reject = [&] {
    instruction = {.size = static_cast<uint8_t>(std::min<size_t>(shape.size, bytes.size())),
                   .words = words};
    return false;
  };

  llvm::MCInst inst;
  if (shape.size > bytes.size() || !state().disassemble(words, shape, inst))
    return reject();
  const Recipe &recipe = lazy->recipeFor(inst, shape.format);
  instruction = recipe.instruction;
  instruction.size = shape.size;
  instruction.words = words;
  readFields(instruction);

  for (size_t index = 0; index < recipe.origins.size(); ++index) {
    Operand &operand = instruction.operands[index];
    int8_t origin = recipe.origins[index];
    if (origin == Recipe::fixed)
      continue;
    if (origin != Recipe::trailingLiteral && static_cast<uint8_t>(origin) >= inst.size())
      return reject();
    if (origin == Recipe::trailingLiteral) {
      takeLiteral(operand, instruction, operand.dwords == 2);
    } else if (const llvm::MCOperand &given = inst.getOperand(origin); given.isReg()) {
      takeRegister(operand, given.getReg());
      if (operand.kind == Kind::special && operand.number == code::scratchBaseLo)
        operand.number =
            sourceCode(instruction, operand.role, operand.part).value_or(operand.number);
      operand.partial |=
          operand.written && operand.role == Role::vdst && instruction.dpp.kind != Dpp::Kind::none;
    } else if (std::optional<unsigned> source = sourceCode(instruction, operand.role, operand.part);
               !source || operand.written ||
               (*source != code::literal && *source != code::literal64 && !given.isImm())) {
      return reject();
    } else if (*source == code::literal || *source == code::literal64) {
      if (*source == code::literal64 && instruction.size != 12)
        return reject();
      takeLiteral(operand, instruction, *source == code::literal64);
    } else {
      operand.kind = Kind::constant;
      operand.number = *source;
      operand.value = operand.dwords == 2 ? given.getImm() : static_cast<uint32_t>(given.getImm());
    }
    if (operand.kind != Kind::vgpr)
      operand.bank = Bank::none;
  }
  return true;
}

std::optional<Instruction> Decoder::decode(Bytes bytes) {
  Instruction instruction;
  if (!decode(bytes, instruction))
    return std::nullopt;
  return instruction;
}

std::string Decoder::text(const Instruction &instruction) {
  llvm::MCInst inst;
  if (state().disassemble(instruction.words, {instruction.format, instruction.size}, inst))
    return withScratchBaseNames(lazy->print(inst), instruction);
  std::string text = ".long ";
  llvm::raw_string_ostream stream(text);
  for (unsigned index = 0; index < std::max(1u, instruction.size / 4u); ++index)
    stream << (index ? ", " : "") << llvm::format_hex(instruction.words[index], 10);
  return text;
}

} // namespace restep::mc
