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

// The second carry feeds only itself. The size is used by no op, and goes as well.
// CHECK-LABEL: @a_loop_keeps_what_its_used_results_need
// CHECK-NEXT:  prim.while %p, %x, %p carries=1 turns=r0 : f32[4] {
// CHECK-NEXT:  ^
// CHECK-NEXT:  prim.exp
// CHECK-NEXT:  prim.yield
func.func @a_loop_keeps_what_its_used_results_need(%p: !prim.tensor<i1[]>, %x: !prim.tensor<f32[4]>, %k: !prim.tensor<i64[]>) -> !prim.tensor<f32[4]> {
  prim.size %k defines=[r1]
  %0, %1 = prim.while %p, %x, %x, %p carries=2 turns=r0 : f32[4], f32[4] {
  ^bb0(%a: !prim.tensor<f32[4]>, %b: !prim.tensor<f32[4]>, %again: !prim.tensor<i1[]>):
    %c = prim.exp %a : f32[4]
    %d = prim.add %a, %b : f32[4]
    prim.yield %again, %c, %d
  }
  return %0 : !prim.tensor<f32[4]>
}
