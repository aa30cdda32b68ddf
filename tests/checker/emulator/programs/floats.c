#include "prelude.h"

// Neither C nor LLVM says which zero the minimum of two zeros is, so zero is added to it.
#define OPERATIONS(T, a, b, c)                                                                     \
  PUT((T)(a + b));                                                                                 \
  PUT((T)(a - c));                                                                                 \
  PUT((T)(-a * __builtin_elementwise_abs(b)));                                                     \
  PUT((T)(a * (T)0.3));                                                                            \
  PUT((T)(b * (T)4));                                                                              \
  PUT((T)(a / b));                                                                                 \
  PUT((T)(c / a));                                                                                 \
  PUT(__builtin_elementwise_sqrt(a));                                                              \
  PUT(__builtin_elementwise_floor(a));                                                             \
  PUT(__builtin_elementwise_ceil(b));                                                              \
  PUT(__builtin_elementwise_trunc(c));                                                             \
  PUT(__builtin_elementwise_rint(a));                                                              \
  PUT(__builtin_elementwise_round(b));                                                             \
  PUT(__builtin_elementwise_copysign(a, b));                                                       \
  PUT((T)(MIN(a, b) + (T)0));                                                                      \
  PUT((T)(MAX(MAX(a, b), c) + (T)0));                                                              \
  PUT((T)(MAX(MIN(a, c), b) + (T)0));                                                              \
  PUT((T)(MIN(MAX((T)(b * c), (T)0), (T)1) + (T)0));                                               \
  PUT(__builtin_elementwise_minimum(a, c));                                                        \
  PUT(__builtin_elementwise_maximum(__builtin_elementwise_maximum(a, b), c));                      \
  PUT((a < b) + 2 * (a <= c) + 4 * (b == c) + 8 * (a != b) + 16 * !(a > c) + 32 * !(b >= c));      \
  PUT(__builtin_islessgreater(a, b) + 2 * __builtin_isunordered(b, c));                            \
  PUT(a > b ? -c : b);                                                                             \
  PUT(__builtin_isfpclass(a, 0x294) + 2 * __builtin_isfpclass(b, 0x128) + 4 * __builtin_isnan(c)); \
  PUT(a > -30000 && a < 30000 ? (i16)a : 0);                                                       \
  PUT(b > -2e9 && b < 2e9 ? (i32)b : 0);                                                           \
  PUT(b >= 0 && b < 4e9 ? (u32)b : 0);                                                             \
  PUT(c > -9e18 && c < 9e18 ? (i64)c : 0);                                                         \
  PUT((T)(i16)in.z);                                                                               \
  PUT((T)(u8)(in.z >> 16));                                                                        \
  PUT((float)a);                                                                                   \
  PUT((double)b);                                                                                  \
  PUT((f16)c);

static void compute(const Input *all, u32 item, Input in, Result *out) {
  f16 u = (f16)in.f, v = (f16)in.g, w = (f16)in.h;
  OPERATIONS(f16, u, v, w)
  OPERATIONS(float, in.f, in.g, in.h)
  OPERATIONS(double, in.p, in.q, in.r)

  PUT(__builtin_fmaf(in.f, in.g, in.h));
  PUT(__builtin_fmaf(in.f, 1.7f, in.g));
  PUT(__builtin_fmaf(in.g, in.h, 1.7f));
  PUT(__builtin_fma(in.p, in.q, -in.r));
  PUT(__builtin_fma(in.p, 1.7, in.q));
  PUT(__builtin_fma(in.q, in.r, 100.0));
  PUT(__builtin_fmaf(u, v, in.h));
  PUT(__builtin_fmaf(-u, in.g, __builtin_fabsf(w)));
  PUT(__builtin_fmaf(v, 2.0f, w));
  PUT((float)in.a);
  PUT((float)(i32)in.b);
  PUT((float)in.x);
  PUT((float)(i64)in.y);
  PUT((double)in.a);
  PUT((double)(i32)in.b);
  PUT((double)in.x);
  PUT(__builtin_ldexpf(in.f, (i8)in.a));
  PUT(__builtin_ldexp(in.p, (i16)in.a));
  int exponent = 0;
  PUT(__builtin_frexpf(in.g, &exponent));
  PUT(__builtin_isfinite(in.g) ? exponent : 0);
  PUT(__builtin_frexp(in.q, &exponent));
  PUT(__builtin_isfinite(in.q) ? exponent : 0);

  // Quotients of any two bit patterns, which reach every case of the scaling.
  for (u32 shift = 0; shift < 24; ++shift) {
    PUT(__builtin_bit_cast(float, __builtin_rotateleft32(in.a, shift)) /
        __builtin_bit_cast(float, __builtin_rotateright32(in.b, shift)));
    PUT(__builtin_bit_cast(double, __builtin_rotateleft64(in.x, shift)) /
        __builtin_bit_cast(double, __builtin_rotateright64(in.y, shift)));
  }
}
