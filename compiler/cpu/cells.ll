; Memory for tensors that the arena cannot hold. A cell is an address, and the bytes that lie there.

declare ptr @aligned_alloc(i64, i64)
declare void @free(ptr)

; A product that stops at 2^62, which is more than any machine has.
define internal i64 @times(i64 %a, i64 %b) #0 {
  %both = call {i64, i1} @llvm.umul.with.overflow.i64(i64 %a, i64 %b)
  %product = extractvalue {i64, i1} %both, 0
  %overflows = extractvalue {i64, i1} %both, 1
  %wide = select i1 %overflows, i64 -1, i64 %product
  %result = call i64 @llvm.umin.i64(i64 %wide, i64 u0x4000000000000000)
  ret i64 %result
}

; Makes room for that many bytes, and need not keep what was there. Without memory, it fails the run.
define internal void @reserve(ptr %status, ptr %cell, i64 %bytes) #0 {
  %room.at = getelementptr i64, ptr %cell, i64 1
  %room = load i64, ptr %room.at
  %fits = icmp ult i64 %bytes, %room
  br i1 %fits, label %done, label %grow
grow:
  %old = load ptr, ptr %cell
  call void @free(ptr %old)
  %last = or i64 %bytes, 63
  %whole = add i64 %last, 1
  %new = call ptr @aligned_alloc(i64 64, i64 %whole)
  store ptr %new, ptr %cell
  store i64 %whole, ptr %room.at
  %none = icmp eq ptr %new, null
  br i1 %none, label %fail, label %done
fail:
  store i64 -1, ptr %status
  %value.at = getelementptr i64, ptr %status, i64 1
  store i64 %bytes, ptr %value.at
  br label %done
done:
  ret void
}
