"""A quick set of random programs, and the machinery that judges and shrinks them."""

from unittest import mock

import numpy as np
import pytest
from helpers import EVERYWHERE, TARGETS, python
from random_programs import judging, running
from random_programs.guarding import GuardedMemory
from random_programs.judging import Unjudged, check, trials
from random_programs.running import Wrong
from random_programs.script import Feed, Script
from random_programs.shrinking import shrunk
from random_programs.worker import apart
from random_programs.writing import random_script

from oarlock.compiler.cpu.emit_kernel import KernelEmitter
from oarlock.compiler.pipeline import OPTIONAL
from oarlock.dialects import guards
from oarlock.dialects.kernel import LoadOp
from oarlock.dialects.prim.functions import TanhOp


@pytest.mark.parametrize("seed", range(60))
def test_on_one_target(seed):
    assert check(random_script(seed), {EVERYWHERE[seed % len(EVERYWHERE)]: []})


@pytest.mark.parametrize("seed", range(60, 62))
def test_everywhere_and_without_each_optional_pass(seed):
    check(random_script(seed), trials(seed))


@pytest.mark.parametrize("seed", range(4))
def test_the_trials_have_every_width_the_gpu_and_each_optional_pass(seed):
    tried = trials(seed)
    assert sorted(sum(tried.values(), [])) == sorted(OPTIONAL)
    assert "gpu" in tried
    assert {TARGETS[x].machine.vector_bytes for x in tried.keys() - {"gpu"}} == {16, 32, 64}


@pytest.mark.parametrize("target", TARGETS)
def test_a_narrowed_tail_of_one_element_stays_in_its_buffer(target):
    casts = {"int64": "int32 int16 int8", "int32": "int16 uint8", "float32": "bfloat16"}
    values = {}
    for wide, narrow in casts.items():
        values[x := f"v{len(values)}"] = Feed(0, (65,), wide, "plain")
        for dtype in narrow.split():
            values[f"v{len(values)}"] = f"({x} * 3).cast({dtype!r})"
    for name in (name for name, x in values.items() if isinstance(x, str)):
        script = Script(0, values, (name,)).pruned()
        assert apart(check, script, {target: []})[0] == "right"


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("step", ["round()", "tanh()", "erf()"])
def test_float16_from_float64_needs_no_library(target, step):
    values = {"v0": Feed(0, (), "float64", "plain"), "v1": f"v0.cast('float16').{step}"}
    check(Script(0, values, ("v1",)), {target: []})


def test_a_planted_bug_is_found_and_shrunk_to_a_script():
    def fails(script):
        try:
            check(script, {"baseline": []})
        except Wrong:
            return True
        return False

    steps = {"v1": "v0 * 2", "v2": "v1.tanh()", "v3": "v2.sum(0)"}
    script = Script(0, {"v0": Feed(0, (3, 4), "float32", "plain", (0,))} | steps, ("v3",))
    assert not fails(script)
    with mock.patch.object(TanhOp, "scalar", lambda x: x.routine("tanh") * 1.001):
        small = shrunk(script, fails)
    assert list(small.values) == ["v1", "v2"] and small.values["v2"] == "v1.tanh()"
    assert python(f"import oarlock; oarlock.install()\n{small}")[0].startswith("[array([[")


def test_weights_get_a_prologue_and_small_kernels_get_tasks():
    x, weight = Feed(0, (5, 9), "float32", "plain"), Feed(1, (9, 70), "float32", "plain", (), True)
    script = Script(1, {"v0": x, "v1": weight, "v2": "v0 @ v1.tanh() + 1"}, ("v2",))
    passes = {"extract-prologue", "thread"}
    assert passes <= check(script, {"baseline": passes})


def test_memory_that_the_code_allocates_is_guarded():
    x, mask = Feed(0, (64,), "float32", "plain"), Feed(1, (64,), "bool", "plain")
    script = Script(0, {"v0": x, "v1": mask, "v2": "v0[v1]"}, ("v2",))
    free = GuardedMemory._free
    with mock.patch.object(GuardedMemory, "_free", autospec=True, side_effect=free) as spy:
        check(script, {"baseline": []})
    assert any(call.args[1] for call in spy.call_args_list)


def check_with_whole_loads(rows):
    """The maxima are a temporary. Lanes past their end are loaded, but left out of the sum."""
    values = {"v0": Feed(0, (rows, 64), "float32", "plain"), "v1": "v0.max(1).sum()"}
    place = KernelEmitter._place

    def whole(self, op, *others):
        if isinstance(op, LoadOp):
            op.attributes.pop("count", None)
        return place(self, op, *others)

    with mock.patch.object(KernelEmitter, "_place", whole):
        return check(Script(0, values, ("v1",)), {"512-bit": []})


def test_a_planted_load_past_a_temporary_meets_a_guard():
    assert apart(check_with_whole_loads, 64)[0] == "right"
    assert apart(check_with_whole_loads, 67)[0] == "crash or hang"


@pytest.mark.parametrize(
    ("step", "spoil"),
    [("v0 * 0", np.negative), ("(v0 * 0).cos().floor().cast('int32')", lambda x: x + 99)],
)
def test_the_judge_refuses_the_other_zero_and_a_far_integer(step, spoil):
    script = Script(0, {"v0": Feed(0, (7,), "float32", "plain"), "v1": step}, ("v1",))
    spoiled = mock.patch.object(judging, "run", lambda *x: list(map(spoil, running.run(*x))))
    with spoiled, pytest.raises(Wrong):
        check(script, {"baseline": []})


def test_bad_data_is_run_but_not_counted():
    values = {"v0": Feed(0, (7,), "int32", "plain"), "v1": "v0 // (v0 * 0)"}
    with pytest.raises(Unjudged, match="fails a check"):
        check(Script(0, values, ("v1",)), {"baseline": []})


def test_a_lost_guard_is_found_by_a_feed_of_other_sizes():
    values = {"v0": Feed(0, (3, 4), "float32", "plain", (0,)), "v1": "v0.squeeze() * 2"}
    scripts = (Script(seed, values, ("v1",)) for seed in range(100))
    script = next(x for x in scripts if x.resized().values["v0"].shape == (1, 4))
    check(script, {"baseline": []})
    with mock.patch.object(guards, "_record"), pytest.raises(Wrong, match="when next fed"):
        check(script, {"baseline": []})


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("length", [3, 33, 66])
def test_a_sum_of_quotients_leaves_out_the_lanes_past_its_end(target, dtype, length):
    values = {f"v{k}": Feed(k, (length,), dtype, "plain") for k in (0, 1)}
    check(Script(0, values | {"v2": "(v0 / v1).sum()"}, ("v2",)), {target: []})


@pytest.mark.parametrize("rows", [(0, 1), ()])
@pytest.mark.parametrize("target", ["512-bit", "gpu"])
def test_the_chunks_of_a_split_sum_are_not_the_rows_of_a_product(target, rows):
    x, y = Feed(0, (301, 200, 1), "float32", "plain", rows), Feed(1, (200, 3), "float32", "plain")
    values = {"v0": x, "v1": y, "v2": "(v0 * v1).sum([0, 1])"}
    check(Script(0, values, ("v2",)), {target: []})
