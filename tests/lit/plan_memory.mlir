// RUN: oarlock-opt %s -p plan-memory | filecheck %s

kernel.func @copy(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) parallel=[[d0, 16*n]] {
  %v = kernel.load %x[d0] : f32
  kernel.store %v, %y[d0]
}
kernel.func @double(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) parallel=[[d0, 16*n]] {
  %v = kernel.load %x[d0] : f32
  %sum = arith.addf %v, %v : f32
  kernel.store %sum, %y[d0]
}
kernel.func @reverse(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) parallel=[[d0, 16*n]] {
  %v = kernel.load %x[16*n - d0 - 1] : f32
  kernel.store %v, %y[d0]
}

// CHECK-LABEL: @a_dead_temporary_makes_room
// CHECK-NEXT:  %a = kernel.alloc offset=0 :
// CHECK-NEXT:  %b = kernel.alloc offset=64*n :
// CHECK-NEXT:  %c = kernel.alloc offset=0 :
// CHECK-NEXT:  %y = kernel.alloc :
func.func @a_dead_temporary_makes_room(%x: !prim.tensor<f32[n, 16]>) -> !prim.tensor<f32[n, 16]> {
  %a = kernel.alloc : f32[n, 16]
  %b = kernel.alloc : f32[n, 16]
  %c = kernel.alloc : f32[n, 16]
  %y = kernel.alloc : f32[n, 16]
  kernel.launch %x, %a kernel="copy" writes=1
  kernel.launch %a, %b kernel="copy" writes=1
  kernel.launch %b, %c kernel="copy" writes=1
  kernel.launch %c, %y kernel="copy" writes=1
  return %y : !prim.tensor<f32[n, 16]>
}

// CHECK-LABEL: @state_is_updated_in_place
// CHECK-NEXT:  kernel.launch %w, %w kernel="double"
func.func @state_is_updated_in_place(%w: !prim.tensor<f32[n, 16]>) {
  %new = kernel.alloc : f32[n, 16]
  kernel.launch %w, %new kernel="double" writes=1
  prim.update %w, %new
  return
}

// CHECK-LABEL: @and_is_not_copied_onto_itself
// CHECK-NEXT:  prim.update %w, %w
func.func @and_is_not_copied_onto_itself(%w: !prim.tensor<f32[n, 16]>) {
  %new = kernel.alloc : f32[n, 16]
  kernel.launch %w, %new kernel="copy" writes=1
  prim.update %w, %new
  return
}

// CHECK-LABEL: @but_not_while_it_is_read_elsewhere
// CHECK-NEXT:  %new = kernel.alloc offset=0
// CHECK-NEXT:  kernel.launch %w, %new kernel="reverse"
// CHECK-NEXT:  kernel.launch %new, %w
func.func @but_not_while_it_is_read_elsewhere(%w: !prim.tensor<f32[n, 16]>) {
  %new = kernel.alloc : f32[n, 16]
  kernel.launch %w, %new kernel="reverse" writes=1
  prim.update %w, %new
  return
}
