#include "statements.h"

namespace restep::testing {

llvm::ArrayRef<Statement> siteStatements() {
  static const Statement all[] = {
      // ds-2addr and ds-addtid.
      {8, nothing, "a += L[$(3)] * 3 + L[${4|5|7}];"},
      {3, nothing, "b ^= L[2] + L[FAR + 2] * $e;"},
      {5, nothing, "L[$(3)] = $e; L[${4|6|7}] = $e;"},
      {2, nothing, "L[5] = $e; L[FAR + 5] = $e;"},
      {3, nothing, "a += ((LOCAL Pair *)L)[0] * ((LOCAL Pair *)L)[${2|3|FAR / 2}] >> 20;"},
      {2, nothing,
       "((LOCAL Pair *)L)[0] = (u64)a * b; ((LOCAL Pair *)L)[${2|3|FAR / 2}] = (u64)b * $e;"},
      {1, nothing, R"({ Pair old;
         __asm volatile("s_wait_alu 0\n ds_storexchg_2addr_rtn_b32 %0, %1, %2, %3 offset1:${1|6}\n"
                        "s_wait_dscnt 0" : "=&v"(old) : "v"(L), "v"(a), "v"(b) : "memory");
         a += old + (old >> 32) * 3; })"},
      {1, nothing, R"({ u32 word;
         __asm volatile("s_mov_b32 m0, %1\n s_wait_alu 0\n ds_load_addtid_b32 %0 offset:${0|64}\n"
                        "s_wait_dscnt 0" : "=v"(word) : "s"(WAVE_LDS) : "m0", "memory");
         a += word; })"},
      {1, nothing, R"(
         __asm volatile("s_mov_b32 m0, %1\n s_wait_alu 0\n ds_store_addtid_b32 %0 offset:${0|128}\n"
                        "s_wait_dscnt 0" :: "v"($e), "s"(WAVE_LDS) : "m0", "memory");)"},

      // e5m3-*.
      {6, nothing, "a += BITS(AMD(cvt_f32_fp8_e5m3)(${$e|$e|$u}, $(4)));"},
      {4, nothing, "a += AMD(cvt_pk_fp8_f32_e5m3)(REAL($e), ${$e % 999|$u % 99|1.5f}, b, $(2));"},
      {3, nothing, "b += AMD(cvt_sr_fp8_f32_e5m3)(${REAL($e)|$e % 999 * 0.01f}, $e, a, $(4));"},

