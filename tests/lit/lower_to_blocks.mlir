// RUN: oarlock-opt %s -p lower-to-blocks | filecheck %s

// CHECK-LABEL: @blocks_stride_over_vectors
// CHECK-SAME:  blocks=32768
// CHECK-NEXT:  loop.for tile = block to 100000 step 32768
// CHECK:         loop.for lane = 0 to 4 lanes=4
// CHECK-NEXT:      kernel.load %x[lane + 4*point0]
// CHECK-NEXT:      kernel.load %x[lane + 4*point1]
// CHECK-NEXT:      kernel.store
// CHECK-NEXT:      kernel.store
kernel.func @blocks_stride_over_vectors(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) parallel=[[d0, 204800000]] {
  %v = kernel.load %x[d0] : f32
  kernel.store %v, %y[d0]
}

// CHECK-LABEL: @a_thread_past_the_end_stores_nothing
// CHECK:       loop.let point0=min(1000, point0_wanted)
// CHECK-NEXT:  kernel.load %x[point0]
// CHECK:       loop.if
// CHECK-NEXT:    kernel.store
kernel.func @a_thread_past_the_end_stores_nothing(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) parallel=[[d0, 1001]] {
  %v = kernel.load %x[d0] : f32
  kernel.store %v, %y[d0]
}

// CHECK-LABEL: @neighbours_share_a_row
// CHECK:       gpu.reduce %{{.*}} combine="sum" members=64 stride=1
kernel.func @neighbours_share_a_row(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) parallel=[[d0, n]] row=[[d1, 1024]] {
  %v = kernel.load %x[1024*d0 + d1] : f32
  %sum = kernel.reduce %v combine="sum" over=[d1] : f32
  kernel.store %sum, %y[d0]
}

// CHECK-LABEL: @neighbours_take_neighbouring_columns
// CHECK:       loop.for lane = 0 to 4 lanes=4
// CHECK:         gpu.reduce %{{.*}} combine="max" members=32 stride=8
kernel.func @neighbours_take_neighbouring_columns(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) parallel=[[d1, 1024]] row=[[d0, 500]] {
  %v = kernel.load %x[1024*d0 + d1] : f32
  %peak = kernel.reduce %v combine="max" over=[d0] : f32
  kernel.store %peak, %y[d1]
}

// CHECK-LABEL: @a_transpose_goes_through_shared_memory
// CHECK:       %[[SQUARE:.*]] = gpu.shared size=1056
// CHECK:       kernel.store %{{.*}}, %[[SQUARE]][member + 33*warp]
// CHECK:       gpu.barrier
// CHECK-NEXT:  kernel.load %[[SQUARE]][33*member + warp]
kernel.func @a_transpose_goes_through_shared_memory(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) parallel=[[d0, n], [d1, n]] {
  %v = kernel.load %x[d0 + d1*n] : f32
  kernel.store %v, %y[d0*n + d1]
}

// CHECK-LABEL: @a_product_is_tiled
// CHECK-SAME:  blocks=128
// CHECK:       loop.for turn = 0 to 33
// CHECK:         kernel.load %a[{{.*}}] : vector<4xf32>
// CHECK:         loop.for term = 0 to 16
// CHECK:         gpu.barrier
// CHECK:         gpu.barrier
// CHECK:       loop.for band
kernel.func @a_product_is_tiled(%a: !kernel.buffer<f32>, %b: !kernel.buffer<f32>, %c: !kernel.buffer<f32>) parallel=[[d0, 2048], [d1, 512]] row=[[d2, 512]] {
  %left = kernel.load %a[512*d0 + d2] : f32
  %right = kernel.load %b[d1 + 512*d2] : f32
  %product = arith.mulf %left, %right : f32
  %sum = kernel.reduce %product combine="sum" over=[d2] : f32
  kernel.store %sum, %c[512*d0 + d1]
}

// CHECK-LABEL: @halves_go_to_the_tensor_cores
// CHECK:       kernel.load %a[{{.*}}] : vector<2xf16>
// CHECK:       kernel.load %b[{{.*}}] : vector<8xf16>
// CHECK:       %[[A:.*]] = gpu.load_matrices {{.*}} transposed={{[Ff]}}alse : vector<8xf16>
// CHECK-NEXT:  %[[B:.*]] = gpu.load_matrices {{.*}} transposed={{[Tt]}}rue : vector<4xf16>
// CHECK:       gpu.mma %[[A]], %[[B]]
kernel.func @halves_go_to_the_tensor_cores(%a: !kernel.buffer<f16>, %b: !kernel.buffer<f16>, %c: !kernel.buffer<f32>) parallel=[[d0, 5], [d1, 65536]] row=[[d2, 512]] {
  %x = kernel.load %a[512*d0 + d2] : f16
  %y = kernel.load %b[d1 + 65536*d2] : f16
  %left = kernel.convert %x by="fpext" : f32
  %right = kernel.convert %y by="fpext" : f32
  %product = arith.mulf %left, %right : f32
  %sum = kernel.reduce %product combine="sum" over=[d2] : f32
  kernel.store %sum, %c[65536*d0 + d1]
}

// CHECK-LABEL: @a_thread_reduces_its_own_window
// CHECK:       loop.for d1 = 0 to 3 combine=["max"]
// CHECK-NOT:   gpu.reduce
// CHECK:       kernel.store
kernel.func @a_thread_reduces_its_own_window(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) parallel=[[d0, n]] row=[[d1, 3]] {
  %v = kernel.load %x[2*d0 + d1] : f32
  %peak = kernel.reduce %v combine="max" over=[d1] : f32
  kernel.store %peak, %y[d0]
}

// CHECK-LABEL: @each_place_of_a_scatter_has_one_owner
// CHECK:       loop.for d0 = 0 to 1000
// CHECK:         kernel.index at=point
// CHECK:         loop.if
// CHECK:           kernel.store %{{.*}} combine="sum"
kernel.func @each_place_of_a_scatter_has_one_owner(%x: !kernel.buffer<f32>, %places: !kernel.buffer<i64>, %y: !kernel.buffer<f32>) row=[[d0, 1000]] {
  %v = kernel.load %x[d0] : f32
  %place = kernel.load %places[d0] : i64
  kernel.store %v, %y[0, %place] combine="sum"
}

// CHECK-LABEL: @a_lowered_kernel_stays
// CHECK-NEXT:  kernel.load %x[thread]
kernel.func @a_lowered_kernel_stays(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) blocks=1 {
  %v = kernel.load %x[thread] : f32
  kernel.store %v, %y[thread]
}
