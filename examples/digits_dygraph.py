"""Learns to read handwritten digits, in dygraph mode.

The data is "Optical Recognition of Handwritten Digits", by E. Alpaydin and C. Kaynak, from the UCI
Machine Learning Repository. scikit-learn ships 1,797 of its 8x8 images.
"""

import numpy as np
import paddle
from paddle import nn
from sklearn.datasets import load_digits

EPOCHS = 20
paddle.seed(0)
np.random.seed(0)  # which the shuffle follows

pixels, labels = load_digits(return_X_y=True)
digits = paddle.io.TensorDataset([(pixels / 16).astype("float32"), labels.astype("int64")])
training, held_out = paddle.io.random_split(digits, [0.8, 0.2])

net = nn.Sequential(nn.Linear(64, 256), nn.ReLU(), nn.Dropout(0.2), nn.Linear(256, 10))
schedule = paddle.optimizer.lr.CosineAnnealingDecay(0.01, EPOCHS)
optimizer = paddle.optimizer.AdamW(schedule, parameters=net.parameters())

for epoch in range(1, EPOCHS + 1):
    for images, answers in paddle.io.DataLoader(training, batch_size=64, shuffle=True):
        loss = nn.functional.cross_entropy(net(images), answers, label_smoothing=0.1)
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
    schedule.step()
    if epoch % 5 == 0:
        print(f"epoch {epoch}: loss {loss.item():.3f}")

net.eval()
((images, answers),) = paddle.io.DataLoader(held_out, batch_size=len(held_out))
with paddle.no_grad():
    accuracy = paddle.metric.accuracy(net(images), answers.unsqueeze(1))
print(f"accuracy on {len(held_out)} held-out digits: {accuracy.item():.3f}")
