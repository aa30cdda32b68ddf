// A kernel whose first half the fuzz target "kernel" overwrites. A function follows it.
	.text
	.globl k
	.protected k
	.p2align 8
	.type k,@function
k:
	.fill 512, 4, 0xbfb00000 // s_endpgm
	.size k, . - k

	.type callee,@function
callee:
	ds_store_addtid_b32 v0
	s_set_pc_i64 s[30:31]
	.size callee, . - callee
	.fill 96, 4, 0xbf9f0000 // s_code_end

	.rodata
	.p2align 6
	.amdhsa_kernel k
		.amdhsa_next_free_vgpr 128
		.amdhsa_next_free_sgpr 64
		.amdhsa_wavefront_size32 1
	.end_amdhsa_kernel

	.amdgpu_metadata
amdhsa.version: [1, 2]
amdhsa.kernels:
  - {.name: k, .symbol: k.kd, .vgpr_count: 128, .sgpr_count: 66, .wavefront_size: 32,
     .group_segment_fixed_size: 0, .private_segment_fixed_size: 0, .kernarg_segment_size: 0,
     .kernarg_segment_align: 8, .max_flat_workgroup_size: 1024}
	.end_amdgpu_metadata
