// More live values than one bank of VGPRs holds, with barriers among their updates.

#include "prelude.cl"

KERNEL(k) {
  uint a[300];
#pragma unroll
  for (uint i = 0; i < 300; ++i)
    a[i] = seed * (2 * i + 3);
  ROLLED for (uint round = 0; round < n; ++round) {
#pragma unroll
    for (uint i = 0; i < 300; ++i) {
      a[i] += a[(i + 131) % 300] ^ round;
      if (i % 7 == 0)
        MEET;
    }
  }
#pragma unroll
  for (uint i = 0; i < 300; ++i)
    seed = seed * 3 + a[i];
  return seed;
}
