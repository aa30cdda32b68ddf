// Instructions that no plain C produces, each against its definition.
#include "prelude.h"

static i32 part(u32 packed, u32 index, u32 width, int isSigned) {
  u32 top = packed << (32 - width - index * width);
  return isSigned ? (i32)top >> (32 - width) : top >> (32 - width);
}

static u32 dot(u32 a, u32 b, u32 sum, u32 width, int aSigned, int bSigned) {
  for (u32 index = 0; index < 32 / width; ++index)
    sum += part(a, index, width, aSigned) * part(b, index, width, bSigned);
  return sum;
}

static u32 sad(u32 a, u32 b, u32 sum, u32 width) {
  for (u32 index = 0; index < 32 / width; ++index)
    sum += __builtin_abs(part(a, index, width, 0) - part(b, index, width, 0));
  return sum;
}

static u32 pickBytes(u64 bytes, u32 selectors) {
  u32 result = 0;
  for (u32 index = 0; index < 4; ++index)
    result |= (u8)(bytes >> 8 * part(selectors, index, 8, 0)) << 8 * index;
  return result;
}

// Approximations are compared as whether they lie within a few units of the true value.
#define NEAR(builtin, truth)                                                                       \
  PUT(__builtin_fabs(EITHER(builtin, truth) - (truth)) <= 4e-7 * __builtin_fabs(truth) + 1e-7)

static double exponential(double power) {
  double sum = 1, term = 1;
  for (int n = 1; n < 60; ++n)
    sum += term *= power / n;
  return sum;
}

static double sine(double angle) {
  double sum = angle, term = angle;
  for (int n = 3; n < 60; n += 2)
    sum += term *= -angle * angle / (n * (n - 1));
  return sum;
}

static void compute(const Input *all, u32 item, Input in, Result *out) {
  u64 both = (u64)in.a << 32 | in.b;
  PUT(EITHER(perm(in.a, in.b, in.c & 0x07070707), pickBytes(both, in.c & 0x07070707)));
  PUT(EITHER(perm(in.a, in.b, 0x0D0C0B00), 0xFF000000 | (in.a >> 31) * 0xFF00 | (u8)in.b));
  PUT(EITHER(alignbyte(in.a, in.b, in.c), (u32)(both >> in.c % 4 * 8)));
  PUT(EITHER(ubfe(in.a, in.b % 16, in.c % 16), in.a >> in.b % 16 & ((1 << in.c % 16) - 1)));
  PUT(EITHER(udot4(in.a, in.b, in.c, 0), dot(in.a, in.b, in.c, 8, 0, 0)));
  PUT(EITHER(udot8(in.a, in.b, in.c, 0), dot(in.a, in.b, in.c, 4, 0, 0)));
  PUT((u32)EITHER(sudot4(1, in.a, 0, in.b, in.c, 0), dot(in.a, in.b, in.c, 8, 1, 0)));
  PUT((u32)EITHER(sudot8(1, in.a, 1, in.b, in.c, 0), dot(in.a, in.b, in.c, 4, 1, 1)));
  PUT(EITHER(sad_u8(in.a, in.b, in.c), sad(in.a, in.b, in.c, 8)));
  PUT(EITHER(sad_u16(in.a, in.b, in.c), sad(in.a, in.b, in.c, 16)));
  PUT(EITHER(lerp(in.a, in.b, 0), (in.a & in.b) + ((in.a ^ in.b) >> 1 & 0x7F7F7F7F)));
  PUT(__builtin_bit_cast(
      u32, EITHER(cvt_pk_u16(in.a, in.b), MIN(in.a, 0xFFFFu) | MIN(in.b, 0xFFFFu) << 16)));

  float unit = (in.a % 2000) / 1000.0f - 1, positive = unit + 1.5f;
  PUT(EITHER(fractf(unit * 9), unit * 9 - __builtin_floorf(unit * 9)));
  PUT(EITHER(fmed3f(unit, 0.25f, -0.5f), MIN(MAX(unit, -0.5f), 0.25f)));
  NEAR(rcpf(positive), 1.0 / positive);
  NEAR(rsqf(positive), 1 / __builtin_sqrt(positive));
  NEAR(exp2f(unit), exponential(unit * 0.6931471805599453));
  NEAR(logf(exponential(unit)), unit * 1.4426950408889634);
  NEAR(sinf(unit), sine(unit * 6.283185307179586));
  NEAR(cosf(unit), sine((0.25 - unit) * 6.283185307179586));
  NEAR(tanhf(unit), 1 - 2 / (exponential(2.0 * unit) + 1));
  // The first 106 bits of 2/pi.
  PUT(EITHER(trig_preop(positive, 0), 0x1.45F306DC9C882p-1));
  PUT(EITHER(trig_preop(positive, 1), 0x1.4A7F09D5F47D4p-54));
}
