// Probes of the rules for scalar and control instructions.
.include "probe.inc"

.macro round_toward_zero
  s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 0, 2), 3
.endm

// Eight results, each the sum of two inputs.
.macro add_pairs first
  .irp i, 0,1,2,3,4,5,6,7
    v_add_f32 v[8+\first+\i], v[32+2*(\first+\i)], v[33+2*(\first+\i)]
  .endr
.endm

// If the write overtakes the last sums before it, they are rounded the wrong way.
.ifdef setreg_mode
  begin
  add_pairs 0
  round_toward_zero
  add_pairs 8
  finish
.endif

.ifdef setreg_mode_at_entry
  .macro mode_first
    round_toward_zero
    prologue
  .endm
  begin first=mode_first
  add_pairs 0
  add_pairs 8
  finish
.endif

// It is said to fault only once it has run often. Both jumps count from the next instruction.
.ifdef add_pc
  begin
  s_mov_b32 s8, 256
  v_subrev_nc_u32 v8, s8, v32
.Lagain:
  .long 0xBE804BFE
  .quad 4
  v_mov_b32 v8, 0
  v_add_nc_u32 v8, 1, v8
  s_sub_co_u32 s8, s8, 1
  s_cmp_eq_u32 s8, 0
  s_cbranch_scc1 .Ldone
  .long 0xBE804BFE
  .quad .Lagain - .Ldone
.Ldone:
  finish
.endif

.ifdef add_pc_negative
  begin
  s_branch .Ljump
.Lback:
  v_mov_b32 v8, v32
  s_branch .Ldone
.Ljump:
  .long 0xBE804BFF, .Lback - .Ldone
.Ldone:
  finish
.endif

// Whoever is told that it came first adds 1 to a dword of the cluster's results, so that this ends
// as 1. A stale SCC tells neither.
.ifdef barrier_isfirst
  begin cluster=2
  s_and_not1_b32 s9, s2, 1
  s_lshl_b32 s9, s9, 11
  v_lshl_add_u32 v3, v0, 2, s9
  s_cmp_lg_u32 0, 0
  s_barrier_signal_isfirst -3
  s_barrier_wait -3
  s_wait_kmcnt 0
  s_cselect_b32 s8, 1, 0
  v_mov_b32 v4, s8
  global_atomic_add_u32 v3, v4, s[6:7] scope:SCOPE_DEV
  s_wait_storecnt 0
  cluster_barrier
  global_load_b32 v4, v3, s[6:7] scope:SCOPE_DEV
  s_wait_loadcnt 0
  cluster_barrier
  v_add3_u32 v8, v32, v4, -1
  finish
.endif

.ifdef barrier_isfirst_unused
  begin cluster=2
  s_barrier_signal_isfirst -3
  s_barrier_wait -3
  s_wait_kmcnt 0
  s_cmp_eq_u32 0, 0
  v_mov_b32 v8, v32
  finish
.endif

// The cluster's barrier has two members, in bits 10:4.
.ifdef barrier_state
  begin cluster=2
  cluster_barrier
  s_get_barrier_state s8, -3
  s_wait_kmcnt 0
  s_bfe_u32 s8, s8, (7 << 16) | 4
  v_add3_u32 v8, v32, s8, -2
  cluster_barrier
  finish
.endif

// Nothing is monitored, so nothing is to wake the wave if it does sleep.
.ifdef monitor_sleep
  begin
  global_load_b32 v8, v1, s[4:5]
  s_monitor_sleep 0x8000
  finish
.endif

// Each hint names an instruction other than the one that the next depends on.
.ifdef delay_alu
  begin
  .irp i, 0,1,2,3
    v_xor_b32 v3, v[32+\i], v48
    s_delay_alu instid0(SALU_CYCLE_1)
    v_readlane_b32 s8, v49, \i
    v_add_nc_u32 v3, s8, v3
    s_delay_alu instid0(VALU_DEP_4) | instskip(SKIP_2) | instid1(TRANS32_DEP_3)
    v_subrev_nc_u32 v3, s8, v3
    v_xor_b32 v[8+\i], v3, v48
  .endr
  finish
.endif

.ifdef entry_prologue
  .macro nothing
  .endm
  begin first=nothing
  v_mov_b32 v8, v32
  finish
.endif

.ifdef revision_tag
  begin
  v_mov_b32 v8, v32
  finish tag=B0
.endif
