// Makes one C source both a host program and a pair of kernels. A program defines compute(), which
// PUTs results; the test compares the two lists. In the `divergent` kernel each lane has its own
// input. In the `uniform` one each wave has, so the compiler uses the scalar unit.
#include <stdint.h>

typedef uint8_t u8;
typedef int8_t i8;
typedef uint16_t u16;
typedef int16_t i16;
typedef uint32_t u32;
typedef int32_t i32;
typedef uint64_t u64;
typedef int64_t i64;
typedef _Float16 f16;
#define VECTOR(type, count) __typeof__(type __attribute__((ext_vector_type(count))))

typedef struct {
  u64 x, y, z;
  double p, q, r;
  u32 a, b, c;
  float f, g, h;
} Input;

typedef struct {
  u64 line, value;
} Result;

enum { items = 128, slots = 512 };

static inline u64 ofInteger(u64 value) { return value; }
// All NaNs count as one.
static inline u64 ofDouble(double value) {
  return value != value ? 1 : __builtin_bit_cast(u64, value);
}
static inline u64 ofFloat(float value) {
  return value != value ? 1 : __builtin_bit_cast(u32, value);
}
static inline u64 ofHalf(f16 value) { return value != value ? 1 : __builtin_bit_cast(u16, value); }

#define PUT(...)                                                                                   \
  do {                                                                                             \
    __auto_type value = (__VA_ARGS__);                                                             \
    *out++ = (Result){                                                                             \
        __LINE__,                                                                                  \
        _Generic(value, double: ofDouble, float: ofFloat, f16: ofHalf, default: ofInteger)(        \
            value)};                                                                               \
  } while (0)
#define PUT2(...)                                                                                  \
  do {                                                                                             \
    __auto_type pair = (__VA_ARGS__);                                                              \
    PUT(pair.x);                                                                                   \
    PUT(pair.y);                                                                                   \
  } while (0)

#define MIN(a, b) __builtin_elementwise_min(a, b)
#define MAX(a, b) __builtin_elementwise_max(a, b)

static void compute(const Input *all, u32 item, Input in, Result *out);

#ifdef __AMDGPU__
// A builtin of the GPU, and what it should give.
#define EITHER(builtin, reference) __builtin_amdgcn_##builtin

__attribute__((device_kernel)) void divergent(const Input *all, Result *out) {
  u32 item = __builtin_amdgcn_workitem_id_x();
  compute(all, item, all[item], out + item * slots);
}

__attribute__((device_kernel)) void uniform(const Input *restrict all, Result *restrict out) {
  u32 item = __builtin_amdgcn_workgroup_id_x();
  compute(all, item, all[item], out + item * slots);
}
#else
#include <stdio.h>
#define EITHER(builtin, reference) (reference)

int main(int argc, char **argv) {
  static Input all[items];
  static Result out[items][slots];
  if (argc != 2 || fread(all, sizeof all, 1, fopen(argv[1], "rb")) != 1)
    return 1;
  for (u32 item = 0; item < items; ++item)
    compute(all, item, all[item], out[item]);
  return fwrite(out, sizeof out, 1, stdout) != 1;
}
#endif
