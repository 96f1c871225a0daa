"""Answers imports of modules that are files in Paddle and not in Oarlock.

Scripts import from where Paddle defines a name, as in `from paddle.nn.layer.conv import Conv2D`.
Such a module is a window on the namespace that has the name.
"""

from __future__ import annotations

from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from oarlock._lazy import unsupported

# Each row has a package, its modules, and where they look for a name; "." is `paddle` itself.
# One that is named as a function beside it, such as `tensor.einsum`, would hide that function.
_ROWS = [
    (".", "random", "."),
    (".", "common_ops_import", "base.data_feeder base.framework base.layer_helper base"),
    ("amp", "amp_lists grad_scaler", "amp"),
    ("autograd", "autograd backward_mode py_layer", "autograd"),
    ("base", "compiler param_attr", "static base"),
    ("base", "initializer", "nn.initializer"),
    ("base", "libpaddle", "base.core"),
    ("base.libpaddle", "pir", "pir"),
    ("base.dygraph", "base", "base.dygraph autograd base.framework"),
    ("distributed", "collective communication", "distributed"),
    ("distributed", "parallel", "distributed._parallel distributed"),
    (
        "distribution",
        "bernoulli beta binomial categorical cauchy chi2 continuous_bernoulli dirichlet "
        "distribution exponential exponential_family gamma geometric gumbel independent laplace "
        "lkj_cholesky lognormal multinomial multivariate_normal normal poisson student_t "
        "transformed_distribution uniform",
        "distribution",
    ),
    ("framework", "dtype framework io random", "framework ."),
    ("hapi", "dynamic_flops model model_summary", "hapi ."),
    ("io", "reader", "io"),
    ("io.dataloader", "batch_sampler dataset sampler worker", "io"),
    ("jit", "api translated_layer", "jit"),
    ("metric", "metrics", "metric"),
    ("nn", "layer parameter", "nn"),
    ("nn", "clip", "nn optimizer._clipping"),
    (
        "nn.layer",
        "activation common container conv distance layers loss norm pooling rnn transformer vision",
        "nn _layers.norms",
    ),
    (
        "nn.functional",
        "activation common conv distance extension input loss norm pooling vision",
        "nn.functional",
    ),
    (
        "nn.initializer",
        "assign bilinear constant dirac initializer kaiming normal orthogonal uniform xavier",
        "nn.initializer",
    ),
    ("nn", "loss modules", "nn"),
    ("nn.modules", "container module", "nn"),
    ("nn.functional", "flash_attention sdpa", "_ops.flash_attention nn.functional nn.attention"),
    ("nn.initializer", "lazy_init", "."),
    ("nn.utils", "spectral_norm_hook transform_parameters weight_norm_hook", "nn.utils"),
    (
        "optimizer",
        "adadelta adagrad adam adamax adamw asgd lamb lbfgs momentum nadam optimizer radam rmsprop "
        "rprop sgd",
        "optimizer",
    ),
    ("pir", "core", "static base.framework"),
    ("static", "input io", "static"),
    ("static.nn", "common control_flow", "static.nn static"),
    (
        "tensor",
        "array attribute creation logic manipulation math ops random search stat to_string",
        "tensor .",
    ),
    ("tensor", "linalg", "linalg tensor"),
    ("utils", "install_check layers_utils lazy_import", "utils"),
    (
        "vision.transforms",
        "functional_cv2 functional_pil functional_tensor",
        "vision.transforms.functional",
    ),
]


def _ours(*parts: str) -> str:
    return ".".join(["oarlock", *(part for part in parts if part != ".")])


WINDOWS = {
    _ours(package, module): list(map(_ours, sources.split()))
    for package, modules, sources in _ROWS
    for module in modules.split()
}
OUT_OF_SCOPE = tuple(
    f"oarlock.{name}."
    for name in ("audio", "device.xpu", "distributed", "geometric", "incubate", "nn.quant")
    + ("quantization", "sparse", "static.quantization", "text")
    + ("hub", "onnx", "profiler", "sysconfig", "utils.cpp_extension")
    + ("amp.debugging", "dataset", "jit.dy2static", "jit.sot", "static.amp")
    + ("_C_ops", "_legacy_C_ops")
)


class _Window(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if not name.startswith("__"):
            if f"{self.__name__}.{name}" in WINDOWS:
                return import_module(f"{self.__name__}.{name}")
            for source in map(import_module, WINDOWS[self.__name__]):
                if hasattr(source, name):
                    return getattr(source, name)
        raise unsupported(self.__name__, name)


class Finder:
    """It comes last on `sys.meta_path`, so a file of the same name wins."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name in WINDOWS or f"{name}.".startswith(OUT_OF_SCOPE):
            return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        if spec.name in WINDOWS:
            return _Window(spec.name)
        module: ModuleType = import_module("oarlock._out_of_scope").StandIn(spec.name)
        return module

    def exec_module(self, module: ModuleType) -> None:
        """There is nothing to run."""
