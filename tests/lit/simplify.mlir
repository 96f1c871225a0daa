// RUN: oarlock-opt %s -p simplify | filecheck %s

// CHECK-LABEL: @identities_twins_and_dead_code_go
// CHECK-NEXT:  %[[E:.*]] = prim.exp %x
// CHECK-NEXT:  %[[Y:.*]] = prim.add %[[E]], %[[E]]
// CHECK-NEXT:  return %[[Y]]
func.func @identities_twins_and_dead_code_go(%x: !prim.tensor<f32[n, 2]>) -> !prim.tensor<f32[n, 2]> {
  %half = prim.full shape=[n, 2] value=0.5 dtype=f32 : f32[n, 2]
  %one = prim.add %half, %half : f32[n, 2]
  %scaled = prim.mul %x, %one : f32[n, 2]
  %turned = prim.transpose %scaled order=[1, 0] : f32[2, n]
  %back = prim.transpose %turned order=[1, 0] : f32[n, 2]
  %dead = prim.log %x : f32[n, 2]
  %a = prim.exp %back : f32[n, 2]
  %b = prim.exp %x : f32[n, 2]
  %y = prim.add %a, %b : f32[n, 2]
  return %y : !prim.tensor<f32[n, 2]>
}

// -0 + 0 is 0, and NaN * 0 is NaN.
// CHECK-LABEL: @arithmetic_with_zero_stays
// CHECK:       prim.add
// CHECK-NEXT:  prim.mul
func.func @arithmetic_with_zero_stays(%x: !prim.tensor<f32[4]>) -> !prim.tensor<f32[4]> {
  %zero = prim.full shape=[4] value=0.0 dtype=f32 : f32[4]
  %sum = prim.add %x, %zero : f32[4]
  %y = prim.mul %sum, %zero : f32[4]
  return %y : !prim.tensor<f32[4]>
}
