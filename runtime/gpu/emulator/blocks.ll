; Steps the threads of a launch through its instructions, which `ptx.py` has put in a table.
;
; A thread runs alone until it has to wait, and a warp runs alone until it reaches a barrier. No
; GPU is less fair than that, so a missing barrier shows in one of the two orders.
;
; The functions return a kind of instruction that waits, or minus one of the faults in `blocks.py`.

; code, registers, registers per thread, regions, their number, shared memory, its size,
; blocks, threads, whether to go backwards; and of a fault, the thread and the address
%Machine = type { ptr, ptr, i64, ptr, i64, ptr, i64, i64, i64, i64, i64, i64 }
; kind, handler, guard; of an access, the rights, the size, the base and the offset; operands
%Instruction = type { i64, ptr, i64, i64, i64, i64, i64, [14 x i64] }
; start, size, rights
%Region = type { ptr, i64, i64 }

define internal i64 @word(ptr %array, i64 %position) {
  %place = getelementptr i64, ptr %array, i64 %position
  %word = load i64, ptr %place
  ret i64 %word
}

define internal ptr @registers(ptr %machine, i64 %thread) {
  %m = load %Machine, ptr %machine
  %all = extractvalue %Machine %m, 1
  %each = extractvalue %Machine %m, 2
  %first = mul i64 %thread, %each
  %registers = getelementptr i64, ptr %all, i64 %first
  ret ptr %registers
}

; The turn-th of `count` things, in the machine's order.
define internal i64 @ordered(ptr %machine, i64 %turn, i64 %count) {
  %order = call i64 @word(ptr %machine, i64 9)
  %backwards = icmp ne i64 %order, 0
  %last = sub i64 %count, 1
  %mirrored = sub i64 %last, %turn
  %chosen = select i1 %backwards, i64 %mirrored, i64 %turn
  ret i64 %chosen
}

define internal i64 @run_thread(ptr %machine, i64 %thread) {
start:
  %m = load %Machine, ptr %machine
  %code = extractvalue %Machine %m, 0
  %regions = extractvalue %Machine %m, 3
  %region.count = extractvalue %Machine %m, 4
  %registers = call ptr @registers(ptr %machine, i64 %thread)
  %culprit = getelementptr %Machine, ptr %machine, i32 0, i32 10
  store i64 %thread, ptr %culprit
  br label %fetch

fetch:
  %place = load i64, ptr %registers
  %following = add i64 %place, 1
  store i64 %following, ptr %registers
  %instruction = getelementptr %Instruction, ptr %code, i64 %place
  %i = load %Instruction, ptr %instruction
  %kind = extractvalue %Instruction %i, 0
  %handler = extractvalue %Instruction %i, 1
  %operands = getelementptr %Instruction, ptr %instruction, i32 0, i32 7
  %guard.slot = extractvalue %Instruction %i, 2
  %guard.place = getelementptr i64, ptr %registers, i64 %guard.slot
  %guard.word = load i64, ptr %guard.place
  %guard = trunc i64 %guard.word to i1
  br i1 %guard, label %decode, label %fetch

decode:
  switch i64 %kind, label %wait [ i64 0, label %compute  i64 1, label %access  i64 2, label %branch ]

compute:
  call void %handler(ptr %registers, ptr %operands, ptr null)
  br label %fetch

branch:
  %target = load i64, ptr %operands
  store i64 %target, ptr %registers
  br label %fetch

access:
  %a = load %Instruction, ptr %instruction
  %needs = extractvalue %Instruction %a, 3
  %size = extractvalue %Instruction %a, 4
  %base.slot = extractvalue %Instruction %a, 5
  %displacement = extractvalue %Instruction %a, 6
  %base = call i64 @word(ptr %registers, i64 %base.slot)
  %address = add i64 %base, %displacement
  %number = lshr i64 %address, 48
  %offset = and i64 %address, u0xFFFFFFFFFFFF
  %is.region = icmp ult i64 %number, %region.count
  %number.or.none = select i1 %is.region, i64 %number, i64 0
  %region.place = getelementptr %Region, ptr %regions, i64 %number.or.none
  %region = load %Region, ptr %region.place
  %region.start = extractvalue %Region %region, 0
  %region.size = extractvalue %Region %region, 1
  %rights = extractvalue %Region %region, 2
  %memory = getelementptr i8, ptr %region.start, i64 %offset

  %end = add i64 %offset, %size
  %is.inside = icmp ule i64 %end, %region.size
  %real = ptrtoint ptr %memory to i64
  %low.bits = sub i64 %size, 1
  %excess = and i64 %real, %low.bits
  %is.aligned = icmp eq i64 %excess, 0
  %granted = and i64 %rights, %needs
  %is.allowed = icmp eq i64 %granted, %needs
  %if.aligned = select i1 %is.allowed, i64 0, i64 -3
  %if.inside = select i1 %is.aligned, i64 %if.aligned, i64 -2
  %fault = select i1 %is.inside, i64 %if.inside, i64 -1
  %is.fine = icmp eq i64 %fault, 0
  br i1 %is.fine, label %touch, label %fail

touch:
  call void %handler(ptr %registers, ptr %operands, ptr %memory)
  br label %fetch

fail:
  %fault.address = getelementptr %Machine, ptr %machine, i32 0, i32 11
  store i64 %address, ptr %fault.address
  ret i64 %fault

wait:
  ret i64 %kind
}

