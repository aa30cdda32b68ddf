// ds-addtid: LDS operations whose address is M0 plus the lane.
//
// A0 takes 16 bits of M0, where B0 takes 20. So the address is computed:
//
//   ds_load_addtid_b32 v1 offset:16
//     ->  v_mbcnt_lo_u32_b32 v1, -1, 0
//         v_lshl_add_u32 v1, v1, 2, m0
//         v_and_b32 v1, 0xfffff, v1
//         ds_load_b32 v1, v1 offset:16
//
// To avoid it: keep the address in a VGPR, and use ds_load_b32 or ds_store_b32.
//
// Source: rocjitsu's gfx1250_b0_to_a0.cpp.
#include "rewriter/errata/erratum.h"

namespace restep::errata {
namespace {

constexpr Op opcodes[] = {Op::ds_load_addtid_b32, Op::ds_store_addtid_b32};

Error addLaneAddress(Replacement &site) {
  bool loads = site.original.op == Op::ds_load_addtid_b32;
  Operand value = site.original.operand(0), address = loads ? value : site.scratch.vgprs();
  site.emit(Op::v_mbcnt_lo_u32_b32, {address, imm(-1), imm(0)});
  site.emit(Op::v_lshl_add_u32, {address, address, imm(2), isa::m0});
  site.emit(Op::v_and_b32_e64, {address, address, imm(0xfffff)});
  site.emit(loads ? isa::withImm16(Op::ds_load_b32, site.original.imm16(), {value, address})
                  : isa::withImm16(Op::ds_store_b32, site.original.imm16(), {address, value}));
  return Error::success();
}

} // namespace

const Erratum dsAddtid = {
    .info = {.rule = Rule::dsAddtid,
             .consequence = Consequence::wrongResult,
             .trigger = "ds_{load,store}_addtid_b32",
             .action = "compute the address",
             .reason = "A0 takes the base address from 16 bits of M0, where B0 takes 20."},
    .opcodes = opcodes,
    .replace = addLaneAddress,
};

} // namespace restep::errata
