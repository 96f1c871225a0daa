"""Compiles and runs a static Paddle program with gradients. Run it with `oarlock run`."""

import time

import numpy as np
import paddle
import paddle.nn.functional as F

paddle.enable_static()
x = paddle.static.data("x", [-1, 256], "float32")
target = paddle.static.data("target", [256], "float32")
x.stop_gradient = target.stop_gradient = False
loss = F.pairwise_distance(F.normalize(x), target).mean()
gradients = paddle.static.gradients(loss, [x, target])

rng = np.random.default_rng(0)
executor = paddle.static.Executor(paddle.CPUPlace())
print("loss = mean(pairwise_distance(normalize(x), target)), with both its gradients")
for rows, note in [(8192, "with the compile"), (8192, "the same code"), (100, "the same code")]:
    feed = {"x": rng.normal(size=(rows, 256)).astype("float32"), "target": np.ones(256, "float32")}
    start = time.perf_counter()
    value, by_x, by_target = executor.run(feed=feed, fetch_list=[loss, *gradients])
    milliseconds = 1e3 * (time.perf_counter() - start)
    print(
        f"{rows:5} rows: loss {value:.5f}, |d/dx| {np.linalg.norm(by_x):.5f}, "
        f"|d/dtarget| {np.linalg.norm(by_target):.5f} in {milliseconds:7.2f} ms ({note})"
    )
