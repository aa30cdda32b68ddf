// Every register in use holds data from start to end, and statements combine them at random. So a
// replacement that borrows the wrong register, or loses SCC, VCC, M0 or an inactive lane, changes
// what the kernel stores.
//
//   s[0:1] input    s[2:3] output    s[4:15] tensor descriptor    s16-s21 loop counters and masks
//   s[22:23] addresses    s[30:31] return address    v0 lane * 4    v1 lane * 8    the rest: data
#include "kernel_generator.h"

#include "harness/toolchain.h"

namespace restep::testing {
namespace {

constexpr unsigned firstDataVgpr = 2, firstDataSgpr = 32, functionCount = 3;
constexpr unsigned inputBytes = 4096, outputBytes = (1024 + 128) * 128;
constexpr uint32_t addOneToS24 = 0x80188118;

/// A VGPR or a run of them, by physical number.
struct Vgpr {
  unsigned first = 0, count = 1;

  std::string text() const {
    unsigned low = first % 256;
    return count == 1 ? llvm::formatv("v{0}", low).str()
                      : llvm::formatv("v[{0}:{1}]", low, low + count - 1).str();
  }
};

struct Banks {
  Vgpr dst, src0, src1, src2;

  unsigned mode() const {
    return src0.first / 256 | src1.first / 256 << 2 | src2.first / 256 << 4 | dst.first / 256 << 6;
  }
};

/// Where a statement stands.
struct Scope {
  unsigned slot = 16; ///< The next SGPR for a loop counter or a saved mask.
  unsigned depth = 0;
  bool allLanes = true, inFunction = false;
};

class Generator {
public:
  explicit Generator(uint64_t seed) : random(seed) {
    shape.vgprs = random.pick({16u, 64u, 80u, 128u, 128u, 300u, 1024u});
    shape.sgprs = random.pick({40u, 64u, 106u});
    shape.maxWorkgroupSize = shape.vgprs <= 128 ? 1024 : 128;
    shape.ldsBytes = 144 * 1024;
    shape.buffers = 2;
    dataVgprs = shape.vgprs - (shape.vgprs > 16 && random.oneIn(3) ? 12 : 0);
    expert = random.oneIn(3);
    farApart = random.oneIn(8);
    hasTable = random.oneIn(3);
  }

  std::string run() {
    prologue();
    for (unsigned callee = 0; callee < functionCount; ++callee) {
      block({}, 5);
      call(callee, hasTable && callee == 0);
    }
    epilogue();
    std::string source = kernelSource(std::exchange(text, ""), shape);
    for (unsigned index = 0; index < functionCount; ++index) {
      emit(".p2align 2\n .type f{0},@function\n f{0}:", index);
      block({.slot = 19, .depth = 1, .allLanes = index == 0, .inFunction = true}, 4);
      emit("s_set_pc_i64 s[30:31]\n .size f{0}, . - f{0}", index);
    }
    emit(".p2alignl 7, 0xBF9F0000\n .fill 96, 4, 0xBF9F0000");
    if (hasTable)
      emit(".section .data.rel.ro,\"aw\"\n .p2align 3\n functions: .quad f0, f1, f2");
    emit(".rodata\n .p2align 2\n constants: .long 11, 22, 33, 44");
    return source + text + metadataSource({shape});
  }

private:
  template <typename... Args> void emit(const char *format, Args &&...args) {
    text += llvm::formatv(false, format, std::forward<Args>(args)...).str() + "\n";
  }

  /// `format` names the four registers as {0} to {3}, and further arguments from {4}.
  template <typename... Args> void banked(const Banks &banks, const char *format, Args &&...args) {
    unsigned mode = banks.mode();
    if (mode)
      emit("s_set_vgpr_msb {0}", mode);
    emit(format, banks.dst.text(), banks.src0.text(), banks.src1.text(), banks.src2.text(),
         std::forward<Args>(args)...);
    if (mode)
      emit("s_wait_xcnt 0\n s_set_vgpr_msb {0}", mode << 8);
  }

