"""The `oarlock-opt` command, which runs passes on IR text."""

from __future__ import annotations

import argparse
import dataclasses
import io
import re
import sys
import time
from collections.abc import Callable, Sequence
from itertools import accumulate, repeat
from pathlib import Path

from xdsl.dialects import arith, builtin, func, math, vector
from xdsl.passes import ModulePass
from xdsl.utils.arg_spec import parse_pipeline
from xdsl.utils.exceptions import ArgSpecParseError, DiagnosticException, ParseError
from xdsl.xdsl_opt_main import xDSLOptMain

from oarlock._cli.trial import try_module
from oarlock._core.operations import TABLE
from oarlock._lazy import load_all
from oarlock.compiler import pipeline
from oarlock.compiler.cpu.target import host
from oarlock.compiler.gpu.target import for_capability
from oarlock.compiler.passes import expand_calls
from oarlock.compiler.targets import TARGETS, choose
from oarlock.dialects import flow, gpu, kernel, loop, ordered, pd, prim
from oarlock.runtime.files import write_atomically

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
    for step in pipeline.passes_for(host(), TABLE, checks_finite=True) + pipeline.gpu_passes()
} | {ExpandCalls.name: ExpandCalls}


PIPELINES: dict[str, Callable[[], list[ModulePass]]] = {
    "primitives": lambda: pipeline.tensor_passes(TABLE),
    "cpu": lambda: pipeline.passes_for(host(), TABLE),
    "gpu": lambda: pipeline.passes_for(for_capability(80), TABLE),
} | {
    name: lambda name=name: pipeline.passes_for(choose([name])[0].target, TABLE) for name in TARGETS
}

_FAILURES = (
    *(ParseError, ArgSpecParseError, DiagnosticException, RuntimeError, MemoryError),
    *(OSError, ValueError, TypeError, IndexError),
)
_SEPARATOR = re.compile(r"^[ \t]*// -----.*", re.MULTILINE)  # elsewhere it may be in a name
_CODE = re.compile(r"^[ \t]*(?!//)\S", re.MULTILINE)
_EXPECTATION = re.compile(r"//\s*expected-error\s*(?:@\S+\s*)?\{\{(.*?)\}\}")


class OarlockOpt(xDSLOptMain):
    def register_all_dialects(self) -> None:
        for dialect in DIALECTS:
            self.ctx.load_dialect(dialect)

    def register_all_passes(self) -> None:
        for name, step in PASSES.items():
            self.register_pass(name, lambda step=step: step)  # type: ignore[misc]

    def register_all_arguments(self, arg_parser: argparse.ArgumentParser) -> None:
        super().register_all_arguments(arg_parser)
        add = arg_parser.add_argument
        add(
            "--print-ir-after-all",
            "--mlir-print-ir-after-all",
            action="store_true",
            help="Print the IR after each pass, on standard error",
        )
        add(
            "--timing",
            "--mlir-timing",
            action="store_true",
            help="Print the time of each pass, on standard error",
        )
        add(
            "--run",
            metavar="FILE.npy",
            nargs="*",
            help="Run the result on these arguments. With -o, write its results as an .npz file",
        )
        add("--device", metavar="D", help="For --run: cpu, gpu or gpu:N")
        arg_parser.formatter_class = argparse.RawDescriptionHelpFormatter
        arg_parser.epilog = (
            "passes, in the order for a CPU, and then those for a GPU alone:\n"
            + "\n".join(
                f"  {name:20}{str(step.__doc__).splitlines()[0]}" for name, step in PASSES.items()
            )
            + f"\n\npipelines: {', '.join(PIPELINES)}"
        )

    def _pieces(self) -> list[str]:
        """It is IR whatever its name, and `-` is standard input."""
        name = self.args.input_file
        data = sys.stdin.buffer.read() if name in (None, "-") else Path(name).read_bytes()
        text = data.decode("utf-8-sig")
        return _SEPARATOR.split(text) if self.args.split_input_file else [text]

    def setup_pipeline(self) -> None:
        names, self.args.passes = self.args.passes, ""
        super().setup_pipeline()
        passes: list[ModulePass] = []
        for spec in parse_pipeline(names):
            if set(spec.parameters.get("vector_bytes", ())) - {16, 32, 64}:
                raise ValueError("vector_bytes is 16, 32 or 64")
            if spec.name in PIPELINES:
                if spec.parameters:
                    raise ValueError(f"the pipeline {spec.name!r} takes no options")
                steps = PIPELINES[spec.name]()
                passes += [ExpandCalls() if x.name == ExpandCalls.name else x for x in steps]
            elif spec.name in PASSES:
                passes.append(PASSES[spec.name].from_pass_spec(spec))
            else:
                raise ValueError(f"there is no pass {spec.name!r}; --help lists them")
        self.pipeline = dataclasses.replace(self.pipeline, passes=tuple(passes))

    def apply_passes(self, prog: builtin.ModuleOp) -> None:
        steps, verify = self.pipeline.passes, self.pipeline.callback
        assert verify is not None
        verify(None, prog, steps[0] if steps else None)
        for step, following in zip(steps, [*steps[1:], None], strict=False):
            start = time.perf_counter()
            step.apply(self.ctx, prog)
            if self.args.timing:
                print(
                    f"{1e3 * (time.perf_counter() - start):9.1f} ms  {step.name}", file=sys.stderr
                )
            if self.args.print_ir_after_all:
                print(f"// IR after {step.name}\n{pipeline.as_text(prog)}", file=sys.stderr)
            verify(step, prog, following)

    def run(self) -> None:
        """Writes `-o` only once the passes have succeeded, as it may be the input itself."""
        pieces = self._pieces()
        path = None if self.args.output_file == "-" else self.args.output_file
        if self.args.run is not None and len(pieces) > 1:
            raise ValueError("--run takes one module, and the input has several")
        lines = accumulate((piece.count("\n") for piece in pieces), initial=0)
        text = "// -----\n".join(map(self._output, pieces, lines, repeat(path)))
        if path is None or self.args.run is not None:
            sys.stdout.write(text)
        else:
            write_atomically(Path(path), [text.encode()])

    def _output(self, source: str, line: int, path: str | None) -> str:
        expected = _EXPECTATION.findall(source) if self.args.verify_diagnostics else []
        try:
            code = source if _CODE.search(source) else "builtin.module {}"
            module = self.parse_chunk(io.BytesIO(code.encode()), "mlir", line)
            assert module is not None
            self.apply_passes(module)
        except _FAILURES as error:
            if isinstance(error, ParseError):
                error.span = dataclasses.replace(error.span, line_offset=line)
            # The rest of a message quotes the input, with the expectation in it.
            message = error.msg if isinstance(error, ParseError) else _explained(error)
            if expected and all(part in message for part in expected):
                return ""
            is_shown = self.args.verify_diagnostics and isinstance(error, DiagnosticException)
            is_shown |= self.args.parsing_diagnostics and isinstance(error, ParseError)
            if expected or not is_shown:
                raise
            return _explained(error) + "\n"
        if expected:
            raise ValueError(f"the module after line {line} lacks the error {expected[0]!r}")
        if self.args.run is None:
            return self.output_resulting_program(module)
        return try_module(module, self.args.run, self.args.device, path)


def _explained(error: BaseException) -> str:
    return "\n".join([str(error), *getattr(error, "__notes__", ())])


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        OarlockOpt("Runs Oarlock's passes on IR text.", arguments).run()
    except _FAILURES as error:
        print("oarlock-opt:", _explained(error), file=sys.stderr)
        return 1
    return 0
