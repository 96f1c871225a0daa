// RUN: oarlock-opt %s --split-input-file -p lower-control | filecheck %s

// CHECK-LABEL: @branches_write_their_result
// CHECK:       flow.read %{{.*}} sizes=[r0]
// CHECK-NEXT:  %[[Y:.*]] = kernel.alloc : f32[n]
// CHECK-NEXT:  flow.if nonzero=r0 {
// CHECK-NEXT:  %[[NEG:.*]] = prim.neg %x
// CHECK-NEXT:  flow.write %[[NEG]], %[[Y]] start=0
// CHECK:       flow.write %x, %[[Y]] start=0
// CHECK:       return %[[Y]]
func.func @branches_write_their_result(%p: !prim.tensor<i1[]>, %x: !prim.tensor<f32[n]>) -> !prim.tensor<f32[n]> {
  %0 = prim.if %p, %x : f32[n] {
  ^bb0(%a: !prim.tensor<f32[n]>):
    %neg = prim.neg %a : f32[n]
    prim.yield %neg
  } {
  ^bb0(%b: !prim.tensor<f32[n]>):
    prim.yield %b
  }
  return %0 : !prim.tensor<f32[n]>
}

// -----

// CHECK-LABEL: @a_growing_carry_is_moved
// CHECK:       %[[CARRY:.*]] = flow.variable : f32[r0]
// CHECK:       flow.define sizes={{..}}r0, n], [r2, 0]]
// CHECK:       flow.while nonzero=r3 {
// CHECK-NEXT:  prim.concat %[[CARRY]], %[[CARRY]]
// CHECK:       flow.move %{{.*}}, %[[CARRY]]
// CHECK-NEXT:  flow.define sizes={{..}}r0, 2*r0], [r2, r2 + 1]]
// CHECK:       flow.define sizes={{..}}r1, r0]]
func.func @a_growing_carry_is_moved(%p: !prim.tensor<i1[]>, %x: !prim.tensor<f32[n]>) -> !prim.tensor<f32[r1]> {
  %0 = prim.while %p, %x carries=1 turns=r2 defines=[r0, r1] : f32[r1] {
  ^bb0(%y: !prim.tensor<f32[r0]>):
    %twice = prim.concat %y, %y axis=0 : f32[2*r0]
    %stop = prim.full shape=[] value=0 dtype=i1 : i1[]
    prim.yield %stop, %twice
  }
  return %0 : !prim.tensor<f32[r1]>
}

// -----

// CHECK-LABEL: @a_scan_slices_and_stacks_by_its_turn
// CHECK:       flow.while nonzero=n - r0 {
// CHECK-NEXT:  prim.slice %xs starts=[r0, 0]
// CHECK:       flow.write %{{.*}} start=4*r0
// CHECK-NEXT:  flow.define sizes={{..}}r0, r0 + 1]]
func.func @a_scan_slices_and_stacks_by_its_turn(%xs: !prim.tensor<f32[n, 4]>) -> !prim.tensor<f32[n, 4]> {
  %0 = prim.scan %xs carries=0 sliced=1 length=n reverse=false turn=r0 : f32[n, 4] {
  ^bb0(%x: !prim.tensor<f32[4]>):
    %neg = prim.neg %x : f32[4]
    prim.yield %neg
  }
  return %0 : !prim.tensor<f32[n, 4]>
}

// -----

// CHECK-LABEL: @straight_code_stays
// CHECK-NEXT:  prim.neg
// CHECK-NEXT:  return
func.func @straight_code_stays(%x: !prim.tensor<f32[4]>) -> !prim.tensor<f32[4]> {
  %y = prim.neg %x : f32[4]
  return %y : !prim.tensor<f32[4]>
}

// -----

// CHECK-LABEL: @a_host_call_reads_an_argument_where_it_lies
// CHECK:       flow.write %neg, %[[B:.*]] start=0
// CHECK-NEXT:  flow.host %a, %[[B]], %[[X:.*]] routine="solve"
// CHECK-NEXT:  return %[[X]]
func.func @a_host_call_reads_an_argument_where_it_lies(%a: !prim.tensor<f32[n, n]>) -> !prim.tensor<f32[n, n]> {
  %neg = prim.neg %a : f32[n, n]
  %x = prim.host_call %a, %neg routine="solve" call=0 : f32[n, n]
  return %x : !prim.tensor<f32[n, n]>
}
