// RUN: oarlock-opt %s -p check-finite | filecheck %s

// Only the generic form takes locations.

// CHECK-LABEL: @checks_what_a_call_hands_on
// CHECK-NEXT:  %[[INNER:.*]] = prim.exp
// CHECK-NEXT:  %[[Y:.*]] = prim.log %[[INNER]]
// CHECK-NEXT:  prim.ne %[[Y]], %[[Y]]
// CHECK:       prim.assert holds=["zero", r0 + r1] sizes=[r0, r1, n] {{.*}}main.py:7: softplus:
// CHECK-NEXT:  return %[[Y]]
func.func @checks_what_a_call_hands_on(%x: !prim.tensor<f32[n]>) -> !prim.tensor<f32[n]> {
  %inner = "prim.exp"(%x) : (!prim.tensor<f32[n]>) -> !prim.tensor<f32[n]> loc("softplus"("main.py":7:0))
  %y = "prim.log"(%inner) : (!prim.tensor<f32[n]>) -> !prim.tensor<f32[n]> loc("softplus"("main.py":7:0))
  return %y : !prim.tensor<f32[n]>
}

// CHECK-LABEL: @integers_stay
// CHECK-NEXT:  prim.neg
// CHECK-NEXT:  return
func.func @integers_stay(%x: !prim.tensor<i32[n]>) -> !prim.tensor<i32[n]> {
  %y = "prim.neg"(%x) : (!prim.tensor<i32[n]>) -> !prim.tensor<i32[n]> loc("neg"("main.py":7:0))
  return %y : !prim.tensor<i32[n]>
}
