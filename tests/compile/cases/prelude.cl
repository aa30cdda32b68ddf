// What the test kernels share. Each lane draws a ticket in place of reading its ids, so that only
// the array pass asks for them.

#ifndef GROUP
#define GROUP reqd_work_group_size(64, 1, 1)
#endif

#define NOINLINE static __attribute__((noinline))
#define ROLLED _Pragma("nounroll")

// `seed` differs in each lane, and `n` is the same in all.
#ifdef __AMDGPU__
#define KERNEL(name)                                                                               \
  static inline __attribute__((always_inline)) uint name##_lane(uint seed, uint n);                \
  kernel __attribute__((GROUP)) void name(global uint *out, global uint *tickets, uint n) {        \
    uint lane = __atomic_fetch_add(tickets, 1, __ATOMIC_RELAXED);                                  \
    out[lane] = name##_lane(lane * 2654435761u + 1, n);                                            \
  }                                                                                                \
  static inline __attribute__((always_inline)) uint name##_lane(uint seed, uint n)
// Other waves run here, and overwrite whatever they share with this one by mistake.
#define MEET __builtin_amdgcn_s_barrier()
#else
// On the host, a kernel is the work of one lane.
#define KERNEL(name) uint name(uint seed, uint n)
#define MEET
#endif

#define NEXT ((seed = seed * 1664525u + 1013904223u) >> 8)

#define FILL(a, size)                                                                              \
  for (uint i = 0; i < (size); ++i)                                                                \
    (a)[i] = seed + i;
#define UPDATE(a, size)                                                                            \
  MEET;                                                                                            \
  ROLLED for (uint i = 0; i < n; ++i) {                                                            \
    uint from = NEXT % (size), to = NEXT % (size);                                                 \
    (a)[to] = (a)[from] * 3 + i;                                                                   \
  }
