// RUN: oarlock-opt %s -p thread | filecheck %s

// CHECK-LABEL: @a_task_takes_whole_rows
// CHECK-NEXT:  loop.let i_boxes=floordiv(n + 63, 64)
// CHECK-NEXT:  loop.for task = 0 to i_boxes tasks=true {
// CHECK-NEXT:    loop.for i = 64*task to min(64*task + 64, n) {
// CHECK-NEXT:      loop.for j = 0 to 1024 lanes=16 {
kernel.func @a_task_takes_whole_rows(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) {
  loop.for i = 0 to n parallel=true {
    loop.for j = 0 to 1024 lanes=16 parallel=true {
      %v = kernel.load %x[j] : f32
      kernel.store %v, %y[1024*i + j]
    }
  }
}

// CHECK-LABEL: @little_work_needs_no_pool
// CHECK-NEXT:  loop.for i = 0 to 100 {
kernel.func @little_work_needs_no_pool(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) {
  loop.for i = 0 to 100 parallel=true {
    %v = kernel.load %x[i] : f32
    kernel.store %v, %y[i]
  }
}
