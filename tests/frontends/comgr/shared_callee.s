// A kernel that calls through registers, and then has eight sites that lie too far from the end of
// the code for s_branch. The only room within reach is one gap of 20 bytes, and using it is safe
// only if every call's targets are known. Each .ifdef spoils that in one way.
//
// s20 chooses the callee, which leaves its number in s21. v8 is an LDS address.

.macro function name
  .type \name,@function
\name:
.endm

.macro end name
  .size \name, .-\name
.endm

// s[24:25] = target, by the two 32-bit adds that compilers use.
.macro address_of target, temporary=s26
  s_get_pc_i64 s[24:25]
.Lpc\@:
  s_add_co_i32 \temporary, \target-.Lpc\@-8, 8
.ifndef .Lfirst_add
.Lfirst_add:
.endif
  s_add_co_u32 s24, s24, \temporary
  s_add_co_ci_u32 s25, s25, 0
.endm

.macro callee name, number
function \name
  s_mov_b32 s21, \number
.ifdef callee_overwrites_pair
  s_mov_b32 s25, s21
.endif
.ifdef tail_call_overwrites_pair
  s_branch spoiler
.endif
.ifdef callee_jumps_elsewhere
  s_set_pc_i64 s[16:17]
.endif
  s_set_pc_i64 s[30:31]
end \name
.endm

.text
.globl k
.p2align 8
function k
  s_get_pc_i64 s[16:17]
.Lafter_pc:
  s_add_nc_u64 s[16:17], s[16:17], prepare-.Lafter_pc
  s_swap_pc_i64 s[18:19], s[16:17]
  s_swap_pc_i64 s[18:19], s[16:17]

.ifdef path_skips_choice
  s_bitcmp1_b32 s20, 4
  s_cbranch_scc1 .Lchosen
.endif
.ifdef target_past_code
  s_bitcmp1_b32 s20, 4
  s_cbranch_scc0 .Lwithin
  address_of .Lend_of_code
  s_branch .Lchosen
.Lwithin:
.endif
  s_bitcmp1_b32 s20, 0
  s_cbranch_scc0 .Leven
.ifdef temporary_in_pair
  address_of odd, s24
.else
  address_of odd
.endif
  s_branch .Lchosen
.Leven:
  address_of even
.Lchosen:
  s_swap_pc_i64 s[30:31], s[24:25]
.ifdef unreadable_word
  s_mov_b32 s27, 0
  .long 0xffffffff
.endif
.ifdef path_reloads_pair
  s_bitcmp1_b32 s20, 5
  s_cbranch_scc0 .Lagain
  s_mov_b64 s[24:25], s[22:23]
.Lagain:
.endif
  s_swap_pc_i64 s[30:31], s[24:25]

  // The branches keep the sites from sharing a trampoline.
.irp site, 1, 2, 3, 4, 5, 6, 7, 8
  s_branch .Lsite\site
.Lsite\site:
  ds_load_2addr_b32 v[8+2*\site:9+2*\site], v8 offset0:\site offset1:20+\site
.endr
  s_wait_dscnt 0
  s_endpgm
end k

function prepare
  s_mov_b32 s21, 0
.ifdef first_callee_overwrites_pair
  s_mov_b32 s17, s21
.endif
  s_set_pc_i64 s[18:19]
end prepare

callee even, 100
callee odd, 101

.ifdef tail_call_overwrites_pair
function spoiler
  s_mov_b32 s24, s21
  s_set_pc_i64 s[30:31]
end spoiler
.endif

.ifdef entered_midway
function intruder
  s_branch .Lfirst_add
end intruder
.endif

function last
  s_endpgm
end last
  .zero 20
  .fill 36000, 4, 0xbe9b001c // s_mov_b32 s27, s28
.Lend_of_code:

.rodata
.p2align 6
.amdhsa_kernel k
  .amdhsa_next_free_vgpr 32
  .amdhsa_next_free_sgpr 32
  .amdhsa_group_segment_fixed_size 256
.end_amdhsa_kernel
