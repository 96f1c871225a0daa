"""`vision.models`: the state of every size, and one small input through each family."""

import numpy as np

from against_paddle.cases import case, paddle

models = paddle.vision.models


def layout(name):
    def compute(rng):
        with paddle.LazyGuard():
            state = getattr(models, name)().state_dict()
        return [f"{key} {list(x.shape)}" for key, x in state.items()]

    return compute


for name in sorted(filter(str.islower, models.__all__)):
    case(f"keys of {name}")(layout(name))


def filled(model, rng):
    """With weights under which the input still shows after a hundred layers."""
    for key, value in model.state_dict().items():
        noise = rng.random(value.shape, np.float32) * 2 - 1
        if value.ndim > 1:
            inputs = value.shape[0] if value.ndim == 2 else np.prod(noise.shape[1:])
            value.set_value(noise * np.float32(4 / inputs) ** 0.5)
        else:
            value.set_value(noise / 8 + np.float32(key.endswith(("weight", "variance"))))
    return model


def scores(name, side, channels=3, **options):
    def compute(rng):
        model = filled(getattr(models, name)(**options), rng)
        model.eval()
        with paddle.no_grad():
            return model(paddle.to_tensor(rng.normal(size=(1, channels, side, side)), "float32"))

    case(name)(compute)


scores("LeNet", 28, channels=1)
scores("alexnet", 224, num_classes=10)
scores("vgg11", 32, batch_norm=True, num_classes=10)
scores("resnet18", 40)
scores("resnext50_32x4d", 40, num_classes=0, with_pool=False)
scores("mobilenet_v1", 40, scale=0.5)
scores("mobilenet_v2", 40, scale=0.75)
scores("mobilenet_v3_small", 40, scale=1.25)
scores("mobilenet_v3_large", 40, scale=0.5)
scores("densenet121", 40, dropout=0.1, bn_size=2)
scores("googlenet", 224)
scores("inception_v3", 107)
scores("shufflenet_v2_x0_25", 40)
scores("shufflenet_v2_swish", 40)
scores("squeezenet1_0", 64)
scores("squeezenet1_1", 64, num_classes=0)
scores("squeezenet1_1", 64, num_classes=5, with_pool=False)
