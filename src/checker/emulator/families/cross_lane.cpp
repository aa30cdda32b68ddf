// Instructions that move values between lanes, or between registers that M0 selects.
#include "checker/emulator/lanewise.h"

namespace restep::emulator {
namespace {

/// The lane that `lane` reads, given its values of the second and third source.
using Route = unsigned (*)(unsigned lane, uint32_t second, uint32_t third);

struct Permute final : Semantics {
  /// If `masked`, op_sel says what a read of an inactive lane gives.
  Permute(Route route, bool masked) : route(route), masked(masked) {}

  void execute(Context &context) const override {
    Lanes buffers[3], result;
    const Lanes &source = *fetch(context, context.operand(Role::src0), type::f32, &buffers[0]);
    const Lanes &second = *fetch(context, context.operand(Role::src1), type::f32, &buffers[1]);
    const Lanes &third = *fetch(context, context.operand(Role::src2), type::f32, &buffers[2]);
    unsigned opSel = context.instruction.modifiers.opSel;
    bool fetchInactive = !masked || opSel & 1, zeroInstead = opSel & 2;
    for (unsigned lane = 0; lane < waveSize; ++lane) {
      unsigned from = route(lane, second[lane], third[lane]) % waveSize;
      bool valid = fetchInactive || context.wave.exec() >> from & 1;
      result[lane] = valid ? source[from] : 0;
      if (!valid && !zeroInstead)
        context.enabled &= ~(1u << lane);
    }
    merge(*context.vgprs(Role::vdst), result, context.enabled);
  }

