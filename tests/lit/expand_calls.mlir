// RUN: oarlock-opt %s -p expand-calls | filecheck %s

// CHECK-LABEL: @equal_examples_share_a_symbol
// CHECK-SAME:  (%x: !prim.tensor<f32[n0, 4]>, %y: !prim.tensor<f32[n0, 4]>)
// CHECK-NEXT:  %[[SUM:.*]] = prim.add %x, %y : f32[n0, 4]
// CHECK-NEXT:  return %[[SUM]]
func.func @equal_examples_share_a_symbol(%x: !prim.tensor<f32[-1, 4]>, %y: !prim.tensor<f32[-1, 4]>) -> !prim.tensor<f32[-1, 4]> {
  pd.example %x shape=[8, 4]
  pd.example %y shape=[8, 4]
  %sum = pd.call @add(x=%x, y=%y) : f32[-1, 4]
  return %sum : !prim.tensor<f32[-1, 4]>
}

// CHECK-LABEL: @without_examples_either_may_stretch
// CHECK-NEXT:  prim.guard zero=
// CHECK-NEXT:  prim.add %x, %y : f32[broadcast(n0, n1)]
func.func @without_examples_either_may_stretch(%x: !prim.tensor<f32[-1]>, %y: !prim.tensor<f32[-1]>) -> !prim.tensor<f32[-1]> {
  %sum = pd.call @add(x=%x, y=%y) : f32[-1]
  return %sum : !prim.tensor<f32[-1]>
}

// CHECK-LABEL: @a_fed_axis_becomes_a_guard
// CHECK-DAG:   prim.guard nonnegative=n0 - 1
// CHECK-DAG:   prim.guard_values %axis values=[1]
// CHECK:       prim.reduce_min %x axes=[1] : f32[3, 1]
func.func @a_fed_axis_becomes_a_guard(%x: !prim.tensor<f32[3, -1]>, %axis: !prim.tensor<i64[1]>) -> !prim.tensor<f32[-1]> {
  pd.example %x shape=[3, 5]
  pd.example %axis values=[1]
  %least = pd.call @min(x=%x, axis=%axis, keepdim=false) : f32[-1]
  return %least : !prim.tensor<f32[-1]>
}

// CHECK-LABEL: @a_case_answers_without_examples
// CHECK-SAME:  (%x: !prim.tensor<f32[1, n1]>)
// CHECK-NEXT:  prim.guard nonzero=n1 - 1
// CHECK-NEXT:  prim.reshape %x {{.*}} : f32[n1]
func.func @a_case_answers_without_examples(%x: !prim.tensor<f32[-1, -1]>) -> !prim.tensor<f32[-1, -1]> {
  pd.case relations=[["zero", n0 - 1], ["nonzero", n1 - 1]] shortcut=false
  %row = pd.call @squeeze(x=%x) : f32[-1, -1]
  return %row : !prim.tensor<f32[-1, -1]>
}
