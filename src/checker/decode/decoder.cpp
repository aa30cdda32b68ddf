// From LLVM's MCInst to an Instruction.
//
// An MCInst is a bare list of operands, whose meaning depends on the opcode. That meaning is worked
// out once for each opcode, as a recipe. Decoding then only fills in register numbers and values.
#include "checker/decode/decoder.h"

#include "checker/decode/encoding.h"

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

extern "C" void LLVMInitializeAMDGPUTargetInfo();
extern "C" void LLVMInitializeAMDGPUTargetMC();
extern "C" void LLVMInitializeAMDGPUDisassembler();

// In LLVM's libraries, but not in its installed headers.
namespace llvm::AMDGPU { // NOLINT(readability-identifier-naming)
enum class OpName : uint8_t;
OpName getOperandIdxName(uint16_t opcode, int16_t index);
} // namespace llvm::AMDGPU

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

/// What one of LLVM's operand names stands for.
struct Meaning {
  Role role;
  uint8_t part = 0;
};

/// The numbers of LLVM's operand names are private to each build of it. They are learnt from these
/// instructions, whose register operands have the meanings listed, in order.
struct Sample {
  Words words;
  std::initializer_list<Meaning> meanings;
};

std::array<std::optional<Meaning>, 256> learnNames(const llvm::MCDisassembler &disassembler) {
  using enum Role;
  const Sample samples[] = {
      {{0xD5200040, 0x00222104}, {{vdst}, {sdst}, {src0}, {src1}, {src2}}}, // v_add_co_ci_u32
      {{0xD8300000, 0x00000804}, {{vaddr}, {data0}, {data1}}},              // ds_mskor_b32
      {{0xF4000802, 0x10000000}, {{sdst}, {saddr}, {soffset}}},             // s_load_b32
      {{0xEC040004, 0x00000020, 4}, {{vdst}, {saddr}, {vaddr}}},            // flat_load_u8
      {{0xC4060004, 0x00801020, 4}, {{data0}, {saddr}, {soffset}}},         // buffer_store_b8
      {{0xD0710001, 0x7C000000, 0x100C0400}, {{group0}, {group1}, {group2}, {group3}}},
      {{0xCC350000, 0x04020902, 0xCC330040, 0x04C22110},
       {{vdst}, {src0}, {src1}, {src2}, {scaleA}, {scaleB}}},
      {{0xCF4D3104, 0x00000105, 0x22000020}, // Two v_dual_fma_f32.
       {{vdst}, {vdst, 1}, {src0}, {src1}, {src2}, {src0, 1}, {src1, 1}, {src2, 1}}},
  };
  std::array<std::optional<Meaning>, 256> names;
  for (const Sample &sample : samples) {
    llvm::MCInst inst;
    uint64_t size = 0;
    Bytes bytes(reinterpret_cast<const uint8_t *>(sample.words.data()), shapeOf(sample.words).size);
    (void)disassembler.getInstruction(inst, size, bytes, 0, llvm::nulls());
    const Meaning *next = sample.meanings.begin();
    for (unsigned index = 0; index < inst.size() && next != sample.meanings.end(); ++index)
      if (inst.getOperand(index).isReg())
        names[static_cast<uint8_t>(llvm::AMDGPU::getOperandIdxName(inst.getOpcode(), index))] =
            *next++;
  }
  return names;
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
  if (name == "s_setreg_b32")
    sdst->role = Role::src0;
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

void takeRegister(Operand &operand, llvm::MCRegister llvmRegister) {
  constexpr unsigned indexMask = 0x3FF, vectorFlag = 1 << 10, highFlag = 1 << 12;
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
  std::array<std::optional<Meaning>, 256> names = learnNames(*disassembler);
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

  bool disassemble(const Words &original, Shape shape, llvm::MCInst &inst) const {
    if (shape.format == Format::invalid || crashesLlvm(original, shape.format))
      return false;
    auto accepts = [&](const Words &words) {
      uint64_t size = 0;
      // LLVM can crash if it wants a literal and finds no bytes left, so it gets room for one.
      std::array<uint8_t, sizeof words + sizeof(uint64_t)> padded{};
      std::memcpy(padded.data(), words.data(), shape.size);
      Bytes bytes(padded.data(), shape.size + sizeof(uint64_t));
      inst.clear();
      return disassembler->getInstruction(inst, size, bytes, 0, llvm::nulls()) &&
             size == shape.size && !lacksRegister(inst);
    };
    Words words = normalised(original, shape.format);
    constexpr uint32_t standIn = 0x1234;
    std::optional<unsigned> hidden = misreadConstantOf(words, shape.format);
    if (hidden)
      words[*hidden] = standIn;
    if (!accepts(words) && !accepts(withScratchBaseLo(words, shape.format)))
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
    StringRef name = recipe.instruction.mnemonic;
    unsigned mode = target.subtarget->getHwMode(llvm::MCSubtargetInfo::HwMode_RegInfo);
    for (unsigned index = 0; index < description.getNumOperands(); ++index) {
      const llvm::MCOperandInfo &info = description.operands()[index];
      int registerClass = target.instructions->getOpRegClassID(info, mode);
      // A barrier id has no register class, although it may be M0.
      bool barrierId = format == Format::sop1 && name.contains("barrier");
      if (registerClass < 0 && !barrierId)
        continue;
      bool defined = index < description.getNumDefs();
      std::optional<Meaning> meaning =
          names[static_cast<uint8_t>(llvm::AMDGPU::getOperandIdxName(opcode, index))];
      if (format == Format::sop1) // LLVM names none of their operands.
        meaning =
            Meaning{defined || (!index && name.contains("movreld")) ? Role::sdst : Role::src0};
      // A tied operand repeats a result, except in a swap, where it is the only name of src0.
      bool tied = description.getOperandConstraint(index, llvm::MCOI::TIED_TO) >= 0;
      if (!meaning || (tied && meaning->role != Role::src0) ||
          (format == Format::sop1 && index > 1))
        continue;
      unsigned width =
          registerClass < 0 ? 32 : target.registers->getRegClass(registerClass).getSizeInBits();
      Operand operand{.role = meaning->role,
                      .dwords = static_cast<uint8_t>((width + 31) / 32),
                      .part = meaning->part,
                      .read = !defined,
                      .written = defined,
                      .partial = defined && width == 16,
                      .is16 = width == 16};
      // These put a scalar result in the field of a vector one.
      if (operand.role == Role::vdst && (name.starts_with("v_read") || name.starts_with("v_s_")))
        operand.role = Role::sdst;
      if (operand.role == Role::sdst && format == Format::smem && !defined)
        operand.role = Role::soffset;
      operand.bank = bankOf(operand.role, format);
      recipe.add(operand, index);
    }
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
