// RUN: oarlock-opt %s --split-input-file -p fuse | filecheck %s

// CHECK:       kernel.func @kernel0({{.*}}) parallel={{..}}d0, n{{..}} row={{..}}d1, 8{{..}} {
// CHECK-NEXT:  %[[X:.*]] = kernel.load %{{.*}}[8*d0 + d1]
// CHECK-NEXT:  %[[SUM:.*]] = kernel.reduce %[[X]] combine="sum" over=[d1]
// CHECK-NEXT:  %[[Y:.*]] = arith.divf %[[X]], %[[SUM]]
// CHECK-NEXT:  kernel.store %[[Y]]
// CHECK-LABEL: @a_reduced_row_is_reused
// CHECK-NEXT:  kernel.alloc : f32[n, 8]
// CHECK-NEXT:  kernel.launch
// CHECK-NEXT:  return
func.func @a_reduced_row_is_reused(%x: !prim.tensor<f32[n, 8]>) -> !prim.tensor<f32[n, 8]> {
  %sum = prim.reduce_sum %x axes=[1] : f32[n, 1]
  %wide = prim.broadcast %sum shape=[n, 8] : f32[n, 8]
  %y = prim.div %x, %wide : f32[n, 8]
  return %y : !prim.tensor<f32[n, 8]>
}

// -----

// The merged axis is split again, so the index has no division.
// CHECK:       kernel.load %{{.*}}[d0 + 3*d1]
// CHECK-LABEL: @views_become_indices
func.func @views_become_indices(%x: !prim.tensor<f32[5, 3]>) -> !prim.tensor<f32[15]> {
  %turned = prim.transpose %x order=[1, 0] : f32[3, 5]
  %flat = prim.reshape %turned shape=[15] : f32[15]
  %y = prim.neg %flat : f32[15]
  return %y : !prim.tensor<f32[15]>
}

// -----

// CHECK-LABEL: @products_stay_apart_and_share_their_code
// CHECK:       kernel.launch {{.*}} kernel="kernel0"
// CHECK:       kernel.launch {{.*}} kernel="kernel0"
func.func @products_stay_apart_and_share_their_code(%x: !prim.tensor<f32[4, 4]>, %w: !prim.tensor<f32[4, 4]>) -> !prim.tensor<f32[4, 4]> {
  %h = prim.matmul %x, %w : f32[4, 4]
  %y = prim.matmul %h, %w : f32[4, 4]
  return %y : !prim.tensor<f32[4, 4]>
}
