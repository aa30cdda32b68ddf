#include "checker/verify/registers.h"

namespace restep::verify {
namespace {

using mc::Kind;
namespace code = mc::code;

/// What an s_setreg does to one bit of the register that it names.
bool maySetBit(const Decoded &instruction, unsigned bit, bool before) {
  unsigned index = bit - instruction.bits(10, 6);
  if (index > instruction.bits(15, 11))
    return before;
  const mc::Operand &source = *instruction.find(mc::Role::src0);
  return source.kind != Kind::literal || (source.value >> index & 1);
}

void addVector(Accesses &accesses, Access access, const mc::Operand &operand, Mode mode) {
  unsigned shift = 2 * static_cast<unsigned>(operand.bank);
  bool known = operand.bank == mc::Bank::none || !(mode.unknownBanks >> shift & 3);
  access.overwritten &= known;
  for (unsigned bank = 0; bank < (known ? 1 : 4); ++bank) {
    access.first = firstVgpr + operand.physical(mode.banks) + 256 * bank;
    access.count = std::min<unsigned>(operand.dwords, registerCount - access.first);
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

Mode Mode::after(const Decoded &instruction) const {
  constexpr int schedulingMode = 26;
  Mode next = *this;
  auto setFloats = [&](uint64_t mask, uint64_t value, bool known) {
    next.floats = (floats & ~mask) | (known ? value & mask : 0);
    next.unknownFloats = known ? unknownFloats & ~mask : unknownFloats | mask;
  };
  if (instruction.filler == Filler::bankSwitch) {
    next.banks = instruction.bits(7, 0);
    next.unknownBanks = 0;
  } else if (instruction.writesMode()) {
    // Whatever field it names, it loads the banks from bits 19:12 of its source.
    const mc::Operand &source = *instruction.find(mc::Role::src0);
    bool known = source.kind == Kind::literal;
    next.banks = known ? std::rotr(static_cast<uint8_t>(source.value >> 12), 2) : 0;
    next.unknownBanks = known ? 0 : 0xFF;
    next.mayReplay = maySetBit(instruction, 25, mayReplay);
    unsigned offset = instruction.bits(10, 6);
    setFloats(((uint64_t{2} << instruction.bits(15, 11)) - 1) << offset, source.value << offset,
              known);
  } else if (instruction.setsFloatMode) {
    unsigned offset = instruction.is("s_round_mode") ? 0 : 4;
    setFloats(0xF << offset, instruction.bits(3, 0) << offset, true);
  } else if (instruction.isSetreg && instruction.bits(5, 0) == schedulingMode) {
    next.mayBeExpert = maySetBit(instruction, 1, mayBeExpert);
  }
  return next;
}

Mode Mode::joined(Mode other) const {
  unsigned differing = (banks ^ other.banks) | unknownBanks | other.unknownBanks;
  uint8_t unknown = ((differing | differing >> 1) & 0x55) * 3;
  uint8_t varying = (floats ^ other.floats) | unknownFloats | other.unknownFloats;
  return {static_cast<uint8_t>(banks & ~unknown),
          unknown,
          mayReplay || other.mayReplay,
          mayBeExpert || other.mayBeExpert,
          static_cast<uint8_t>(floats & ~varying),
          varying};
}

Accesses accessesOf(const Decoded &instruction, Mode mode) {
  Accesses accesses;
  for (const mc::Operand &operand : instruction.operands) {
    Access access{operand.number, operand.dwords,  operand.role,
                  operand.read,   operand.written, operand.written && !operand.partial};
    if (operand.kind == Kind::vgpr) {
      addVector(accesses, access, operand, mode);
    } else if (operand.kind == Kind::sgpr) {
      accesses.push_back(access);
    } else if (operand.kind == Kind::special) {
      access.first = registerBehind(operand.number);
      accesses.push_back(access);
    }
  }
  if (instruction.indexed)
    for (Access &access : accesses)
      if (access.isVector() || (access.first < sgprCount && mc::isScalarAlu(instruction.format)))
        access.count = (access.isVector() ? registerCount : sgprCount) - access.first;
  if (instruction.readsExec)
    accesses.push_back({.first = code::exec, .read = true});
  if (instruction.readsScc || instruction.writesScc)
    accesses.push_back({scc, 1, mc::Role::implied, instruction.readsScc, instruction.writesScc,
                        instruction.writesScc});
  return accesses;
}

} // namespace restep::verify