      // cluster-load, tensor-mask and clause.
      {2, nothing, "a += AMD(cluster_load_b32)((GLOBAL int *)words + $e % 64, 0, ${1|$u & 1});"},
      {1, nothing, R"({ VECTOR(int, 4) loaded =
           AMD(cluster_load_b128)((GLOBAL VECTOR(int, 4) *)words + $e % 16, 0, 1);
         b += FOLD(loaded); })"},
      {1, nothing, R"(
         AMD(cluster_load_async_to_lds_b32)((GLOBAL int *)words + $e % 64, (LOCAL int *)L, 0, 0, 1);
         AMD(s_wait_asynccnt)(0); a += *(volatile LOCAL u32 *)L;)"},
      {2, nothing, R"({ u64 from = (u64)(words + $u % 32);
         VECTOR(int, 4) where = {1, (int)WAVE_LDS, (int)from, (int)(from >> 32 | 2u << 30)};
         VECTOR(int, 8) shape = {(int)(2 << 16 | ${1|$u & 1}), 64 << 16, 1 << 16, 64 << 16,
                                 1, 64, 0, 0};
         for (u32 n = ${1|$u % 2 + 1}; n; --n) {
           AMD(tensor_load_to_lds_d2)(where, shape, 0);
           AMD(s_wait_tensorcnt)(0);
           a = a * 5 + *(volatile LOCAL u32 *)L;
         } })"},
      {3, nothing, "a += words[$e % 64] * words[64 + b % 64] + words[a % 128];"},

      // wmma-*.
      {6, wholeWave, R"({ VECTOR(float, 8) sum = SPLAT(float, 8, a);
         for (u32 n = ${1|1|$u % 2 + 1}; n; --n)
           sum = AMD(wmma_f32_16x16x128_${fp8|bf8}_${fp8|bf8})(MATRIX(16, a + n), MATRIX(16, b),
                                                               0, sum, 0, 0);
         a += FOLD(sum); })"},
      {6, wholeWave, R"({ VECTOR(HALF, 8) sum = AMD(wmma_f16_16x16x128_${fp8|bf8}_${fp8|bf8})(
           MATRIX(16, a), MATRIX(16, b), 0, SPLAT(HALF, 8, ${0|a}), 0, 0);
         b += FOLD(sum); })"},
      {3, wholeWave, R"({ VECTOR(float, 8) sum = AMD(wmma_f32_16x16x128_f8f6f4)(
           $(5), MATRIX(16, a), $(5), MATRIX(16, b), 0, SPLAT(float, 8, b));
         a += FOLD(sum); })"},
      {3, wholeWave, R"({ VECTOR(float, 8) sum = AMD(wmma_scale${|16}_f32_16x16x128_f8f6f4)(
           $(5), MATRIX(16, a), $(5), MATRIX(16, b), 0, SPLAT(float, 8, a),
           0, 0, 0x7c7c7c7c + (a & 0x03030303), 0, 0, 0x7f7e7f80, 0, 0);
         a += FOLD(sum); })"},
      {3, wholeWave, R"({ VECTOR(float, 16) sum = AMD(wmma_f32_32x16x128_f4)(
           MATRIX(16, a), MATRIX(8, b), 0, SPLAT(float, 16, ${0|b}));
         a += FOLD(sum); })"},
      {3, wholeWave, R"({ VECTOR(float, 16) sum = AMD(wmma_scale${|16}_f32_32x16x128_f4)(
           MATRIX(16, a), MATRIX(8, b), 0, SPLAT(float, 16, a),
           0, 0, 0x7c7c7c7c + (b & 0x03030303), 0, 0, 0x7f7e7f80, 0, 0);
         b += FOLD(sum); })"},
      {3, wholeWave, R"({ VECTOR(float, 8) sum = AMD(wmma_f32_16x16x64_fp8_fp8)(
           MATRIX(8, a), MATRIX(8, b), 0, SPLAT(float, 8, a), 0, 0);
         L[0] = BITS(sum[0]); L[6] = BITS(sum[5]); })"},
      {3, wholeWave, R"({ VECTOR(float, 8) sum = AMD(wmma_f32_16x16x32_f16)(
           0, HALVES(a), 0, HALVES(b), 0, SPLAT(float, 8, b), 0, 0);
         a += FOLD(sum); })"},

      // flat-scratch-base, from a private array's flat address.
      {3, nothing, "{ u32 own[4] = {a, b, $e, 7}; a += swap$#(own, b); b += own[a % 4]; }",
       "${INTERNAL|EXPORTED} NOINLINE u32 swap$#(u32 *p, u32 i) { p[i % 4] += i; return p[1]; }"},
      {1, nothing, R"({ u64 base, sum;
         __asm volatile("s_mov_b64 %0, src_flat_scratch_base_hi" : "=s"(base));
         __asm volatile("v_add_nc_u64 %0, src_flat_scratch_base_lo, %1" : "=v"(sum) : "v"((u64)a));
         b += sum - base; })"},

      // setreg-mode: the rounding of f32, and FP16_OVFL.
      {1, nothing, "AMD(s_setreg)(1 | 1 << 11, ${$u & 3|$(4)}); a += BITS(a * 0.37f);"},
      {1, nothing, "AMD(s_setreg)(1 | 23 << 6, ${$u & 1|$(2)});"},

      // add-pc, which also comes from short branches.
      {1, nothing, R"(__asm volatile("s_add_pc_i64 4\n v_not_b32 %0, %0" : "+v"(a));)"},

      // Writes of part of a register, and reads of other lanes.
      {2, nothing, "a = a << 16 | (unsigned short)AMD(ashr_pk_${i|u}8_i32)(a, b, $(24));"},
      {2, nothing, "b += (unsigned short)((unsigned short)a * (unsigned short)$e) >> $(9);"},
      {1, nothing,
       "{ VECTOR(u32, 2) p = AMD(perm_pk16_b4_u4)(a, b, (VECTOR(u32, 2))$e); a += FOLD(p); }"},
      {2, wholeWave, "a += AMD(permlane_${bcast|xor|up|down})(b, $(8), ${8|32});"},
      {2, wholeWave, "b += AMD(update_dpp)(a, b, ${0x111|0x1b|0x128}, ${15|5}, ${15|3}, 0);"},
      {1, wholeWave, "a ^= AMD(readlane)(b, $(32)) + AMD(ds_bpermute)($e, a);"},
      {1, nothing, "a += BITS((float)$e * 0.25f + (float)b) + $e / (b | 1);"},
  };
  return all;
}

