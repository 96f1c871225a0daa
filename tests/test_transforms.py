"""`vision.transforms`. The three kinds of image check each other, and NumPy checks them."""

import colorsys
import pickle
import random

import numpy as np
import pytest
from PIL import Image

import oarlock as paddle
from oarlock.vision import transforms as T

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
KINDS = {"pillow": Image.fromarray, "array": np.copy, "tensor": T.to_tensor}
CORNERS = np.array([[0, 0], [7, 0], [7, 5], [0, 5]])
SIDES = (2, 4), (1, 3), (0, 0)
GREY = PIXELS @ [[0.299], [0.587], [0.114]]
SHIFTED = np.pad(PIXELS, [(1, 0), (2, 0), (0, 0)])[:6, :8]


def levels(image):
    if paddle.is_tensor(image):
        return image.numpy().transpose(1, 2, 0) * 255
    return np.atleast_3d(np.asarray(image))


def turned(pixels, turns):
    def turn(pixel):
        hue, *others = colorsys.rgb_to_hsv(*pixel)
        return colorsys.hsv_to_rgb((hue + turns) % 1, *others)

    return np.apply_along_axis(turn, 2, pixels.astype(float))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("transform", "expected"),
    [
        (T.RandomHorizontalFlip(1), PIXELS[:, ::-1]),
        (T.RandomVerticalFlip(1), PIXELS[::-1]),
        (T.CenterCrop((2, 4)), PIXELS[2:4, 2:6]),
        (T.Resize(12, "nearest"), PIXELS.repeat(2, 0).repeat(2, 1)),
        (T.Pad([1, 2, 3, 4]), np.pad(PIXELS, SIDES)),
        (T.Pad([1, 2, 3, 4], padding_mode="symmetric"), np.pad(PIXELS, SIDES, "symmetric")),
        (T.Pad([-1, -2]), PIXELS[2:4, 1:7]),
        (T.Grayscale(3), GREY.repeat(3, 2)),
        (T.BrightnessTransform([1.5, 1.5]), (PIXELS * 1.5).clip(0, 255)),
        (lambda x: T.affine(x, 0, (2, 1), 1, 0), SHIFTED),
        (lambda x: T.perspective(x, CORNERS, CORNERS + [2, 1]), SHIFTED),
        (lambda x: T.erase(x, 0, 1, 6, 2, 0), PIXELS * ~np.isin(range(8), [1, 2])[:, None]),
    ],
)
def test_every_kind_of_image_gives_the_same(kind, transform, expected):
    image = KINDS[kind](PIXELS)
    result = transform(image)
    assert isinstance(result, type(image))
    np.testing.assert_allclose(levels(result), expected, atol=0.6)
    np.testing.assert_allclose(levels(image), PIXELS, atol=1e-3)


@pytest.mark.parametrize("kind", KINDS)
def test_colours_and_turns(kind):
    """An array is blue, green and red, has a fixed middle grey, and turns about a pixel."""
    image, is_array = KINDS[kind](PIXELS), kind == "array"
    grey, middle = (PIXELS @ [[0.114], [0.587], [0.299]], 74) if is_array else (GREY, GREY.mean())
    np.testing.assert_allclose(levels(T.adjust_saturation(image, 0.5)), (PIXELS + grey) / 2, atol=1)
    np.testing.assert_allclose(
        levels(T.adjust_contrast(image, 0.5)), (PIXELS + 1.0 * middle) / 2, atol=1
    )
    expected = turned(PIXELS, -0.2 if is_array else 0.2)
    np.testing.assert_allclose(
        levels(T.adjust_hue(image, 0.2)), expected, atol=7 if kind == "pillow" else 0.6
    )
    upright = levels(T.rotate(image, 90, expand=True))
    np.testing.assert_allclose(upright[is_array:], np.rot90(PIXELS)[: 8 - is_array], atol=1e-3)


def test_arrays_are_averaged_and_interpolated():
    means = PIXELS.reshape(3, 2, 2, 4, 3).mean((1, 3))
    np.testing.assert_allclose(T.resize(PIXELS, (3, 2), "area"), means, atol=0.5)
    np.testing.assert_array_equal(
        T.affine(PIXELS, 180, (0, 0), 1, 0, "bilinear"), PIXELS[::-1, ::-1]
    )


@pytest.mark.parametrize("interpolation", ["bilinear", "bicubic"])
def test_an_array_is_resized_as_a_tensor_is(interpolation):
    size, floats = (9, 5), PIXELS.astype(np.float32)
    expected = levels(T.resize(T.to_tensor(PIXELS), size, interpolation))
    np.testing.assert_allclose(T.resize(floats, size, interpolation), expected, atol=1e-3)
    awkward = np.asfortranarray(floats.astype(">f4"))[..., 0]
    np.testing.assert_allclose(T.resize(awkward, size, interpolation), expected[..., 0], atol=1e-3)
    np.testing.assert_allclose(T.resize(PIXELS, size, interpolation), expected.clip(0, 255), atol=1)


