"""Symbolic arithmetic agrees with integer arithmetic, in Python and in the runtime."""

import operator

from hypothesis import given
from hypothesis import strategies as st
from xdsl.context import Context
from xdsl.parser import Parser

from oarlock.compiler.signature import formula
from oarlock.dialects import sizes
from oarlock.dialects.syntax import parse_formula
from oarlock.runtime.artifact import evaluate

OPERATIONS = [operator.add, operator.sub, operator.mul, sizes.maximum, sizes.minimum]
trees = st.recursive(
    st.sampled_from("nm") | st.integers(-6, 12),
    lambda parts: (
        st.tuples(st.sampled_from(OPERATIONS), parts, parts)
        | st.tuples(
            st.just(sizes.floordiv), parts, st.integers(1, 8) | st.just((operator.add, "n", 1))
        )
    ),
    max_leaves=8,
)


def compute(tree, leaf):
    if isinstance(tree, tuple):
        return tree[0](compute(tree[1], leaf), compute(tree[2], leaf))
    return leaf(tree) if isinstance(tree, str) else tree


@given(trees, st.integers(0, 20), st.integers(0, 20))
def test_formulas_mean_what_they_were_built_from(tree, n, m):
    values = {"n": n, "m": m}
    size, number = compute(tree, sizes.symbol), compute(tree, values.get)
    assert sizes.rebuild(size, values) == evaluate(formula(size), values) == number
    assert sizes.rebuild(parse_formula(Parser(Context(), str(size))), values) == number
    assert number >= 0 or not sizes.nonnegative(size)
    assert number % 4 == 0 or not sizes.multiple_of(size, 4)


def test_an_index_split_into_digits_adds_up_again():
    offset, shape = sizes.symbol("i"), (5, sizes.symbol("n"), 3)
    assert sizes.flatten(sizes.unflatten(offset, shape), shape) == offset
