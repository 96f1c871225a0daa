// RUN: oarlock-opt %s -p hoist | filecheck %s

// CHECK-LABEL: @invariant_work_leaves_and_is_done_once
// CHECK-NEXT:  loop.for i = 0 to n {
// CHECK-NEXT:    %v = kernel.load %x[i]
// CHECK-NEXT:    %a = math.sqrt %v
// CHECK-NEXT:    %sum = arith.addf %a, %a
// CHECK-NEXT:    loop.for j = 0 to 4 {
// CHECK-NEXT:      kernel.store %sum
kernel.func @invariant_work_leaves_and_is_done_once(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) {
  loop.for i = 0 to n {
    loop.for j = 0 to 4 {
      %v = kernel.load %x[i] : f32
      %a = math.sqrt %v : f32
      %b = math.sqrt %v : f32
      %sum = arith.addf %a, %b : f32
      kernel.store %sum, %y[4*i + j]
    }
  }
}

// CHECK-LABEL: @a_load_from_a_written_buffer_stays
// CHECK-NEXT:  loop.for
// CHECK-NEXT:    kernel.load
kernel.func @a_load_from_a_written_buffer_stays(%x: !kernel.buffer<f32>) {
  loop.for i = 0 to n {
    %v = kernel.load %x[0] : f32
    %twice = arith.addf %v, %v : f32
    kernel.store %twice, %x[0]
  }
}
