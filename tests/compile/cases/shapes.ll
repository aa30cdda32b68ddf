; Uses of private arrays that C compilers seldom produce, and that must still come out right.
; Each `kept_` kernel has a use that holds its array in scratch.

target triple = "amdgcn-amd-amdhsa"

%mixed = type { i8, i1, double, ptr addrspace(1), [2 x i16] }

define internal i32 @ticket(ptr addrspace(1) %tickets) {
  %lane = atomicrmw add ptr addrspace(1) %tickets, i32 1 monotonic
  ret i32 %lane
}

define internal void @finish(ptr addrspace(1) %out, i32 %lane, i32 %value) {
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %lane
  store i32 %value, ptr addrspace(1) %slot
  ret void
}

define amdgpu_kernel void @aggregates(ptr addrspace(1) %out, ptr addrspace(1) %tickets, i32 %n) #0 {
  %a = alloca [2 x %mixed], align 8, addrspace(5)
  %lane = call i32 @ticket(ptr addrspace(1) %tickets)
  %odd = trunc i32 %lane to i1
  %byte = trunc i32 %lane to i8
  %index = zext i1 %odd to i32
  %p = getelementptr [2 x %mixed], ptr addrspace(5) %a, i32 0, i32 %index
  %v0 = insertvalue %mixed { i8 0, i1 0, double 9.0, ptr addrspace(1) null, [2 x i16] [i16 3, i16 700] }, i8 %byte, 0
  %v1 = insertvalue %mixed %v0, i1 %odd, 1
  %v2 = insertvalue %mixed %v1, ptr addrspace(1) %out, 3
  store %mixed %v2, ptr addrspace(5) %p
  call void @llvm.amdgcn.s.barrier()
  %back = load %mixed, ptr addrspace(5) %p
  %b = extractvalue %mixed %back, 0
  %flag = extractvalue %mixed %back, 1
  %real = extractvalue %mixed %back, 2
  %to = extractvalue %mixed %back, 3
  %short = extractvalue %mixed %back, 4, 1
  %x = zext i8 %b to i32
  %y = zext i16 %short to i32
  %z = fptoui double %real to i32
  %pick = select i1 %flag, i32 %y, i32 %z
  %sum = add i32 %x, %pick
  call void @finish(ptr addrspace(1) %to, i32 %lane, i32 %sum)
  ret void
}

define amdgpu_kernel void @atomics_and_null(ptr addrspace(1) %out, ptr addrspace(1) %tickets, i32 %n) #0 {
entry:
  %a = alloca [4 x i32], align 4, addrspace(5)
  %lane = call i32 @ticket(ptr addrspace(1) %tickets)
  call void @llvm.memset.p5.i32(ptr addrspace(5) %a, i8 1, i32 16, i1 false)
  %index = and i32 %lane, 3
  %flat = addrspacecast ptr addrspace(5) %a to ptr
  %p = getelementptr inbounds i32, ptr %flat, i32 %index
  %skip = icmp ugt i32 %lane, %n
  %maybe = select i1 %skip, ptr null, ptr %p
  %isNull = icmp eq ptr %maybe, null
  br i1 %isNull, label %done, label %update
update:
  %old = atomicrmw add ptr %maybe, i32 %lane monotonic
  %pair = cmpxchg ptr addrspace(5) %a, i32 16843009, i32 5 monotonic monotonic
  br label %done
done:
  call void @llvm.amdgcn.s.barrier()
  %first = load i32, ptr addrspace(5) %a
  %own = load i32, ptr %p
  %sum = add i32 %first, %own
  call void @finish(ptr addrspace(1) %out, i32 %lane, i32 %sum)
  ret void
}

; Words at any byte offset, which may straddle two units of LDS.
define amdgpu_kernel void @unaligned(ptr addrspace(1) %out, ptr addrspace(1) %tickets, i32 %n) #0 {
  %a = alloca [13 x i8], align 1, addrspace(5)
  %lane = call i32 @ticket(ptr addrspace(1) %tickets)
  call void @llvm.memset.p5.i32(ptr addrspace(5) %a, i8 7, i32 13, i1 false)
  %to = urem i32 %lane, 10
  %from = urem i32 %lane, 7
  %p = getelementptr i8, ptr addrspace(5) %a, i32 %to
  %q = getelementptr i8, ptr addrspace(5) %a, i32 %from
  %word = mul i32 %lane, 305419896
  store i32 %word, ptr addrspace(5) %p, align 1
  call void @llvm.amdgcn.s.barrier()
  %back = load i32, ptr addrspace(5) %q, align 1
  call void @finish(ptr addrspace(1) %out, i32 %lane, i32 %back)
  ret void
}

