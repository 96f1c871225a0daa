"""`paddle.base.data_feeder`: the checks of arguments that libraries borrow from Paddle."""

from collections.abc import Collection
from typing import Any

from oarlock._core.dtypes import as_dtype as _as_dtype
from oarlock._core.lines import error as _error
from oarlock._core.state import process as _process
from oarlock._core.tensor_base import TensorBase as _TensorBase

__all__ = ["check_dtype", "check_shape", "check_type", "check_variable_and_dtype", "convert_dtype"]


def convert_dtype(dtype: Any) -> str:
    """NumPy's name for it, which for bfloat16 is uint16."""
    return _as_dtype(dtype, "convert_dtype").storage.name


def check_type(
    input: Any, input_name: str, expected_type: Any, op_name: str, extra_message: str = ""
) -> None:
    """As in Paddle, these checks are for static mode alone."""
    if not _process.dynamic and not isinstance(input, expected_type):
        text = f"{input_name!r} must be {expected_type}, but is {type(input)}. {extra_message}"
        raise _error(TypeError, op_name, text.strip())


def check_dtype(
    input_dtype: Any,
    input_name: str,
    expected_dtype: Collection[str],
    op_name: str,
    extra_message: str = "",
) -> None:
    if not _process.dynamic and (name := convert_dtype(input_dtype)) not in expected_dtype:
        text = f"{input_name!r} must have a dtype in {expected_dtype}, not {name}. {extra_message}"
        raise _error(TypeError, op_name, text.strip())


def check_variable_and_dtype(
    input: Any,
    input_name: str,
    expected_dtype: Collection[str],
    op_name: str,
    extra_message: str = "",
) -> None:
    if not _process.dynamic:
        check_type(input, input_name, _TensorBase, op_name, extra_message)
        check_dtype(input.dtype, input_name, expected_dtype, op_name, extra_message)


def check_shape(
    shape: Any,
    op_name: str,
    expected_shape_type: Any = (list, tuple, _TensorBase),
    expected_element_type: Any = (int, _TensorBase),
    expected_tensor_dtype: Collection[str] = ("int32", "int64"),
) -> None:
    """A shape is an integer tensor, or lists integers and such tensors."""
    check_type(shape, "shape", expected_shape_type, op_name)
    for size in shape if isinstance(shape, list | tuple) else [shape]:
        if size is not shape and expected_element_type is not None:
            check_type(size, "element of shape", expected_element_type, op_name)
        if isinstance(size, _TensorBase) and expected_tensor_dtype is not None:
            check_dtype(size.dtype, "shape", expected_tensor_dtype, op_name)
