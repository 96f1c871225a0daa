// RUN: oarlock-opt %s -p legalize-broadcast | filecheck %s

// CHECK-LABEL: @both_sides_stretch
// CHECK-NEXT:  %[[A:.*]] = prim.broadcast %column shape=[n, 4]
// CHECK-NEXT:  %[[ROW:.*]] = prim.reshape %row shape=[1, 4]
// CHECK-NEXT:  %[[B:.*]] = prim.broadcast %[[ROW]] shape=[n, 4]
// CHECK-NEXT:  prim.mul %[[A]], %[[B]] : f32[n, 4]
func.func @both_sides_stretch(%column: !prim.tensor<f32[n, 1]>, %row: !prim.tensor<f32[4]>) -> !prim.tensor<f32[n, 4]> {
  %y = prim.mul %column, %row : f32[n, 4]
  return %y : !prim.tensor<f32[n, 4]>
}

// CHECK-LABEL: @equal_shapes_stay
// CHECK-NEXT:  prim.mul %x, %x
func.func @equal_shapes_stay(%x: !prim.tensor<f32[n]>) -> !prim.tensor<f32[n]> {
  %y = prim.mul %x, %x : f32[n]
  return %y : !prim.tensor<f32[n]>
}
