// RUN: oarlock-opt %s -p autodiff | filecheck %s

// CHECK-LABEL: @second_order
// CHECK:       %[[COS:.*]] = prim.cos %x
// CHECK-NEXT:  prim.mul %g, %[[COS]]
// CHECK:       prim.neg
// CHECK-NEXT:  prim.sin %x
// CHECK-NOT:   prim.grad
func.func @second_order(%x: !prim.tensor<f32[n]>, %g: !prim.tensor<f32[n]>) -> !prim.tensor<f32[n]> {
  %y = prim.sin %x : f32[n]
  %first = prim.grad %y, %g, %x groups=[1, 1, 1, 0, 0] : f32[n]
  %second = prim.grad %first, %g, %x groups=[1, 1, 1, 0, 0] : f32[n]
  return %second : !prim.tensor<f32[n]>
}

// CHECK-LABEL: @a_stop_leaves_zeros
// CHECK-NEXT:  prim.exp
// CHECK-NEXT:  prim.neg
// CHECK-NEXT:  prim.full shape=[n] value=0
func.func @a_stop_leaves_zeros(%x: !prim.tensor<f32[n]>, %g: !prim.tensor<f32[n]>) -> !prim.tensor<f32[n]> {
  %h = prim.exp %x : f32[n]
  %y = prim.neg %h : f32[n]
  %dx = prim.grad %y, %g, %x, %h groups=[1, 1, 1, 1, 0] : f32[n]
  return %dx : !prim.tensor<f32[n]>
}

// CHECK-LABEL: @a_stated_gradient_uses_the_saved_result
// CHECK:       prim.yield
// CHECK-NEXT:  }
// CHECK-NEXT:  prim.sub %g, %saved
func.func @a_stated_gradient_uses_the_saved_result(%x: !prim.tensor<f32[n]>, %g: !prim.tensor<f32[n]>, %saved: !prim.tensor<f32[n]>) -> !prim.tensor<f32[n]> {
  %plain = prim.exp %x : f32[n]
  %y = prim.with_gradient %plain, %x : f32[n] {
  ^bb0(%dy: !prim.tensor<f32[n]>, %result: !prim.tensor<f32[n]>):
    %stated = prim.sub %dy, %result : f32[n]
    prim.yield %stated
  }
  %dx = prim.grad %y, %g, %x, %saved groups=[1, 1, 1, 0, 1] : f32[n]
  return %dx : !prim.tensor<f32[n]>
}
