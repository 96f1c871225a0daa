; The thread pool. `runtime/threads.py` lays out the same state and starts the workers.
;
; A job is open while `epoch` is odd. Every thread, the caller too, claims tasks from its own share
; first and then from the others', so a worker that is late or missing only makes the job slower.
; A worker joins by raising `active` and then seeing the epoch unchanged; the caller leaves by
; closing the epoch and then seeing `active` at zero. So no worker runs a job that has ended.

%Share = type { i64, i64, [14 x i64] }              ; next task, end
%Pool = type {
  i64, ptr, ptr, i64, [12 x i64],                   ; 0 epoch, 1 kernel, 2 buffers, 3 threads
  i64, i64, i64, i64, [12 x i64],                   ; 5 active, 6 busy, 7 sleepers, 8 started
  [16 x i64], [16 x i64],                           ; 10 mutex, 11 condition
  [0 x %Share]                                      ; 12 one for each thread
}

declare i32 @pthread_mutex_lock(ptr)
declare i32 @pthread_mutex_unlock(ptr)
declare i32 @pthread_cond_wait(ptr, ptr)
declare i32 @pthread_cond_broadcast(ptr)
declare i32 @sched_yield()

; One turn of a busy wait. Now and then it offers the core to whoever is being waited for.
define internal void @relax(i64 %turn) {
  $PAUSE
  %phase = and i64 %turn, 63
  %due = icmp eq i64 %phase, 63
  br i1 %due, label %yield, label %done
yield:
  call i32 @sched_yield()
  br label %done
done:
  ret void
}

define internal void @work(ptr %pool, i64 %worker) {
start:
  %kernel.at = getelementptr %Pool, ptr %pool, i32 0, i32 1
  %buffers.at = getelementptr %Pool, ptr %pool, i32 0, i32 2
  %threads.at = getelementptr %Pool, ptr %pool, i32 0, i32 3
  %kernel = load ptr, ptr %kernel.at
  %buffers = load ptr, ptr %buffers.at
  %threads = load i64, ptr %threads.at
  br label %share
share:
  %visited = phi i64 [0, %start], [%visited.next, %exhausted]
  %turn = add i64 %worker, %visited
  %owner = urem i64 %turn, %threads
  %next.at = getelementptr %Pool, ptr %pool, i32 0, i32 12, i64 %owner, i32 0
  %end.at = getelementptr %Pool, ptr %pool, i32 0, i32 12, i64 %owner, i32 1
  %end = load i64, ptr %end.at
  %next = load atomic i64, ptr %next.at monotonic, align 8
  %some = icmp slt i64 %next, %end
  br i1 %some, label %claim, label %exhausted
claim:
  %task = atomicrmw add ptr %next.at, i64 1 monotonic
  %real = icmp slt i64 %task, %end
  br i1 %real, label %run, label %exhausted
run:
  call void %kernel(ptr %buffers, i64 %task, i64 %worker)
  br label %claim
exhausted:
  %visited.next = add i64 %visited, 1
  %more = icmp ult i64 %visited.next, %threads
  br i1 %more, label %share, label %done
done:
  ret void
}

