"""Trains a small network in a Program, saves it in Paddle's format and serves it."""

import tempfile

import numpy as np
import paddle
from paddle import nn

paddle.seed(0)
paddle.enable_static()
x = paddle.static.data("x", [-1, 1], "float32")
y = paddle.static.data("y", [-1, 1], "float32")
predicted = nn.Sequential(nn.Linear(1, 32), nn.Tanh(), nn.Linear(32, 1))(x)
loss = paddle.mean((predicted - y) ** 2)
paddle.optimizer.SGD(0.05).minimize(loss)

executor = paddle.static.Executor(paddle.CPUPlace())
executor.run(paddle.static.default_startup_program())
points = np.linspace(-3, 3, 200, dtype="float32")[:, None]
for step in range(3001):
    (error,) = executor.run(feed={"x": points, "y": np.sin(points)}, fetch_list=[loss])
    if step % 1000 == 0:
        print(f"step {step:4}: squared error {error:.5f}")

with tempfile.TemporaryDirectory() as folder:
    paddle.static.save_inference_model(f"{folder}/sine", [x], [predicted], executor)
    config = paddle.inference.Config(f"{folder}/sine.json", f"{folder}/sine.pdiparams")
    predictor = paddle.inference.create_predictor(config)
predictor.get_input_handle("x").copy_from_cpu(np.float32([[1.0]]))
predictor.run()
answer = predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu()
print(f"sin(1) is about {answer.item():.2f}")
