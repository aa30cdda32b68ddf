// Three small objects for the tests of front ends, which care only about the kind of verdict.
#pragma once

#include "harness/toolchain.h"

namespace restep::testing {

/// The kernel `k` writes `2 * lane + 7 + bias` to its buffer, through an LDS access that A0 gets
/// wrong.
inline ByteVector sampleToRewrite(unsigned bias = 0) {
  return assembleKernel(R"(
    s_load_b64 s[2:3], s[0:1], 0
    v_and_b32 v0, 31, v0
    v_mul_u32_u24 v1, 12, v0
    v_add_nc_u32 v2, )" + std::to_string(7 + bias) +
                            R"(, v0
    ds_store_b32 v1, v0 offset:4
    ds_store_b32 v1, v2 offset:8
    s_wait_dscnt 0
    ds_load_2addr_b32 v[4:5], v1 offset0:1 offset1:2
    s_wait_dscnt 0
    v_add_nc_u32 v4, v4, v5
    v_lshlrev_b32 v3, 2, v0
    s_wait_kmcnt 0
    global_store_b32 v3, v4, s[2:3]
  )",
                        {.ldsBytes = 512, .buffers = 1});
}

/// The kernel `k` leaves its buffer alone.
inline ByteVector sampleAlreadySafe() { return assembleKernel("s_mov_b32 s4, 1", {.buffers = 1}); }

/// It branches on who reached the cluster's barrier first, which A0 cannot tell.
inline ByteVector sampleToRefuse() {
  return assembleKernel(R"(
    s_barrier_signal_isfirst -3
    s_wait_kmcnt 0
    s_cselect_b32 s4, 1, 2
    s_barrier_wait -3
  )",
                        {.buffers = 1});
}

/// Its f16 WMMA needs eight more VGPRs, and all 128 are live. One more would cost a wave, and a
/// workgroup of 1,024 would no longer launch.
inline ByteVector sampleWithoutFreeRegisters(unsigned maxWorkgroupSize) {
  return assembleKernel(R"(
    s_load_b64 s[2:3], s[0:1], 0
    s_wait_kmcnt 0
    v_wmma_f16_16x16x128_fp8_fp8 v[4:7], v[8:23], v[24:39], v[4:7]
    .set first, 0
    .rept 32
      global_store_b128 v0, v[first:first+3], s[2:3]
      .set first, first + 4
    .endr
  )",
                        {.vgprs = 128, .maxWorkgroupSize = maxWorkgroupSize, .buffers = 1});
}

/// `object`, with another processor's number in its ELF flags.
inline ByteVector relabelled(ByteVector object, uint8_t machine) {
  object.at(48) = machine;
  return object;
}

} // namespace restep::testing
