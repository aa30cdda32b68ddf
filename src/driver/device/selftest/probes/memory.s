// Probes of the rules for memory. Each copies inputs to results by the way in question.
.include "probe.inc"

// Gives each lane eight dwords of LDS at v3, with its first eight inputs. Every second lane's are
// aligned to 4 bytes only.
.macro fill_lds
  v_mul_u32_u24 v3, 36, v0
  .irp i, 0,1,2,3,4,5,6,7
    ds_store_b32 v3, v[32+\i] offset:4*\i
  .endr
  s_wait_dscnt 0
.endm

.macro read_lds first
  .irp i, 0,1,2,3,4,5,6,7
    ds_load_b32 v[\first+\i], v3 offset:4*\i
  .endr
.endm

.ifdef clause
  begin
  s_clause 3
  .irp i, 0,4,8,12
    global_load_b128 v[8+\i:11+\i], v1, s[4:5] offset:4*\i
  .endr
  finish
.endif

.ifdef ds_2addr_load
  begin lds=2048
  fill_lds
  v_mov_b32 v14, v3
  ds_load_2addr_b32 v[8:9], v3 offset0:1 offset1:2
  ds_load_2addr_b64 v[10:13], v3 offset0:2 offset1:1
  ds_load_2addr_b32 v[14:15], v14 offset0:7 offset1:0
  finish
.endif

.ifdef ds_2addr_store
  begin lds=2048
  fill_lds
  ds_store_2addr_b32 v3, v40, v41 offset0:1 offset1:0
  ds_store_2addr_b64 v3, v[42:43], v[44:45] offset0:3 offset1:1
  read_lds 8
  finish
.endif

.ifdef ds_2addr_exchange
  begin lds=2048
  fill_lds
  ds_storexchg_2addr_rtn_b32 v[16:17], v3, v40, v41 offset0:1 offset1:2
  ds_storexchg_2addr_rtn_b64 v[18:21], v3, v[42:43], v[44:45] offset0:3 offset1:2
  read_lds 8
  finish
.endif

// The waits count each pair as one operation, and stay as they are when it becomes two.
.ifdef ds_2addr_counted
  begin lds=2048
  fill_lds
  ds_load_2addr_b32 v[24:25], v3 offset0:1 offset1:2
  ds_load_2addr_b32 v[26:27], v3 offset0:4 offset1:7
  ds_load_b32 v12, v3
  s_wait_dscnt 2
  v_mov_b32 v9, v25
  v_mov_b32 v8, v24
  s_wait_dscnt 1
  v_mov_b32 v11, v27
  v_mov_b32 v10, v26
  finish
.endif

// M0 has a bit above the 16 that A0 reads. What lies 64 KiB lower differs.
.ifdef ds_addtid
  begin lds=67584
  v_lshlrev_b32 v3, 2, v0
  v_add_nc_u32 v4, 0x10000, v3
  ds_store_b32 v3, v34 offset:320
  ds_store_b32 v4, v35 offset:80
  ds_store_b32 v4, v33 offset:320
  s_mov_b32 m0, 0x10040
  s_wait_idle
  ds_store_addtid_b32 v32 offset:16
  ds_load_addtid_b32 v9 offset:256
  ds_load_b32 v8, v4 offset:80
  finish
.endif

// Both workgroups ask for the same bytes, and name each other. M0 must survive.
.ifdef cluster_load
  begin cluster=2
  cluster_barrier
  s_mov_b32 m0, 3
  cluster_load_b128 v[8:11], v1, s[4:5]
  s_wait_loadcnt 0
  s_sub_co_u32 s8, m0, 3
  v_add_nc_u32 v12, s8, v36
  cluster_barrier
  finish
.endif

// Describes a tile with four inputs of each lane, for LDS address 0, in s[8:11] and s[12:19].
.macro describe_tile mask
  s_mov_b32 s8, 1
  s_mov_b32 s9, 0
  s_mov_b32 s10, s4
  s_or_b32 s11, s5, 2 << 30
  s_mov_b32 s12, (2 << 16) | \mask // Elements of 4 bytes.
  s_mov_b32 s13, 64 << 16          // The tensor is 64 by 32,
  s_mov_b32 s14, 32 << 16
  s_mov_b32 s15, 4 << 16           // and the tile 4 by 32.
  s_mov_b32 s16, 32
  s_mov_b32 s17, 64                // The stride of a row.
  s_mov_b32 s18, 0
  s_mov_b32 s19, 0
  s_wait_alu depctr_sa_sdst(0)
  v_lshlrev_b32 v3, 4, v0
.endm

// The descriptor must survive.
.ifdef tensor_mask
  begin lds=2048, cluster=2
  describe_tile 3
  cluster_barrier
  tensor_load_to_lds s[8:11], s[12:19]
  s_wait_tensorcnt 0
  ds_load_b128 v[8:11], v3
  s_sub_co_u32 s20, s12, (2 << 16) | 3
  v_add_nc_u32 v12, s20, v36
  cluster_barrier
  finish
.endif

// Only the load reads the mask, so it can be cleared before the loop.
.ifdef tensor_mask_loop
  begin lds=2048, cluster=2
  describe_tile 3
  cluster_barrier
.Lnext_tile:
  tensor_load_to_lds s[8:11], s[12:19]
  s_wait_tensorcnt 0
  s_add_co_u32 s10, s10, 16
  s_add_co_u32 s9, s9, 512
  s_wait_alu depctr_sa_sdst(0)
  s_cmp_lt_u32 s9, 2048
  s_cbranch_scc1 .Lnext_tile
  .irp i, 0,1,2,3
    ds_load_b128 v[8+4*\i:11+4*\i], v3 offset:512*\i
  .endr
  cluster_barrier
  s_mov_b32 s12, 0
  finish
.endif

// If the word with the mask were read late, the elements would have one byte.
.ifdef tensor_descriptor
  begin lds=2048
  describe_tile 0
  tensor_load_to_lds s[8:11], s[12:19]
  s_mov_b32 s12, 0
  s_wait_tensorcnt 0
  ds_load_b128 v[8:11], v3
  finish
.endif

// Each way to read the base must give what the one that A0 has does.
.ifdef flat_scratch_base
  begin scratch=16
  s_mov_b64 s[8:9], src_flat_scratch_base_lo
  s_mov_b64 s[10:11], src_flat_scratch_base_hi
  v_add_nc_u64 v[8:9], s[10:11], v[32:33]
  v_add_nc_u64 v[10:11], src_flat_scratch_base_lo, v[34:35]
  v_add_nc_u64 v[12:13], src_flat_scratch_base_hi, v[36:37]
  .irp i, 8,10,12
    v_sub_nc_u64 v[\i:\i+1], v[\i:\i+1], s[8:9]
  .endr
  finish
.endif
