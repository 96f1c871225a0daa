// RUN: oarlock-opt %s -p split-complex | filecheck %s

// CHECK-LABEL: @the_border_has_pairs
// CHECK-SAME:  (%z: !prim.tensor<f32[n, 2]>) -> !prim.tensor<f32[n, 2]>
// CHECK-SAME:  complex_arguments = #prim.setting<[0]>, complex_results = #prim.setting<[0]>
// CHECK:       prim.full shape=[n] value=1.0 dtype=f32
// CHECK:       prim.full shape=[n] value=-2.0 dtype=f32
// CHECK:       %[[PAIRS:.*]] = prim.concat
// CHECK-NEXT:  return %[[PAIRS]]
func.func @the_border_has_pairs(%z: !prim.tensor<c64[n]>) -> !prim.tensor<c64[n]> {
  %c = prim.full shape=[n] value=complex[1.0, -2.0] dtype=c64 : c64[n]
  %y = prim.add %z, %c : c64[n]
  return %y : !prim.tensor<c64[n]>
}

// CHECK-LABEL: @an_unused_part_goes
// CHECK-NEXT:  %[[A:.*]] = prim.mul %x, %x
// CHECK-NEXT:  %[[B:.*]] = prim.mul %y, %y
// CHECK-NEXT:  %[[RE:.*]] = prim.sub %[[A]], %[[B]]
// CHECK-NEXT:  return %[[RE]]
func.func @an_unused_part_goes(%x: !prim.tensor<f64[n]>, %y: !prim.tensor<f64[n]>) -> !prim.tensor<f64[n]> {
  %z = prim.complex %x, %y : c128[n]
  %square = prim.mul %z, %z : c128[n]
  %re = prim.real %square : f64[n]
  return %re : !prim.tensor<f64[n]>
}

// CHECK-LABEL: @a_real_program_stays
// CHECK-NEXT:  prim.exp %x
// CHECK-NEXT:  return %x
func.func @a_real_program_stays(%x: !prim.tensor<f32[n]>) -> !prim.tensor<f32[n]> {
  %dead = prim.exp %x : f32[n]
  return %x : !prim.tensor<f32[n]>
}
