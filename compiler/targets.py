"""The targets that an artifact can be compiled for, by name."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

from oarlock.compiler.cpu import target as cpu
from oarlock.compiler.gpu.target import for_capability
from oarlock.runtime.loaders import Cpu

_X86, _ARM = "x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"

# The levels of the x86-64 psABI, in LLVM's names.
_V1 = ["64bit", "cmov", "cx8", "fxsr", "mmx", "sse", "sse2"]
_V2 = [*_V1, "crc32", "cx16", "popcnt", "sahf", "sse3", "sse4.1", "sse4.2", "ssse3"]
_V3 = [*_V2, "avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave"]
_V4 = [*_V3, "avx512bw", "avx512cd", "avx512dq", "avx512f", "avx512vl"]
# `host` does without any others, or a feature that no kernel uses would tie it to one machine.
_USEFUL = [*_V4, "avx512bf16", "avx512fp16", "avx512vbmi", "avx512vbmi2", "avx512vnni", "avxvnni"]


class Choice(NamedTuple):
    name: str
    target: Any  # what `pipeline.compile_module` takes
    device: str  # which of `runtime.loaders.LOADERS` loads the code
    needs: dict[str, Any]  # what that checks first


def _cpu(
    triple: str, model: str, features: Sequence[str], name: str, without: Iterable[str] = ()
) -> Choice:
    flags = [*(f"+{feature}" for feature in features), *(f"-{feature}" for feature in without)]
    target = cpu.Target.of(triple, model, ",".join(flags))
    return Choice(name, target, "cpu", Cpu.needs(triple, features))


def _host(name: str) -> Choice:
    host = cpu.host()
    if not host.is_x86:  # LLVM cannot detect all that the name of an Arm core implies
        return _cpu(host.triple, "generic", [], name)
    flags = host.features.split(",")
    features = [feature for feature in _USEFUL if f"+{feature}" in flags]
    others = [flag[1:] for flag in flags if flag[1:] not in features]
    return _cpu(host.triple, host.cpu, features, name, others)


def _gpu(capability: int, name: str) -> Choice:
    return Choice(name, for_capability(capability), "cuda", {"capability": capability})


TARGETS: dict[str, Callable[[str], Choice]] = {
    "host": _host,
    "x86-64": partial(_cpu, _X86, "x86-64", _V1),
    "x86-64-v3": partial(_cpu, _X86, "x86-64-v3", _V3),
    "x86-64-v4": partial(_cpu, _X86, "x86-64-v4", _V4),
    "aarch64": partial(_cpu, _ARM, "generic", []),
    "sm_80": partial(_gpu, 80),
    "sm_90": partial(_gpu, 90),
}


def choose(given: Iterable[str]) -> list[Choice]:
    """Each string holds one name, or several with commas between them."""
    names = dict.fromkeys(name.strip().lower() for text in given for name in text.split(","))
    names.pop("", None)
    if (unknown := [name for name in names if name not in TARGETS]) or not names:
        problem = f"there is no target {unknown[0]!r}" if unknown else "no target is given"
        raise ValueError(f"{problem}; the targets are {', '.join(TARGETS)}")
    return [TARGETS[name](name) for name in names]
