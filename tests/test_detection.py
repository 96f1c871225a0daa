"""The operators of detectors, beyond their entries in the table."""

from functools import partial

import numpy as np
import pytest
from helpers import Built, assert_close, run_eager
from operators import detection
from operators.detection import SHARED, TIES, i32
from operators.spec import f32, reals

import oarlock as paddle
from oarlock import static
from oarlock._formats.files.pdmodel import Block, Op
from oarlock._formats.files.pir import Type
from oarlock._formats.legacy import reader as legacy_reader
from oarlock._ops.class_suppression import multiclass_nms
from oarlock.vision import ops

SETTINGS = 0.3, 12, 15, 0.6, True, 1.0, -1


def two_stages(boxes, scores, x):
    found, _, counts = multiclass_nms(boxes, scores, None, *SETTINGS)
    return found, counts, ops.roi_align(x, found[:, 2:], counts, 2, 0.5, 2, False)


def test_one_compile_serves_any_number_of_boxes(device):
    x = reals(2, 2, 4, 5)
    built = Built(two_stages, [SHARED, TIES, x], symbolic=True)
    for count, factors in [(20, [1, 1]), (7, [0, 1]), (7, [0, 0]), (0, [1, 1])]:
        boxes, scores = SHARED[:, :count], TIES[..., :count] * np.reshape(factors, (2, 1, 1))
        found, counts, pooled = built.run(boxes, scores, x)
        wanted, _, wanted_counts = detection.multiclass_nms(boxes, scores, None, *SETTINGS)
        assert_close(found, wanted)
        assert_close(counts, wanted_counts)
        assert pooled.shape == (len(found), 2, 2, 2)
        if len(found):
            reference = detection.by_bin(detection.aligned_bin)
            assert_close(pooled, reference(x, found[:, 2:], counts, (2, 2), 0.5, 2, False))


def test_the_first_of_equal_pixels_gets_the_gradient():
    x = paddle.to_tensor(f32([[[[0, 5], [5, 5]]]]), stop_gradient=False)
    ops.RoIPool(1)(x, paddle.to_tensor(f32([[0, 0, 1, 1]])), paddle.to_tensor([1])).backward()
    assert x.grad.tolist() == [[[[0, 1], [0, 0]]]]


@pytest.mark.parametrize(
    ("box", "counts", "message"),
    [
        ([0, 0, 1, 1], [1, 1], "adds up to 2, but there are 1 boxes"),
        ([0, 0, 1, 1], [2, -1], "negative count -1"),
        ([0, 0, np.inf, 1], [1, 0], "too large to sample"),
    ],
)
def test_bad_boxes_are_refused(box, counts, message):
    with pytest.raises(ValueError, match=rf"test_detection\.py:\d+: roi_align: .*{message}"):
        run_eager(
            lambda *x: ops.roi_align(*x, 2), [f32(reals(2, 2, 4, 4)), f32([box]), i32(counts)]
        )


def test_a_deformable_layer_without_offsets_is_a_convolution():
    layer, x = ops.DeformConv2D(4, 2, 3, padding=1, groups=2), paddle.rand([1, 4, 3, 3])
    plain = paddle.nn.functional.conv2d(x, layer.weight, layer.bias, padding=1, groups=2)
    assert_close(layer(x, paddle.zeros([1, 18, 3, 3])).numpy(), plain.numpy())


@pytest.mark.usefixtures("program")
def test_they_are_saved_as_paddles_ops_and_load_again(tmp_path):
    entries = [x for x in detection.ENTRIES if x.name not in ("box_clip", "collect_fpn_proposals")]
    feeds, fetches, arrays, expected = [], [], [], []
    for entry in entries:
        call = [*entry.samples, *entry.edges][-1]
        own = [
            static.data(f"x{len(feeds) + k}", x.shape, x.dtype) for k, x in enumerate(call.arrays)
        ]
        feeds, arrays = feeds + own, arrays + call.arrays
        fetches += call.apply(entry.function, own)
        expected += entry.expected(call)
    static.save_inference_model(tmp_path / "m", feeds, fetches, static.Executor())
    text = (tmp_path / "m.json").read_text()
    assert '"1.while"' not in text and '"1.roi_align"' in text and '"1.multiclass_nms3"' in text
    program, names, results = static.load_inference_model(tmp_path / "m", static.Executor())
    found = static.Executor().run(program, dict(zip(names, arrays, strict=True)), results)
    for got, wanted in zip(found, expected, strict=True):
        assert_close(got, wanted, 1e-6)  # the file has its settings as float32


@pytest.mark.usefixtures("program")
def test_the_first_multiclass_nms_marks_that_it_found_nothing():
    arrays = {"boxes": SHARED, "scores": TIES}
    limits = {"score_threshold": 0.3, "nms_top_k": 12, "keep_top_k": 15}
    slots = {"BBoxes": ["boxes"], "Scores": ["scores"]}, {"Out": ["found"]}
    steps = [Op("feed", k, {}, {"Out": [name]}, {"col": k}) for k, name in enumerate(arrays)]
    steps += [
        Op("multiclass_nms", 2, *slots, limits),
        Op("fetch", 3, {"X": ["found"]}, {}, {"col": 0}),
    ]
    types = {name: Type(paddle.float64, x.shape) for name, x in arrays.items()}
    model = legacy_reader.read(Block(steps, types | {"found": Type(paddle.float64, (-1, 6))}))
    run = partial(static.Executor().run, model.program, fetch_list=[model.fetches[0][1]])
    wanted = detection.multiclass_nms(SHARED, TIES, None, 0.3, 12, 15, 0.3, True, 1, 0)[0]
    assert_close(run(arrays)[0], wanted)
    assert run(arrays | {"scores": TIES * 0})[0].tolist() == [[-1]]
