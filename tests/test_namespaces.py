"""Namespaces load when they are named, under each path that scripts import them by."""

import runpy
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import oarlock as paddle
from oarlock._lazy import load_all
from oarlock._paths import WINDOWS


def test_a_namespace_loads_when_it_is_named():
    source = """if True:
        import sys, oarlock
        assert "numpy" not in sys.modules
        oarlock.install()
        import paddle
        paddle.add
        late = {"oarlock.nn", "oarlock.vision", "oarlock.hapi", "scipy", "PIL", "xdsl"}
        assert not late & sys.modules.keys(), late & sys.modules.keys()
        from paddle.nn.layer.conv import Conv2D
        import paddle.tensor.math, paddle.incubate.nn.functional
        assert Conv2D is paddle.nn.Conv2D and paddle.tensor.math.add is paddle.add
        assert paddle.vision.ops is sys.modules["oarlock.vision.ops"]
    """
    done = subprocess.run([sys.executable, "-c", source], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_every_listed_name_exists():
    for module in map(import_module, ["oarlock", *load_all()]):
        assert [x for x in getattr(module, "__all__", []) if not hasattr(module, x)] == [], module


def test_no_path_hides_a_function():
    present = load_all()
    for package, _, name in (path.rpartition(".") for path in WINDOWS):
        if package in present:
            assert not callable(getattr(import_module(package), name)), name


def test_paths_lead_to_the_same_objects():
    from oarlock.io.dataloader.dataset import Dataset
    from oarlock.nn.functional.loss import mse_loss
    from oarlock.nn.layer.norm import _BatchNormBase

    assert Dataset is paddle.io.Dataset and mse_loss is paddle.nn.functional.mse_loss
    assert issubclass(paddle.nn.BatchNorm2D, _BatchNormBase)
    assert paddle.nn.layer.layers.Layer is paddle.nn.Layer
    assert paddle.tensor.linalg.norm is paddle.linalg.norm
    with pytest.raises(AttributeError, match="does not support paddle.nn.layer.conv.Conv9D"):
        _ = paddle.nn.layer.conv.Conv9D
    with pytest.raises(ImportError):
        import_module("oarlock.nn.layer.nothing")


@pytest.mark.parametrize(
    "name", ["sparse", "quantization", "incubate", "geometric", "audio", "text", "distributed"]
)
def test_what_is_out_of_scope_imports_and_refuses_to_run(name):
    module = import_module(f"oarlock.{name}.nn")

    class Mine(module.Thing):
        pass

    assert not isinstance(1, module.Thing)
    for use in (module.functional.thing, module.Thing, module.Thing.make, Mine):
        with pytest.raises(NotImplementedError, match=rf"paddle.{name}.nn.* out of scope"):
            use()


def test_one_process_has_its_answers(monkeypatch):
    from oarlock.distributed import ParallelEnv, fleet, get_rank, get_world_size, init_parallel_env

    init_parallel_env()
    assert (get_rank(), get_world_size(), ParallelEnv().nranks) == (0, 1, 1)
    assert fleet.is_first_worker() and not paddle.distributed.is_initialized()
    inner = paddle.nn.Linear(1, 1)
    wrapped, x = paddle.DataParallel(inner), paddle.ones([1, 1])
    assert list(wrapped.state_dict()) == ["weight", "bias"] and wrapped(x) == inner(x)
    for use in (fleet.init, paddle.distributed.all_reduce):
        with pytest.raises(NotImplementedError, match="out of scope"):
            use()
    monkeypatch.setenv("PADDLE_TRAINERS_NUM", "2")
    with pytest.raises(NotImplementedError, match="several processes"):
        init_parallel_env()


def test_the_coverage_page_counts_only_what_works():
    tool = runpy.run_path(Path(__file__).parents[1] / "tools/write_coverage.py")
    text = tool["page"]("3.3.1", {"paddle": ["add", "XPUPlace", "nothing", "nn.Layer.forward"]})
    assert "| `paddle` | 1 | 4 | 25.0% |" in text and "`XPUPlace` `nothing`" in text
    assert "| `grad_fn` |" in text


def test_a_star_import_gives_no_internals():
    assert [x for x in load_all() if not hasattr(import_module(x), "__all__")] == []
    assert {"resnet18", "alexnet", "VGG"} < set(paddle.vision.models.__all__)
    assert not {"resnet", "built", "error"} & set(paddle.vision.models.__all__)


def test_the_imports_of_model_libraries():
    from oarlock import _C_ops
    from oarlock.amp.debugging import check_numerics
    from oarlock.common_ops_import import LayerHelper, Variable
    from oarlock.io.dataloader import BatchSampler
    from oarlock.static.amp import decorate, fp16_guard

    assert Variable is paddle.static.Variable and BatchSampler is paddle.io.BatchSampler
    assert paddle.vision.transforms.functional_pil.crop is paddle.vision.crop
    with fp16_guard():
        assert paddle.tensor.is_tensor(paddle.tensor.create_tensor("int64"))
    for use in (_C_ops.matmul, check_numerics, LayerHelper, decorate, paddle.static.amp.bf16.cast):
        with pytest.raises(NotImplementedError, match="out of scope"):
            use()


def test_what_model_libraries_ask_of_parameters():
    weight = paddle.Tensor.create_parameter([2], "float32", is_bias=True)
    copy = type(weight).from_tensor(weight._copy_to(paddle.CPUPlace(), True), trainable=False)
    assert weight.trainable and not copy.requires_grad and copy.data_ptr() != weight.data_ptr()
    assert (copy._numel(), copy._grad_ivar(), copy.tolist()) == (2, None, [0, 0])
    with (
        paddle.pir_utils.IrGuard(),
        paddle.static.program_guard(program := paddle.static.Program()),
    ):
        weight = paddle.tensor.create_parameter([2], "float32", "w")
        assert weight.is_parameter and not weight.requires_grad_(False).trainable
        assert program.global_block().program.get_parameter_value_by_name("w").is_same(weight)


def test_readers_side_by_side():
    samples = iter([(1, 2), (3, 4)])
    pairs, short = paddle.reader.cache(lambda: samples), lambda: ["a"]
    sums = paddle.reader.buffered(paddle.reader.xmap_readers(sum, pairs, 2, 2), 2)
    assert list(paddle.reader.compose(pairs, sums)()) == [(1, 2, 3), (3, 4, 7)]
    assert list(paddle.reader.compose(pairs, short, check_alignment=False)()) == [(1, 2, "a")]
    with pytest.raises(paddle.reader.ComposeNotAligned):
        list(paddle.reader.compose(pairs, short)())
