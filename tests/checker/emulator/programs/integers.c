#include "prelude.h"

#define OPERATIONS(T, U, a, b, c)                                                                  \
  PUT((T)((T)a + (T)b));                                                                           \
  PUT((T)((T)a - (T)b));                                                                           \
  PUT((T)((U)a * (U)b));                                                                           \
  PUT((T)((U)a * (U)b + (U)c));                                                                    \
  PUT((T)((T)a / (T)((b & 0x3F3F3F3F3F3F3F3F) | 1)));                                              \
  PUT((T)((T)a % (T)((c & 0x3F3F3F3F3F3F3F3F) | 1)));                                              \
  PUT((T)((U)a << (b & (8 * sizeof(T) - 1))));                                                     \
  PUT((T)((T)a >> (b & (8 * sizeof(T) - 1))));                                                     \
  PUT(((T)a < (T)b) + 2 * ((T)a >= (T)c) + 4 * ((T)b == (T)c) + 8 * ((T)c > (T) - 5));             \
  PUT((T)a <= (T)b ? (T)c : (T)~a);                                                                \
  PUT(MIN((T)a, (T)b));                                                                            \
  PUT(MAX((T)MAX((T)a, (T)b), (T)c));                                                              \
  PUT(MIN((T)MAX((T)a, (T)c), (T)b));                                                              \
  PUT(MIN((T)MAX((T)c, (T)3), (T)100));                                                            \
  PUT((T)__builtin_elementwise_add_sat((T)a, (T)b));                                               \
  PUT((T)__builtin_elementwise_sub_sat((T)a, (T)b));                                               \
  {                                                                                                \
    T result;                                                                                      \
    PUT(__builtin_add_overflow((T)a, (T)c, &result));                                              \
    PUT(__builtin_sub_overflow((T)a, (T)c, &result));                                              \
    PUT(__builtin_mul_overflow((T)a, (T)c, &result));                                              \
  }

static void compute(const Input *all, u32 item, Input in, Result *out) {
  OPERATIONS(u8, u32, in.a, in.b, in.c)
  OPERATIONS(i8, u32, in.a, in.b, in.c)
  OPERATIONS(u16, u32, in.a, in.b, in.c)
  OPERATIONS(i16, u32, in.a, in.b, in.c)
  OPERATIONS(u32, u32, in.a, in.b, in.c)
  OPERATIONS(i32, u32, in.a, in.b, in.c)
  OPERATIONS(u64, u64, in.x, in.y, in.z)
  OPERATIONS(i64, u64, in.x, in.y, in.z)

  PUT((u64)in.a * in.b + in.x);
  PUT((i64)(i32)in.a * (i32)in.b + in.x);
  PUT((u32)((u64)in.a * in.c >> 32));
  PUT((u32)((i64)(i32)in.a * (i32)in.c >> 32));
  PUT((u64)((unsigned __int128)in.x * in.y >> 64));
  PUT((u64)(in.a & 0xFFFFFF) * (in.b & 0xFFFFFF));
  PUT((i64)((i32)in.a >> 8) * ((i32)in.b >> 8));
  PUT(((i32)in.a >> 8) * ((i32)in.c >> 8) + in.b);
  PUT((in.x << 3) + in.y);
  PUT(in.x + 0x80000000);
  PUT(in.y - 0x7654321);
  PUT(in.z + 0x123456789ABCDEF);
  PUT((i64)in.x > -100000);
  PUT((in.a << 2) + in.b);
  PUT((in.a + in.b) << 5);
  PUT((in.a ^ in.b) + in.c);
  PUT((i32)in.a < 0 ? -in.a : in.a);
  PUT(MAX(in.a, in.b) - MIN(in.a, in.b) + in.c);

  PUT((in.a & in.b) | (~in.a & in.c));
  PUT((in.a & in.b) ^ (in.b & in.c) ^ (in.a & ~in.c));
  PUT(~(in.a ^ in.c));
  PUT(~(in.x | in.y));
  PUT(~(in.x & in.z));
  PUT(in.y | ~in.z);
  PUT((u16)((in.a | in.b) & ~in.c));
  PUT(in.a >> 7 & 0x3FF);
  PUT((i32)(in.a << 5) >> 20);
  PUT((i64)(in.x << 20) >> 30);
  PUT(((1u << (in.a & 15)) - 1) << (in.b & 15));
  PUT(in.a | 1u << (in.b & 31));
  PUT(in.a >> (in.b & 31) & 1 ? in.c : 7);
  PUT(__builtin_popcount(in.a) + in.b);
  PUT(__builtin_popcountll(in.x));
  PUT(__builtin_clzg(in.a, 32) + 100 * __builtin_clzg(in.x, 64));
  PUT(__builtin_ctzg(in.a, 32) + 100 * __builtin_ctzg(in.x, 64));
  PUT(__builtin_clrsb(in.b));
  PUT(__builtin_bitreverse32(in.a));
  PUT(__builtin_bitreverse64(in.x));
  PUT(__builtin_bswap32(in.a));
  PUT(__builtin_bswap64(in.x));
  PUT(__builtin_rotateleft32(in.a, in.b));
  PUT(__builtin_rotateright64(in.x, in.b));
  PUT((in.a & 0xFFFF) | in.b << 16);
  PUT(in.a >> 16 | (in.b & 0xFFFF0000));
}
