// RUN: oarlock-opt %s -p block-sums | filecheck %s

// CHECK-LABEL: @a_long_sum_is_blocked
// CHECK-NEXT:  loop.for i_group = 0 to n step 65536
// CHECK-NEXT:    loop.for i_block = i_group to {{.*}} step 1024
// CHECK-NEXT:      loop.for i = i_block to {{.*}} lanes=16
kernel.func @a_long_sum_is_blocked(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) {
  %sum = loop.for i = 0 to n combine=["sum"] lanes=16 : f32 {
    %v = kernel.load %x[i] : f32
    kernel.yield %v
  }
  kernel.store %sum, %y[0]
}

// CHECK-LABEL: @a_maximum_stays
// CHECK-NEXT:  loop.for i = 0 to n
kernel.func @a_maximum_stays(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) {
  %peak = loop.for i = 0 to n combine=["max"] lanes=16 : f32 {
    %v = kernel.load %x[i] : f32
    kernel.yield %v
  }
  kernel.store %peak, %y[0]
}
