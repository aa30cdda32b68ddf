// OpenCL's work-item functions and barriers, for a machine without ROCm's device libraries.
//
// Hardly any kernel does without them, and many need nothing else. The sizes come from the HSA
// dispatch packet, and the offsets from the hidden arguments of code object version 5 and later.
#pragma once

#include "support/bytes.h"

namespace restep::toolchain {

/// Parts of their mangled names, by which bitcode shows that it calls them.
inline constexpr StringRef workItemSymbols[] = {"get_global_",    "get_local_",   "get_group_id",
                                                "get_num_groups", "get_work_dim", "7barrier",
                                                "mem_fence"};

inline constexpr StringRef workItemSource = R"(
#define BUILTIN __attribute__((overloadable, always_inline))
#define PACKET(type, offset) \
  ((constant type *)((constant char *)__builtin_amdgcn_dispatch_ptr() + offset))
#define BY_DIMENSION(name) \
  (d == 0 ? name##_x() : d == 1 ? name##_y() : d == 2 ? name##_z() : 0)

static uint full_group(uint d) { return d < 3 ? PACKET(ushort, 4)[d] : 1; }

BUILTIN uint get_work_dim(void) { return *PACKET(ushort, 2) & 3; }
BUILTIN size_t get_local_id(uint d) { return BY_DIMENSION(__builtin_amdgcn_workitem_id); }
BUILTIN size_t get_group_id(uint d) { return BY_DIMENSION(__builtin_amdgcn_workgroup_id); }
BUILTIN size_t get_global_size(uint d) { return d < 3 ? PACKET(uint, 12)[d] : 1; }
BUILTIN size_t get_global_offset(uint d) {
  return d < 3 ? ((constant ulong *)__builtin_amdgcn_implicitarg_ptr())[5 + d] : 0;
}
BUILTIN size_t get_global_id(uint d) {
  return get_group_id(d) * full_group(d) + get_local_id(d) + get_global_offset(d);
}
BUILTIN size_t get_num_groups(uint d) { return ((uint)get_global_size(d) - 1) / full_group(d) + 1; }
BUILTIN size_t get_local_size(uint d) {
  uint left = get_global_size(d) - get_group_id(d) * full_group(d);
  return left < full_group(d) ? left : full_group(d);
}

BUILTIN void mem_fence(uint flags) { __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "workgroup"); }
BUILTIN void read_mem_fence(uint flags) { __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup"); }
BUILTIN void write_mem_fence(uint flags) { __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup"); }
BUILTIN void barrier(uint flags) {
  write_mem_fence(flags);
  __builtin_amdgcn_s_barrier();
  read_mem_fence(flags);
}
)";

} // namespace restep::toolchain
