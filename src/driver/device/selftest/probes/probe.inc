// What every probe starts and ends with. A probe is a kernel of one wave:
//
//   v[32:95]   the lane's 64 inputs, from the first buffer; every wave gets the same
//   v[8:23]    its 16 results, which start as zero and go to the wave's part of the second buffer
//   v0, v1     the lane, and the offset of its inputs from s[4:5]
//   v2         the offset of its results from s[6:7]
//   s2         the workgroup
//
// The other registers up to v111 and s31 are free. Each `.ifdef` in a .s file is one probe's
// kernel, which the build assembles into an object of its own.

// What gfx12.5 wants as a wave's first vector instructions, on either stepping.
.macro prologue
  s_mov_b64 s[64:65], 0
  v_nop
  global_prefetch_b8 v0, s[64:65] scope:SCOPE_SE
  s_wait_xcnt 0
.endm

// `first` is a macro with the kernel's first instructions. `cluster` is its size in workgroups.
.macro begin lds=0, scratch=0, cluster=1, saturate=0, first=prologue
  .set ldsBytes, \lds
  .set scratchBytes, \scratch
  .set saturates, \saturate
  .text
  .globl probe
  .protected probe
  .p2align 8
  .type probe,@function
probe:
  \first
  s_load_b128 s[4:7], s[0:1], 0
  s_wait_kmcnt 0
  s_mov_b32 s2, ttmp9
  .if \cluster > 1
    // As LLVM does it: ttmp9 counts clusters if the wave says that it is in one.
    s_mul_i32 s8, ttmp9, \cluster
    s_and_b32 s3, ttmp6, 15
    s_add_co_u32 s8, s8, s3
    s_getreg_b32 s3, hwreg(HW_REG_IB_STS2, 6, 4)
    s_cmp_eq_u32 s3, 0
    s_cselect_b32 s2, s2, s8
  .endif
  v_and_b32 v0, 31, v0
  v_lshlrev_b32 v1, 8, v0
  v_lshl_add_u32 v2, s2, 5, v0
  v_lshlrev_b32 v2, 6, v2
  .irp i, 0,4,8,12,16,20,24,28,32,36,40,44,48,52,56,60
    global_load_b128 v[32+\i:35+\i], v1, s[4:5] offset:4*\i
  .endr
  s_wait_loadcnt 0
  .irp i, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15
    v_mov_b32 v[8+\i], 0
  .endr
.endm

.macro finish tag=A0
  s_wait_idle
  .irp i, 0,4,8,12
    global_store_b128 v2, v[8+\i:11+\i], s[6:7] offset:4*\i
  .endr
  s_wait_storecnt 0
  s_endpgm
  .size probe, . - probe
  // Instructions are fetched ahead.
  .p2alignl 7, 0xBF9F0000
  .fill 96, 4, 0xBF9F0000

  .rodata
  .p2align 6
  .amdhsa_kernel probe
    .amdhsa_next_free_vgpr 112
    .amdhsa_next_free_sgpr 66
    .amdhsa_group_segment_fixed_size ldsBytes
    .amdhsa_private_segment_fixed_size scratchBytes
    .amdhsa_enable_private_segment (scratchBytes > 0) & 1
    .amdhsa_fp16_overflow saturates
    .amdhsa_float_denorm_mode_32 3
    .amdhsa_kernarg_size 16
    .amdhsa_user_sgpr_kernarg_segment_ptr 1
    .amdhsa_wavefront_size32 1
  .end_amdhsa_kernel
  .altmacro
  metadata %ldsBytes, %scratchBytes, \tag
  .noaltmacro
.endm

.macro metadata lds, scratch, tag
.amdgpu_metadata
amdhsa.version: [1, 2]
amdhsa.kernels:
  - .name: probe
    .symbol: probe.kd
    .gfx1250_revision: \tag
    .vgpr_count: 112
    .sgpr_count: 68
    .group_segment_fixed_size: \lds
    .private_segment_fixed_size: \scratch
    .max_flat_workgroup_size: 32
    .wavefront_size: 32
    .kernarg_segment_size: 16
    .kernarg_segment_align: 8
    .args:
      - {.offset: 0, .size: 8, .value_kind: global_buffer, .address_space: global}
      - {.offset: 8, .size: 8, .value_kind: global_buffer, .address_space: global}
.end_amdgpu_metadata
.endm

.macro nops count
  .rept \count
    v_nop
  .endr
.endm

.macro cluster_barrier
  s_barrier_signal -3
  s_barrier_wait -3
.endm

// Mode 2 turns off the interlocks between vector and memory instructions.
.macro scheduling mode
  s_wait_idle
  s_wait_alu depctr_va_vdst(0) depctr_vm_vsrc(0)
  s_setreg_imm32_b32 hwreg(26, 0, 2), \mode
.endm
