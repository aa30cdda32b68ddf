#include "checker/emulator/errata.h"

namespace restep::emulator {
namespace {

using Inst = const mc::Instruction &;

bool usesE5m3(Inst inst, StringRef mnemonic) {
  return inst.mnemonic == mnemonic && inst.modifiers.clamp;
}

bool isK128(Inst inst, StringRef stem) {
  return inst.mnemonic.starts_with(stem) && inst.mnemonic.ends_with("8");
}

bool readsWholeScratchBase(Inst inst) {
  return llvm::any_of(inst.operands, [&](const Operand &operand) {
    if (operand.kind != mc::Kind::special || operand.dwords != 2)
      return false;
    return operand.number == mc::code::scratchBaseHi ||
           (operand.number == mc::code::scratchBaseLo && mc::isVectorAlu(inst.format));
  });
}

bool scalesBlocksOf16(Inst inst) {
  bool eightBits = inst.mnemonic.ends_with("8");
  return inst.mnemonic.starts_with("v_cvt_scale_pk") && inst.modifiers.opSel >= (eightBits ? 8 : 4);
}

// Those that depend on the state come last, so that they hide no other.
const Erratum errata[] = {
    {"ds-2addr", "A0 corrupts a two-address LDS access unless it is aligned to its payload",
     [](Inst inst) { return inst.mnemonic.contains("_2addr_"); }},
    {"ds-addtid", "A0 takes only 16 bits of M0 as the base address",
     [](Inst inst) { return inst.format == mc::Format::ds && inst.mnemonic.contains("addtid"); }},
    {"barrier-isfirst", "A0 can return a stale SCC for the cluster barrier",
     [](Inst inst) {
       return inst.mnemonic == "s_barrier_signal_isfirst" && inst.bits(7, 0) == 0xC3;
     }},
    {"e5m3-unpack", "A0 ignores the clamp bit and reads E4M3",
     [](Inst inst) { return usesE5m3(inst, "v_cvt_f32_fp8"); }},
    {"e5m3-pack", "A0 ignores the clamp bit and writes E4M3",
     [](Inst inst) { return usesE5m3(inst, "v_cvt_pk_fp8_f32"); }},
    {"e5m3-sr", "A0 ignores the clamp bit and writes E4M3",
     [](Inst inst) { return usesE5m3(inst, "v_cvt_sr_fp8_f32"); }},
    {"wmma-scale-wrap", "A0 cannot resume this WMMA after a trap unless it has a scale prefix",
     [](Inst inst) { return inst.mnemonic == "v_wmma_f32_16x16x128_f8f6f4"; }},
    {"wmma-k128-f32", "A0 lacks this instruction",
     [](Inst inst) { return isK128(inst, "v_wmma_f32_16x16x128_"); }},
    {"wmma-k128-f16", "A0 lacks this instruction",
     [](Inst inst) { return isK128(inst, "v_wmma_f16_16x16x128_"); }},
    {"wmma-m32", "A0 lacks this instruction",
     [](Inst inst) { return inst.mnemonic.ends_with("_32x16x128_f4"); }},
    {"flat-scratch-base", "A0 cannot read the whole scratch base through this operand",
     readsWholeScratchBase},
    {"add-pc", "A0 can take a page fault on this instruction",
     [](Inst inst) { return inst.mnemonic == "s_add_pc_i64"; }},
    {"cvt-scale-block16", "A0 lacks scales for blocks of 16", scalesBlocksOf16},
    {"cluster-load", "A0 needs the multicast mask in M0 to be zero",
     [](Inst inst) { return inst.mnemonic.starts_with("cluster_load_"); },
     [](const Context &context) { return (context.wave.m0() & 0xFFFF) != 0; }},
    {"tensor-mask", "A0 hangs on a tensor load whose multicast mask is not zero",
     [](Inst inst) { return inst.mnemonic == "tensor_load_to_lds"; },
     [](const Context &context) { return (context.scalar(Role::group1) & 0xFFFF) != 0; }},
};

} // namespace

const Erratum *findErratum(const mc::Instruction &instruction) {
  for (const Erratum &erratum : errata)
    if (erratum.matches(instruction))
      return &erratum;
  return nullptr;
}

} // namespace restep::emulator
