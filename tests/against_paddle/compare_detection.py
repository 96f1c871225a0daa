"""`vision.ops.yolo_loss`, with its gradient."""

import numpy as np

from against_paddle.cases import case, gradients, paddle, tensor

ANCHORS = [10, 13, 16, 30, 33, 23, 30, 61, 62, 45]


def yolo_loss(mask, scored=False, crowded=False, **options):
    @case("yolo_loss", "Paddle's gradient has one box for each cell" if crowded else None)
    def compute(rng):
        x = tensor(rng.normal(size=(2, len(mask) * 8, 4, 4)))
        boxes = rng.uniform(0.05, 0.95, (2, 12, 4)) * (rng.random((2, 12, 1)) < 0.8)
        if not crowded:
            boxes[..., :2] = (boxes[..., :2] + list(np.ndindex(3, 4))) / 4
        boxes, scores = (paddle.to_tensor(y, "float32") for y in (boxes, rng.random((2, 12))))
        labels = tensor(rng.integers(0, 3, (2, 12), np.int32))
        settings = ANCHORS, mask, 3, 0.3, 16, scores if scored else None
        loss = paddle.vision.ops.yolo_loss(x, boxes, labels, *settings, **options)
        return loss, gradients(loss, [x], rng)


yolo_loss([0, 1, 2])
yolo_loss([0, 1, 2], crowded=True)
yolo_loss([4, 2], scored=True, use_label_smooth=False, scale_x_y=1.2)