llvm::ArrayRef<Statement> structureStatements() {
  static const Statement all[] = {
      // Control flow.
      {4, nesting, "if ($e & 4) $b"},
      {2, nesting, "if ($e % 3) $b else $b"},
      {3, nesting, "if ($u & 8) $B else $B"},
      {3, nesting, "for (u32 n = $u % 3 + 1; n; --n) $B", "", 3},
      {2, nesting, "for (u32 n = $e % 3; n; --n) { $b if ($e % 5 == 0) ${break|continue}; ++b; }",
       "", 2},
      {2, nesting,
       "switch ($e % 6) { case 0: $b case 1: ++a; break; case 3: $b break; "
       "case 4: b *= 3; break; default: a ^= b; }"},
      {1, nesting,
       "switch ($u % 5) { case 0: $B break; case 1: a *= 7; case 2: $B break; "
       "case 3: b += 9; }"},
      {2, nothing,
       "switch ($e % 8) { case 0: a += 11; break; case 1: a += 5; break; "
       "case 2: a += 90; break; case 3: a += 71; break; case 5: a += 3; }"},

      // Register pressure.
      {9, nesting, "$P"},
      {1, nesting,
       "{ HOLD_SCALARS(s); HOLD_SCALARS(t); HOLD_SCALARS(u); HOLD_SCALARS(v); $B "
       "RELEASE_SCALARS(s); RELEASE_SCALARS(t); RELEASE_SCALARS(u); "
       "RELEASE_SCALARS(v); }"},

      // Direct calls, tail calls and recursion.
      {8, callees, "a += $F($e, b, L);"},
      {2, callees, "b ^= tail$#(a, $e, L);",
       "${INTERNAL|EXPORTED} NOINLINE u32 tail$#(PARAMETERS) {\n"
       "  ${if (a & 1) return $f(b, a, L);|} return $f(a + 1, b, L); }"},
      {2, callees, "a += tail$#(a, $e, L);",
       "static CONSTANT Function next$#[] = {$F, $F};\n"
       "INTERNAL NOINLINE u32 tail$#(PARAMETERS) { return next$#[$u % 2](b, a, L); }"},
      {3, hip | nesting, "a += recurse$#(a, b, L, $e % 3);",
       "INTERNAL NOINLINE u32 recurse$#(PARAMETERS, u32 depth) {\n"
       "  if (!depth) return a; $b return recurse$#(b, a, L, depth - 1) / 3 + b; }",
       2},
      {1, hip | callees, "b += even$#(a % 4, b, L);",
       "INTERNAL u32 odd$#(PARAMETERS);\n"
       "INTERNAL NOINLINE u32 even$#(PARAMETERS) { return a ? odd$#(a - 1, b * 3, L) : b; }\n"
       "INTERNAL NOINLINE u32 odd$#(PARAMETERS) {\n"
       "  Function volatile p = a ? even$# : $f; return p(a - 1, b, L) ^ a; }"},

      // Function pointers: passed, returned, stored and compared.
      {9, callees, "a += ${words|constants}[apply$#($F, a, b, L)];",
       "${INTERNAL|EXPORTED} NOINLINE u32 apply$#(Function p, PARAMETERS) {\n"
       "  return p(a, b, L) & 63; }"},
      {3, callees, "a += apply$#(a, b, L, $F) + apply$#(b, a, L, ${$F|$e & 1 ? $f : $f});",
       "${INTERNAL|EXPORTED} NOINLINE u32 apply$#(PARAMETERS, Function p) { return p(a, b, L); }"},
      {3, callees, "b += pick$#($e)(a, b, L);",
       "${INTERNAL|EXPORTED} NOINLINE Function pick$#(u32 a) { return a & 2 ? $f : $f; }"},
      {2, callees, "{ Function volatile p = $F; a ^= p(b, a, L); }"},
      {2, callees, "{ Function p = $u & 1 ? $F : $F; a += p(a, b, L); b += p(b, 1, L); }", "", 2},
      {2, callees, "slots$#[ITEM] = $e & 1 ? $f : $f; b += slots$#[ITEM](a, b, L);",
       "static VARIABLE Function volatile slots$#[BLOCK];"},
      {1, callees, R"({ volatile LOCAL Pair *slot = (LOCAL Pair *)L + 1;
         *slot = (u64)$F; Function p = (Function)*slot; *slot = a; a += p(a, b, L); })"},
      {2, callees, "a += same$#(known$#[$e % 3], $f) + (known$#[b % 3] == $f) * 2;",
       "VARIABLE Function known$#[] = {$f, $f, $f};\n"
       "EXPORTED NOINLINE u32 same$#(Function p, Function q) { return p == q; }"},
      {1, callees, R"({ Function from = $F; volatile u64 distance = (u64)$F - (u64)from;
         a += ((Function)((u64)from + distance))(a, b, L); })"},

      // In tables and structures.
      {3, callees, "a += table$#[$e % 3](a, b, L);",
       "${static CONSTANT Function|VARIABLE Function} table$#[] = {$f, $f, $f};"},
      {2, callees, "b += table$#[$u % 2](b, a, L);",
       "${static CONSTANT Function|VARIABLE Function volatile} table$#[] = {$F, $F};"},
      {2, callees, "{ Function own[] = {$f, $f, $f}; own[a % 3] = $f; a += own[b % 3](a, b, L); }"},
      {2, callees, "{ struct Closure$# c = {$e, $F, words + $(32)}; a += call$#(c, &c, L); }",
       "struct Closure$# { u32 bound; Function code; u32 *data; };\n"
       "INTERNAL NOINLINE u32 call$#(struct Closure$# c, struct Closure$# *p, LOCAL u32 *L) {\n"
       "  return ${c.|p->}code(c.bound, p->data[c.bound % 32], L); }"},
      {2, callees, "{ u32 i = $e % 2; b += rows$#[i].code(a, rows$#[i].data[b % 8], L); }",
       "VARIABLE struct { Function code; u32 *data; } rows$#[] = {{$f, words}, {$f, words + 9}};"},

      // Virtual calls.
      {5, hip | nesting,
       "{ Base$# base; Derived$# derived; a += visit$#(${$e|$u} & 1 ? &derived : &base, a, b, L); "
       "}",
       "struct Base$# { DEVICE virtual u32 run(PARAMETERS) { $b return a; } };\n"
       "struct Derived$# : Base$# { DEVICE u32 run(PARAMETERS) override { $b return b; } };\n"
       "INTERNAL ${NOINLINE|} u32 visit$#(Base$# *p, PARAMETERS) { return p->run(a, b, L); }"},
      {2, hip | callees,
       "{ Both$# both; Right$# *volatile p = &both; auto volatile m = &Right$#::right; "
       "b += ${p->right|(p->*m)}(a, b, L); }",
       "struct Left$# { u32 bound = $(99); DEVICE virtual u32 left() { return bound; } };\n"
       "struct Right$# { DEVICE virtual u32 right(PARAMETERS) { return a; } };\n"
       "struct Both$# : Left$#, Right$# {\n"
       "  DEVICE u32 right(PARAMETERS) override { return $f(a, left(), L); } };"},

      // Globals.
      {2, nothing, "counts$#[ITEM] += $e; a += counts$#[ITEM] + constants[${$u|$e} % 64];",
       "${static|} VARIABLE volatile u32 counts$#[BLOCK];"},
      {1, nothing, "__atomic_fetch_add(&total$#, $e, __ATOMIC_RELAXED);", "VARIABLE u32 total$#;"},
      // A pointer to data, with an offset folded in. The test sets it to hit a function's entry.
      {3, rarity, "a += biased$#(words - BIAS, $e % 64 + (long)BIAS);",
       "EXPORTED NOINLINE u32 biased$#(u32 *p, long i) { return p[i]; }"},

      // Code that lies out of a branch's reach, or nearly.
      {1, rarity | nesting,
       "if ($u & 1) { $B if (UNIFORM(a) == 0x1234567) FILLER(${32600|32720|33000}); }"},
      {1, rarity | callees, "a += $F(a, b, L); if (a == 0x1234567) far$#();",
       "EXPORTED NOINLINE void far$#(void) { FILLER(33000); }"},
  };
  return all;
}

} // namespace restep::testing