; Once the array is gone, the shuffle meets the shift, a pair that LLVM 22 selects wrongly.
define amdgpu_kernel void @shuffled_bytes(ptr addrspace(1) %out, ptr addrspace(1) %tickets, i32 %n) #0 {
  %a = alloca [2 x i32], align 4, addrspace(5)
  %lane = call i32 @ticket(ptr addrspace(1) %tickets)
  %word = mul i32 %lane, 305419897
  %shifted = lshr i32 %word, 8
  store i32 %shifted, ptr addrspace(5) %a
  call void @llvm.amdgcn.s.barrier()
  %bytes = load <4 x i8>, ptr addrspace(5) %a
  %mixed = shufflevector <4 x i8> %bytes, <4 x i8> poison, <4 x i32> <i32 3, i32 2, i32 0, i32 1>
  %value = bitcast <4 x i8> %mixed to i32
  call void @finish(ptr addrspace(1) %out, i32 %lane, i32 %value)
  ret void
}

; Other modules can call this, so each kernel needs a copy.
define void @count_down(ptr %p, i32 %depth) #1 {
  %value = load i32, ptr %p
  %more = add i32 %value, %depth
  store i32 %more, ptr %p
  %last = icmp eq i32 %depth, 0
  br i1 %last, label %done, label %again
again:
  %next = getelementptr inbounds i32, ptr %p, i32 1
  %less = sub i32 %depth, 1
  tail call void @count_down(ptr %next, i32 %less)
  ret void
done:
  ret void
}

define amdgpu_kernel void @through_recursion(ptr addrspace(1) %out, ptr addrspace(1) %tickets, i32 %n) #0 {
  %a = alloca [4 x i32], align 4, addrspace(5)
  %lane = call i32 @ticket(ptr addrspace(1) %tickets)
  call void @llvm.memset.p5.i32(ptr addrspace(5) %a, i8 0, i32 16, i1 false)
  %flat = addrspacecast ptr addrspace(5) %a to ptr
  %depth = and i32 %lane, 3
  call void @count_down(ptr %flat, i32 %depth)
  call void @llvm.amdgcn.s.barrier()
  %value = load i32, ptr addrspace(5) %a
  call void @finish(ptr addrspace(1) %out, i32 %lane, i32 %value)
  ret void
}

; The same callee gets a private and a global pointer.
define amdgpu_kernel void @mixed_callers(ptr addrspace(1) %out, ptr addrspace(1) %tickets, i32 %n) #0 {
  %a = alloca [2 x i32], align 4, addrspace(5)
  %lane = call i32 @ticket(ptr addrspace(1) %tickets)
  call void @llvm.memset.p5.i32(ptr addrspace(5) %a, i8 2, i32 8, i1 false)
  %flat = addrspacecast ptr addrspace(5) %a to ptr
  %depth = and i32 %lane, 1
  call void @count_down(ptr %flat, i32 %depth)
  %value = load i32, ptr addrspace(5) %a
  call void @finish(ptr addrspace(1) %out, i32 %lane, i32 %value)
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %lane
  %global = addrspacecast ptr addrspace(1) %slot to ptr
  call void @count_down(ptr %global, i32 0)
  ret void
}

define amdgpu_kernel void @kept_by_stored_address(ptr addrspace(1) %out, ptr addrspace(1) %tickets, i32 %n) #0 {
  %a = alloca [2 x ptr addrspace(5)], align 4, addrspace(5)
  %lane = call i32 @ticket(ptr addrspace(1) %tickets)
  %second = getelementptr i32, ptr addrspace(5) %a, i32 1
  store ptr addrspace(5) %second, ptr addrspace(5) %a
  store i32 %lane, ptr addrspace(5) %second
  call void @llvm.amdgcn.s.barrier()
  %p = load ptr addrspace(5), ptr addrspace(5) %a
  %value = load i32, ptr addrspace(5) %p
  call void @finish(ptr addrspace(1) %out, i32 %lane, i32 %value)
  ret void
}

define amdgpu_kernel void @kept_by_volatile(ptr addrspace(1) %out, ptr addrspace(1) %tickets, i32 %n) #0 {
  %a = alloca [2 x i32], align 4, addrspace(5)
  %lane = call i32 @ticket(ptr addrspace(1) %tickets)
  store volatile i32 %lane, ptr addrspace(5) %a
  %value = load i32, ptr addrspace(5) %a
  call void @finish(ptr addrspace(1) %out, i32 %lane, i32 %value)
  ret void
}

attributes #0 = { "amdgpu-flat-work-group-size"="1,128" }
attributes #1 = { noinline }
