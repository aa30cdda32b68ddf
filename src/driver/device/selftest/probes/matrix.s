// Probes of the WMMA rules. A starts at v32, B at v48 and C at v64. The scales of A and B are at
// v80 and v82. Where timing is in question, the gap is the one that B0 needs.
.include "probe.inc"

.macro k64 d, c
  v_wmma_f32_16x16x64_fp8_fp8 v[\d:\d+7], v[32:39], v[48:55], v[\c:\c+7]
.endm

.macro scaled d, c
  v_wmma_scale_f32_16x16x128_f8f6f4 v[\d:\d+7], v[32:47], v[48:63], v[\c:\c+7], v80, v82
.endm

// The last register of a result is written last, so it is read first.
.macro copy_result
  .irp i, 7,6,5,4,3,2,1,0
    v_mov_b32 v[8+\i], v[24+\i]
  .endr
.endm

// Passes v[24:31] through LDS, where v3 points.
.macro store_result
  ds_store_b128 v3, v[28:31] offset:16
  ds_store_b128 v3, v[24:27]
.endm
.macro load_result d
  ds_load_b128 v[\d:\d+3], v3
  ds_load_b128 v[\d+4:\d+7], v3 offset:16
.endm

// LLVM cannot write a prefix whose unused field is 0. Its scales are v80 and v82.
.ifdef wmma_scale_src2
  begin
  .long 0xCC350000, 0x0002A550
  v_wmma_f32_16x16x128_f8f6f4 v[8:15], v[32:47], v[48:63], v[64:71]
  finish
.endif

.ifdef wmma_scale_wrap
  begin
  v_wmma_f32_16x16x128_f8f6f4 v[8:15], v[32:47], v[48:63], v[64:71]
  finish
.endif

.ifdef wmma_k128_f32
  begin
  v_wmma_f32_16x16x128_fp8_bf8 v[8:15], v[32:47], v[48:63], v[64:71]
  finish
.endif

.ifdef wmma_k128_f16
  begin
  v_wmma_f16_16x16x128_fp8_bf8 v[8:11], v[32:47], v[48:63], v[64:67]
  finish
.endif

// The inputs make every sum round, so only the hardware knows the bits. The results are those in
// which the instruction and its replacement differ.
.ifdef wmma_k128_bits
  begin
  v_wmma_f32_16x16x128_fp8_fp8 v[8:15], v[32:47], v[48:63], v[64:71]
  v_wmma_f16_16x16x128_fp8_fp8 v[16:19], v[32:47], v[48:63], 0
  v_wmma_scale_f32_16x16x128_f8f6f4 v[24:31], v[32:47], v[48:63], v[64:71], 0, 0
  v_wmma_scale_f32_16x16x128_f8f6f4 v[96:103], v[32:47], v[48:63], 0, 0, 0
  nops 9
  .irp i, 0,1,2,3,4,5,6,7
    v_xor_b32 v[8+\i], v[8+\i], v[24+\i]
  .endr
  .irp i, 0,1,2,3
    v_cvt_pk_f16_f32 v3, v[96+2*\i], v[97+2*\i]
    v_xor_b32 v[16+\i], v[16+\i], v3
  .endr
  finish
.endif

.ifdef wmma_m32
  begin
  v_wmma_scale_f32_32x16x128_f4 v[8:23], v[32:47], v[48:55], v[64:79], v80, v82
  finish
.endif

.ifdef wmma_m32_scale_row
  begin
  v_wmma_scale_f32_32x16x128_f4 v[8:23], v[32:47], v[48:55], v[64:79], v80, v82 matrix_a_scale:MATRIX_SCALE_ROW1
  finish
.endif

.ifdef wmma_scale16
  begin
  v_wmma_scale16_f32_16x16x128_f8f6f4 v[8:15], v[32:47], v[48:63], v[64:71], v[80:81], v[82:83]
  finish
.endif

.ifdef wmma_spacing_result
  begin
  k64 24, 64
  nops 1
  copy_result
  finish
.endif

.ifdef wmma_spacing_input
  begin
  scaled 8, 64
  nops 4
  v_mov_b32 v47, 0
  v_mov_b32 v63, 0
  finish
.endif

.ifdef wmma_spacing_accumulator
  begin
  scaled 8, 64
  nops 4
  v_mov_b32 v71, 0
  finish
.endif

.ifdef wmma_spacing_after_wait
  begin
  k64 24, 64
  s_wait_alu depctr_va_vdst(0)
  nops 1
  copy_result
  finish
.endif

// A compiler needs no wait after this many other vector instructions.
.ifdef wmma_completion
  begin lds=2048
  v_lshlrev_b32 v3, 6, v0
  scheduling 2
  scaled 24, 64
  .rept 16
    v_mov_b32 v4, 0
  .endr
  store_result
  scheduling 0
  load_result 8
  finish
.endif

// The first wait leaves the second WMMA running.
.ifdef wmma_completion_counted
  begin lds=2048
  v_lshlrev_b32 v3, 6, v0
  scheduling 2
  k64 24, 64
  k64 8, 64
  s_wait_alu depctr_va_vdst(1)
  store_result
  scheduling 0
  load_result 16
  s_wait_dscnt 0
  nops 9
  .irp i, 0,1,2,3,4,5,6,7
    v_xor_b32 v[16+\i], v[16+\i], v[8+\i]
  .endr
  finish
.endif

.ifdef wmma_accumulation
  begin
  scheduling 2
  scaled 8, 64
  .rept 3
    scaled 8, 8
  .endr
  scheduling 0
  finish
.endif

// The loads bring zeros.
.ifdef wmma_load_over_input
  begin lds=2048
  v_lshlrev_b32 v3, 6, v0
  ds_store_b128 v3, v[8:11]
  scheduling 2
  scaled 8, 64
  ds_load_b128 v[44:47], v3
  ds_load_b128 v[60:63], v3
  scheduling 0
  finish
.endif

// A halt of 0 is a site, and does not stop the wave.
.ifdef sethalt
  begin
  s_sethalt 0
  scaled 8, 64
  finish
.endif
