"""The settings of a `Config` that are for Paddle's own engines. They change no result or speed."""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum
from typing import Any

from oarlock._core.lines import error


class PrecisionType(Enum):
    Float32 = 0
    Int8 = 1
    Half = 2
    Bfloat16 = 3


class XpuConfig:
    """Takes its settings as attributes."""


def _hint(self: Any, *args: Any, **keywords: Any) -> None:
    """A hint for Paddle's own engines. It has no effect."""


def _switch(name: str, default: bool = True) -> Callable[..., None]:
    def method(self: Hints, x: bool = default) -> None:
        """A hint for Paddle's own engines. It changes only what this Config reports."""
        self._hints[name] = bool(x)

    return method


def _report(name: str, default: Any) -> Callable[..., Any]:
    return lambda self: self._hints.get(name, default)


def _always(answer: Any) -> Callable[..., Any]:
    return lambda self: answer


def _refusal(name: str, what: str) -> Callable[..., None]:
    def method(self: Hints, *args: Any, **keywords: Any) -> None:
        raise error(NotImplementedError, name, f"{what} is not supported")

    return method


class PassBuilder:
    """Paddle's list of passes, none of which Oarlock runs."""

    append_analysis_pass = append_pass = delete_pass = insert_pass = set_passes = _hint
    turn_on_debug = _hint
    debug_string = _always("")

    def all_passes(self) -> list[str]:
        return []

    analysis_passes = all_passes


class Hints:
    _hints: dict[str, Any]

    Precision = PrecisionType
    Float32, Int8, Half, Bfloat16 = PrecisionType

    # oneDNN
    enable_mkldnn = enable_onednn = _switch("onednn")
    disable_mkldnn = disable_onednn = _switch("onednn", False)
    mkldnn_enabled = onednn_enabled = _report("onednn", False)
    set_mkldnn_cache_capacity = set_onednn_cache_capacity = set_mkldnn_op = set_onednn_op = _hint
    disable_mkldnn_fc_passes = disable_onednn_fc_passes = _hint

    # Lower precision
    enable_mkldnn_bfloat16 = enable_onednn_bfloat16 = set_bfloat16_op = _hint
    enable_mkldnn_int8 = enable_onednn_int8 = enable_low_precision_io = _hint
    exp_enable_mixed_precision_ops = exp_disable_mixed_precision_ops = _hint
    mkldnn_int8_enabled = onednn_int8_enabled = _always(False)

    # Passes, the executor and memory
    switch_ir_optim, ir_optim = _switch("ir_optim"), _report("ir_optim", True)
    enable_new_ir, new_ir_enabled = _switch("new_ir"), _report("new_ir", True)
    switch_use_feed_fetch_ops, use_feed_fetch_ops_enabled = _switch("ops"), _report("ops", False)
    switch_specify_input_names, specify_input_name = _switch("names"), _report("names", False)
    enable_new_executor = enable_memory_optim = enable_cinn = set_optimization_level = _hint
    delete_pass = enable_custom_passes = switch_ir_debug = _hint
    set_optim_cache_dir = enable_save_optim_model = use_optimized_model = _hint
    exp_enable_use_cutlass = exp_sparse_conv_using_buffer = _hint
    fraction_of_gpu_memory_for_pool = _always(0.0)
    memory_pool_init_size_mb = _report("gpu_megabytes", 100)

    def pass_builder(self) -> PassBuilder:
        return PassBuilder()

    # Logs
    disable_glog_info, glog_info_disabled = _switch("quiet"), _report("quiet", False)
    enable_profile = _hint

    # Other engines for a CPU
    enable_onnxruntime = disable_onnxruntime = enable_ort_optimization = _hint
    enable_openvino_engine = _hint
    onnxruntime_enabled = openvino_engine_enabled = _always(False)

    # TensorRT, whose settings mean nothing until it is enabled
    enable_tensorrt_engine = _refusal("enable_tensorrt_engine", "TensorRT")
    collect_shape_range_info = enable_tuned_tensorrt_dynamic_shape = _hint
    set_trt_dynamic_shape_info = set_tensorrt_optimization_level = mark_trt_engine_outputs = _hint
    enable_tensorrt_dla = enable_tensorrt_explicit_quantization = enable_tensorrt_inspector = _hint
    enable_tensorrt_memory_optim = enable_tensorrt_varseqlen = exp_disable_tensorrt_ops = _hint
    exp_disable_tensorrt_dynamic_shape_ops = exp_disable_tensorrt_subgraph = _hint
    exp_specify_tensorrt_subgraph_precision = _hint
    tensorrt_engine_enabled = tensorrt_dla_enabled = tensorrt_inspector_enabled = _always(False)
    tensorrt_dynamic_shape_enabled = tuned_tensorrt_dynamic_shape = _always(False)
    tensorrt_explicit_quantization_enabled = tensorrt_varseqlen_enabled = _always(False)
    shape_range_info_collected = trt_allow_build_at_runtime = _always(False)
    shape_range_info_path, tensorrt_optimization_level = _always(""), _always(3)
    tensorrt_precision_mode = _always(PrecisionType.Float32)

    # Other devices, likewise
    enable_xpu = _refusal("enable_xpu", "an XPU")
    enable_ipu = _refusal("enable_ipu", "an IPU")
    enable_custom_device = _refusal("enable_custom_device", "a custom device")
    set_xpu_config = set_xpu_device_id = _hint
    set_ipu_config = set_ipu_custom_info = load_ipu_config = _hint
    use_xpu, xpu_device_id = _always(False), _always(0)

    def xpu_config(self) -> XpuConfig:
        return XpuConfig()
