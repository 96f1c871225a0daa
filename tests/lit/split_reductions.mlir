// RUN: oarlock-opt %s -p split-reductions | filecheck %s

// CHECK-LABEL: @length_chunks
// CHECK-SAME:  chunk, floordiv(n + 16383, 16384)
// CHECK-NEXT:  kernel.load %{{.*}}[16384*chunk + d0]
// CHECK-NEXT:  kernel.reduce
// CHECK-NEXT:  kernel.store %{{.*}}[chunk]
// CHECK-LABEL: @length_total
// CHECK:       kernel.reduce {{.*}} over=[chunk]
// CHECK-NEXT:  math.sqrt
kernel.func @length(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) row=[[d0, n]] {
  %v = kernel.load %x[d0] : f32
  %sum = kernel.reduce %v combine="sum" over=[d0] : f32
  %root = math.sqrt %sum : f32
  kernel.store %root, %y[0]
}

// CHECK-LABEL: @many_rows(
kernel.func @many_rows(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) parallel=[[d0, 100]] row=[[d1, n]] {
  %v = kernel.load %x[n*d0 + d1] : f32
  %sum = kernel.reduce %v combine="sum" over=[d1] : f32
  kernel.store %sum, %y[d0]
}

// CHECK-LABEL: @main
// CHECK:       %[[PARTS:.*]] = kernel.alloc : f32[floordiv(n + 16383, 16384)]
// CHECK-NEXT:  kernel.launch %x, %[[PARTS]] kernel="length_chunks"
// CHECK-NEXT:  kernel.launch %[[PARTS]], %y kernel="length_total"
func.func @main(%x: !prim.tensor<f32[n]>) -> !prim.tensor<f32[]> {
  %y = kernel.alloc : f32[]
  kernel.launch %x, %y kernel="length" writes=1
  return %y : !prim.tensor<f32[]>
}
