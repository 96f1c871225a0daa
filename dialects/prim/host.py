"""Host calls: work that a library does, in the middle of generated code."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, TypeVar

from xdsl.irdl import irdl_op_definition, traits_def, var_operand_def, var_result_def
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from oarlock.dialects.builder import insert
from oarlock.dialects.dtypes import BY_LABEL
from oarlock.dialects.errors import RuleError
from oarlock.dialects.kernel import expect
from oarlock.dialects.prim.base import Value
from oarlock.dialects.syntax import Op, Spec, TensorType, spec_of


class Routine:
    """The rules of the routine that has this `name` in `runtime/host.py`.

    Each rule takes the operands, then the settings as keywords. The routine gets them too, so
    they are constants. Only `shape` may have symbols: it is for the rules alone.
    """

    name: ClassVar[str]
    # From the operands' `Spec`s to a list of the results'. It raises `RuleError`.
    infer: ClassVar[Callable[..., Sequence[Spec]]]
    # `vjp(gradients, results, *operands)`: each operand's gradient or None. A result that has no
    # gradient has None. It may call any routine, itself included, but nothing broadcasts in it.
    vjp: ClassVar[Callable[..., Sequence[Value | None]] | None] = None

    @classmethod
    def all_of(cls, *operands: Value, **settings: Any) -> list[Value]:
        specs = cls.infer(*(x.spec for x in operands), **settings)
        every = [*(x.spec for x in operands), *specs]
        if pairs := tuple(k for k, spec in enumerate(every) if spec.dtype.kind == "c"):
            settings["pairs"] = pairs
        taken, types = [x.ssa for x in operands], list(map(TensorType, specs))
        op = HostCallOp.make(taken, types, routine=cls.name, **settings, call=0)
        return list(map(Value, insert(op).results))

    @classmethod
    def of(cls, *operands: Value, **settings: Any) -> Value:
        return cls.all_of(*operands, **settings)[0]


ROUTINES: dict[str, type[Routine]] = {}
RoutineT = TypeVar("RoutineT", bound=Routine)


def routine(cls: type[RoutineT]) -> type[RoutineT]:
    ROUTINES[cls.name] = cls
    return cls


@routine
class Callback(Routine):
    """The Python function that has this `key` in `runtime.host.CALLBACKS`."""

    name = "callback"

    @staticmethod
    def infer(*operands: Spec, key: int, dtypes: Sequence[str], shape: Any) -> list[Spec]:
        return [Spec(BY_LABEL[x], sizes) for x, sizes in zip(dtypes, shape, strict=True)]


@irdl_op_definition
class HostCallOp(Op):
    """Has the host run a `routine`, which may fail the run as a check of the Paddle `call` does.

    `pairs` are the positions, among the operands and then the results, of the complex tensors.
    In generated code those are real ones with a last axis of 2.
    """

    name = "prim.host_call"
    values = var_operand_def(TensorType)
    outputs = var_result_def(TensorType)
    traits = traits_def(Pure())

    @property
    def rules(self) -> type[Routine]:
        return ROUTINES[self.setting("routine")]

    @property
    def own_settings(self) -> dict[str, Any]:
        return {k: x for k, x in self.settings.items() if k not in ("routine", "pairs", "call")}

    @property
    def request(self) -> dict[str, Any]:
        """What the runtime has to know, but for the tensors."""
        return {
            "routine": self.setting("routine"),
            "options": tuple((k, x) for k, x in self.own_settings.items() if k != "shape"),
            "pairs": self.setting("pairs", ()),
            "writes": len(self.results),
            "call": self.setting("call"),
        }

    def verify_(self) -> None:
        expect(self.setting("routine") in ROUTINES, f"calls one of {list(ROUTINES)}")
        specs, count = list(map(spec_of, (*self.operands, *self.results))), len(self.operands)
        if split := [specs[k] for k in self.setting("pairs", ()) if specs[k].dtype.kind != "c"]:
            expect(all(spec.shape[-1:] == (2,) for spec in split), "a pair has two parts")
            return
        try:
            expected = list(self.rules.infer(*specs[:count], **self.own_settings))
        except (RuleError, TypeError) as error:
            raise VerifyException(f"{self.name}: {error}") from error
        expect(expected == specs[count:], f"gives {', '.join(map(str, expected))}")
