"""`vision.transforms`, for each kind of image. Paddle needs OpenCV for arrays."""

import random

import numpy as np
from PIL import Image

from against_paddle.cases import case, paddle

T = paddle.vision.transforms
F = T.functional
KINDS = {
    "pillow": Image.fromarray,
    "grey": lambda x: Image.fromarray(x[..., 0]),
    "array": np.copy,
    "plane": lambda x: x[..., :1].copy(),
    "floats": lambda x: x.astype(np.float32),
    "tensor": lambda x: paddle.to_tensor(x.transpose(2, 0, 1) / np.float32(255)),
}
COLOURED = "pillow", "array", "floats", "tensor"
BYTES = "pillow", "grey", "array", "tensor"
ARRAYS = "array", "plane", "floats"
LOST_AXIS = {"plane": "Paddle drops the axis of a single channel"}
CORNER = dict.fromkeys(ARRAYS, "Paddle turns an array the other way, about its corner")
NO_FILL = dict.fromkeys(["pillow", "grey"], "Paddle ignores the fill")
SWAPPED = {"tensor": "Paddle swaps the height and the width in placing the centre"}
CUT = {"floats": "Paddle cuts floats to bytes"}
REDRAWN = {"array": "Paddle draws a random factor"}
COARSE = {"array": "Paddle rounds the hue to a byte"}
START, END = [[0, 0], [16, 0], [16, 11], [0, 11]], [[2.1, 1], [13, 2.3], [15.2, 10], [1, 8.4]]


def compare(name, make, kinds=tuple(KINDS), differs=None, draws=1):
    """`differs` has a reason for each kind that is known to."""
    for kind in kinds:

        def compute(rng, kind=kind):
            random.seed(0)
            images = map(KINDS[kind], rng.integers(0, 256, (draws, 12, 17, 3), np.uint8))
            return [x if paddle.is_tensor(x) else np.asarray(x) for x in map(make, images)]

        case(f"{name} {kind}", (differs or {}).get(kind))(compute)


def fixed(name, *args, kinds=tuple(KINDS), differs=None, **keywords):
    compare(name, lambda x: getattr(F, name)(x, *args, **keywords), kinds, differs)


def drawn(name, *args, kinds=tuple(KINDS), differs=None, **keywords):
    compare(name, lambda x: getattr(T, name)(*args, **keywords)(x), kinds, differs, draws=4)


fixed("to_tensor")
fixed("to_tensor", "HWC")
fixed("hflip", differs=LOST_AXIS)
fixed("vflip")
fixed("crop", 2, 3, 5, 20)
fixed("center_crop", (5, 8))
fixed("normalize", [1, 2, 3], [4, 5, 6], "HWC", kinds=["pillow", "array", "floats"])
fixed("normalize", [1, 2, 3], [4, 5, 6], "HWC", True, kinds=["pillow", "array", "floats"])
fixed("normalize", [1.0, 2.0, 3.0], [4.0, 5.0, 6.0], kinds=["tensor"])
for mode in ("nearest", "bilinear", "bicubic"):
    fixed("resize", 7, mode)
    fixed("resize", (20, 9), mode)
fixed("resize", (5, 7), "area", kinds=["array", "floats", "tensor"])
fixed("resize", (20, 9), "area", kinds=["floats", "tensor"])
fixed("resize", (20, 9), "lanczos", kinds=["pillow", "floats"])
fixed("resize", (20, 9), "lanczos", kinds=["array"], differs={"array": "rounding, by one level"})
fixed("resize", (224, 301), kinds=ARRAYS[:2])
fixed("resize", (20, 9), "hamming", kinds=["pillow"])
for mode in ("constant", "edge", "reflect"):
    fixed("pad", (1, 2, 3, 4), padding_mode=mode)
fixed("pad", (1, 2, 3, 4), padding_mode="symmetric", kinds=["pillow", "grey", *ARRAYS])
fixed("pad", 2, 9)
fixed("pad", (2, 1), (9, 8, 7), kinds=["pillow", "array"])
for mode in ("nearest", "bilinear"):
    fixed("rotate", 25, mode, kinds=[*COLOURED, "plane"])
    fixed("rotate", -70, mode, True, kinds=COLOURED)
    fixed("rotate", 25, mode, center=(3, 4), fill=1, kinds=COLOURED)
    fixed("affine", 20, (1, -2), 1.2, (10, 5), mode, differs=CORNER)
    fixed("affine", 0, (1, -2), 1, 0, mode, fill=1, differs=NO_FILL)
    fixed("affine", -20, (1, -2), 0.7, 10, mode, center=(3, 4), differs=CORNER | SWAPPED)
    fixed("perspective", START, END, mode)
    fixed("perspective", START, END, mode, 1, differs=NO_FILL)
fixed("to_grayscale", kinds=[*BYTES, "floats"])
fixed("to_grayscale", 3, kinds=COLOURED)
for factor in (0.3, 1.6):
    fixed("adjust_brightness", factor, differs=CUT)
    fixed("adjust_contrast", factor, kinds=[*BYTES, "plane"])
    fixed("adjust_saturation", factor, kinds=BYTES, differs=REDRAWN)
fixed("adjust_hue", 0.2, kinds=BYTES, differs=COARSE)
fixed("adjust_hue", -0.4, kinds=BYTES, differs=COARSE)

drawn("Transpose")
drawn("Pad", [1, 2])
drawn("Resize", 6, "nearest")
drawn("CenterCrop", 6)
drawn("Grayscale", 3, kinds=COLOURED)
drawn("Normalize", 1.0, 2.0, "HWC", kinds=["pillow", "array"])
drawn("RandomHorizontalFlip", differs=LOST_AXIS)
drawn("RandomVerticalFlip", 0.7)
drawn("RandomCrop", 8, 2)
drawn("RandomCrop", (14, 20), pad_if_needed=True, padding_mode="edge")
drawn("RandomResizedCrop", 8, interpolation="nearest")
drawn("RandomResizedCrop", 8, (0.9, 1), (3, 4), "nearest")
drawn("RandomRotation", 40, kinds=COLOURED)
drawn("RandomAffine", 30, (0.2, 0.3), (0.8, 1.2), (-5, 5, -10, 10), differs=CORNER)
drawn("RandomAffine", (5, 30), shear=10, differs=CORNER)
drawn("RandomPerspective", 0.8)
drawn("RandomErasing", 0.8, kinds=[*COLOURED, "plane"])
drawn("RandomErasing", 0.8, value=(1, 2, 3), kinds=["pillow", "array", "tensor"])
drawn("RandomErasing", 0.8, value="random", kinds=["pillow", "array", "floats"])
drawn("BrightnessTransform", 0.5, differs=CUT)
drawn("ContrastTransform", 0.5, kinds=BYTES)
drawn("SaturationTransform", 0.5, kinds=BYTES, differs=REDRAWN)
drawn("HueTransform", 0.3, kinds=BYTES, differs=COARSE)
drawn("ColorJitter", 0.4, 0.3, 0.2, 0.1, kinds=BYTES, differs=REDRAWN)
