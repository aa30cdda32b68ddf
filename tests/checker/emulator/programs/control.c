#include "prelude.h"

#define CALLED __attribute__((noinline)) static

typedef struct {
  u8 tag;
  i16 small;
  u32 words[9];
  double real;
} Record;

CALLED u32 collatz(u32 value) {
  u32 steps = 0;
  for (; value > 1 && steps < 50; ++steps)
    value = value & 1 ? 3 * value + 1 : value / 2;
  return steps;
}
CALLED u32 digits(u32 value) { return value ? value % 10 + 3 * digits(value / 10) : 0; }
CALLED u32 fibonacci(u32 value) {
  value &= 7;
  return value < 2 ? value : fibonacci(value - 1) + fibonacci(value - 2);
}
static u32 (*const volatile functions[])(u32) = {collatz, digits, fibonacci};
static const i8 primes[] = {2, -3, 5, -7, 11, -13, 17, -19};

CALLED Record shuffled(Record record, u32 *through) {
  record.words[*through % 9] ^= record.small;
  *through += record.tag++;
  return record;
}

static void compute(const Input *all, u32 item, Input in, Result *out) {
  PUT(functions[in.a % 3](in.b));
  PUT(functions[all[0].a % 3](in.c));
  PUT(primes[in.c % 8]);

  switch (in.b % 7) {
  case 0: PUT(collatz(in.a)); break;
  case 1:
  case 2: PUT(in.x); break;
  case 5: PUT(digits(in.c)); break;
  default: PUT(in.f);
  }

  u32 sum = 0;
  for (u32 outer = 0; outer < in.a % 6; ++outer)
    for (u32 inner = outer;; ++inner) {
      if (inner < 20 && (in.b >> inner & 3) == 0)
        continue;
      sum = sum * 31 + inner;
      if (inner > in.c % 9 || sum % 11 == 3)
        break;
    }
  PUT(sum);

  // Arrays in scratch, and in registers that M0 indexes.
  u8 bytes[40];
  VECTOR(u32, 16) registers = in.a;
  for (u32 index = 0; index < 40; ++index)
    bytes[index] = in.a >> index % 29;
  for (u32 index = 0; index < 5; ++index) {
    bytes[(in.b + index * 7) % 40] += bytes[(in.c + index) % 40];
    registers[all[index].a % 16] += registers[all[index].b % 16] * 3 + index;
  }
  u64 unaligned;
  __builtin_memcpy(&unaligned, bytes + in.c % 32, sizeof unaligned);
  PUT(unaligned);
  PUT(registers[all[7].c % 16] ^ registers[in.b % 16]);

  Record record = {in.a, in.b, {in.a, in.b, in.c, 4, 5, 6, 7, 8, 9}, in.p};
  u32 key = in.c;
  record = shuffled(shuffled(record, &key), &key);
  PUT(record.words[in.a % 9] + record.tag + key);
  PUT(record.real);
}