  /// A memory instruction, with what must come before it under expert scheduling and after it.
  template <typename... Args>
  void memory(const char *waits, const Banks &banks, const char *format, Args &&...args) {
    if (expert)
      emit("s_wait_alu depctr_va_vdst(0)");
    banked(banks, format, std::forward<Args>(args)...);
    if (random.oneIn(2))
      emit("s_add_co_u32 s24, s24, s25");
    emit(waits);
  }

  Vgpr vgpr(unsigned count = 1) {
    // Few enough that statements meet, and with a bank's end among them.
    unsigned room = dataVgprs - firstDataVgpr - count + 1;
    unsigned first = firstDataVgpr + random.below(random.oneIn(2) ? std::min(room, 12u) : room);
    if (dataVgprs > 280 && random.oneIn(6))
      first = 256 - count / 2;
    return {count > 1 ? first & ~1u : first, count};
  }
  unsigned sgpr() { return firstDataSgpr + random.below(shape.sgprs - firstDataSgpr); }
  std::string label() { return ".L" + std::to_string(labels++); }

  void prologue() {
    if (random.oneIn(2))
      emit("s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 1");
    if (expert)
      emit("s_setreg_imm32_b32 hwreg(HW_REG_WAVE_SCHED_MODE, 0, 2), 2");
    emit("s_load_b128 s[4:7], s[0:1], 0\n s_wait_kmcnt 0");
    emit("s_mov_b64 s[0:1], s[4:5]\n s_mov_b64 s[2:3], s[6:7]");
    emit("v_lshlrev_b32 v1, 3, v0\n v_lshlrev_b32 v0, 2, v0");
    for (unsigned number = 4; number < shape.sgprs; ++number)
      emit("s_mov_b32 s{0}, {1}", number, random.below(1ull << 32));
    emit("s_mov_b32 m0, 0\n s_mov_b32 vcc_lo, s24\n s_mov_b32 vcc_hi, s25\n s_cmp_eq_u32 s0, s0");
    for (unsigned number = firstDataVgpr; number < dataVgprs; ++number)
      banked({{number}}, "v_mad_u32_u24 {0}, v0, {4}, s{5}", random.below(1 << 24), sgpr());
  }

  void epilogue() {
    emit("s_cselect_b32 s24, s24, s25");
    unsigned offset = 0;
    auto store = [&](unsigned number) {
      memory("s_wait_storecnt 0", {.src1 = {number}}, "global_store_b32 v0, {2}, s[2:3] offset:{4}",
             128 * offset++);
    };
    for (unsigned number = firstDataVgpr; number < dataVgprs; ++number)
      store(number);
    std::vector<std::string> scalars = {"m0", "vcc_lo", "vcc_hi"};
    // All are live, or nearly: what holds an address of code differs after a rewrite.
    for (unsigned number = 4; number < shape.sgprs; ++number)
      if (number / 2 != 11 && number / 2 != 15)
        scalars.push_back("s" + std::to_string(number));
    for (const std::string &scalar : scalars) {
      emit("v_mov_b32 v2, {0}", scalar);
      store(2);
    }
  }

  void block(Scope scope, unsigned statements) {
    for (unsigned count = statements / 2 + random.below(statements) + 1; count; --count) {
      switch (random.below(16)) {
      case 0:
      case 1: pairedLds(); break;
      case 2: laneAddressedLds(); break;
      case 3: random.oneIn(2) ? clusterLoad() : tensorLoad(); break;
      case 4:
      case 5: conversion(); break;
      case 6:
      case 7: scope.allLanes &&dataVgprs >= 48 ? matrix() : arithmetic(); break;
      case 8: oddity(); break;
      case 9:
      case 10: scope.depth < 3 ? control(scope) : arithmetic(); break;
      case 11:
        scope.inFunction ? arithmetic()
                         : call(scope.allLanes ? 0 : 1 + random.below(functionCount - 1));
        break;
      default: arithmetic();
      }
    }
  }

