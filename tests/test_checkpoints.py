"""`save` and `load`, in dygraph and of Programs."""

import errno
import fractions
import io
import os
import pickle
from collections import OrderedDict
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_close

import oarlock as paddle
from oarlock import nn, static

DATA = Path(__file__).parent / "data"
NAMES = "StructuredToParameterName@@"
VECTOR = np.array([1.5, -2], np.float32)


def saved(value, **settings):
    file = io.BytesIO()
    paddle.save(value, file, **settings)
    return file.getvalue()


def loaded(data, **settings):
    return paddle.load(io.BytesIO(data), **settings)


def test_a_state_dict_is_arrays_and_a_table_of_names(device):
    layer = nn.Linear(2, 3)
    stored = pickle.loads(data := saved(layer.state_dict()))
    assert stored.pop(NAMES) == {"weight": layer.weight.name, "bias": layer.bias.name}
    assert_close(stored["weight"], layer.weight.numpy())
    state = loaded(data)
    assert list(state) == ["weight", "bias"]
    assert (state["bias"].name, state["bias"].place) == (layer.bias.name, device)
    assert NAMES in loaded(data, keep_name_table=True)


@pytest.mark.parametrize("protocol", [2, 3, 4])
def test_nested_values_come_back(protocol):
    x = paddle.to_tensor(VECTOR)
    plain = {"epoch": 3, "best": np.float32(0.5), "seen": {1}, "note": ("é", None, b"", 1j)}
    tensors = [x.astype("bfloat16"), paddle.zeros([0, 2], "int64")]
    data = saved({"net": OrderedDict(w=x), "more": tensors, "plain": plain}, protocol=protocol)
    assert pickle.loads(data)["net"]["w"][0] == x.name
    back = loaded(data)
    assert type(back["net"]) is OrderedDict and back["plain"] == plain
    for old, new in zip([x, *tensors], [back["net"]["w"], *back["more"]], strict=True):
        assert (new.dtype, new.shape, new.tolist()) == (old.dtype, old.shape, old.tolist())
    array = loaded(data, return_numpy=True)["net"]["w"]
    assert type(array) is np.ndarray and array.flags.writeable


class Calls:
    """Pickles as a call."""

    def __init__(self, *reduced):
        self.reduced = reduced

    def __reduce__(self):
        return self.reduced


MATRIX = np.arange(6, dtype=np.float32).reshape(2, 3)
CUT = {"w": {"OriginShape": (2, 3), "slices": ["w@@.0", "w@@.1"]}}
SPELLINGS = {
    "big-endian": pickle.dumps({"w": MATRIX.astype(">f4")}),
    "by columns": pickle.dumps({"w": np.asfortranarray(MATRIX)}),
    "NumPy 1": pickle.dumps({"w": MATRIX}, 2).replace(b"numpy._core", b"numpy.core"),
    "pair": pickle.dumps({"w": Calls(tuple, (("name", MATRIX),))}),
    "static": pickle.dumps({"w": Calls(eval, ("data", {"data": MATRIX}))}),
    "cut": pickle.dumps({"w@@.0": MATRIX[0], "w@@.1": MATRIX[1], "UnpackBigParamInfor@@": CUT}),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_paddles_spellings_of_a_tensor_load(spelling):
    ((key, tensor),) = loaded(SPELLINGS[spelling]).items()
    assert key == "w"
    assert_close(tensor.numpy(), MATRIX)


@pytest.mark.parametrize(
    ("value", "name"),
    [
        (fractions.Fraction(1, 2), "fractions.Fraction"),
        (Calls(print, ("ran",)), "builtins.print"),
        (Calls(eval, ("print('ran')", {"data": 1})), "builtins.eval"),
        (Calls(np.ndarray, ((2,),)), "a call of numpy.ndarray"),
        (np.array([None]), "an array of objects"),
    ],
)
def test_anything_but_data_is_refused_by_name(value, name, capsys):
    with pytest.raises(ValueError, match=rf"test_checkpoints\.py:\d+: load: .* asks for {name}"):
        loaded(pickle.dumps({"w": [value]}, 4))
    assert not capsys.readouterr().out


def test_a_damaged_or_missing_file_is_named(tmp_path):
    data, path = saved(paddle.to_tensor(VECTOR)), tmp_path / "x.pdparams"
    with pytest.raises(ValueError, match=r"cannot read .*x\.pdparams"):
        paddle.load(path)
    for length in range(0, len(data), 7):
        path.write_bytes(data[:length])
        with pytest.raises(ValueError, match=r"x\.pdparams is damaged"):
            paddle.load(path)


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    paddle.save({"epoch": 1}, path := tmp_path / "new/x.pdparams")
    with pytest.raises(ValueError, match=r"data only, and not .*Linear"):
        paddle.save({"epoch": 2, "net": nn.Linear(1, 1)}, path)
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=r"cannot save .*x\.pdparams: No space") as caught:
        paddle.save({"epoch": 2}, path)
    assert caught.value.errno == errno.ENOSPC
    assert paddle.load(path) == {"epoch": 1} and os.listdir(path.parent) == [path.name]