; Whether two threads wait at the same instruction, or have both ended.
define internal i1 @together(ptr %machine, i64 %a, i64 %a.kind, i64 %b, i64 %b.kind) {
  %a.registers = call ptr @registers(ptr %machine, i64 %a)
  %b.registers = call ptr @registers(ptr %machine, i64 %b)
  %a.place = load i64, ptr %a.registers
  %b.place = load i64, ptr %b.registers
  %same.place = icmp eq i64 %a.place, %b.place
  %a.ended = icmp eq i64 %a.kind, 5
  %b.ended = icmp eq i64 %b.kind, 5
  %both.ended = and i1 %a.ended, %b.ended
  %together = or i1 %same.place, %both.ended
  ret i1 %together
}

; Runs `count` parts of `width` threads each, from `first` on. They must all stop together.
define internal i64 @run_parts(ptr %machine, ptr %run, i64 %first, i64 %count, i64 %width) {
start:
  br label %part

part:
  %turn = phi i64 [ 0, %start ], [ %next, %compare ]
  %earlier = phi i64 [ 0, %start ], [ %thread, %compare ]
  %earlier.kind = phi i64 [ 0, %start ], [ %kind, %compare ]
  %number = call i64 @ordered(ptr %machine, i64 %turn, i64 %count)
  %skipped = mul i64 %number, %width
  %thread = add i64 %first, %skipped
  %kind = call i64 %run(ptr %machine, i64 %thread)
  %failed = icmp slt i64 %kind, 0
  br i1 %failed, label %done, label %check

check:
  %is.first = icmp eq i64 %turn, 0
  %met = call i1 @together(ptr %machine, i64 %earlier, i64 %earlier.kind, i64 %thread, i64 %kind)
  %is.fine = or i1 %is.first, %met
  br i1 %is.fine, label %compare, label %diverged

compare:
  %next = add i64 %turn, 1
  %more = icmp ult i64 %next, %count
  br i1 %more, label %part, label %done

diverged:
  ret i64 -4

done:
  ret i64 %kind
}

; Runs a warp through the instructions that its threads do together, up to a barrier or the end.
define internal i64 @run_warp(ptr %machine, i64 %first) {
start:
  %code = load ptr, ptr %machine
  br label %run

run:
  %kind = call i64 @run_parts(ptr %machine, ptr @run_thread, i64 %first, i64 32, i64 1)
  %exchanges = icmp eq i64 %kind, 3
  br i1 %exchanges, label %exchange, label %done

exchange:
  %lane = phi i64 [ 0, %run ], [ %next, %exchange ]
  %thread = add i64 %first, %lane
  %registers = call ptr @registers(ptr %machine, i64 %thread)
  %after = load i64, ptr %registers
  %place = sub i64 %after, 1
  %operands = getelementptr %Instruction, ptr %code, i64 %place, i32 7
  %handler.place = getelementptr %Instruction, ptr %code, i64 %place, i32 1
  %handler = load ptr, ptr %handler.place
  call void %handler(ptr %registers, ptr %operands, ptr null)
  %next = add i64 %lane, 1
  %more = icmp ult i64 %next, 32
  br i1 %more, label %exchange, label %run

done:
  ret i64 %kind
}

; Returns a fault's number, or zero.
define i64 @run_blocks(ptr %machine) {
start:
  %m = load %Machine, ptr %machine
  %shared = extractvalue %Machine %m, 5
  %shared.size = extractvalue %Machine %m, 6
  %blocks = extractvalue %Machine %m, 7
  %threads = extractvalue %Machine %m, 8
  %warps = lshr i64 %threads, 5
  ; Shared memory starts as NaN in one order and as a number in the other, so that a read before
  ; the write shows as a difference, even where NaN would swamp the results of both.
  %order = extractvalue %Machine %m, 9
  %backwards = icmp ne i64 %order, 0
  %poison = select i1 %backwards, i8 u0x7B, i8 u0xFF
  br label %block

block:
  %turn = phi i64 [ 0, %start ], [ %next.turn, %ended ]
  %number = call i64 @ordered(ptr %machine, i64 %turn, i64 %blocks)
  call void @llvm.memset.p0.i64(ptr %shared, i8 %poison, i64 %shared.size, i1 false)
  br label %reset

reset:
  %thread = phi i64 [ 0, %block ], [ %next.thread, %reset ]
  %registers = call ptr @registers(ptr %machine, i64 %thread)
  store i64 0, ptr %registers
  %block.register = getelementptr i64, ptr %registers, i64 1
  store i64 %number, ptr %block.register
  %next.thread = add i64 %thread, 1
  %more.threads = icmp ult i64 %next.thread, %threads
  br i1 %more.threads, label %reset, label %run

run:
  %kind = call i64 @run_parts(ptr %machine, ptr @run_warp, i64 0, i64 %warps, i64 32)
  switch i64 %kind, label %failed [ i64 4, label %run  i64 5, label %ended ]

ended:
  %next.turn = add i64 %turn, 1
  %more.blocks = icmp ult i64 %next.turn, %blocks
  br i1 %more.blocks, label %block, label %done

failed:
  %fault = sub i64 0, %kind
  ret i64 %fault

done:
  ret i64 0
}
