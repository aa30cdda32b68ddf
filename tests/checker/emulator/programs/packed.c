#include "prelude.h"

typedef VECTOR(u16, 2) U2;
typedef VECTOR(i16, 2) I2;
typedef VECTOR(f16, 2) H2;
typedef VECTOR(float, 2) F2;

#define INTEGERS(T)                                                                                \
  {                                                                                                \
    T a = __builtin_bit_cast(T, in.a), b = __builtin_bit_cast(T, in.b);                            \
    T c = __builtin_bit_cast(T, in.c);                                                             \
    PUT2(a + b.yx);                                                                                \
    PUT2(a.yy - c);                                                                                \
    PUT2(a * b + c);                                                                               \
    PUT2(a * (T){3, 500});                                                                         \
    PUT2(b + (T)7);                                                                                \
    PUT2(b + (T){0, 5});                                                                           \
    PUT2(a << (b & 15));                                                                           \
    PUT2(a >> (b & 15));                                                                           \
    PUT2(MIN(a, b));                                                                               \
    PUT2(MAX(MAX(a, c), b));                                                                       \
    PUT2(__builtin_elementwise_add_sat(a, c));                                                     \
    PUT2(__builtin_elementwise_sub_sat(a, c));                                                     \
    PUT2(MAX(__builtin_elementwise_add_sat(b, c), a));                                             \
  }

#define REALS(T, E)                                                                                \
  {                                                                                                \
    T a = {(E)in.f, (E)in.g}, b = {(E)in.h, (E)in.f}, c = {(E)in.g, (E)in.h};                      \
    PUT2(a + b);                                                                                   \
    PUT2(a.yx - c);                                                                                \
    PUT2(-a * b.xx);                                                                               \
    PUT2(a * (T)2);                                                                                \
    PUT2(b + (T){0, 1});                                                                           \
    PUT2(c * (T){1.5, -7});                                                                        \
    PUT2(c * (T)(E)all[0].g);                                                                      \
    PUT2(c + (T){(E)all[1].f, (E)all[1].h});                                                       \
    PUT2(MAX(a, c) + (T)0);                                                                        \
    PUT2(__builtin_elementwise_minimum(b, c));                                                     \
  }

// The host has no arithmetic on bf16, so it rounds floats.
static float toBfloat(float value) {
  u32 bits = __builtin_bit_cast(u32, value);
  return value != value ? value
                        : __builtin_bit_cast(float, (bits + 0x7FFF + (bits >> 16 & 1)) & ~0xFFFF);
}

#ifdef __AMDGPU__
typedef VECTOR(__bf16, 2) B2;
#define BFLOATS(x, y) ((B2){(__bf16)(x), (__bf16)(y)})
#define WIDE(pair) __builtin_convertvector(pair, F2)
#else
#define BFLOATS(x, y) ((F2){toBfloat(x), toBfloat(y)})
#define WIDE(pair) BFLOATS((pair).x, (pair).y)
#endif

static void compute(const Input *all, u32 item, Input in, Result *out) {
  INTEGERS(U2)
  INTEGERS(I2)
  REALS(H2, f16)
  REALS(F2, float)
  PUT2(__builtin_elementwise_fma((F2){in.f, in.g}, (F2){in.h, in.h}, -(F2){in.g, in.f}));

  PUT2(WIDE(BFLOATS(in.f, in.g)));
  PUT2(WIDE(BFLOATS(in.f, in.g) + BFLOATS(in.h, in.f)));
  PUT2(WIDE(BFLOATS(in.f, in.g) * BFLOATS(in.g, -in.h)));
  PUT2(WIDE(BFLOATS(in.f, in.g) * BFLOATS(4, 4)));
  PUT2(WIDE(BFLOATS(in.h, in.g) + BFLOATS(1, 0)));
  PUT2(WIDE(BFLOATS(in.h, in.f) + BFLOATS(3, 5)));
}
