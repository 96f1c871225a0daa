; Whether a loop should give Python a turn, so that it sees Ctrl-C. That is so at each new eighth
; of a second. Clock 6 is CLOCK_MONOTONIC_COARSE, which takes a few nanoseconds to read.

define internal i1 @is_time_to_pause(ptr %last) #0 {
  %time = alloca [2 x i64]
  call i32 @clock_gettime(i32 6, ptr %time)
  %parts = load [2 x i64], ptr %time
  %seconds = extractvalue [2 x i64] %parts, 0
  %rest = extractvalue [2 x i64] %parts, 1
  %whole = shl i64 %seconds, 3
  %eighths = lshr i64 %rest, 27
  %now = or i64 %whole, %eighths
  %before = load i64, ptr %last
  store i64 %now, ptr %last
  %is_later = icmp ne i64 %now, %before
  ret i1 %is_later
}
