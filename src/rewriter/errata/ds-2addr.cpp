// ds-2addr: LDS operations with two addresses.
//
// A0 needs both addresses aligned to the whole payload, and corrupts data when they are not. B0 has
// no such need. An address is known only at run time, so every one of them is split:
//
//   ds_load_2addr_b32 v[0:1], v0 offset0:1 offset1:3
//     ->  ds_load_b32 v1, v0 offset:12
//         ds_load_b32 v0, v0 offset:4
//
// LDS operations complete in order, so with one more in flight every later wait covers at least
// what it did. The cautious form adds `s_wait_dscnt 0` all the same.
//
// To avoid it: stop LLVM from pairing accesses: pass clang `-Xclang -target-feature -Xclang
// -load-store-opt`, or `restep build` the option `--mattr=-load-store-opt`.
//
// Source: llvm-project PR 219004.
#include "rewriter/errata/erratum.h"

namespace restep::errata {
namespace {

constexpr uint32_t largestDsOffset = 0xffff;

struct PairedForm {
  Op paired, strided, single;
  unsigned dwords;
};

constexpr PairedForm pairedForms[] = {
    {Op::ds_load_2addr_b32, Op::ds_load_2addr_stride64_b32, Op::ds_load_b32, 1},
    {Op::ds_load_2addr_b64, Op::ds_load_2addr_stride64_b64, Op::ds_load_b64, 2},
    {Op::ds_store_2addr_b32, Op::ds_store_2addr_stride64_b32, Op::ds_store_b32, 1},
    {Op::ds_store_2addr_b64, Op::ds_store_2addr_stride64_b64, Op::ds_store_b64, 2},
    {Op::ds_storexchg_2addr_rtn_b32, Op::ds_storexchg_2addr_stride64_rtn_b32,
     Op::ds_storexchg_rtn_b32, 1},
    {Op::ds_storexchg_2addr_rtn_b64, Op::ds_storexchg_2addr_stride64_rtn_b64,
     Op::ds_storexchg_rtn_b64, 2},
};

constexpr auto opcodes = [] {
  std::array<Op, 2 * std::size(pairedForms)> all{};
  for (size_t index = 0; index < all.size(); ++index)
    all[index] = index % 2 ? pairedForms[index / 2].strided : pairedForms[index / 2].paired;
  return all;
}();

const PairedForm *pairedFormOf(Op op) {
  for (const PairedForm &form : pairedForms)
    if (op == form.paired || op == form.strided)
      return &form;
  return nullptr;
}

/// One of the two accesses of a paired instruction.
struct Half {
  Half(const Inst &paired, unsigned index) : form(pairedFormOf(paired.op)) {
    unsigned field = 0;
    if (paired.fields()[0].access == isa::Access::write)
      result = paired.operand(field++).slice(index * form->dwords, form->dwords);
    address = paired.operand(field++);
    if (field < paired.fields().size())
      data = paired.operand(field + index);
    offset = paired.bits(8 * index, 8) * 4 * form->dwords * (paired.op == form->strided ? 64 : 1);
  }

  bool overwritesInputOf(const Half &other) const {
    return result &&
           (result->mayOverlap(other.address) || (other.data && result->mayOverlap(*other.data)));
  }

  const PairedForm *form;
  std::optional<Operand> result, data;
  Operand address;
  uint32_t offset = 0;
};

void emitHalf(Replacement &site, Half half) {
  if (half.offset > largestDsOffset) {
    // A load can build the address in its own destination.
    Operand sum = half.data ? site.scratch.vgprs() : (*half.result)[0];
    site.emit(Op::v_add_nc_u32_e64, {sum, half.address, imm(half.offset)});
    half.address = sum;
    half.offset = 0;
  }
  Op op = half.form->single;
  if (half.result && half.data)
    site.emit(isa::withImm16(op, half.offset, {*half.result, half.address, *half.data}));
  else if (half.result)
    site.emit(isa::withImm16(op, half.offset, {*half.result, half.address}));
  else
    site.emit(isa::withImm16(op, half.offset, {half.address, *half.data}));
}

void copyResult(Replacement &site, const Operand &to, const Operand &from) {
  site.emit(isa::waitFor(isa::Counter::lds));
  for (unsigned part = 0; part < to.count; ++part)
    site.emit(Op::v_mov_b32_e32, {to[part], from[part]});
}

/// Whether the next instruction waits for every LDS access, as it is or once it is split too.
bool nextDrainsLds(const Replacement &site) {
  const analysis::Text &text = site.program.text;
  Pos next = site.at + site.original.size;
  if (next >= text.sectionOf(site.at).end)
    return false;
  Inst inst = text.decode(next);
  return isa::drains(inst, isa::Counter::lds) || pairedFormOf(inst.op);
}

Error split(Replacement &site) {
  Half first(site.original, 0), second(site.original, 1);
  if (first.data && first.offset == second.offset) {
    if (first.data != second.data)
      return refuse("both halves store to one address, and which of them wins is unconfirmed");
    if (first.result) {
      // Both read the old value, which a second exchange would not.
      emitHalf(site, first);
      copyResult(site, *second.result, *first.result);
      return Error::success();
    }
  }

  // The original reads all of its operands before it writes any.
  if (first.overwritesInputOf(second))
    std::swap(first, second);
  if (first.overwritesInputOf(second)) {
    Operand result = *std::exchange(first.result, site.scratch.vgprs(first.result->count));
    emitHalf(site, first);
    emitHalf(site, second);
    copyResult(site, result, *first.result);
    return Error::success();
  }

  emitHalf(site, first);
  emitHalf(site, second);
  if (site.settings.cautious && !nextDrainsLds(site))
    site.emit(isa::waitFor(isa::Counter::lds));
  return Error::success();
}

} // namespace

const Erratum ds2addr = {
    .info = {.rule = Rule::ds2addr,
             .consequence = Consequence::wrongResult,
             .trigger = "ds_*_2addr_*",
             .action = "split into two operations",
             .reason = "A0 corrupts the data of a two-address LDS access that is not aligned to "
                       "its whole payload."},
    .opcodes = opcodes,
    .replace = split,
};

} // namespace restep::errata
