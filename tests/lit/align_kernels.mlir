// RUN: oarlock-opt %s -p align-kernels | filecheck %s

// CHECK-LABEL: @unknown_width_aligned
// CHECK-SAME:  parallel={{\[\[}}d0, n], [d1, 4*v0]]
// CHECK-NEXT:  kernel.load %x[4*d0*v0 + d1]
// CHECK-NEXT:  kernel.load %column[d0]
// CHECK-LABEL: @unknown_width(
// CHECK-NEXT:  kernel.load %x[d0*m + d1]
kernel.func @unknown_width(%x: !kernel.buffer<f32>, %column: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) parallel=[[d0, n], [d1, m]] {
  %a = kernel.load %x[d0*m + d1] : f32
  %b = kernel.load %column[d0] : f32
  %sum = arith.addf %a, %b : f32
  kernel.store %sum, %y[d0*m + d1]
}

// CHECK-NOT:   _aligned
// CHECK-LABEL: @never_a_multiple(
kernel.func @never_a_multiple(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) parallel=[[d0, 4*n + 1]] {
  %a = kernel.load %x[d0] : f32
  kernel.store %a, %y[d0]
}

// CHECK-LABEL: @main
// CHECK:       kernel="unknown_width_aligned" writes=1 given={{\[\[}}v0, floordiv(m, 4)]] when=["zero", -4*floordiv(m, 4) + m]
// CHECK-NEXT:  kernel="unknown_width" writes=1 when=["nonzero", -4*floordiv(m, 4) + m]
func.func @main(%x: !prim.tensor<f32[n, m]>, %column: !prim.tensor<f32[n]>) -> !prim.tensor<f32[n, m]> {
  %y = kernel.alloc : f32[n, m]
  kernel.launch %x, %column, %y kernel="unknown_width" writes=1
  func.return %y : !prim.tensor<f32[n, m]>
}
