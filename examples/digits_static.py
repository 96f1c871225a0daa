"""Learns to read handwritten digits, in a Program: a training step is one native call.

The data is "Optical Recognition of Handwritten Digits", by E. Alpaydin and C. Kaynak, from the UCI
Machine Learning Repository. scikit-learn ships 1,797 of its 8x8 images.
"""

import numpy as np
import paddle
from paddle import nn, static
from sklearn.datasets import load_digits

EPOCHS = 20
paddle.seed(0)
np.random.seed(0)  # which the shuffle follows

pixels, labels = load_digits(return_X_y=True)
digits = paddle.io.TensorDataset([(pixels / 16).astype("float32"), labels.astype("int64")])
training, held_out = paddle.io.random_split(digits, [0.8, 0.2])

paddle.enable_static()
images, answers = static.data("images", [-1, 64], "float32"), static.data("answers", [-1], "int64")
net = nn.Sequential(nn.Linear(64, 256), nn.ReLU(), nn.Dropout(0.2), nn.Linear(256, 10))
scores = net(images)
loss = nn.functional.cross_entropy(scores, answers, label_smoothing=0.1)
accuracy = static.accuracy(scores, answers.unsqueeze(1))
testing = static.default_main_program().clone(for_test=True)
schedule = paddle.optimizer.lr.CosineAnnealingDecay(0.01, EPOCHS)
paddle.optimizer.AdamW(schedule).minimize(loss)


def feeds(dataset, **settings):
    return paddle.io.DataLoader(dataset, [images, answers], return_list=False, **settings)


executor = static.Executor()
executor.run(static.default_startup_program())
for epoch in range(1, EPOCHS + 1):
    for feed in feeds(training, batch_size=64, shuffle=True):
        (value,) = executor.run(feed=feed, fetch_list=[loss])
    schedule.step()
    if epoch % 5 == 0:
        print(f"epoch {epoch}: loss {value:.3f}")

(feed,) = feeds(held_out, batch_size=len(held_out))
(share,) = executor.run(testing, feed, [accuracy])
print(f"accuracy on {len(held_out)} held-out digits: {share:.3f}")
