// Private arrays that stock LLVM leaves in scratch or places badly. Each kernel fills its array,
// updates it at indices that differ by lane, and reads it.

#include "prelude.cl"

NOINLINE uint with_own_array(uint seed, uint n) {
  uint a[16];
  FILL(a, 16) UPDATE(a, 16)
  return a[NEXT % 16];
}

KERNEL(in_callee) { return with_own_array(seed, n); }

NOINLINE void update(private uint *a, uint seed, uint n) { UPDATE(a, 16) }

KERNEL(passed_to_callee) {
  uint a[16];
  FILL(a, 16)
  update(a, seed, n);
  return a[NEXT % 16];
}

KERNEL(pointer_walk) {
  uint stack[16], depth = 0;
  FILL(stack, 16)
  MEET;
  private uint *top = stack;
  ROLLED for (uint i = 0; i < n; ++i) {
    if (NEXT % 4 && depth < 15)
      *++top = seed, ++depth;
    else if (depth > 0)
      seed += *top--, --depth;
  }
  return *top;
}

// The optimiser turns this pointer into a count of bytes.
KERNEL(compared_walk) {
  uint stack[16];
  FILL(stack, 16)
  MEET;
  private uint *top = stack;
  ROLLED for (uint i = 0; i < n; ++i) {
    if (NEXT % 4 && top != stack + 15)
      *++top = seed;
    else if (top > stack)
      seed += *top--;
  }
  return *top + (top - stack);
}

KERNEL(select_of_two) {
  uint a[4], b[4];
  FILL(a, 4) FILL(b, 4)
  private uint *chosen = NEXT & 1 ? a : b;
  UPDATE(chosen, 4)
  return a[seed % 4] ^ b[seed / 4 % 4] * 5;
}

KERNEL(nested) {
  uint a[4][4];
  for (uint row = 0; row < 4; ++row)
    FILL(a[row], 4)
  MEET;
  ROLLED for (uint i = 0; i < n; ++i) {
    uint row = NEXT % 4, column = NEXT % 4;
    a[row][column] += a[column][row] + i;
  }
  return a[seed / 4 % 4][seed / 16 % 4];
}

KERNEL(structs) {
  struct {
    uint count;
    float weight;
  } a[8];
  for (uint i = 0; i < 8; ++i)
    a[i].count = seed + i, a[i].weight = i;
  MEET;
  ROLLED for (uint i = 0; i < n; ++i) {
    uint at = NEXT % 8;
    a[at].count += i, a[at].weight += 2;
  }
  uint at = NEXT % 8;
  return a[at].count + (uint)a[at].weight;
}

KERNEL(disjoint_lifetimes) {
  {
    uint first[64];
    FILL(first, 64) UPDATE(first, 64)
    uint at = NEXT % 64;
    seed += first[at];
  }
  uint second[64];
  FILL(second, 64) UPDATE(second, 64)
  return second[NEXT % 64];
}

KERNEL(held_by_registers) {
  uint a[128];
  FILL(a, 128) UPDATE(a, 128)
  __asm__ volatile("" ::: "v250");
  return a[NEXT % 128];
}

KERNEL(long_selects) {
  uint a[32];
  FILL(a, 32) UPDATE(a, 32)
  return a[NEXT % 32];
}
