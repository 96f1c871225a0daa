"""The `oarlock-opt` command, which runs passes on IR text."""

from __future__ import annotations

import argparse
import dataclasses
import io
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path

from xdsl.dialects import arith, builtin, func, math, vector
from xdsl.passes import ModulePass
from xdsl.utils.exceptions import ArgSpecParseError, DiagnosticException, ParseError
from xdsl.xdsl_opt_main import xDSLOptMain

from oarlock._core.operations import TABLE
from oarlock._lazy import load_all
from oarlock.compiler import pipeline
from oarlock.compiler.cpu.target import host
from oarlock.compiler.passes import expand_calls
from oarlock.dialects import flow, gpu, kernel, loop, ordered, pd, prim
from oarlock.dialects.errors import InternalError

DIALECTS = [pd.Pd, prim.Prim, flow.Flow, kernel.Kernel, ordered.Ordered, loop.Loop, gpu.Gpu]
DIALECTS += [builtin.Builtin, func.Func, arith.Arith, math.Math, vector.Vector]


@dataclasses.dataclass(frozen=True)
class ExpandCalls(ModulePass):
    """Turn `pd` into `prim`, with a symbol for each -1 among the arguments' sizes."""

    name = expand_calls.ExpandCalls.name

    def apply(self, ctx: object, op: builtin.ModuleOp) -> None:
        load_all()  # fills the table of functions
        expand_calls.ExpandCalls(TABLE).apply(ctx, op)  # type: ignore[arg-type]


PASSES: dict[str, type[ModulePass]] = {
    step.name: type(step)
    for step in pipeline.tensor_passes(TABLE) + pipeline.cpu_passes(host()) + pipeline.gpu_passes()
} | {ExpandCalls.name: ExpandCalls}


class OarlockOpt(xDSLOptMain):
    def register_all_dialects(self) -> None:
        for dialect in DIALECTS:
            self.ctx.load_dialect(dialect)

    def register_all_passes(self) -> None:
        for name, step in PASSES.items():
            self.register_pass(name, lambda step=step: step)  # type: ignore[misc]

    def run(self) -> None:
        """Writes `-o` only once the passes have succeeded, as it may be the input itself."""
        path, self.args.output_file = self.args.output_file, None
        if path is None:
            super().run()
            return
        with redirect_stdout(io.StringIO()) as text:
            super().run()
        Path(path).write_text(text.getvalue(), encoding="utf-8")

    def register_all_arguments(self, arg_parser: argparse.ArgumentParser) -> None:
        super().register_all_arguments(arg_parser)
        arg_parser.formatter_class = argparse.RawDescriptionHelpFormatter
        arg_parser.epilog = (
            "passes, in the order for a CPU, and then those for a GPU alone:\n"
            + "\n".join(
                f"  {name:20}{str(step.__doc__).splitlines()[0]}" for name, step in PASSES.items()
            )
        )


def main(arguments: Sequence[str] | None = None) -> int:
    expected = (OSError, ValueError, TypeError, IndexError, NotImplementedError, InternalError)
    try:
        OarlockOpt("Runs Oarlock's passes on IR text.", arguments).run()
    except (ParseError, ArgSpecParseError, DiagnosticException, *expected) as error:
        print("oarlock-opt:", error, *getattr(error, "__notes__", ()), file=sys.stderr)
        return 1
    return 0
