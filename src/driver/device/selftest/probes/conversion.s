// Probes of the FP8 conversions. Several probes share a kernel, and differ in their inputs.
.include "probe.inc"

.ifdef e5m3_unpack
  begin
  .irp i, 0,1,2,3
    .irp byte, 0,1,2,3
      v_cvt_f32_fp8 v[8+4*\i+\byte], v[32+\i] byte_sel:\byte clamp
    .endr
  .endr
  finish
.endif

// Each of four results gets the bytes of four inputs.
.macro pack_inputs
  .irp i, 0,1,2,3
    v_cvt_pk_fp8_f32 v[8+\i], v[32+4*\i], v[33+4*\i] clamp
    v_cvt_pk_fp8_f32 v[8+\i], v[34+4*\i], v[35+4*\i] op_sel:[0,0,1] clamp
  .endr
.endm

.ifdef e5m3_pack
  begin
  pack_inputs
  finish
.endif

.ifdef e5m3_pack_saturating
  begin saturate=1
  pack_inputs
  finish
.endif

// The same, with the next 16 inputs as the seeds.
.ifdef e5m3_sr
  begin
  .irp i, 0,1,2,3
    .irp byte, 0,1,2,3
      v_cvt_sr_fp8_f32 v[8+\i], v[32+4*\i+\byte], v[48+4*\i+\byte] byte_sel:\byte clamp
    .endr
  .endr
  finish
.endif

.ifdef fp8_from_f16
  begin
  .irp i, 0,1,2,3
    v_cvt_pk_fp8_f16 v[8+\i], v[32+\i] clamp
    v_and_b32 v[8+\i], 0xffff, v[8+\i]
  .endr
  finish
.endif

// Every scale is 2, since public sources do not say clearly which one a lane takes.
.ifdef cvt_scale_block16
  begin
  v_mov_b32 v3, 0x80808080
  v_cvt_scale_pk8_f32_fp8 v[8:15], v[32:33], v3 scale_sel:8
  finish
.endif
