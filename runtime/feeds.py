"""Checks what a loaded artifact is fed, and says what is wrong with it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from oarlock.runtime.artifact import RELATIONS, Formula, evaluate
from oarlock.runtime.buffers import dense
from oarlock.runtime.gpu.arrays import Array
from oarlock.runtime.oar import Contents, Tensor, Variant


def check_names(feeds: Sequence[Tensor], given: Mapping[str, Any]) -> None:
    names = [feed.name for feed in feeds]
    for name in given:
        if name not in names:
            raise ValueError(f"there is no feed {name!r}; the feeds are {names}")
    for feed in feeds:
        if feed.name not in given:
            raise missing(feed, given)


def missing(feed: Tensor, given: Mapping[str, Any]) -> ValueError:
    got = f"only {list(given)}" if given else "no feeds"
    return ValueError(f"the feed {feed.name!r} is missing: expected {feed.type}, but got {got}")


def as_array(feed: Tensor, storage: np.dtype[Any], value: Any) -> np.ndarray:
    """A dense array of the feed's dtype."""
    array = value if type(value) is np.ndarray else _converted(feed, value)
    if array.dtype != storage and array.dtype.name != storage.name:  # which ignores byte order
        raise misfit(feed, array)
    return dense(array)


def _converted(feed: Tensor, value: Any) -> np.ndarray:
    """Python numbers take the declared dtype if they fit it."""
    complaint = f"the feed {feed.name!r} must be {feed.type}, but is"
    try:
        array = np.asarray(value)
    except ValueError as problem:
        raise ValueError(f"{complaint} no array: {problem}") from None
    if hasattr(value, "__array__"):
        return array
    if array.dtype.kind not in "biufc" or feed.dtype == "bfloat16":
        raise ValueError(f"{complaint} {type(value).__name__}")
    if array.dtype.kind == "c" != feed.storage.kind:
        return array
    with np.errstate(over="ignore", invalid="ignore"):
        converted = array.astype(feed.storage)
    return converted if feed.storage.kind in "fc" or np.array_equal(converted, array) else array


def check_shape(feed: Tensor, array: Array) -> None:
    if array.ndim != len(feed.shape):
        raise misfit(feed, array)
    for size, got in zip(feed.shape, array.shape, strict=True):
        if size != got and size != -1:
            raise misfit(feed, array)


def misfit(feed: Tensor, array: Array) -> ValueError:
    expected = feed.type + (", with its bits as uint16" if feed.dtype == "bfloat16" else "")
    got = f"{array.dtype.name}{list(array.shape)}"
    return ValueError(f"the feed {feed.name!r} must be {expected}, but is {got}")


def formula_text(formula: Formula) -> str:
    def factor(part: Any) -> str:
        if isinstance(part, list):
            return f"{part[0]}({formula_text(part[1])}, {formula_text(part[2])})"
        return str(part)

    if not isinstance(formula, list):
        return str(formula)
    terms = ["*".join(map(factor, term)).removeprefix("1*") for term in formula]
    return " + ".join(terms).replace("+ -1*", "- ").replace("+ -", "- ")


def shape_text(shape: Sequence[Formula]) -> str:
    return f"[{', '.join(map(formula_text, shape))}]"


def open_feeds(contents: Contents) -> dict[int, str]:
    """The names of the feeds that have a -1 size, by their positions among the arguments."""
    return {
        position: contents.feeds[k].name
        for position, (source, k) in enumerate(contents.arguments)
        if source == "feed" and -1 in contents.feeds[k].shape
    }


def sizes_text(contents: Contents, variant: Variant, conditions: Sequence[str]) -> str:
    """What the variant takes the open sizes to be."""
    arguments = variant.signature.arguments
    shapes = [f"{name!r} {shape_text(arguments[k][1])}" for k, name in open_feeds(contents).items()]
    return ", ".join(shapes) + (f", where {' and '.join(conditions)}" if conditions else "")


def disagreement(
    contents: Contents, variants: Sequence[Variant], shapes: Sequence[tuple[int, ...]]
) -> ValueError:
    """For arguments that each have their declared shape, but that no variant holds for."""

    def faults(variant: Variant) -> tuple[int, str]:
        signature = variant.signature
        pairs = [
            pair
            for (_, sizes), shape in zip(signature.arguments, shapes, strict=True)
            for pair in zip(sizes, shape, strict=True)
        ]
        symbols = {size: actual for size, actual in reversed(pairs) if isinstance(size, str)}
        broken = [
            words
            for (name, size), words in zip(signature.guards, variant.conditions, strict=True)
            if not RELATIONS[name](evaluate(size, symbols))
        ]
        unequal = sum(evaluate(size, symbols) != actual for size, actual in pairs)
        return len(broken) + unequal, sizes_text(contents, variant, broken)

    _, expected = min((faults(x) for x in variants if not x.shortcut), key=lambda found: found[0])
    got = ", ".join(f"{name!r} {list(shapes[k])}" for k, name in open_feeds(contents).items())
    return ValueError(f"the feeds' sizes do not fit the model: expected {expected}, but got {got}")
