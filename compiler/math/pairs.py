"""float64 arithmetic that keeps track of what its roundings lose."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TypeAlias

from oarlock.compiler.math import logarithms
from oarlock.compiler.math.floats import exact_product, exact_sum
from oarlock.dialects.dtypes import DType
from oarlock.dialects.scalar import Scalar, where

Number: TypeAlias = "Pair | Scalar | Fraction | float"


@dataclass(frozen=True)
class Pair:
    """The sum of `high`, which is what plain float64 arithmetic gives, and its error `low`.

    Work on pairs that have no `low` is plain arithmetic, and costs no more.
    """

    high: Scalar
    low: Scalar | None = None

    @staticmethod
    def extending(x: Scalar) -> Pair:
        """With about twice the bits of `x`. For a float32, `high` alone has those."""
        return Pair(x, x.like(0)) if x.dtype is DType.FLOAT64 else Pair(x.convert(DType.FLOAT64))

    def rounded(self) -> Scalar:
        """After an overflow or at a pole, `low` means nothing. Nor may it change a zero's sign."""
        if self.low is None:
            return self.high
        size = abs(self.low)
        return where((size > 0) & (size < math.inf), self.high + self.low, self.high)

    def like(self, value: Number) -> Pair:
        if isinstance(value, Pair | Scalar):
            return value if isinstance(value, Pair) else Pair(value)
        high, low = float(value), float(Fraction(value) - Fraction(float(value)))
        return Pair(self.high.like(high), self.high.like(low) if low and self.low else None)

    def choose(self, condition: Scalar, a: Number, b: Number) -> Pair:
        a, b = self.like(a), self.like(b)
        low = where(condition, a.low or 0, b.low or 0) if a.low or b.low else None
        return Pair(where(condition, a.high, b.high), low)

    def __neg__(self) -> Pair:
        return Pair(-self.high, -self.low if self.low else None)

    def __abs__(self) -> Pair:
        return self.choose(self.high < 0, -self, self)

    def __add__(self, other: Number) -> Pair:
        other = self.like(other)
        if not (self.low or other.low):
            return Pair(self.high + other.high)
        total, lost = exact_sum(self.high, other.high)
        return Pair(total, sum(filter(None, (self.low, other.low)), lost))

    def __sub__(self, other: Number) -> Pair:
        return self + -other

    def __mul__(self, other: Number) -> Pair:
        other = self.like(other)
        if not (self.low or other.low):
            return Pair(self.high * other.high)
        product, lost = exact_product(self.high, other.high)
        lost = self.low.fma(other.high, lost) if self.low else lost
        return Pair(product, other.low.fma(self.high, lost) if other.low else lost)

    def __truediv__(self, other: Pair) -> Pair:
        quotient = self.high / other.high
        if not (self.low or other.low):
            return Pair(quotient)
        back = Pair(other.high, other.low or quotient.like(0)) * quotient
        return Pair(quotient, (self - back).rounded() / other.high)

    def __rtruediv__(self, other: Number) -> Pair:
        return self.like(other) / self

    def __pow__(self, exponent: int) -> Pair:
        if exponent == 1:
            return self
        half = self ** (exponent // 2)
        return half * half * self if exponent % 2 else half * half

    def log(self) -> Pair:
        """Of a positive, finite number."""
        if self.low is None:
            return Pair(logarithms.log(self.high))
        high, low = logarithms.long_log(self.high)
        return Pair(high, low + self.low / self.high)

    def polynomial(self, coefficients: Sequence[Fraction | float], tracked: int) -> Pair:
        """From the constant term up. Past the first `tracked` terms, the errors are let go."""
        leading = coefficients[: min(tracked, len(coefficients) - 1) if self.low else 0]
        *middle, highest = coefficients[len(leading) :]
        result = self.like(highest)
        for coefficient in reversed(middle):
            result = Pair(result.high.fma(self.high, float(coefficient)))
        for coefficient in reversed(leading):
            result = self * result + coefficient
        return result
