#include "checker/emulator/footprint.h"

namespace restep::emulator {
namespace {

using mc::Format;
using Unit = Footprint::Unit;

Unit unitOf(Format format) {
  if (mc::isVectorAlu(format))
    return Unit::valu;
  if (mc::isVectorMemory(format))
    return Unit::vmem;
  switch (format) {
  case Format::smem: return Unit::smem;
  case Format::ds: return Unit::lds;
  case Format::tensor: return Unit::tensor;
  default: return Unit::salu;
  }
}

void addRegisters(Footprint &footprint, const mc::Instruction &instruction) {
  bool sparse = instruction.mnemonic.starts_with("v_swmmac");
  for (const mc::Operand &operand : instruction.operands) {
    if (!operand.isRegister())
      continue;
    bool vector = operand.kind == mc::Kind::vgpr;
    bool input = operand.role == mc::Role::src0 || operand.role == mc::Role::src1 ||
                 (sparse && operand.role == mc::Role::src2);
    Footprint::Registers registers{
        static_cast<uint16_t>(operand.number + (vector ? Footprint::firstVgpr : 0)),
        operand.dwords,
        operand.bank,
        input,
        !sparse && operand.role == mc::Role::src2,
        operand.part == 1};
    if (operand.read)
      footprint.reads.push_back(registers);
    if (operand.written)
      footprint.writes.push_back(registers);
  }
  auto single = [](uint16_t code) { return Footprint::Registers{code, 1, mc::Bank::none, false}; };
  if (footprint.unit == Unit::vmem)
    footprint.reads.push_back(single(mc::code::exec));
  if (instruction.readsScc)
    footprint.reads.push_back(single(Footprint::scc));
  if (instruction.writesScc)
    footprint.writes.push_back(single(Footprint::scc));
}

void addCounters(Footprint &footprint, const mc::Instruction &instruction) {
  StringRef name = instruction.mnemonic;
  if (footprint.isAsync)
    footprint.countedBy.push_back(Footprint::asynccnt);
  if (footprint.isPrefetch || footprint.isAsync)
    return;
  if (footprint.unit == Unit::vmem)
    footprint.countedBy.push_back(instruction.find(mc::Role::vdst) || name == "global_inv"
                                      ? Footprint::loadcnt
                                      : Footprint::storecnt);
  if (footprint.unit == Unit::lds || instruction.format == Format::flat)
    footprint.countedBy.push_back(Footprint::dscnt);
  if (footprint.unit == Unit::smem || name.starts_with("s_sendmsg_rtn") ||
      name == "s_barrier_signal_isfirst" || name == "s_get_barrier_state")
    footprint.countedBy.push_back(Footprint::kmcnt);
}

/// Those after which hardware, or LLVM, takes every address to be translated.
bool drainsReplay(StringRef name) {
  for (StringRef stem :
       {"s_branch", "s_cbranch", "s_call", "s_set_pc", "s_swap_pc", "s_add_pc", "s_barrier",
        "s_sendmsg", "s_setreg", "s_getreg", "s_trap", "s_set_vgpr_msb"})
    if (name.starts_with(stem))
      return true;
  return false;
}

void addWaits(Footprint &footprint, const mc::Instruction &instruction) {
  auto add = [&](Footprint::Counter counter, unsigned high, unsigned low) {
    if (unsigned count = instruction.bits(high, low); count + 1 < 2u << (high - low))
      footprint.waits.push_back({counter, static_cast<uint8_t>(count)});
  };
  StringRef name = instruction.mnemonic;
  if (drainsReplay(name))
    footprint.waits.push_back({Footprint::xcnt, 0});
  if (!name.consume_front("s_wait_"))
    return;
  if (name == "idle")
    for (unsigned counter = 0; counter < Footprint::counterCount; ++counter)
      footprint.waits.push_back({static_cast<Footprint::Counter>(counter), 0});
  if (name == "alu") {
    add(Footprint::vaVdst, 15, 12);
    add(Footprint::vmVsrc, 4, 2);
  }
  unsigned low = 0;
  if (name.consume_back("_dscnt")) {
    add(Footprint::dscnt, 5, 0);
    low = 8;
  }
  for (auto [counterName, counter] : {std::pair{"loadcnt", Footprint::loadcnt},
                                      {"storecnt", Footprint::storecnt},
                                      {"dscnt", Footprint::dscnt},
                                      {"asynccnt", Footprint::asynccnt},
                                      {"kmcnt", Footprint::kmcnt},
                                      {"xcnt", Footprint::xcnt}})
    if (name == counterName)
      add(counter, low + 5, low);
}

/// On B0 and on A0.
std::pair<uint8_t, uint8_t> matrixGaps(const mc::Instruction &instruction) {
  StringRef name = instruction.mnemonic;
  if (name.starts_with("v_swmmac"))
    return name.ends_with("iu8") ? std::pair(4, 4) : std::pair(2, 2);
  if (!name.starts_with("v_wmma") || name.ends_with("16x16x4_f32"))
    return {0, 0};
  if (name.ends_with("iu8"))
    return {8, 8};
  if (name.contains("16x16x64"))
    return {1, 4};
  if (name.ends_with("f8f6f4")) {
    constexpr unsigned fp6 = 2, fp4 = 4;
    unsigned widest = std::min(instruction.modifiers.opSel, instruction.modifiers.opSelHi);
    return {widest == fp4 ? 1 : 3, widest < fp6 ? 8 : 4};
  }
  return {name.contains("x128") ? 3 : 4, 4};
}

Footprint::Event eventOf(const mc::Instruction &instruction) {
  using enum Footprint::Event;
  StringRef name = instruction.mnemonic;
  if (name.starts_with("s_setreg") && instruction.bits(5, 0) == 1)
    return modeWrite;
  if (name.starts_with("v_perm_pk16"))
    return tablePermute;
  return name == "v_nop"            ? vectorNop
         : name == "s_set_vgpr_msb" ? bankSwitch
         : name == "s_barrier_wait" ? barrierWait
         : name == "s_clause"       ? clause
                                    : none;
}

} // namespace

std::string Footprint::nameOf(unsigned number) {
  switch (number) {
  case mc::code::vcc: return "vcc_lo";
  case mc::code::vccHi: return "vcc_hi";
  case scc: return "scc";
  case mc::code::m0: return "m0";
  case mc::code::exec: return "exec_lo";
  default:
    return number < firstVgpr ? "s" + std::to_string(number)
                              : "v" + std::to_string(number - firstVgpr);
  }
}

Footprint::Footprint(const mc::Instruction &instruction)
    : unit(unitOf(instruction.format)), event(eventOf(instruction)),
      isPrefetch(instruction.mnemonic.contains("prefetch")),
      isAsync(instruction.mnemonic.contains("_async_")),
      isDual(!instruction.secondMnemonic.empty()) {
  StringRef name = instruction.mnemonic;
  addRegisters(*this, instruction);
  addCounters(*this, instruction);
  addWaits(*this, instruction);
  std::tie(gapOnB0, gapOnA0) = matrixGaps(instruction);
  finishesLateOnA0 = name.starts_with("v_wmma") &&
                     (name.contains("_fp8") || name.contains("_bf8") || name.ends_with("f8f6f4"));
  if (event == Event::clause)
    clauseLength = instruction.bits(5, 0) + 1;
  fitsAnyClause = name.starts_with("s_wait") || name == "s_nop" || name == "s_delay_alu" ||
                  event == Event::bankSwitch;
  isWideDual = instruction.format == Format::vopd3 && name.ends_with("64");
  if (unit == Unit::valu && event != Event::vectorNop)
    valuCount = instruction.format == Format::vop3px2 ? 2 : 1;
}

} // namespace restep::emulator
