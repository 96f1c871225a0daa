// RUN: oarlock-opt %s -p fuse,extract-prologue --split-input-file | filecheck %s

// CHECK-LABEL: func.func @work_on_a_weight_is_kept
// CHECK-NEXT:  %[[ROOT:.*]] = kernel.alloc kept=0 : f32[1, 8]
// CHECK-NEXT:  flow.prologue {
// CHECK-NEXT:  kernel.launch %w, %[[ROOT]]
// CHECK-NEXT:  }
// CHECK:       kernel.launch %x, %[[ROOT]]
func.func @work_on_a_weight_is_kept(%x: !prim.tensor<f32[4, 8]>, %w: !prim.tensor<f32[1, 8]>) -> !prim.tensor<f32[4, 8]> attributes {steady = #prim.setting<[1]>} {
  %root = prim.sqrt %w : f32[1, 8]
  %wide = prim.broadcast %root shape=[4, 8] : f32[4, 8]
  %y = prim.mul %x, %wide : f32[4, 8]
  return %y : !prim.tensor<f32[4, 8]>
}

// -----

// CHECK-LABEL: func.func @a_result_is_new_on_every_run
// CHECK-NOT:   flow.prologue
func.func @a_result_is_new_on_every_run(%w: !prim.tensor<f32[8]>) -> !prim.tensor<f32[8]> attributes {steady = #prim.setting<[0]>} {
  %root = prim.sqrt %w : f32[8]
  return %root : !prim.tensor<f32[8]>
}
