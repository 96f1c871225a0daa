"""Which model a predictor runs, and where."""

from __future__ import annotations

from enum import Enum
from numbers import Integral
from pathlib import Path
from typing import Any

from oarlock._core.lines import error
from oarlock._core.places import CPUPlace, Place, numbered_gpu, place_of
from oarlock._formats.locating import Files, as_path, at_home, locate
from oarlock.inference._hints import Hints, PrecisionType


class PlaceType(Enum):
    UNK = -1
    CPU = 0
    GPU = 1
    XPU = 2
    CUSTOM = 4


class Config(Hints):
    """`Config(prog_file, params_file)`, `Config(folder, prefix)`, `Config(model)`, or a copy.

    A `model` is a folder, a prefix or either file. Nothing is read until `create_predictor`.
    """

    def __init__(self, *args: Any) -> None:
        self._model = self._program = self._params = ""
        self._buffers: tuple[bytes, bytes] | None = None
        self._hints: dict[str, Any] = {}
        self._place: Place = CPUPlace()
        if len(args) == 1 and isinstance(args[0], Config):
            vars(self).update(vars(args[0]), _hints=dict(args[0]._hints))
        elif args:
            self.set_model(*args)

    def set_model(self, prog_file: Any, params_file: Any = None) -> None:
        first = as_path(prog_file, "Config")
        second = "" if params_file is None else as_path(params_file, "Config")
        self._buffers = None
        if params_file is None:
            self._model, self._program, self._params = first, "", ""
        elif first and second and Path(at_home(first)).is_dir():
            self._program, self._params = _in_folder(first, second)
        else:
            self._program, self._params = first, second

    def set_prog_file(self, x: Any) -> None:
        self._program, self._buffers = as_path(x, "set_prog_file"), None

    def set_params_file(self, x: Any) -> None:
        self._params, self._buffers = as_path(x, "set_params_file"), None

    def set_model_buffer(
        self, prog_buffer: Any, prog_buffer_size: int, params_buffer: Any, params_buffer_size: int
    ) -> None:
        """Takes the contents of the two files."""
        program, params = prog_buffer, params_buffer
        self._buffers = _first(program, prog_buffer_size), _first(params, params_buffer_size)

    def model_dir(self) -> str:
        return self._model

    def prog_file(self) -> str:
        return self._program

    def params_file(self) -> str:
        return self._params

    def model_from_memory(self) -> bool:
        return self._buffers is not None

    def _files(self, callee: str) -> Files:
        program, params = self._program or self._model, self._params
        if program.endswith(".pdiparams") and params.endswith((".json", ".pdmodel")):
            program, params = params, program
        if not program and not params:
            text = "the Config names no program; use Config('model.json', 'model.pdiparams')"
            raise error(ValueError, callee, text)
        files = locate(program or params, callee)
        return files._replace(params=Path(at_home(params))) if params else files

    def set_cpu_math_library_num_threads(self, cpu_math_library_num_threads: int) -> None:
        """The most that a run uses. It never gets more than `OARLOCK_NUM_THREADS` allows."""
        self._hints["threads"] = cpu_math_library_num_threads

    def cpu_math_library_num_threads(self) -> int:
        return self._hints.get("threads", 1)

    def _threads(self) -> int | None:
        """Scripts pass 0, -1 or None for no limit."""
        count = self._hints.get("threads")
        return int(count) if isinstance(count, Integral) and int(count) > 0 else None

    def enable_use_gpu(
        self,
        memory_pool_init_size_mb: int,
        device_id: int = 0,
        precision_mode: PrecisionType = PrecisionType.Float32,
    ) -> None:
        """Memory is taken as it is needed, and the model keeps its own dtypes."""
        self._place = place_of(numbered_gpu(device_id, "enable_use_gpu"))
        self._hints["gpu_megabytes"] = memory_pool_init_size_mb

    def disable_gpu(self) -> None:
        self._place = CPUPlace()

    def use_gpu(self) -> bool:
        return self._place.is_gpu_place()

    def gpu_device_id(self) -> int:
        return self._place.gpu_device_id()

    def summary(self) -> str:
        rows = {
            "model_file": "(memory)" if self._buffers else self._program or self._model,
            "params_file": self._params,
            "device": f"gpu:{self.gpu_device_id()}" if self.use_gpu() else "cpu",
            "threads": self._threads() or "all",
        }
        return "".join(f"{name}: {value}\n" for name, value in rows.items())


def _in_folder(folder: str, name: str) -> tuple[str, str]:
    prefix = Path(folder, name)
    try:
        program, params = locate(prefix, "Config")
    except ValueError:  # the files need not be there yet
        return f"{prefix}.json", f"{prefix}.pdiparams"
    return str(program), str(params)


def _first(buffer: Any, size: int) -> bytes:
    data = buffer.encode() if isinstance(buffer, str) else buffer
    if not isinstance(data, bytes | bytearray | memoryview):
        text = f"expected a file's contents, but got {type(buffer).__name__}"
        raise error(TypeError, "set_model_buffer", text)
    if not isinstance(size, Integral) or not 0 <= int(size) <= len(data := bytes(data)):
        text = f"the size {size!r} does not fit a buffer of {len(data)} bytes"
        raise error(ValueError, "set_model_buffer", text)
    return data if isinstance(buffer, str) and size == len(buffer) else data[:size]