  void arithmetic() {
    Banks banks{vgpr(), vgpr(), vgpr(), vgpr()};
    switch (random.below(7)) {
    case 0: return banked(banks, "v_xad_u32 {0}, {1}, {2}, {3}");
    case 1: return banked(banks, "v_add3_u32 {0}, {1}, {2}, s{4}", sgpr());
    case 2: return banked(banks, "v_cmp_lt_u32 vcc_lo, {1}, {2}");
    case 3: return banked(banks, "v_cndmask_b32 {0}, {1}, {2}, vcc_lo");
    case 4: return emit("s_add_co_ci_u32 s{0}, s{1}, s{2}", sgpr(), sgpr(), sgpr());
    case 5: return emit("s_cselect_b32 s{0}, s{1}, m0", sgpr(), sgpr());
    default: return emit("s_cmp_lt_u32 s{0}, s{1}", sgpr(), sgpr());
    }
  }

  void pairedLds() {
    unsigned dwords = random.pick({1u, 2u}), first = random.below(4),
             second = (first + 1 + random.below(3)) % 4;
    bool stride64 = random.oneIn(2);
    // The two halves lie at least 256 bytes apart, so that no lanes collide.
    std::string form = llvm::formatv("2addr{0}", stride64 ? "_stride64" : "");
    std::string offsets =
        llvm::formatv("offset0:{0} offset1:{1}", first * 64 + stride64, second * 64);
    Banks banks{vgpr(2 * dwords), {1}, vgpr(dwords), vgpr(dwords)};
    if (random.oneIn(2)) {
      banks.src0 = {banks.dst.first + random.below(2 * dwords)};
      banked({banks.src0}, "v_mov_b32 {0}, v1");
    }
    const char *format =
        random.pick({"ds_load_{4}_b{5} {0}, {1} {6}", "ds_store_{4}_b{5} {1}, {2}, {3} {6}",
                     "ds_storexchg_{4}_rtn_b{5} {0}, {1}, {2}, {3} {6}"});
    memory("s_wait_dscnt 0", banks, format, form, 32 * dwords, offsets);
  }

  void laneAddressedLds() {
    emit("s_mov_b32 m0, {0}", random.pick({0u, 256u, 0x10100u}));
    memory("s_wait_dscnt 0", {.dst = vgpr(), .src1 = vgpr()},
           random.pick({"ds_load_addtid_b32 {0} offset:{4}", "ds_store_addtid_b32 {2} offset:{4}"}),
           256 * random.below(4));
  }

  void clusterLoad() {
    unsigned dwords = random.pick({1u, 2u});
    emit("s_or_b32 m0, s{0}, 1\n s_and_b32 m0, m0, 0xffff", sgpr());
    memory("s_wait_loadcnt 0", {vgpr(dwords)}, "cluster_load_b{4} {0}, v1, s[0:1] offset:{5}",
           32 * dwords, 8 * random.below(256));
  }

  /// One row of 64 dwords.
  void tensorLoad() {
    emit("s_mov_b32 s4, 1\n s_mov_b32 s5, {0}\n s_mov_b32 s6, s0\n s_or_b32 s7, s1, 0x80000000",
         256 * random.below(4));
    emit("s_and_b32 s8, s{0}, 0xffff\n s_or_b32 s8, s8, 0x20001", sgpr());
    emit("s_mov_b32 s9, 64 << 16\n s_mov_b32 s10, 1 << 16\n s_mov_b32 s11, 64 << 16");
    emit("s_mov_b32 s12, 1\n s_mov_b32 s13, 64\n s_mov_b64 s[14:15], 0");
    emit("tensor_load_to_lds s[4:7], s[8:15]\n s_wait_tensorcnt 0");
  }