def test_normalizing():
    mean, std = [10, 20, 30], [2, 4, 8]
    expected = ((PIXELS[..., ::-1] - mean) / std).transpose(2, 0, 1)
    normalize = T.Normalize(mean, std, to_rgb=True)
    np.testing.assert_allclose(T.Compose([T.Transpose(), normalize])(PIXELS), expected)
    np.testing.assert_allclose(normalize(T.ToTensor()(PIXELS.astype("float32"))).numpy(), expected)
    assert T.Normalize([1], [2])(Image.fromarray(PIXELS[..., 0])).shape == (1, 6, 8)


def test_unusual_modes_survive():
    palette = Image.fromarray(PIXELS).quantize(5)
    padded = T.pad(palette, 1, padding_mode="edge").convert("RGB")
    np.testing.assert_array_equal(padded, T.pad(np.array(palette.convert("RGB")), 1, 0, "edge"))
    deep = Image.fromarray(np.array([[60000]], np.uint16))
    assert T.to_tensor(deep).item() == 60000
    assert T.to_tensor(Image.new("1", (1, 1), 1)).item() == 1
    assert T.pad(Image.fromarray(PIXELS), 1, 9).getpixel((0, 0)) == (9, 0, 0)


@pytest.mark.parametrize(
    "transform",
    [
        T.RandomCrop((6, 8), 2),
        T.RandomCrop((8, 8), pad_if_needed=True),
        T.RandomResizedCrop((6, 8)),
        T.RandomErasing(1, value="random"),
        T.RandomRotation(40),
        T.RandomAffine(20, (0.2, 0.2), (0.8, 1.2), 10),
        T.RandomPerspective(1, 0.9),
        T.ColorJitter(0.4, 0.4, 0.4, 0.2),
        T.ContrastTransform(0.5),
        T.SaturationTransform(0.5),
        T.HueTransform(0.5),
    ],
)
@pytest.mark.parametrize("kind", ["pillow", "array"])
def test_draws_vary_and_follow_the_seeds(transform, kind):
    def draws(transform):
        random.seed(0)
        np.random.seed(0)
        return np.stack([transform(KINDS[kind](PIXELS)) for _ in range(6)])

    first = draws(transform)
    np.testing.assert_array_equal(draws(pickle.loads(pickle.dumps(transform))), first)
    assert len(np.unique(first, axis=0)) > 1


def test_keys_name_the_parts_of_a_tuple():
    class Mirror(T.BaseTransform):
        def _get_params(self, inputs):
            return inputs[0].shape[1]

        def _apply_image(self, image):
            return T.hflip(image)

        def _apply_coords(self, x):
            return self.params - x

    image, *others = Mirror(["image", "coords"])((PIXELS, 3, "label"))
    assert (image == PIXELS[:, ::-1]).all() and others == [5, "label"]
    with pytest.raises(NotImplementedError, match="no method _apply_depth"):
        Mirror(["depth"])


def test_a_program_takes_only_what_does_not_draw(program):
    x = paddle.static.data("x", [3, 6, 8])
    assert T.Compose([T.Resize(3), T.Normalize(0.5, 0.5)])(x).shape == [3, 3, 4]
    with pytest.raises(NotImplementedError, match="one draw for ever"):
        T.RandomHorizontalFlip()(x)


@pytest.mark.parametrize(
    ("kind", "pattern", "call"),
    [
        (TypeError, "but got list", lambda: T.hflip([[1]])),
        (ValueError, "whole and positive", lambda: T.Resize(0)),
        (ValueError, "interpolation must be one of", lambda: T.resize(PIXELS, 3, "box")),
        (ValueError, "padding must be 1 or 2 or 4", lambda: T.Pad([1, 2, 3])),
        (ValueError, "is pad_if_needed missing", lambda: T.RandomCrop(7)(PIXELS)),
        (ValueError, "starts outside the image", lambda: T.center_crop(PIXELS, 10)),
        (ValueError, "has 6 channels, but mean has 3", lambda: T.Normalize()(PIXELS)),
        (ValueError, "must give a range within", lambda: T.ColorJitter(hue=0.6)),
        (AssertionError, "prob must be from 0 to 1", lambda: T.RandomErasing(2)),
    ],
)
def test_bad_calls_name_the_line(kind, pattern, call):
    with pytest.raises(kind, match=rf"test_transforms\.py:\d+: \w+: .*{pattern}"):
        call()
