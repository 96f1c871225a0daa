// RUN: oarlock-opt %s -p 'fuse,pack-panels{vector_bytes=32 registers=16}' --split-input-file | filecheck %s

// CHECK-LABEL: kernel.func @kernel0_panels
// CHECK:       loop.for panel = 0 to 4 parallel=true
// CHECK:       kernel.func @kernel0
// CHECK:       kernel.load %{{.*}}[d1 + 16*d2] panels=16
// CHECK:       func.func @a_weight_is_packed_ahead
// CHECK:       kernel.launch %w, %[[PANELS:.*]] kernel="kernel0_panels"
// CHECK-NEXT:  kernel.launch %[[PANELS]], %x, %{{.*}} kernel="kernel0"
func.func @a_weight_is_packed_ahead(%x: !prim.tensor<f32[24, 8]>, %w: !prim.tensor<f32[8, 64]>) -> !prim.tensor<f32[24, 64]> attributes {steady = #prim.setting<[1]>} {
  %y = prim.matmul %x, %w : f32[24, 64]
  return %y : !prim.tensor<f32[24, 64]>
}

// -----

// CHECK-NOT:   panels
// CHECK:       func.func @a_feed_is_left_to_the_product
// CHECK-NOT:   panels
func.func @a_feed_is_left_to_the_product(%x: !prim.tensor<f32[24, 8]>, %w: !prim.tensor<f32[8, 64]>) -> !prim.tensor<f32[24, 64]> {
  %y = prim.matmul %x, %w : f32[24, 64]
  return %y : !prim.tensor<f32[24, 64]>
}
