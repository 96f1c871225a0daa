"""NumPy's protocols, DLPack, pickles and copies."""

import copy
import gc
import pickle
import weakref

import numpy as np
import pytest

import oarlock as paddle

FORMS = {
    "dense": lambda a: a,
    "transposed": lambda a: np.asfortranarray(a),
    "reversed": lambda a: a[::-1, ::-1].copy()[::-1, ::-1],
    "with gaps": lambda a: np.repeat(a, 2, 1)[:, ::2],
    "big-endian": lambda a: a.astype(">f4"),
    "unaligned": lambda a: np.frombuffer(bytearray(b"x" + a.tobytes()), "f4", -1, 1).reshape(2, 3),
}


def six():
    return np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.mark.parametrize("form", FORMS)
def test_writes_on_either_side_show_on_the_other(form):
    array, expected = FORMS[form](six()), six()
    x = (paddle.from_numpy if form == "big-endian" else paddle.from_dlpack)(array)
    row, column = x[1], x[:, 1]
    assert x.data_ptr() == array.ctypes.data and column.tolist() == [1, 4]
    for a in (array, expected):
        a[1, 1] = 40
    assert column.tolist() == [1, 40] and (x + x).tolist() == (2 * expected).tolist()
    row.add_(row)
    expected[1] *= 2
    assert array.tolist() == expected.tolist()
    x.set_value(six())
    assert array.tolist() == six().tolist()


def test_an_export_is_the_tensors_own_memory():
    x = paddle.to_tensor(six())
    column = x[:, 1]
    whole, part = np.from_dlpack(x), np.asarray(column, copy=False)
    assert whole.ctypes.data == x.data_ptr() and np.shares_memory(whole, part)
    x.set_value(six() + 1)
    assert part.tolist() == column.tolist() == [2, 5]
    part[0] = 9
    del whole, part
    assert column.tolist() == [9, 5] and not x._storage.borrowers
    assert (
        min(np.from_dlpack(x[::-1]).strides) > 0 > min(np.from_dlpack(x[::-1], copy=False).strides)
    )
    np.asarray(x)[:] = 0
    assert x.numpy().any()


@pytest.mark.parametrize("size", [1, 5, 100, 1000, 100_000])
def test_exports_are_aligned_as_jax_needs_them(size):
    x = paddle.to_tensor(np.arange(size))
    start = x.data_ptr()
    assert np.from_dlpack(x).ctypes.data == start and start % 64 == 0 and x.numpy()[-1] == size - 1


def test_memory_lives_as_long_as_either_side():
    array = six()
    alive, x = weakref.ref(array), paddle.from_dlpack(array)
    back = np.from_dlpack(x)
    del array, x
    gc.collect()
    assert back.tolist() == six().tolist() and alive() is not None
    del back
    assert alive() is None


@pytest.mark.parametrize("dtype", list(paddle.dtype))
@pytest.mark.parametrize("shape", [(), (0, 2), (3,)])
def test_capsules_keep_the_type(dtype, shape):
    x = paddle.to_tensor(np.ones(shape), dtype)
    capsule = paddle.utils.dlpack.to_dlpack(x)
    for y in (paddle.from_dlpack(capsule), pickle.loads(pickle.dumps(x)), copy.deepcopy(x)):
        assert (y.dtype, y.shape, y.tolist()) == (dtype, shape, x.tolist())
    with pytest.raises(ValueError, match="has been used"):
        paddle.from_dlpack(capsule)


def test_read_only_memory_is_never_written():
    array = six()
    array.flags.writeable = False
    x = paddle.from_dlpack(array)
    for write in (lambda: x.add_(x), lambda: x[1].add_(x[1]), lambda: x.set_value(six() + 1)):
        with pytest.raises(ValueError, match="read-only"):
            write()
    assert x.tolist() == six().tolist()
    assert paddle.from_dlpack(array, copy=True).add_(x).tolist() == (2 * six()).tolist()


def test_a_shared_weight_is_read_afresh_and_trained_in_place():
    layer, x = paddle.nn.Linear(3, 3), paddle.to_tensor(six())
    compiled = paddle.jit.to_static(lambda x: layer(x))
    optimizer = paddle.optimizer.SGD(1.0, [layer.weight])
    compiled(x)
    weight = np.from_dlpack(layer.weight.detach())
    for scale in (1, 2):
        weight[:] = scale * np.eye(3)
        assert layer(x).tolist() == compiled(x).tolist() == (scale * six()).tolist()
    layer(x).backward()
    optimizer.step()
    assert weight.tolist() == (2 * np.eye(3) - six().sum(0)[:, None]).tolist()


def test_to_static_writes_through():
    array = six()
    x = paddle.from_numpy(array)
    assert paddle.jit.to_static(lambda x: x.add_(x) + x)(x).tolist() == (4 * six()).tolist()
    assert array.tolist() == (2 * six()).tolist()


def test_a_gradient_never_reads_shared_memory_that_was_set_since():
    x = paddle.from_numpy(six()).requires_grad_()
    y = x * x
    x.set_value(six() + 1)
    with pytest.raises(RuntimeError, match="modified by an inplace"):
        y.backward()


def test_what_cannot_be_shared(gpu):
    with pytest.raises(BufferError, match="detach"):
        np.from_dlpack(paddle.to_tensor([1.0], stop_gradient=False))
    there = paddle.to_tensor([1.0])
    with pytest.raises(BufferError, match="call cpu"):
        paddle.to_dlpack(there)
    assert np.from_dlpack(there, device="cpu").tolist() == [1]
    for bad in (np.ones(2, np.uint16), np.ones(2, np.uint32), [1]):
        with pytest.raises(TypeError):
            paddle.from_dlpack(bad)
    with pytest.raises(ValueError, match="needs a copy"):
        paddle.asarray(six(), dtype="float64", copy=False)


def test_copies_share_nothing():
    array = six()
    x = paddle.from_numpy(array.T)
    twins = [copy.deepcopy(x), pickle.loads(pickle.dumps(x, 5)), paddle.asarray(x)]
    array[:] = 0
    assert [twin.tolist() for twin in twins] == [six().T.tolist()] * 3
