// Averages each of 64 values with its two neighbours, through LDS. The compiler merges the reads
// into a two-address load, which A0 can get wrong.
kernel void blur(global const float *in, global float *out, local float *row) {
  uint i = __builtin_amdgcn_workitem_id_x();
  row[i + 1] = in[i];
  if (i < 2)
    row[65 * i] = 0;
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
  out[i] = (row[i] + 2 * row[i + 1] + row[i + 2]) / 4;
}
