// RUN: oarlock-opt %s -p expand-math | filecheck %s --check-prefixes CHECK,INTEGER
// RUN: oarlock-opt %s -p 'expand-math{native_float16=true}' | filecheck %s --check-prefixes CHECK,NATIVE

// CHECK-LABEL: @huge_angles_take_a_side_path
// CHECK-NOT:   kernel.math
// CHECK:       math.fma {{.*}} : vector<8xf64>
// CHECK:       kernel.rarely
// CHECK-NOT:   kernel.math
// CHECK:       kernel.store
kernel.func @huge_angles_take_a_side_path(%x: !kernel.buffer<f32>) {
  %v = kernel.load %x[0] : vector<8xf32>
  %sine = kernel.math %v routine="sin" : vector<8xf32>
  kernel.store %sine, %x[0]
}

// CHECK-LABEL:  @float16
// CHECK-NEXT:   kernel.load
// INTEGER-NEXT: by="bitcast" : i16
// NATIVE-NEXT:  by="fpext" : f32
kernel.func @float16(%x: !kernel.buffer<f16>, %y: !kernel.buffer<f32>) {
  %v = kernel.load %x[0] : f16
  %wide = kernel.convert %v by="fpext" : f32
  kernel.store %wide, %y[0]
}
