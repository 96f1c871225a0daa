"""Which model a predictor runs."""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum
from pathlib import Path
from typing import Any

from oarlock._core.lines import error
from oarlock._core.places import CPUPlace, Place, numbered_gpu, place_of
from oarlock._formats.loading import as_path, model_paths


class PrecisionType(Enum):
    Float32 = 0
    Int8 = 1
    Half = 2
    Bfloat16 = 3


def _hint(self: Config, *args: Any, **keywords: Any) -> None:
    """A hint for Paddle's own engines. It has no effect."""


def _switch(name: str, default: bool = True) -> Callable[..., None]:
    def method(self: Config, x: bool = default) -> None:
        """A hint for Paddle's own engines. It changes only what this Config reports."""
        self._hints[name] = bool(x)

    return method


def _report(name: str, default: Any) -> Callable[..., Any]:
    return lambda self: self._hints.get(name, default)


def _refusal(name: str, what: str) -> Callable[..., None]:
    def method(self: Config, *args: Any, **keywords: Any) -> None:
        raise error(NotImplementedError, name, f"{what} is not supported")

    return method


class Config:
    """`Config(prog_file, params_file)`, `Config(folder, prefix)`, or a copy of another Config."""

    Precision = PrecisionType

    def __init__(self, *args: Any) -> None:
        self._folder = self._program = self._params = ""
        self._hints: dict[str, Any] = {}
        self._place: Place = CPUPlace()
        if len(args) == 1 and isinstance(args[0], Config):
            vars(self).update(vars(args[0]), _hints=dict(args[0]._hints))
        elif args:
            self.set_model(*args)

    def set_model(self, prog_file: Any, params_file: Any = None) -> None:
        """Takes the two files, a folder and the files' common prefix, or only a folder."""
        first = as_path(prog_file, "Config")
        second = "" if params_file is None else as_path(params_file, "Config")
        if params_file is None:
            self._folder, self._program, self._params = first, "", ""
        elif first and second and Path(first).is_dir():
            self._program, self._params = map(str, model_paths(Path(first, second), "Config"))
        else:
            self._program, self._params = first, second

    def set_prog_file(self, x: Any) -> None:
        self._program = as_path(x, "set_prog_file")

    def set_params_file(self, x: Any) -> None:
        self._params = as_path(x, "set_params_file")

    def model_dir(self) -> str:
        return self._folder

    def prog_file(self) -> str:
        return self._program

    def params_file(self) -> str:
        return self._params

    def set_cpu_math_library_num_threads(self, cpu_math_library_num_threads: int) -> None:
        """It changes only what this Config reports: `OARLOCK_NUM_THREADS` sets the threads."""
        self._hints["threads"] = cpu_math_library_num_threads

    def enable_use_gpu(
        self,
        memory_pool_init_size_mb: int,
        device_id: int = 0,
        precision_mode: PrecisionType = PrecisionType.Float32,
    ) -> None:
        """Memory is taken as it is needed, and the model keeps its own dtypes."""
        self._place = place_of(numbered_gpu(device_id, "enable_use_gpu"))

    def disable_gpu(self) -> None:
        self._place = CPUPlace()

    def use_gpu(self) -> bool:
        return self._place.is_gpu_place()

    def gpu_device_id(self) -> int:
        return self._place.gpu_device_id()

    def use_xpu(self) -> bool:
        return False

    tensorrt_engine_enabled = use_xpu

    def summary(self) -> str:
        device = f"gpu:{self.gpu_device_id()}" if self.use_gpu() else "cpu"
        return f"model_file: {self._program}\nparams_file: {self._params}\ndevice: {device}\n"

    cpu_math_library_num_threads = _report("threads", 1)
    enable_mkldnn = enable_onednn = _switch("onednn")
    disable_mkldnn = disable_onednn = _switch("onednn", False)
    mkldnn_enabled = onednn_enabled = _report("onednn", False)
    switch_ir_optim, ir_optim = _switch("ir_optim"), _report("ir_optim", True)
    enable_new_ir, new_ir_enabled = _switch("new_ir"), _report("new_ir", True)
    disable_glog_info, glog_info_disabled = _switch("quiet"), _report("quiet", False)

    enable_new_executor = enable_memory_optim = enable_profile = enable_cinn = _hint
    set_optimization_level = set_optim_cache_dir = delete_pass = switch_ir_debug = _hint
    switch_use_feed_fetch_ops = switch_specify_input_names = _hint
    set_mkldnn_cache_capacity = set_onednn_cache_capacity = set_mkldnn_op = set_onednn_op = _hint
    enable_mkldnn_bfloat16 = enable_onednn_bfloat16 = _hint
    disable_mkldnn_fc_passes = disable_onednn_fc_passes = _hint
    enable_onnxruntime = disable_onnxruntime = enable_ort_optimization = _hint

    enable_tensorrt_engine = _refusal("enable_tensorrt_engine", "TensorRT")
    enable_xpu = _refusal("enable_xpu", "an XPU")
    enable_ipu = _refusal("enable_ipu", "an IPU")
    enable_custom_device = _refusal("enable_custom_device", "a custom device")
