#include "checker/verify/graph/registers.h"

namespace restep::verify {
namespace {

using mc::Kind;
namespace code = mc::code;

/// What an s_setreg does to one bit of the register that it names.
bool maySetBit(const Instruction &instruction, Bits written, unsigned bit, bool before) {
  unsigned index = bit - instruction.bits(10, 6);
  return index > instruction.bits(15, 11) ? before : !(written.zeros >> index & 1);
}

/// Both bits of each field of which `bits` has one.
uint8_t wholeFields(unsigned bits) { return ((bits | bits >> 1) & 0x55) * 3; }

void addVector(Accesses &accesses, Access access, mc::Bank field, Mode mode) {
  unsigned shift = 2 * static_cast<unsigned>(field), number = access.first;
  bool known = !(mode.unknownBanks >> shift & 3);
  access.overwritten &= known;
  for (unsigned bank = 0, dwords = access.count; bank < (known ? 1 : 4); ++bank) {
    access.first = firstVgpr + number + 256 * (bank + (mode.banks >> shift & 3));
    access.count = std::min<unsigned>(dwords, registerCount - access.first);
    accesses.push_back(access);
  }
}

Register registerBehind(unsigned special) {
  return special == code::vccz ? code::vcc : special == code::execz ? code::exec : special;
}

} // namespace

std::string registerName(Register name) {
  switch (name) {
  case code::vcc: return "vcc_lo";
  case code::vccHi: return "vcc_hi";
  case code::m0: return "m0";
  case code::exec: return "exec";
  case code::execHi: return "exec_hi";
  case code::scratchBaseLo:
  case code::scratchBaseHi: return "src_flat_scratch_base";
  case scc: return "scc";
  default: break;
  }
  if (name >= firstVgpr)
    return "v" + std::to_string(name - firstVgpr);
  return name < sgprCount ? "s" + std::to_string(name)
                          : "ttmp" + std::to_string(name - code::ttmp0);
}

Mode Mode::atEntryOf(const object::Descriptor &descriptor) {
  return {.floats = static_cast<uint8_t>(descriptor.rsrc1 >> 12), .unknownFloats = 0};
}

Mode Mode::after(const Instruction &instruction) const {
  if (!instruction->changesMode)
    return *this;
  mc::Operand source = instruction.operand(mc::Role::src0);
  return after(instruction, source.kind == Kind::literal ? Bits::of(source.value) : Bits{});
}

Mode Mode::after(const Instruction &instruction, Bits written) const {
  constexpr int schedulingMode = 26;
  Mode next = *this;
  auto setFloats = [&](unsigned offset, unsigned width, Bits value) {
    uint64_t mask = ((uint64_t{1} << width) - 1) << offset;
    next.floats = (floats & ~mask) | (value.ones << offset & mask);
    next.unknownFloats = (unknownFloats & ~mask) | (value.unknown() << offset & mask);
  };
  if (instruction->filler == Filler::bankSwitch) {
    next.banks = instruction.bits(7, 0);
    next.unknownBanks = 0;
  } else if (instruction.writesMode()) {
    // Whatever field it names, it loads the banks from bits 19:12 of its source.
    auto banksIn = [](uint32_t value) { return std::rotr(static_cast<uint8_t>(value >> 12), 2); };
    next.unknownBanks = wholeFields(banksIn(written.unknown()));
    next.banks = banksIn(written.ones) & ~next.unknownBanks;
    next.mayReplay = maySetBit(instruction, written, 25, mayReplay);
    setFloats(instruction.bits(10, 6), instruction.bits(15, 11) + 1, written);
  } else if (instruction->setsFloatMode) {
    setFloats(instruction->is("s_round_mode") ? 0 : 4, 4, Bits::of(instruction.bits(3, 0)));
  } else if (instruction->isSetreg && instruction.bits(5, 0) == schedulingMode) {
    next.mayBeExpert = maySetBit(instruction, written, 1, mayBeExpert);
  }
  return next;
}

Mode Mode::joined(Mode other) const {
  uint8_t unknown = wholeFields((banks ^ other.banks) | unknownBanks | other.unknownBanks);
  uint8_t varying = (floats ^ other.floats) | unknownFloats | other.unknownFloats;
  return {static_cast<uint8_t>(banks & ~unknown),
          unknown,
          mayReplay || other.mayReplay,
          mayBeExpert || other.mayBeExpert,
          static_cast<uint8_t>(floats & ~varying),
          varying};
}

// Above the registers for arguments and results, groups of eight are in turn the caller's to save.
bool isCallerSaved(Register name) {
  if (name < firstVgpr)
    return (name >= 40 && name < 96 && name / 8 % 2 == 1) || name == code::vcc ||
           name == code::vccHi;
  unsigned number = name - firstVgpr;
  return number >= 256 || (number >= 32 && number / 8 % 2 == 0);
}

bool isCalleeSaved(Register name) {
  return !isCallerSaved(name) &&
         (name >= firstVgpr + 32 || (name >= stackPointer && name < sgprCount));
}

Accesses accessesOf(const Instruction &instruction, Mode mode) {
  Accesses accesses;
  const mc::Instruction &sample = instruction->sample;
  for (size_t index = 0; index < sample.operands.size(); ++index) {
    const mc::Operand &operand = sample.operands[index];
    Access access{static_cast<Register>(instruction->sources[index].in(instruction.words)),
                  operand.dwords,
                  operand.role,
                  operand.read,
                  operand.written,
                  operand.written && !operand.partial};
    if (operand.kind == Kind::vgpr) {
      addVector(accesses, access, operand.bank, mode);
    } else if (operand.kind == Kind::sgpr) {
      accesses.push_back(access);
    } else if (operand.kind == Kind::special) {
      access.first = registerBehind(operand.number);
      accesses.push_back(access);
    }
  }
  // M0 moves the source, the result or both.
  if (sample.indexed)
    for (Access &access : accesses)
      if (access.isVector() || (access.first < sgprCount && mc::isScalarAlu(sample.format)))
        if (!sample.mnemonic.contains(access.written ? "rels_" : "reld_"))
          access.count = (access.isVector() ? registerCount : sgprCount) - access.first;
  if (sample.readsExec)
    accesses.push_back({.first = code::exec, .read = true});
  if (sample.readsScc || sample.writesScc)
    accesses.push_back(
        {scc, 1, mc::Role::implied, sample.readsScc, sample.writesScc, sample.writesScc});
  return accesses;
}

} // namespace restep::verify
