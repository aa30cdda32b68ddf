// Branches, calls, barriers, hardware registers and messages.
#include "checker/emulator/barriers.h"
#include "checker/emulator/semantics.h"

namespace restep::emulator {
namespace {

void branchIf(Context &context, bool taken) {
  if (taken)
    context.nextPc += int64_t{4} * context.instruction.immediate;
}

void setResult(Context &context, uint64_t value) {
  context.setScalar(context.operand(Role::sdst), value);
}

void addTransfers(Table &table) {
  table.add("s_branch", [](Context &context) { branchIf(context, true); });
  table.add("s_cbranch_scc0", [](Context &context) { branchIf(context, !context.wave.scc); });
  table.add("s_cbranch_scc1", [](Context &context) { branchIf(context, context.wave.scc); });
  table.add("s_cbranch_vccz", [](Context &context) { branchIf(context, !context.wave.vcc()); });
  table.add("s_cbranch_vccnz", [](Context &context) { branchIf(context, context.wave.vcc()); });
  table.add("s_cbranch_execz", [](Context &context) { branchIf(context, !context.wave.exec()); });
  table.add("s_cbranch_execnz", [](Context &context) { branchIf(context, context.wave.exec()); });
  table.add("s_call_i64", [](Context &context) {
    setResult(context, context.nextPc);
    branchIf(context, true);
  });
  table.add("s_get_pc_i64", [](Context &context) { setResult(context, context.nextPc); });
  table.add("s_set_pc_i64", [](Context &context) { context.nextPc = context.scalar(Role::src0); });
  table.add("s_swap_pc_i64", [](Context &context) {
    setResult(context, std::exchange(context.nextPc, context.scalar(Role::src0)));
  });
  table.add("s_add_pc_i64", [](Context &context) {
    const Operand &distance = context.operand(Role::src0);
    uint64_t value = context.scalar(distance);
    context.nextPc += distance.number == mc::code::literal ? static_cast<int32_t>(value) : value;
  });

  for (const char *mnemonic : {"s_endpgm", "s_endpgm_saved"})
    table.add(mnemonic, [](Context &context) { context.wave.ended = true; });
  for (const char *mnemonic : {"s_code_end", "v_illegal", "s_rfe_i64"})
    table.add(mnemonic, [](Context &context) {
      context.fail(FaultKind::illegalInstruction, "a kernel may not execute this instruction");
    });
  table.add("s_trap", [](Context &context) {
    constexpr int debugTrap = 3; // Does nothing without a debugger.
    if (int id = context.instruction.immediate & 15; id != debugTrap)
      context.fail(FaultKind::trap, "the kernel raised trap " + Twine(id));
  });
  table.add("s_sethalt", [](Context &context) {
    if (context.instruction.immediate & 1)
      context.fail(FaultKind::deadlock, "the wave halted, and there is no debugger to resume it");
  });
}

bool namesBarrierByM0(const Context &context) {
  return context.instruction.bits(7, 0) == mc::code::m0;
}

int barrierId(const Context &context) {
  return namesBarrierByM0(context) ? context.wave.m0() & 31 : context.scalar(Role::src0);
}

/// The barrier that the instruction names, given any new member count that M0 carries.
Barrier *updatedBarrier(const Context &context) {
  Barrier *barrier = context.barriers ? context.barriers->find(barrierId(context)) : nullptr;
  unsigned members = context.wave.m0() >> 16 & 0x7F;
  if (barrier && namesBarrierByM0(context) && members)
    barrier->members = members;
  return barrier;
}

uint32_t barrierState(const Context &context) {
  const Barrier *barrier = context.barriers ? context.barriers->find(barrierId(context)) : nullptr;
  if (!barrier)
    return 0;
  return 1 | barrier->members << 4 | barrier->signals << 16 |
         context.barriers->namedCount() / 4 << 24;
}

void addBarriers(Table &table) {
  table.add("s_barrier_signal", [](Context &context) {
    if (Barrier *barrier = updatedBarrier(context))
      barrier->signal();
  });
  table.add("s_barrier_signal_isfirst", [](Context &context) {
    if (Barrier *barrier = updatedBarrier(context)) {
      bool first = barrier->signal();
      if (first || barrierId(context) != Barriers::clusterId)
        context.wave.scc = first;
    }
  });
  table.add("s_barrier_wait", [](Context &context) {
    if (context.barriers && !context.barriers->wait(context.instruction.immediate))
      context.nextPc = context.wave.pc;
  });
  table.add("s_barrier_init", [](Context &context) {
    if (Barrier *barrier = updatedBarrier(context); barrier && barrierId(context) > 0)
      barrier->signals = 0;
  });
  table.add("s_barrier_join", [](Context &context) {
    if (context.barriers)
      context.barriers->join(barrierId(context));
  });
  table.add("s_barrier_leave", [](Context &context) {
    context.wave.scc = !context.barriers || context.barriers->leave();
  });
  table.add("s_get_barrier_state",
            [](Context &context) { setResult(context, barrierState(context)); });
}

enum HardwareRegister : uint8_t {
  modeRegister = 1,
  statePrivate = 4,
  scratchBaseLow = 20,
  scratchBaseHigh = 21,
  schedulingMode = 26,
  clusterStatus = 28,
  cyclesLow = 29,
  cyclesHigh = 30,
};

/// The part of a hardware register that `s_getreg` or `s_setreg` names.
struct Field {
  explicit Field(const mc::Instruction &instruction)
      : id(instruction.bits(5, 0)), offset(instruction.bits(10, 6)),
        mask(lowBits(instruction.bits(15, 11) + 1) << offset) {}
  void insert(uint32_t &whole, uint32_t value) const {
    whole = (whole & ~mask) | (value << offset & mask);
  }
  unsigned id, offset;
  uint32_t mask;
};

/// Registers that describe the chip, or exceptions, read as zero.
uint32_t readRegister(Wave &wave, unsigned id) {
  switch (id) {
  case modeRegister: return wave.mode;
  case statePrivate: return wave.scc << 9;
  case scratchBaseLow: return wave.scratchBase;
  case scratchBaseHigh: return wave.scratchBase >> 32;
  case schedulingMode: return wave.schedulingMode;
  case clusterStatus: return wave.clusterStatus;
  case cyclesLow: return ++wave.clock;
  case cyclesHigh: return wave.clock >> 32;
  default: return 0;
  }
}

void writeRegister(Context &context) {
  Wave &wave = context.wave;
  Field field(context.instruction);
  uint32_t value = context.scalar(Role::src0);
  if (field.id == schedulingMode)
    field.insert(wave.schedulingMode, value);
  if (field.id == modeRegister) {
    // Whatever field is named, the banks come from the unshifted source.
    constexpr uint32_t banks = 0xFF << mode::banksShift;
    field.insert(wave.mode, value);
    wave.mode = (wave.mode & ~banks) | (value & banks);
  }
}

void setModeNibble(Context &context, unsigned shift) {
  uint32_t &bits = context.wave.mode;
  bits = (bits & ~(15u << shift)) | (context.instruction.immediate & 15) << shift;
}

void addRegisters(Table &table) {
  table.add("s_getreg_b32", [](Context &context) {
    Field field(context.instruction);
    setResult(context, (readRegister(context.wave, field.id) & field.mask) >> field.offset);
  });
  table.add("s_setreg_b32", writeRegister);
  table.add("s_setreg_imm32_b32", writeRegister);
  table.add("s_round_mode", [](Context &context) { setModeNibble(context, mode::round32Shift); });
  table.add("s_denorm_mode",
            [](Context &context) { setModeNibble(context, mode::denormal32Shift); });
  table.add("s_set_vgpr_msb",
            [](Context &context) { context.wave.setBanks(context.instruction.immediate); });
  table.add("s_get_shader_cycles_u64",
            [](Context &context) { setResult(context, ++context.wave.clock); });
  for (const char *mnemonic : {"s_sendmsg_rtn_b32", "s_sendmsg_rtn_b64"})
    table.add(mnemonic, [](Context &context) {
      constexpr unsigned realTime = 0x83;
      setResult(context, context.instruction.bits(7, 0) == realTime ? ++context.wave.clock : 0);
    });
}

} // namespace

void addControl(Table &table) {
  addTransfers(table);
  addBarriers(table);
  addRegisters(table);
  table.ignore({"s_wait_alu", "s_wait_asynccnt", "s_wait_dscnt", "s_wait_idle", "s_wait_kmcnt",
                "s_wait_loadcnt", "s_wait_loadcnt_dscnt", "s_wait_storecnt",
                "s_wait_storecnt_dscnt", "s_wait_tensorcnt", "s_wait_xcnt"});
  table.ignore({"s_nop", "v_nop", "v_pipeflush", "s_clause", "s_delay_alu", "s_setprio",
                "s_setprio_inc_wg", "s_sleep", "s_sleep_var", "s_monitor_sleep", "s_wakeup",
                "s_wakeup_barrier", "s_sendmsg", "s_icache_inv", "s_incperflevel", "s_decperflevel",
                "s_ttracedata", "s_ttracedata_imm", "s_version"});
}

} // namespace restep::emulator
