"""`paddle.version`: that of the Paddle whose API this is, in a build with no vendor's library."""

from oarlock import __git_commit__ as commit
from oarlock import __version__ as full_version

__all__ = [
    "cuda", "cuda_archs", "cudnn", "hip", "nccl", "show", "tensorrt", "xpu", "xpu_xccl", "xpu_xhpc",
    "xpu_xre", "commit",
]  # fmt: skip


class _Answer(str):
    """Scripts both read these and call them."""

    def __call__(self) -> str:
        return str(self)


major, minor, patch = full_version.split(".")
rc, is_tagged = "0", True
cuda = cudnn = cinn = xpu = xpu_xre = xpu_xccl = xpu_xhpc = _Answer("False")
cuda_version = cudnn_version = cinn_version = "False"
xpu_xre_version = xpu_xccl_version = xpu_xhpc_version = "False"
nccl = nccl_version = _Answer("0")
tensorrt = tensorrt_version = _Answer("None")
mkl = with_mkl = _Answer("OFF")
hip = hip_version = None


def cuda_archs() -> list[int]:
    """None is built in: code is generated for the GPU that is there."""
    return []


def show() -> None:
    for name in ("full_version", "major", "minor", "patch", "rc", "commit", "cuda", "cudnn"):
        print(f"{name}: {globals()[name]}")
