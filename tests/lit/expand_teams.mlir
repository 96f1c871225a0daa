// RUN: oarlock-opt %s -p expand-teams | filecheck %s

// CHECK-LABEL: @a_team_inside_a_warp_only_shuffles
// CHECK-NEXT:  %[[V:.*]] = kernel.load
// CHECK-NEXT:  %[[NEAR:.*]] = gpu.shuffle %[[V]] distance=1
// CHECK-NEXT:  %[[PAIR:.*]] = arith.addf %[[V]], %[[NEAR]]
// CHECK-NEXT:  %[[FAR:.*]] = gpu.shuffle %[[PAIR]] distance=2
// CHECK-NEXT:  %[[ALL:.*]] = arith.addf %[[PAIR]], %[[FAR]]
// CHECK-NEXT:  kernel.store %[[ALL]]
kernel.func @a_team_inside_a_warp_only_shuffles(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) blocks=1 {
  %v = kernel.load %x[thread] : f32
  %sum = gpu.reduce %v combine="sum" members=4 stride=1 : f32
  kernel.store %sum, %y[thread]
}

// CHECK-LABEL: @warps_meet_in_shared_memory
// CHECK-NEXT:  %[[BOARD:.*]] = gpu.shared size=256
// CHECK-NEXT:  kernel.load
// CHECK-NEXT:  gpu.shuffle %{{.*}} distance=16
// CHECK-NEXT:  %[[PART:.*]] = arith.addf
// CHECK-NEXT:  kernel.store %[[PART]], %[[BOARD]][thread]
// CHECK-NEXT:  gpu.barrier
// CHECK-NEXT:  loop.for warp = 0 to 8 combine=["sum"]
// CHECK:       gpu.barrier
kernel.func @warps_meet_in_shared_memory(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) blocks=1 {
  %v = kernel.load %x[thread] : f32
  %sum = gpu.reduce %v combine="sum" members=16 stride=16 : f32
  kernel.store %sum, %y[thread]
}

// CHECK-LABEL: @a_team_of_one_keeps_its_value
// CHECK-NEXT:  %[[OWN:.*]] = kernel.load
// CHECK-NEXT:  kernel.store %[[OWN]]
kernel.func @a_team_of_one_keeps_its_value(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) blocks=1 {
  %v = kernel.load %x[thread] : f32
  %sum = gpu.reduce %v combine="sum" members=1 stride=256 : f32
  kernel.store %sum, %y[thread]
}
