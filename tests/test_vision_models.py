"""`vision.models`. The comparison with Paddle checks their numbers, and every size of each."""

import zlib
from unittest import mock

import pytest

import oarlock as paddle
from oarlock._layers import parameters
from oarlock.vision import models
from oarlock.vision.models._addresses import WEIGHTS

# The checksum of the keys and shapes of each model's state in Paddle 3.3.1.
LAYOUTS = {
    "LeNet": 0x8A785562,
    "alexnet": 0x135FC458,
    "vgg11": 0x43A862B6,
    "resnet18": 0x1884AF24,
    "resnext50_32x4d": 0xCDF8C7FA,
    "mobilenet_v1": 0x85CBD5A8,
    "mobilenet_v2": 0xF724C9C3,
    "mobilenet_v3_small": 0x57E25351,
    "densenet121": 0x4AEE566A,
    "googlenet": 0xFF4D7276,
    "inception_v3": 0xB3567764,
    "shufflenet_v2_x0_25": 0x3C4F81DD,
    "squeezenet1_0": 0x6A8E5CDE,
}


@pytest.fixture
def unfilled(program):
    """In a Program, and with no initializer, a model's parameters are only declared."""
    with mock.patch.dict(parameters._global, dict.fromkeys([False, True], lambda _: None)):
        yield


@pytest.mark.parametrize("name", LAYOUTS)
def test_checkpoints_of_paddles_models_fit(name, unfilled):
    state = getattr(models, name)().state_dict()
    text = " ".join(f"{key} {list(x.shape)}" for key, x in state.items())
    assert zlib.crc32(text.encode()) == LAYOUTS[name]


@pytest.mark.parametrize(
    ("name", "options", "image", "shape"),
    [
        ("LeNet", {"num_classes": 3}, [1, 28, 28], [3]),
        ("alexnet", {"num_classes": 0}, [3, 224, 224], [256, 6, 6]),
        ("resnet18", {"num_classes": 0, "with_pool": False}, [3, 224, 224], [512, 7, 7]),
        ("mobilenet_v1", {"scale": 0.5, "num_classes": 0}, [3, 64, 64], [512, 1, 1]),
        ("squeezenet1_0", {"num_classes": 5, "with_pool": False}, [3, 224, 224], [5, 12, 12]),
    ],
)
def test_the_head_may_change_or_go(name, options, image, shape, unfilled):
    found = getattr(models, name)(**options)(paddle.static.data("x", [-1, *image]))
    assert found.shape == [-1, *shape]


def test_every_address_has_its_model():
    scaled = {"mobilenetv1_1.0", "mobilenetv2_1.0"}
    assert {name.removesuffix("_x1.0") for name in WEIGHTS.keys() - scaled} <= set(models.__all__)


def test_an_unknown_size_names_the_known_ones():
    with pytest.raises(AssertionError, match=r"models\.py:\d+: DenseNet: layers must be .*121"):
        models.DenseNet(100)