def test_saving_keeps_a_link_and_the_permissions(tmp_path):
    paddle.save(1, target := tmp_path / "target")
    target.chmod(0o600)
    (link := tmp_path / "link").symlink_to(target)
    paddle.save(2, link)
    assert (paddle.load(target), target.stat().st_mode & 0o777) == (2, 0o600)
    with pytest.raises(ValueError, match="not the path of a plain file"):
        paddle.save(3, tmp_path)


def trainer():
    layer = nn.Linear(2, 1, nn.initializer.Constant(0.5))
    schedule = paddle.optimizer.lr.StepDecay(0.1, 1, 0.5)
    return layer, schedule, paddle.optimizer.Adam(schedule, parameters=layer.parameters())


def step(layer, schedule, optimizer):
    layer(paddle.to_tensor(VECTOR)).square().sum().backward()
    optimizer.step()
    optimizer.clear_grad()
    schedule.step()
    return layer.weight.numpy()


def test_a_checkpoint_of_the_first_release_resumes():
    """It was saved after one step. Never write those files again."""
    uninterrupted, (layer, schedule, optimizer) = trainer(), trainer()
    step(*uninterrupted)
    layer.set_state_dict(paddle.load(DATA / "version1.pdparams"))
    optimizer.set_state_dict(paddle.load(DATA / "version1.pdopt"))
    assert_close(step(layer, schedule, optimizer), step(*uninterrupted))


def build_program():
    """Its own Programs, and a function that takes a step."""
    main, startup = static.Program(), static.Program()
    with static.program_guard(main, startup):
        layer = nn.Linear(2, 1, nn.initializer.Constant(0.5))
        loss = layer(static.data("x", [2])).square().sum()
        optimizer = paddle.optimizer.Momentum(0.01)
        optimizer.minimize(loss)
    static.Executor().run(startup)
    return main, optimizer, lambda: static.Executor().run(main, {"x": VECTOR}, [loss])[0]


def test_a_program_resumes_under_other_names(program, tmp_path):
    (first, optimizer, run_first), (second, _, run_second) = build_program(), build_program()
    optimizer.set_lr(0.03125)
    run_first()
    static.save(first, tmp_path / "m")
    assert list(paddle.load(tmp_path / "m.pdparams")) == [x.name for x in first.all_parameters()]
    static.load(second, tmp_path / "m", static.Executor())
    assert [run_first(), run_first()] == [run_second(), run_second()]
    (tmp_path / "m.pdopt").unlink()
    with pytest.raises(ValueError, match=r"lacks .*velocity"):
        static.load(first, tmp_path / "m")
    static.load(first, tmp_path / "m.pdparams", var_list=first.all_parameters())


def test_a_programs_state_is_set_in_part(program, tmp_path):
    main, _, run = build_program()
    static.save(main, tmp_path / "m")
    state, (weight, bias) = static.load_program_state(tmp_path / "m"), main.all_parameters()
    with pytest.raises(ValueError, match=rf"'{bias.name}' has shape \[1\], but got \[2\]"):
        static.set_program_state(main, {weight.name: state[weight.name] * 0, bias.name: VECTOR})
    with pytest.warns(UserWarning, match="no variables for .'other'"):
        static.set_program_state(main, {bias.name: [2.25], "other": VECTOR})
    copy = loaded(saved(main.state_dict("param")))
    assert run() == 4
    main.set_state_dict(copy)
    assert run() == 4


@pytest.mark.parametrize(
    "opcodes",
    [
        b"})" + b"\x85" * 10**6 + b"Ns",  # a key a million tuples deep
        b"})" + b"2\x86" * 60 + b"Ns",  # and one of 2^60 shared parts
        b"\x96" + (1 << 36).to_bytes(8, "little"),  # a bytearray
        b"]" * 10**4 + b"a" * (10**4 - 1),
    ],
    ids=["deep", "shared", "long", "lists"],
)
def test_a_small_file_cannot_take_the_stack_the_memory_or_forever(opcodes):
    with pytest.raises(ValueError, match="is damaged"):
        paddle.load(io.BytesIO(b"\x80\x04" + opcodes + b"."))


def test_a_large_index_into_the_memo_takes_no_memory():
    assert paddle.load(io.BytesIO(b"\x80\x04K\x07r\xff\xff\xff\xff.")) == 7