define void @oarlock_launch(ptr %pool, ptr %kernel, ptr %buffers, i64 %tasks) {
start:
  %kernel.at = getelementptr %Pool, ptr %pool, i32 0, i32 1
  %buffers.at = getelementptr %Pool, ptr %pool, i32 0, i32 2
  %threads.at = getelementptr %Pool, ptr %pool, i32 0, i32 3
  %active = getelementptr %Pool, ptr %pool, i32 0, i32 5
  %busy = getelementptr %Pool, ptr %pool, i32 0, i32 6
  %sleepers = getelementptr %Pool, ptr %pool, i32 0, i32 7
  %mutex = getelementptr %Pool, ptr %pool, i32 0, i32 10
  %condition = getelementptr %Pool, ptr %pool, i32 0, i32 11
  %threads = load i64, ptr %threads.at
  %helpers = call i64 @llvm.smin.i64(i64 %threads, i64 %tasks)
  %shared = icmp sgt i64 %helpers, 1
  br i1 %shared, label %reserve, label %alone
reserve:                                            ; a second caller does not wait for the first
  %was.busy = atomicrmw xchg ptr %busy, i64 1 acquire
  %ours = icmp eq i64 %was.busy, 0
  br i1 %ours, label %deal, label %alone
alone:
  %task = phi i64 [0, %start], [0, %reserve], [%task.next, %run]
  %left = icmp slt i64 %task, %tasks
  br i1 %left, label %run, label %done
run:
  call void %kernel(ptr %buffers, i64 %task, i64 0)
  %task.next = add i64 %task, 1
  br label %alone
deal:
  %owner = phi i64 [0, %reserve], [%owner.next, %deal]
  %first = phi i64 [0, %reserve], [%end, %deal]
  %owner.next = add i64 %owner, 1
  %scaled = mul i64 %owner.next, %tasks
  %end = udiv i64 %scaled, %threads
  %next.at = getelementptr %Pool, ptr %pool, i32 0, i32 12, i64 %owner, i32 0
  %end.at = getelementptr %Pool, ptr %pool, i32 0, i32 12, i64 %owner, i32 1
  store i64 %first, ptr %next.at
  store i64 %end, ptr %end.at
  %dealt = icmp eq i64 %owner.next, %threads
  br i1 %dealt, label %open, label %deal
open:
  store ptr %kernel, ptr %kernel.at
  store ptr %buffers, ptr %buffers.at
  atomicrmw add ptr %pool, i64 1 seq_cst
  %asleep = load atomic i64, ptr %sleepers seq_cst, align 8
  %all.awake = icmp eq i64 %asleep, 0
  br i1 %all.awake, label %join, label %wake
wake:
  call i32 @pthread_mutex_lock(ptr %mutex)
  call i32 @pthread_mutex_unlock(ptr %mutex)
  call i32 @pthread_cond_broadcast(ptr %condition)
  br label %join
join:
  call void @work(ptr %pool, i64 0)
  atomicrmw add ptr %pool, i64 1 seq_cst
  br label %drain
drain:
  %turn = phi i64 [0, %join], [%turn.next, %wait]
  %working = load atomic i64, ptr %active seq_cst, align 8
  %drained = icmp eq i64 %working, 0
  br i1 %drained, label %release, label %wait
wait:
  call void @relax(i64 %turn)
  %turn.next = add i64 %turn, 1
  br label %drain
release:
  store atomic i64 0, ptr %busy release, align 8
  br label %done
done:
  ret void
}

define ptr @oarlock_worker(ptr %pool) {
start:
  %active = getelementptr %Pool, ptr %pool, i32 0, i32 5
  %sleepers = getelementptr %Pool, ptr %pool, i32 0, i32 7
  %started = getelementptr %Pool, ptr %pool, i32 0, i32 8
  %mutex = getelementptr %Pool, ptr %pool, i32 0, i32 10
  %condition = getelementptr %Pool, ptr %pool, i32 0, i32 11
  %earlier = atomicrmw add ptr %started, i64 1 monotonic
  %worker = add i64 %earlier, 1
  br label %watch
watch:
  %seen = phi i64 [0, %start], [%seen, %spin], [%seen, %woken], [%epoch, %changed], [%epoch, %leave]
  %turn = phi i64 [0, %start], [%turn.next, %spin], [0, %woken], [0, %changed], [0, %leave]
  %epoch = load atomic i64, ptr %pool seq_cst, align 8
  %same = icmp eq i64 %epoch, %seen
  br i1 %same, label %spin, label %changed
spin:                                               ; long enough to bridge two calls from Python
  call void @relax(i64 %turn)
  %turn.next = add i64 %turn, 1
  %patient = icmp ult i64 %turn.next, 8192
  br i1 %patient, label %watch, label %doze
doze:
  call i32 @pthread_mutex_lock(ptr %mutex)
  atomicrmw add ptr %sleepers, i64 1 seq_cst
  %latest = load atomic i64, ptr %pool seq_cst, align 8
  %quiet = icmp eq i64 %latest, %seen
  br i1 %quiet, label %sleep, label %woken
sleep:
  call i32 @pthread_cond_wait(ptr %condition, ptr %mutex)
  br label %woken
woken:
  atomicrmw sub ptr %sleepers, i64 1 seq_cst
  call i32 @pthread_mutex_unlock(ptr %mutex)
  br label %watch
changed:
  %is.open = trunc i64 %epoch to i1
  br i1 %is.open, label %enter, label %watch
enter:
  atomicrmw add ptr %active, i64 1 seq_cst
  %now = load atomic i64, ptr %pool seq_cst, align 8
  %still.open = icmp eq i64 %now, %epoch
  br i1 %still.open, label %help, label %leave
help:
  call void @work(ptr %pool, i64 %worker)
  br label %leave
leave:
  atomicrmw sub ptr %active, i64 1 seq_cst
  br label %watch
}
