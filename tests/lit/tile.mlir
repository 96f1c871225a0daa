// RUN: oarlock-opt %s -p tile | filecheck %s

// CHECK-LABEL: @a_transpose_goes_through_scratch
// CHECK-NEXT:  loop.for i_tile = 0 to n step 128 parallel=true {
// CHECK-NEXT:    loop.for j_tile = 0 to n step 128 parallel=true {
// CHECK-NEXT:      %[[TILE:.*]] = loop.scratch
// CHECK:           loop.transpose %x, %[[TILE]] side=16
// CHECK:           kernel.load %[[TILE]][128*i - 128*i_tile + j - j_tile]
kernel.func @a_transpose_goes_through_scratch(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) {
  loop.for i = 0 to n parallel=true {
    loop.for j = 0 to n lanes=32 parallel=true {
      %v = kernel.load %x[n*j + i] : f32
      kernel.store %v, %y[n*i + j]
    }
  }
}

// CHECK-LABEL: @a_copy_stays
// CHECK-NEXT:  loop.for i = 0 to n parallel=true {
// CHECK-NEXT:    loop.for j = 0 to n
kernel.func @a_copy_stays(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) {
  loop.for i = 0 to n parallel=true {
    loop.for j = 0 to n lanes=32 parallel=true {
      %v = kernel.load %x[n*i + j] : f32
      kernel.store %v, %y[n*i + j]
    }
  }
}
