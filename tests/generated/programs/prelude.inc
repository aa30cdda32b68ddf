// The start of every generated program. The text after it is both OpenCL C and HIP C++.
#ifdef __HIP__
#define DEVICE __attribute__((device))
#define EXPORTED extern "C" DEVICE
#define KERNEL extern "C" __attribute__((global))
#define SHARED __attribute__((shared))
#define VARIABLE DEVICE
#define CONSTANT __attribute__((constant)) const
#define GLOBAL __attribute__((address_space(1)))
#define LOCAL __attribute__((address_space(3)))
#define HALF _Float16
#else
#pragma OPENCL EXTENSION __cl_clang_function_pointers : enable
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define DEVICE
#define EXPORTED
#define KERNEL kernel
#define SHARED local
#define VARIABLE global
#define CONSTANT constant
#define GLOBAL global
#define LOCAL local
#define HALF half
#endif
#define INTERNAL static DEVICE
#define NOINLINE __attribute__((noinline))
#define AMD(name) __builtin_amdgcn_##name
#define VECTOR(type, count) __typeof__(type __attribute__((ext_vector_type(count))))

typedef unsigned u32;
typedef unsigned long u64;
typedef u64 __attribute__((may_alias)) Pair;

// Every function mixes the numbers a and b. L is the work-item's own part of LDS: words 0 to 7,
// and as many from FAR on. No wave reads what another writes, so their order changes nothing.
#define PARAMETERS u32 a, u32 b, LOCAL u32 *L
#define FAR (BLOCK * 8)
#define WAVE_LDS (UNIFORM((u32)(u64)L) & ~1023u)
typedef u32 (*Function)(PARAMETERS);

#define ITEM AMD(workitem_id_x)()
#define UNIFORM(value) ((u32)AMD(readfirstlane)((u32)(value)))
#define BITS(value) __builtin_bit_cast(u32, (float)(value))
#define REAL(value) __builtin_bit_cast(float, (u32)(value))
#define FOLD(vector)                                                                               \
  __builtin_reduce_xor(__builtin_bit_cast(VECTOR(u32, sizeof(vector) / 4), vector))

// Arbitrary data, writable and not.
#define ROW(n) n * 0x9e3779b9u, n * 0x85ebca6bu, n * 0xc2b2ae35u, n * 0x27d4eb2fu
#define ROWS(n) ROW((n + 1)), ROW((n + 2)), ROW((n + 3)), ROW((n + 4))
#define WORDS(n) ROWS(n), ROWS(n + 4), ROWS(n + 8), ROWS(n + 12)
#ifdef __HIP__
extern "C" {
#endif
VARIABLE u32 words[128] __attribute__((aligned(64))) = {WORDS(0), WORDS(16)};
extern CONSTANT u32 constants[64] __attribute__((aligned(64)));
CONSTANT u32 constants[64] = {WORDS(32)};
#ifdef __HIP__
}
#endif

// Matrix operands. The mask keeps every element small and finite, in any format.
#define LOAD(count, index) (*(volatile GLOBAL VECTOR(int, count) *)(words + (index) % 4 * 16))
#define MATRIX(count, index) (LOAD(count, index) & 0x37373737)
#define HALVES(index) __builtin_bit_cast(VECTOR(HALF, 16), MATRIX(8, index))
#define SPLAT(type, count, value) ((VECTOR(type, count))(type)((value) % 16))

// Registers that stay in use from HOLD to RELEASE.
#define HOLD(name, index) VECTOR(int, 16) name = LOAD(16, index)
#define RELEASE(name)                                                                              \
  __asm volatile("" : "+v"(name));                                                                 \
  a = a * 3 + FOLD(name)
#define HOLD_SCALARS(name)                                                                         \
  VECTOR(int, 16) name;                                                                            \
  __asm volatile("s_load_b512 %0, %1, 0\n s_wait_kmcnt 0" : "=&s"(name) : "s"((u64)constants))
#define RELEASE_SCALARS(name)                                                                      \
  __asm volatile("" : "+s"(name));                                                                 \
  b = b * 3 + FOLD(name)

// Instructions that do nothing. LLVM takes the size of inline assembly from `.space`.
#define FILLER(words)                                                                              \
  __asm volatile(".if 0\n.space " #words "\n.space " #words "\n.space " #words "\n.space " #words \
                 "\n.endif\n.fill " #words ", 4, 0xbefc0080")
