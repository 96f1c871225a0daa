// RUN: oarlock-opt %s -p vectorize | filecheck %s

// CHECK-LABEL: @a_sum_gets_a_masked_tail
// CHECK-NEXT:  %[[MAIN:.*]] = loop.for i = 0 to 8*floordiv(n, 8) step 8 combine=["sum"] : vector<8xf32>
// CHECK:       %[[TAIL:.*]] = loop.for i = 8*floordiv(n, 8) to n step 8
// CHECK-NEXT:    kernel.load %x[i] count=-i + n : vector<8xf32>
// CHECK-NEXT:    loop.mask count=-i + n
// CHECK:       %[[LANES:.*]] = arith.addf %[[MAIN]], %[[TAIL]]
// CHECK-NEXT:  vector.reduction <add>, %[[LANES]]
kernel.func @a_sum_gets_a_masked_tail(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) {
  %sum = loop.for i = 0 to n combine=["sum"] lanes=8 : f32 {
    %v = kernel.load %x[i] : f32
    kernel.yield %v
  }
  kernel.store %sum, %y[0]
}

// CHECK-LABEL: @an_outer_loop_makes_inner_ones_carry_vectors
// CHECK-NEXT:  loop.for j = 0 to 16 step 8 {
// CHECK-NEXT:    loop.for i = 0 to 3 combine=["sum"] : vector<8xf32> {
// CHECK-NEXT:      kernel.load %x[i + 3*j] stride=3 : vector<8xf32>
// CHECK-NEXT:      kernel.load %w[i] : f32
// CHECK-NEXT:      vector.broadcast
// CHECK-NOT:   count=
kernel.func @an_outer_loop_makes_inner_ones_carry_vectors(%x: !kernel.buffer<f32>, %w: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) {
  loop.for j = 0 to 16 lanes=8 {
    %sum = loop.for i = 0 to 3 combine=["sum"] : f32 {
      %v = kernel.load %x[3*j + i] : f32
      %weight = kernel.load %w[i] : f32
      %product = arith.mulf %v, %weight : f32
      kernel.yield %product
    }
    kernel.store %sum, %y[j]
  }
}

// CHECK-LABEL: @an_unmarked_loop_stays
// CHECK-NEXT:  loop.for i = 0 to n {
// CHECK-NEXT:    kernel.load %x[i] : f32
kernel.func @an_unmarked_loop_stays(%x: !kernel.buffer<f32>) {
  loop.for i = 0 to n {
    %v = kernel.load %x[i] : f32
    kernel.store %v, %x[0]
  }
}
