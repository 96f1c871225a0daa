; Appends a mark to the words that `runtime/timeline.py` lays out.

define internal void @mark(ptr %words, i64 %most, i32 %clock, i64 %number, i64 %work, i64 %bytes) {
start:
  %time = alloca [2 x i64]
  %count = atomicrmw add ptr %words, i64 1 monotonic
  %fits = icmp ult i64 %count, %most
  br i1 %fits, label %write, label %done
write:
  call i32 @clock_gettime(i32 %clock, ptr %time)
  %parts = load [2 x i64], ptr %time
  %seconds = extractvalue [2 x i64] %parts, 0
  %rest = extractvalue [2 x i64] %parts, 1
  %whole = mul i64 %seconds, 1000000000
  %now = add i64 %whole, %rest
  %one = insertvalue [4 x i64] poison, i64 %number, 0
  %two = insertvalue [4 x i64] %one, i64 %work, 1
  %three = insertvalue [4 x i64] %two, i64 %bytes, 2
  %four = insertvalue [4 x i64] %three, i64 %now, 3
  %marks = getelementptr i64, ptr %words, i64 1
  %place = getelementptr [4 x i64], ptr %marks, i64 %count
  store [4 x i64] %four, ptr %place
  br label %done
done:
  ret void
}