  Route route;
  bool masked;
};

/// LLVM decodes a swap with any source, but only a VGPR is legal.
bool checkSwap(Context &context) {
  if (context.operand(Role::src0).kind != mc::Kind::vgpr)
    context.fail(FaultKind::illegalInstruction, "only VGPRs can be swapped");
  return !context.fault;
}

unsigned withinRow(unsigned lane, uint32_t low, uint32_t high) {
  return (lane & 16) | (join(high, low) >> lane % 16 * 4 & 15);
}

void addPermutes(Table &table) {
  const std::pair<const char *, Route> byRow[] = {
      {"v_permlane16_b32", withinRow},
      {"v_permlanex16_b32",
       [](unsigned lane, uint32_t low, uint32_t high) { return withinRow(lane, low, high) ^ 16; }},
      {"v_permlane16_var_b32",
       [](unsigned lane, uint32_t column, uint32_t) { return (lane & 16) | column % 16; }},
      {"v_permlanex16_var_b32",
       [](unsigned lane, uint32_t column, uint32_t) { return (~lane & 16) | column % 16; }},
  };
  for (auto [mnemonic, route] : byRow)
    table.add<Permute>(mnemonic, route, true);

  // These work within groups of `width` lanes. A lane with no partner there keeps its own value.
  const std::pair<const char *, Route> byGroup[] = {
      {"v_permlane_bcast_b32",
       [](unsigned lane, uint32_t index, uint32_t width) {
         return (lane & -width) | (index & (width - 1));
       }},
      {"v_permlane_up_b32",
       [](unsigned lane, uint32_t delta, uint32_t width) {
         return (lane & (width - 1)) < delta ? lane : lane - delta;
       }},
      {"v_permlane_down_b32",
       [](unsigned lane, uint32_t delta, uint32_t width) {
         return (lane & (width - 1)) + uint64_t{delta} < width ? lane + delta : lane;
       }},
      {"v_permlane_xor_b32",
       [](unsigned lane, uint32_t mask, uint32_t width) {
         return mask < waveSize && (lane ^ mask) <= (lane | (width - 1)) ? lane ^ mask : lane;
       }},
  };
  for (auto [mnemonic, route] : byGroup)
    table.add<Permute>(mnemonic, route, false);
  add(table, "v_permlane_idx_gen_b32", [](uint32_t index, uint32_t width, Lane lane) {
    return ((index & 63 & (width - 1)) + (lane.index & -width)) * 4;
  });

  table.add("v_permlane16_swap_b32", [](Context &context) {
    if (!checkSwap(context))
      return;
    Lanes &source = *context.vgprs(Role::src0), &target = *context.vgprs(Role::vdst);
    Lanes oldSource = source, oldTarget = target;
    forEachLane(context.enabled, [&](unsigned lane) {
      (lane < 16 ? source : target)[lane] = (lane < 16 ? oldTarget : oldSource)[lane ^ 16];
    });
  });
  table.ignore({"v_permlane64_b32"});
}

void readLane(Context &context, unsigned lane) {
  Lanes buffer;
  const Lanes &source = *fetch(context, context.operand(Role::src0), type::f32, &buffer);
  context.setSgpr(context.operand(Role::sdst), 0, source[lane % waveSize]);
}

void addSingleLanes(Table &table) {
  table.add("v_readlane_b32",
            [](Context &context) { readLane(context, context.scalar(Role::src1)); });
  table.add("v_readfirstlane_b32",
            [](Context &context) { readLane(context, std::countr_zero(context.wave.exec())); });
  table.add("v_writelane_b32", [](Context &context) {
    (*context.vgprs(Role::vdst))[context.scalar(Role::src1) % waveSize] =
        context.scalar(Role::src0);
  });
}

/// A move whose registers lie these distances past the named ones.
void moveRelative(Context &context, unsigned sourceOffset, unsigned targetOffset) {
  Operand source = context.operand(Role::src0);
  Lanes *target = context.indexedVgpr(context.operand(Role::vdst), targetOffset);
  if (!target || (source.kind == mc::Kind::vgpr && !context.indexedVgpr(source, sourceOffset)))
    return;
  source.number += sourceOffset;
  Lanes buffer;
  const Lanes &values = *fetch(context, source, type::f32, &buffer);
  merge(*target, values, context.enabled);
}

void swapRelative(Context &context, unsigned sourceOffset, unsigned targetOffset) {
  if (!checkSwap(context))
    return;
  Lanes *source = context.indexedVgpr(context.operand(Role::src0), sourceOffset);
  Lanes *target = context.indexedVgpr(context.operand(Role::vdst), targetOffset);
  if (source && target)
    forEachLane(context.enabled,
                [&](unsigned lane) { std::swap((*source)[lane], (*target)[lane]); });
}

void swapHalves(Context &context) {
  if (!checkSwap(context))
    return;
  const Operand &first = context.operand(Role::src0), &second = context.operand(Role::vdst);
  Lanes ofFirst = halves(*context.vgprs(first), first.highHalf);
  Lanes ofSecond = halves(*context.vgprs(second), second.highHalf);
  mergeHalf(*context.vgprs(first), ofSecond, first.highHalf, context.enabled);
  mergeHalf(*context.vgprs(second), ofFirst, second.highHalf, context.enabled);
}

void addRegisterMoves(Table &table) {
  static constexpr auto low = [](const Context &context) { return context.wave.m0() & 0x3FF; };
  static constexpr auto high = [](const Context &context) {
    return context.wave.m0() >> 16 & 0x3FF;
  };
  table.add("v_movrels_b32", [](Context &context) { moveRelative(context, context.wave.m0(), 0); });
  table.add("v_movreld_b32", [](Context &context) { moveRelative(context, 0, context.wave.m0()); });
  table.add("v_movrelsd_b32",
            [](Context &context) { moveRelative(context, context.wave.m0(), context.wave.m0()); });
  table.add("v_movrelsd_2_b32",
            [](Context &context) { moveRelative(context, low(context), high(context)); });
  table.add("v_swaprel_b32",
            [](Context &context) { swapRelative(context, low(context), high(context)); });
  table.add("v_swap_b32", [](Context &context) { swapRelative(context, 0, 0); });
  table.add("v_swap_b16", swapHalves);
}

} // namespace

void addCrossLane(Table &table) {
  addPermutes(table);
  addSingleLanes(table);
  addRegisterMoves(table);
}

} // namespace restep::emulator
