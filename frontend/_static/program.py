"""Programs and their Variables."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from oarlock._core.calls import Call
from oarlock._core.dtypes import as_dtype
from oarlock._core.lines import error, user_line
from oarlock._core.names import result_name, unique_name
from oarlock._core.operations import MODES
from oarlock._core.state import process, thread
from oarlock._core.tensor_base import TensorBase
from oarlock._static import stored
from oarlock._static.graph import OFFSETS, Node, Region, Step, constant_node, now, steps_behind
from oarlock._static.inference_forms import inference_twins
from oarlock.dialects.dtypes import DType
from oarlock.runtime.artifact import MOST_AXES


class Variable(TensorBase):
    """A tensor in a Program. It has a type, and a value only while the Program runs."""

    def __init__(self, node: Node) -> None:
        self._node = self._first = node  # `out=` and `assign` give it later nodes
        self._time = now()

    @property
    def dtype(self) -> DType:
        return self._node.dtype

    @property
    def shape(self) -> list[int]:
        return list(self._node.shape)

    @property
    def name(self) -> str:
        return self._first.name

    @property
    def persistable(self) -> bool:
        return self._node.kind == "state"

    @persistable.setter
    def persistable(self, value: bool) -> None:
        """A hint, which older scripts give for what they will fetch. Anything can be fetched."""

    @property
    def stop_gradient(self) -> bool:
        return self._node.stop_gradient

    @stop_gradient.setter
    def stop_gradient(self, value: bool) -> None:
        self._node.stop_gradient = bool(value)

    def __repr__(self) -> str:
        return (
            f"Variable(name={self.name!r}, shape={self.shape}, dtype={self.dtype.label}, "
            f"stop_gradient={self.stop_gradient})"
        )

    def _itself(self, *args: Any, **keywords: Any) -> Variable:
        """The compiler chooses its layout, and the Executor its place."""
        return self

    contiguous = cpu = cuda = _itself
    place, is_parameter = None, False

    def is_contiguous(self) -> bool:
        return True

    def is_same(self, other: Variable) -> bool:
        return self._node is other._node

    def _has_no_value(self, *args: Any, **keywords: Any) -> Any:
        text = f"{self.name!r} has no value until its Program runs; fetch it with Executor.run"
        raise error(TypeError, "Variable", text)

    __bool__ = __int__ = __float__ = __array__ = numpy = item = tolist = _has_no_value

    def __iter__(self) -> Iterator[Variable]:
        if not self.shape or self.shape[0] == -1:
            raise error(TypeError, "Variable", f"cannot iterate over the shape {self.shape}")
        return map(self.__getitem__, range(self.shape[0]))

    def _become(self, result: Variable) -> None:
        program = default_main_program()
        if self.persistable:
            program._write(self._node, result._node)
        else:
            if program._region is not None and self._time < program._region.time:
                program._region.rebound.setdefault(id(self), (self, self._node))
            result._node.earlier, self._node = self._node, result._node
            program._plans.clear()


class Program:
    """A recorded computation, with the updates that each run makes to parameters."""

    _random_seed = 0

    def __init__(self) -> None:
        self._nodes: dict[Node, None] = {}
        self._parameters: dict[str, Variable] = {}
        self._updates: dict[Node, Node] = {}  # the latest value of each state that is written
        self._for_test = False
        self._twins: dict[Node, Node] = {}  # what the original's nodes are in a clone for testing
        self._region: Region | None = None  # the branch or loop that is being recorded
        self._retyped: list[float] = []  # when each array was made whose tensors' shape changed
        self._plans: dict[Any, Any] = {}  # the Executor's, by what is fetched

    def clone(self, for_test: bool = False) -> Program:
        """A copy that shares its Variables with this one.

        For testing, it trains nothing, and batch norm and dropout work as they do in inference.
        """
        other, twins = Program(), inference_twins(self._nodes) if for_test else {}
        other._nodes = dict.fromkeys(twins.get(node, node) for node in self._nodes)
        other._twins = {node: twins.get(x, x) for node, x in self._twins.items()} | twins
        other._parameters = dict(self._parameters)
        other._for_test = for_test or self._for_test
        other._updates = {
            state: twins.get(value, value)
            for state, value in self._updates.items()
            if not (for_test and any(version.trained for version in value.versions()))
            and twins.get(value) is not state
        }
        return other

    @property
    def random_seed(self) -> int:
        """Unless it is 0, each `dropout` that is recorded from now on has one mask for all runs."""
        return self._random_seed

    @random_seed.setter
    def random_seed(self, seed: int) -> None:
        if not isinstance(seed, int | np.integer):
            raise error(TypeError, "random_seed", f"expected an integer, not {type(seed).__name__}")
        self._random_seed = int(seed)

    def global_seed(self, seed: int = 0) -> None:
        self.random_seed = seed

    def _trains(self) -> bool:
        return any(x.trained for value in self._updates.values() for x in value.versions())

    def __str__(self) -> str:
        """The calls, one on each line."""
        lines = [f"{x.name}: {x.kind} {x.type_text}" for x in self._nodes if not x.step]
        for step in steps_behind(self._nodes):
            names = [node.name for node in step.operands]
            arguments = (step.call.bound(names) if step.call else {}).items() or [("of", names)]
            listed = ", ".join(f"{name}={value}" for name, value in arguments)
            results = ", ".join(node.name for node in step.results)
            lines.append(f"{results} = {step.name}({listed})")
        return "\n".join(lines)

    def all_parameters(self) -> list[Variable]:
        return list(self._parameters.values())

    def get_all_parameter_values(self) -> dict[str, Variable]:
        return dict(self._parameters)

    def get_parameter_value_by_name(self, name: str) -> Variable:
        if name not in self._parameters:
            raise error(ValueError, "Program", f"there is no parameter called {name!r}")
        return self._parameters[name]

    def parameters_num(self) -> int:
        return len(self._parameters)

    state_dict, set_state_dict = stored.state_dict, stored.set_state_dict

    def list_vars(self) -> list[Variable]:
        return list(map(Variable, self._nodes))

    def global_block(self) -> Program:
        """A Program has one block, so it stands for that too."""
        return self

    current_block, program, num_blocks = global_block, property(global_block), 1

    def block(self, index: int) -> Program:
        return self.blocks[index]

    @property
    def blocks(self) -> list[Program]:
        return [self]

    def create_var(
        self,
        name: str | None = None,
        shape: Sequence[int] = (),
        dtype: Any = "float32",
        persistable: bool = False,
        stop_gradient: bool = False,
    ) -> Variable:
        """A Variable for something else to set, such as `py_func` or `assign`."""
        type = as_dtype(dtype, "create_var"), tuple(-1 if n is None else int(n) for n in shape)
        name = name or unique_name("_generated_var")
        return self._add(Node("state" if persistable else "feed", name, *type, None, stop_gradient))

    def has_var(self, name: str) -> bool:
        return any(node.name == name for node in self._nodes)

    def var(self, name: str) -> Variable:
        for node in reversed(self._nodes):
            if node.name == name:
                return Variable(node)
        raise error(ValueError, "Program", f"there is no variable called {name!r}")

    def __deepcopy__(self, memo: dict[int, Any]) -> Program:
        return self.clone()

    def _add(self, node: Node) -> Variable:
        if len(node.shape) > MOST_AXES:
            text = f"{node.name!r} has {len(node.shape)} axes, and the limit is {MOST_AXES}"
            raise error(ValueError, "data", text)
        self._nodes[node] = None
        if node.step is not None:
            node.step.region = self._region
        return Variable(node)

    def _read(self, value: Any, callee: str) -> Node:
        """The node that a Variable stands for at this point of the Program."""
        value = thread.adopt(value) if thread.adopt else value
        if not isinstance(value, Variable):
            raise error(TypeError, callee, f"expected a Variable, but got {type(value).__name__}")
        if (family := vars(value).get("_family")) is not None and family.is_spoiled:
            text = "a branch or a loop may have given this tensor's memory to one that was written"
            raise error(NotImplementedError, callee, f"{text} since; write to a clone instead")
        node = self._twins.get(value._node, value._node)
        if node.kind in ("state", "constant"):
            self._nodes.setdefault(node)
        elif node not in self._nodes:
            is_inner = node.kind == "carry" or (node.step and node.step.region)
            owner = "a branch or a loop, which has to return it" if is_inner else "another Program"
            raise error(ValueError, callee, f"{node.name!r} belongs to {owner}")
        return self._updates.get(node, node)

    def _write(self, state: Node, value: Node, training: bool = False) -> None:
        sizes = zip(state.shape, value.shape, strict=False)
        fits = len(state.shape) == len(value.shape) and all(b in (a, -1) for a, b in sizes)
        if not fits or state.dtype is not value.dtype:
            text = f"{state.name!r} is {state.type_text}, but got {value.type_text}"
            raise error(ValueError, "assign", text)
        self._nodes.setdefault(state)
        value.earlier, value.stop_gradient = self._updates.get(state, state), state.stop_gradient
        value.trained = training
        self._updates[state] = value
        self._plans.clear()


_defaults = [Program(), Program()]


def default_main_program() -> Program:
    return _defaults[0]


def default_startup_program() -> Program:
    return _defaults[1]


def switch_main_program(program: Program) -> Program:
    """Returns the one that was the default."""
    outer, _defaults[0] = _defaults[0], program
    return outer


def switch_startup_program(program: Program) -> Program:
    """Returns the one that was the default."""
    outer, _defaults[1] = _defaults[1], program
    return outer


@contextmanager
def program_guard(main_program: Program, startup_program: Program | None = None) -> Iterator[None]:
    """Makes these the default Programs for a while."""
    inner = [main_program, _defaults[1] if startup_program is None else startup_program]
    for program in inner:
        if not isinstance(program, Program):
            text = f"expected a Program, but got {type(program).__name__}"
            raise error(TypeError, "program_guard", text)
    outer, _defaults[:] = list(_defaults), inner
    try:
        yield
    finally:
        _defaults[:] = outer


def require_static(callee: str) -> None:
    if process.dynamic:
        raise error(AssertionError, callee, "needs static mode; call paddle.enable_static() first")


def data(name: str, shape: Sequence[int | None], dtype: Any = None, lod_level: int = 0) -> Variable:
    """Declares a feed. A size of -1 or None may differ from run to run."""
    require_static("data")
    if not isinstance(name, str) or not isinstance(shape, list | tuple):
        raise error(TypeError, "data", "takes a name and a list of sizes")
    if lod_level not in (0, 1, None):
        raise error(NotImplementedError, "data", "a lod_level above 1 is not supported")
    sizes = [-1 if size is None else size for size in shape]
    if not all(isinstance(size, int | np.integer) and size >= -1 for size in sizes):
        raise error(
            ValueError, "data", f"the sizes of {name!r} must be -1 or more, but are {sizes}"
        )
    dtype = process.default_dtype if dtype is None else as_dtype(dtype, "data")
    program, node = default_main_program(), Node("feed", name, dtype, tuple(map(int, sizes)))
    if lod_level:
        node.offsets = program._add(Node("feed", name + OFFSETS, DType.INT64, (-1,)))._node
    return program._add(node)


def constant(array: np.ndarray) -> Variable:
    """The array must be dense, and nobody else's."""
    return default_main_program()._add(constant_node(unique_name("constant"), array))


def record_call(call: Call, operands: list[Any], place: object = None) -> list[Variable]:
    """The place does not matter: a Program runs where its Executor does."""
    from oarlock._core.recording import declare_results

    program = default_main_program()
    step = Step(call, [program._read(operand, call.name) for operand in operands], user_line())
    flows = thread.grad_enabled and any(node.wants_gradient for node in step.operands)
    step.results = [
        Node(
            "result", result_name(call.name), *result, not (flows and result.dtype.is_inexact), step
        )
        for result in declare_results(call, step.operands, step.line)
    ]
    return list(map(program._add, step.results))


MODES[False] = record_call
