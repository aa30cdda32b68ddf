// What lanes and waves share. The host reads the other item's input instead.
#include "prelude.h"

#define OF_LANE(number) all[item / 32 * 32 + (number) % 32].a
#define DPP(control, rows, bound, reference)                                                       \
  PUT((u32)EITHER(update_dpp(in.b, in.a, control, rows, 15, bound), reference))

#ifdef __AMDGPU__
#define SHARED static __attribute__((address_space(3), loader_uninitialized))
SHARED u32 words[2 * items], total, highest;
SHARED u64 pairs[items], mask;
SHARED i16 shorts[items];
SHARED float count;
static u32 arrivals;
static i64 lowest;

static void synchronise(void) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
#endif

static u32 ballot(const Input *all, u32 item) {
  u32 bits = 0;
  for (u32 lane = 0; lane < 32; ++lane)
    bits |= (OF_LANE(lane) & 1) << lane;
  return bits;
}

static Result *exchangeInWave(const Input *all, u32 item, Input in, Result *out) {
  u32 lane = item % 32, row = lane & 16, column = lane & 15;
  PUT(EITHER(mbcnt_lo(~0u, 0), lane));
  PUT(EITHER(ballot_w32(in.a & 1), ballot(all, item)));
  PUT((u32)EITHER(readlane(in.a, 19), OF_LANE(19)));
  PUT((u32)EITHER(readfirstlane(in.a), OF_LANE(0)));
  PUT((u32)EITHER(ds_bpermute(in.b * 4, in.a), OF_LANE(in.b)));
  PUT((u32)EITHER(ds_permute((lane + 3) * 4, in.a), OF_LANE(lane - 3)));
  PUT((u32)EITHER(ds_swizzle(in.a, 5 << 10 | 31), OF_LANE(lane ^ 5)));
  PUT((u32)EITHER(ds_swizzle(in.a, 0x801B), OF_LANE(lane ^ 3)));
  PUT((u32)EITHER(permlane16(0, in.a, 0x89ABCDEF, 0x01234567, 0, 0), OF_LANE(lane ^ 15)));
  PUT((u32)EITHER(permlanex16(0, in.a, 0x76543210, 0xFEDCBA98, 0, 0), OF_LANE(lane ^ 16)));
  PUT((u32)EITHER(permlane16_var(0, in.a, in.b, 0, 0), OF_LANE(row + in.b % 16)));
  PUT((u32)EITHER(permlane_xor(in.a, 9, 16), OF_LANE(lane ^ 9)));
  PUT((u32)EITHER(permlane_bcast(in.a, 2, 8), OF_LANE(lane / 8 * 8 + 2)));
  PUT((u32)EITHER(permlane_up(in.a, 3, 8), OF_LANE(lane % 8 < 3 ? lane : lane - 3)));
  PUT((u32)EITHER(mov_dpp8(in.a, 076543201), OF_LANE(lane % 8 < 2 ? lane ^ 1 : lane)));
  DPP(0x4E, 15, 0, OF_LANE(lane ^ 2));
  DPP(0x103, 15, 0, column < 13 ? OF_LANE(lane + 3) : in.b);
  DPP(0x112, 15, 1, column >= 2 ? OF_LANE(lane - 2) : 0);
  DPP(0x125, 2, 0, row ? OF_LANE(row + (column - 5) % 16) : in.b);
  DPP(0x140, 15, 0, OF_LANE(row + 15 - column));
  DPP(0x157, 15, 0, OF_LANE(row + 7));
  PUT(in.c + EITHER(update_dpp(0, in.a, 0x161, 15, 15, 1), OF_LANE(lane ^ 1)));
  return out;
}

static void compute(const Input *all, u32 item, Input in, Result *out) {
  out = exchangeInWave(all, item, in, out);
  u32 other = in.c % items;
#ifdef __AMDGPU__
  words[item] = in.a, words[item + items] = in.b, pairs[item] = in.x, shorts[item] = in.c;
  total = highest = mask = count = 0;
  synchronise();
  __atomic_fetch_add(&total, in.a, __ATOMIC_RELAXED);
  __atomic_fetch_max(&highest, in.b >> 3, __ATOMIC_RELAXED);
  __atomic_fetch_xor(&mask, in.x, __ATOMIC_RELAXED);
  __atomic_fetch_add(&count, (float)(in.a % 8), __ATOMIC_RELAXED);
  __atomic_fetch_min(&lowest, in.y, __ATOMIC_RELAXED);
  for (u32 seen = 0; !__atomic_compare_exchange_n(&arrivals, &seen, seen + 1, 0, __ATOMIC_RELAXED,
                                                  __ATOMIC_RELAXED);) {
  }
  synchronise();
  u64 seen[] = {words[other] - words[other + items], pairs[other], shorts[other]};
#else
  u32 total = 0, highest = 0, arrivals = items;
  u64 mask = 0, seen[] = {all[other].a - all[other].b, all[other].x, (i16)all[other].c};
  i64 lowest = 0;
  float count = 0;
  for (const Input *each = all; each < all + items; ++each) {
    total += each->a, mask ^= each->x, count += each->a % 8;
    highest = MAX(highest, each->b >> 3), lowest = MIN(lowest, (i64)each->y);
  }
#endif
  for (u32 index = 0; index < 3; ++index)
    PUT(seen[index]);
  PUT((u32)total);
  PUT((u32)highest);
  PUT((u64)mask);
  PUT((float)count);
  PUT(lowest);
  PUT(arrivals);
}