  void conversion() {
    Banks banks{vgpr(), vgpr(), vgpr()};
    if (random.oneIn(2)) // Into the range that E5M3 can tell apart.
      banked({banks.src0, banks.src0}, "v_and_or_b32 {0}, {1}, 0x8fffffff, 0.5");
    std::string source = banks.src0.text();
    if (random.oneIn(3))
      source = random.pick<std::string>({"s" + std::to_string(sgpr()), "1.0", "0x3f880001"});
    switch (random.below(4)) {
    case 3:
      return banked(
          banks,
          "v_cvt_pk_fp8_f32_e64_dpp {0}, {1}, {2} clamp row_shr:1 row_mask:0xf bank_mask:0xb");
    case 0:
      banked(banks, "v_cvt_f32_fp8 {0}, {4} byte_sel:{5} clamp", source, random.below(4));
      return banked({banks.dst, banks.dst},
                    "v_max_num_f32 {0}, {1}, 0"); // No NaN has a set payload.
    case 1:
      return banked(banks, "v_cvt_pk_fp8_f32 {0}, {4}, {5}{2} op_sel:[0,0,{6}] clamp", source,
                    random.pick({"", "-"}), random.below(2));
    default:
      return banked(banks, "v_cvt_sr_fp8_f32 {0}, {4}, {2} byte_sel:{5} clamp", source,
                    random.below(4));
    }
  }

  void matrix() {
    struct Form {
      const char *format;
      unsigned d, a, b;
    };
    Form form = random.pick<Form>({
        {"v_wmma_f32_16x16x128_fp8_bf8 {0}, {1}, {2}, {4}", 8, 16, 16},
        {"v_wmma_f16_16x16x128_bf8_fp8 {0}, {1}, {2}, {4}", 4, 16, 16},
        {"v_wmma_f32_16x16x64_fp8_fp8 {0}, {1}, {2}, {4}", 8, 8, 8},
        {"v_wmma_f32_16x16x128_f8f6f4 {0}, {1}, {2}, {4} matrix_b_fmt:MATRIX_FMT_FP4", 8, 16, 8},
        {"v_wmma_f32_32x16x128_f4 {0}, {1}, {2}, {4}", 16, 16, 8},
        {"v_wmma_scale_f32_32x16x128_f4 {0}, {1}, {2}, {4}, v2, v3", 16, 16, 8},
    });
    Banks banks{vgpr(form.d), vgpr(form.a), vgpr(form.b), vgpr(form.d)};
    if (random.oneIn(2))
      banks.src2 = banks.dst;
    // Without these bits no element is a NaN, in any format.
    for (Vgpr operand : {banks.src0, banks.src1, banks.src2})
      for (unsigned number = operand.first; number < operand.first + operand.count; ++number)
        banked({{number}, {}, {number}}, "v_and_b32 {0}, 0xbfbfbfbf, {2}");
    if (StringRef(form.format).contains("scale"))
      for (unsigned scale : {2, 3})
        emit("v_and_b32 v{0}, 0x03030303, v{0}\n v_or_b32 v{0}, 0x38383838, v{0}", scale);
    banked(banks, form.format, random.oneIn(4) ? random.pick({"0", "1.0"}) : banks.src2.text());
    emit(".rept {0}\n v_nop\n .endr", form.a == 8 ? 2 : 5); // Enough for B0.
    banked({vgpr(), {banks.dst.first}, {banks.dst.first + form.d - 1}}, "v_xor_b32 {0}, {1}, {2}");
  }

  /// A register that nothing reads is still not free while a load into it is pending.
  void abandonedLoad() {
    if (dataVgprs == shape.vgprs)
      return;
    memory("s_wait_xcnt 0", {{dataVgprs, 4}}, "global_load_b128 {0}, v1, s[0:1]");
  }

  /// The long branch that Tensile writes.
  void branchThroughTemporary() {
    emit(R"(s_get_pc_i64 s[22:23]
      {0}_from: s_add_co_i32 s26, {0} - {0}_from - 4, 4
      s_add_co_u32 s22, s22, s26
      s_add_co_ci_u32 s23, s23, 0
      s_set_pc_i64 s[22:23]
      s_trap 2
      {0}: s_mov_b32 s26, s27
      s_cmp_lt_u32 s24, s25)",
         label());
  }

