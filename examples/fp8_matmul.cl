// One wave multiplies a 16x128 matrix of FP8 by a 128x16 one, with an instruction that A0 lacks.
// `a` holds the rows of the first and `b` the columns of the second. `c` gets the product's rows.
kernel void fp8_matmul(global const int16 *a, global const int16 *b, global float *c) {
  uint lane = __builtin_amdgcn_workitem_id_x(), line = lane % 16, part = lane / 16;
  float8 sums = __builtin_amdgcn_wmma_f32_16x16x128_fp8_fp8(a[2 * line + part], b[2 * line + part], 0,
                                                            (float8)0, false, false);
  for (uint row = 0; row < 8; ++row)
    c[(8 * part + row) * 16 + line] = sums[row];
}
