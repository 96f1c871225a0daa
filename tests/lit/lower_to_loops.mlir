// RUN: oarlock-opt %s -p 'lower-to-loops{vector_bytes=32 registers=16}' | filecheck %s

// CHECK-LABEL: @dear_work_is_kept_between_passes
// CHECK-NEXT:  loop.for d0 = 0 to 9 parallel=true {
// CHECK-NEXT:    %[[ROW:.*]] = loop.scratch size=100
// CHECK-NEXT:    loop.for d1 = 0 to 100 combine=["sum"] lanes=16
// CHECK:           kernel.math
// CHECK-NEXT:      kernel.store %{{.*}}, %[[ROW]][d1]
// CHECK:         loop.for d1 = 0 to 100 lanes=16 {
// CHECK-NEXT:      kernel.load %[[ROW]][d1]
// CHECK-NEXT:      arith.divf
kernel.func @dear_work_is_kept_between_passes(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) parallel=[[d0, 9]] row=[[d1, 100]] {
  %v = kernel.load %x[100*d0 + d1] : f32
  %e = kernel.math %v routine="exp" : f32
  %sum = kernel.reduce %e combine="sum" over=[d1] : f32
  %share = arith.divf %e, %sum : f32
  kernel.store %share, %y[100*d0 + d1]
}

// CHECK-LABEL: @columns_run_side_by_side
// CHECK-NEXT:  loop.for d1 = 0 to 64 lanes=64 parallel=true {
// CHECK-NEXT:    loop.for d0 = 0 to n combine=["min"] : f32 {
kernel.func @columns_run_side_by_side(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) parallel=[[d1, 64]] row=[[d0, n]] {
  %v = kernel.load %x[64*d0 + d1] : f32
  %least = kernel.reduce %v combine="min" over=[d0] : f32
  kernel.store %least, %y[d1]
}

// CHECK-LABEL: @a_product_gets_a_register_tile
// CHECK:       loop.for m = 0 to {{.*}} step 6 {
// CHECK-NEXT:    loop.for n = 0 to 16 lanes=16 {
// CHECK-COUNT-6:   loop.scratch size=1 cell=true
// CHECK:           loop.for d2 = front to front + 32 {
// CHECK-COUNT-6:     kernel.store {{.*}} combine="sum"
kernel.func @a_product_gets_a_register_tile(%a: !kernel.buffer<f32>, %b: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) parallel=[[d0, 60], [d1, 64]] row=[[d2, 32]] {
  %left = kernel.load %a[32*d0 + d2] : f32
  %right = kernel.load %b[64*d2 + d1] : f32
  %product = arith.mulf %left, %right : f32
  %sum = kernel.reduce %product combine="sum" over=[d2] : f32
  kernel.store %sum, %y[64*d0 + d1]
}
