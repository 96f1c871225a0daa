// RUN: oarlock-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK: prim.matmul: cannot contract [8, 3] with [8, 3]
func.func @sizes(%x: !prim.tensor<f32[8, 3]>) {
  %y = prim.matmul %x, %x : f32[8, 3]
  return
}

// -----

// CHECK: prim.reduce_sum gives f32[n, 1], not f32[n]
func.func @result(%x: !prim.tensor<f32[n, 3]>) {
  %y = prim.reduce_sum %x axes=[1] : f32[n]
  return
}

// -----

// CHECK: prim.exp: int32 is not supported
func.func @dtype(%x: !prim.tensor<i32[4]>) {
  %y = prim.exp %x : i32[4]
  return
}

// -----

// CHECK: needs a seed for each target
func.func @gradient(%x: !prim.tensor<f32[4]>) {
  %y = pd.grad %x, %x groups=[1, 0, 1, 0, 0] : f32[4]
  return
}

// -----

// CHECK: a reduction runs over the row or the serial axes
kernel.func @axes(%x: !kernel.buffer<f32>) parallel=[[d0, 4]] {
  %v = kernel.load %x[d0] : f32
  %sum = kernel.reduce %v combine="sum" over=[d0] : f32
}

// -----

// CHECK: has the buffer's element type
kernel.func @element(%x: !kernel.buffer<f32>) {
  %v = kernel.load %x[0] : f64
}