  void oddity() {
    switch (random.below(8)) {
    case 4: return branchThroughTemporary();
    case 5:
    case 6: return abandonedLoad();
    case 0:
      return emit("s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 23, 1), {0}\n s_nop 0",
                  random.below(2));
    case 1:
      return banked({vgpr(2), {}, vgpr(2)}, "v_add_nc_u64 {0}, src_flat_scratch_base_lo, {2}");
    case 2:
      emit(expert ? "s_wait_alu depctr_va_vdst(0)\n s_clause 1" : "s_clause 1");
      emit("global_load_b32 v4, v0, s[0:1]\n global_load_b32 v5, v0, s[0:1] offset:128");
      return emit("s_wait_loadcnt 0");
    case 3:
      address("constants");
      return emit("s_load_b32 s{0}, s[22:23], {1}\n s_wait_kmcnt 0", sgpr(), 4 * random.below(4));
    default: return emit("s_add_pc_i64 4\n s_trap 2");
    }
  }

  void address(const std::string &symbol) {
    emit("s_get_pc_i64 s[22:23]");
    if (random.oneIn(2))
      return emit("s_add_nc_u64 s[22:23], s[22:23], {0}@rel64 + 4", symbol);
    emit("s_add_co_u32 s22, s22, {0}@rel32@lo + 4\n s_add_co_ci_u32 s23, s23, {0}@rel32@hi + 12",
         symbol);
    emit("s_cmp_lt_u32 s24, s25"); // The carry depends on where the code is.
  }

  void call(unsigned callee, bool throughTable = false) {
    unsigned how = throughTable ? 2 : random.pick({0, 1 + hasTable});
    if (how == 0 && !farApart)
      return emit("s_call_i64 s[30:31], f{0}", callee);
    address(how == 2 ? "functions" : "f" + std::to_string(callee));
    if (how == 2)
      emit("s_load_b64 s[30:31], s[22:23], {0}\n s_wait_kmcnt 0\n s_mov_b64 s[22:23], s[30:31]",
           8 * callee);
    emit("s_swap_pc_i64 s[30:31], s[22:23]");
  }

  void control(Scope scope) {
    Scope inner{scope.slot + 1, scope.depth + 1, scope.allLanes, scope.inFunction};
    std::string target = label();
    switch (random.below(3)) {
    case 0:
      emit("s_mov_b32 s{0}, {1}\n {2}:", scope.slot, 2 + random.below(2), target);
      block(inner, 4);
      return emit("s_sub_co_u32 s{0}, s{0}, 1\n s_cmp_lg_u32 s{0}, 0\n s_cbranch_scc1 {1}",
                  scope.slot, target);
    case 1:
      emit("s_and_saveexec_b32 s{0}, vcc_lo", scope.slot);
      if (random.oneIn(2))
        emit("s_cbranch_execz {0}", target);
      inner.allLanes = false;
      block(inner, 4);
      return emit("{0}: s_mov_b32 exec_lo, s{1}", target, scope.slot);
    default:
      emit("{0}_from: s_cbranch_scc1 {0}", target);
      block(inner, 4);
      // The branch just reaches, so that anything added between needs a longer form.
      if (farApart && scope.depth == 0 && !std::exchange(stretched, true))
        emit(".fill (131064 - (. - {0}_from)) / 4, 4, {1}", target, addOneToS24);
      return emit("{0}:", target);
    }
  }

  Random random;
  KernelShape shape;
  unsigned dataVgprs = 0, labels = 0;
  bool expert = false, farApart = false, hasTable = false, stretched = false;
  std::string text;
};

} // namespace

std::string generateKernel(uint64_t seed) { return Generator(seed).run(); }

Emulation runGenerated(Bytes object, emulator::Machine machine) {
  Random random(1);
  ByteVector input(inputBytes);
  for (uint8_t &byte : input)
    byte = random.below(256);
  constexpr uint64_t mostSteps = 500'000;
  return emulate(object, {input, ByteVector(outputBytes)},
                 {.machine = machine, .maxSteps = mostSteps});
}

} // namespace restep::testing
