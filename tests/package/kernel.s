// The smallest kernel that needs rewriting.
.text
.globl k
.p2align 8
.type k,@function
k:
  ds_load_2addr_b32 v[2:3], v0 offset0:1 offset1:2
  s_wait_dscnt 0
  s_endpgm
.size k, .-k

.rodata
.p2align 6
.amdhsa_kernel k
  .amdhsa_next_free_vgpr 4
  .amdhsa_next_free_sgpr 2
  .amdhsa_group_segment_fixed_size 1024
.end_amdhsa_kernel
