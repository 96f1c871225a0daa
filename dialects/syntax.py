"""The assembly format that the dialects share.

    %y = prim.reduce_sum %x axes=[1] : f32[n, 1]

An op's settings are Python values, written `key=value`. A tuple is written as a list, and a size
as its formula.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from xdsl.ir import Attribute, Data, Operation, Region, SSAValue, TypeAttribute
from xdsl.irdl import IRDLOperation, irdl_attr_definition
from xdsl.parser import AttrParser, Parser, UnresolvedOperand
from xdsl.printer import Printer

from oarlock.dialects import sizes
from oarlock.dialects.dtypes import BY_SHORT, DType
from oarlock.dialects.sizes import Dim, Shape

_WORDS = {"none": None, "true": True, "false": False, "nan": float("nan"), "inf": float("inf")}


def print_value(printer: Printer, value: Any) -> None:
    if isinstance(value, tuple):
        with printer.in_square_brackets():
            printer.print_list(value, lambda item: print_value(printer, item))
    elif isinstance(value, str):
        printer.print_bytes_literal(value.encode(errors="surrogatepass"))  # a path may have some
    elif isinstance(value, DType):
        printer.print_string(value.short)
    elif isinstance(value, complex):
        printer.print_string("complex")
        print_value(printer, (value.real, value.imag))
    elif isinstance(value, float) and "e" in (text := repr(value)) and "." not in text:
        printer.print_string(text.replace("e", ".0e"))  # MLIR's floats need their point
    else:
        printer.print_string(str(value).lower())


def parse_value(parser: AttrParser) -> Any:
    items = parser.parse_optional_comma_separated_list(
        parser.Delimiter.SQUARE, lambda: parse_value(parser)
    )
    if items is not None:
        return tuple(items)
    if (encoded := parser.parse_optional_bytes_literal()) is not None:  # text beyond ASCII
        return encoded.decode(errors="surrogatepass")
    text = parser.parse_optional_str_literal()
    return parse_formula(parser) if text is None else text


def parse_formula(parser: AttrParser) -> Any:
    """A sum of products, which may be as little as one number or word."""
    value = _parse_product(parser)
    while True:
        if parser.parse_optional_punctuation("+"):
            value = value + _parse_product(parser)
        elif parser.parse_optional_punctuation("-"):
            value = value - _parse_product(parser)
        else:
            return value


def _parse_product(parser: AttrParser) -> Any:
    value = _parse_factor(parser)
    while parser.parse_optional_punctuation("*"):
        value = value * _parse_factor(parser)
    return value


def _parse_factor(parser: AttrParser) -> Any:
    if parser.parse_optional_punctuation("-"):
        return -_parse_factor(parser)
    word = parser.parse_optional_identifier()
    if word is None:
        return parser.parse_number()
    if word == "complex":
        parts = parse_value(parser)
        if not isinstance(parts, tuple) or list(map(type, parts)) != [float, float]:
            parser.raise_error("complex takes a list of two floats")
        return complex(*parts)
    if word in sizes.FUNCTIONS:
        args = parser.parse_comma_separated_list(
            parser.Delimiter.PAREN, lambda: parse_formula(parser)
        )
        if len(args) != 2:
            parser.raise_error(f"{word} takes two sizes")
        return sizes.FUNCTIONS[word](*args)
    return _WORDS[word] if word in _WORDS else BY_SHORT.get(word, sizes.symbol(word))


@irdl_attr_definition
class Setting(Data[Any]):
    """A Python value as an attribute."""

    name = "prim.setting"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Any:
        with parser.in_angle_brackets():
            return parse_value(parser)

    def print_parameter(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            print_value(printer, self.data)


@dataclass(frozen=True, slots=True)
class Spec:
    """An element type and a shape."""

    dtype: DType
    shape: Shape

    def __str__(self) -> str:
        return f"{self.dtype.short}{list(self.shape)}"

    @property
    def numel(self) -> Dim:
        return sizes.product(self.shape)


def _parse_optional_spec(parser: AttrParser) -> Spec | None:
    start = parser.pos
    word = parser.parse_optional_identifier()
    if word in BY_SHORT and parser._current_token.text == "[":
        shape = parse_value(parser)
        if not all(type(size) in (int, sizes.Size) for size in shape):
            parser.raise_error("a shape holds integers and formulas")
        return Spec(BY_SHORT[word], shape)
    parser._resume_from(start)
    return None


@irdl_attr_definition
class TensorType(Data[Spec], TypeAttribute):
    """A tensor whose sizes may be symbolic. In the `pd` dialect, an unknown size is -1."""

    name = "prim.tensor"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Spec:
        with parser.in_angle_brackets():
            return parser.expect(lambda: _parse_optional_spec(parser), "expected a tensor's type")

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data}>")


def spec_of(value: SSAValue) -> Spec:
    if not isinstance(value.type, TensorType):
        raise TypeError(f"expected a type such as !prim.tensor<f32[n]>, but got {value.type}")
    return value.type.data


def print_settings(printer: Printer, settings: Mapping[str, Any]) -> None:
    for key, value in settings.items():
        printer.print_string(f" {key}=")
        print_value(printer, value)


def parse_settings(parser: Parser) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    while True:
        start = parser.pos
        key = parser.parse_optional_identifier()
        if key is None or not parser.parse_optional_punctuation("="):
            parser._resume_from(start)
            return settings
        settings[key] = parse_value(parser)


def print_types(printer: Printer, types: Sequence[Attribute]) -> None:
    for position, type in enumerate(types):
        printer.print_string(", " if position else " : ")
        if isinstance(type, TensorType):
            printer.print_string(str(type.data))
        else:
            printer.print_attribute(type)


def parse_types(parser: Parser) -> list[Attribute]:
    def parse_type() -> Attribute:
        spec = _parse_optional_spec(parser)
        return parser.parse_type() if spec is None else TensorType(spec)

    if not parser.parse_optional_punctuation(":"):
        return []
    return parser.parse_comma_separated_list(parser.Delimiter.NONE, parse_type)


def resolve(parser: Parser, name: UnresolvedOperand) -> SSAValue:
    """Operands are written without their types, so each must be defined before it is used."""
    defined = parser.ssa_values.get(name.operand_name)
    if defined is None:
        parser.raise_error("this value is not defined", name.span)
    return parser.resolve_operand(name, defined[min(name.index, len(defined) - 1)].type)


def parse_operands(parser: Parser) -> list[SSAValue]:
    """Operands, if there are any. A name before `=` starts the next op instead."""
    start = parser.pos
    names = parser.parse_optional_undelimited_comma_separated_list(
        parser.parse_optional_unresolved_operand, parser.parse_unresolved_operand
    )
    if names and parser.parse_optional_punctuation("="):
        parser._resume_from(start)
        return []
    return [resolve(parser, name) for name in names or ()]


class PlainOp(Operation):
    """An op that is written as its operands, its settings, its result types and its regions."""

    @classmethod
    def make(
        cls,
        operands: Sequence[SSAValue] = (),
        types: Sequence[Attribute] = (),
        regions: Sequence[Region] = (),
        /,
        **settings: Any,
    ) -> Self:
        return cls.create(
            operands=operands,
            result_types=types,
            regions=regions,
            attributes={key: Setting(value) for key, value in settings.items()},
        )

    @property
    def settings(self) -> dict[str, Any]:
        return {key: v.data for key, v in self.attributes.items() if isinstance(v, Setting)}

    def setting(self, key: str, default: Any = None) -> Any:
        value = self.attributes.get(key)
        return value.data if isinstance(value, Setting) else default

    def set(self, **settings: Any) -> None:
        self.attributes.update({key: Setting(value) for key, value in settings.items()})

    def print(self, printer: Printer) -> None:
        if self.operands:
            printer.print_string(" ")
            printer.print_list(self.operands, printer.print_operand)
        print_settings(printer, self.settings)
        print_types(printer, self.result_types)
        for region in self.regions:
            printer.print_string(" ")
            printer.print_region(region)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operands, settings = parse_operands(parser), parse_settings(parser)
        types, regions = parse_types(parser), list(iter(parser.parse_optional_region, None))
        return cls.make(operands, types, regions, **settings)


class Op(PlainOp, IRDLOperation):
    """A `PlainOp` whose operands, results and regions are declared and verified through IRDL."""
