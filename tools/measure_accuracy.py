"""Prints each math routine's greatest error, in units in the last place.

float64 is measured against mpmath, at every exponent and on a sample of moderate numbers.
float32 is measured on every input, against the float64 routine, whose own error is 2^-29 of a
unit there. It fails if a routine is past its bound.
"""

import argparse
import sys

import numpy as np
from routines import ROUTINES

import oarlock as paddle

CHUNK = 1 << 22


def on_every_float32(routine, step):
    """The error, and an argument that has it."""
    function, (low, high) = routine.ours, routine.domain

    @paddle.jit.to_static
    def errors(x):
        got, exact = function(x), function(x.cast("float64"))
        power = (exact.abs().clip(2.0**-126, 2.0**127).view("int64") >> 52 << 52).view("float64")
        error = (got.cast("float64") - exact).abs() / (power * 2.0**-23)
        rounded = exact.cast("float32")
        is_alike = (got == rounded) & rounded.isinf() | got.isnan() & exact.isnan()
        is_outside = (x < low) | (x > high)
        return paddle.where(is_alike | is_outside, 0.0, paddle.where(error.isnan(), np.inf, error))

    worst, offsets = (0.0, 0.0), np.arange(0, CHUNK * step, step, dtype=np.uint32)
    for start in range(0, 1 << 32, CHUNK * step):
        x = (offsets + np.uint32(start)).view(np.float32)
        if low < 0 or not np.signbit(x[0]):
            found = np.from_dlpack(errors(paddle.from_numpy(x)))
            worst = max(worst, (found[at := found.argmax()], x[at]))
    return worst


def on_some_float64(routine, count):
    rng = np.random.default_rng(0)
    exponents = np.arange(-1074, 1024)
    ladder = [sign * np.ldexp(rng.uniform(1, 2, exponents.size), exponents) for sign in (1, -1)]
    moderate = [rng.uniform(-reach, reach, count // 2) for reach in (routine.reach, 2)]
    x = routine.inside(np.concatenate(ladder + moderate))
    return routine.worst(x, routine.ours(paddle.to_tensor(x)).numpy())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=ROUTINES, help=", ".join(ROUTINES))
    parser.add_argument("--step", type=int, default=1, help="take every so manyth float32")
    parser.add_argument("--samples", type=int, default=30_000, help="of moderate float64")
    options, fails = parser.parse_args(), False
    print("| Routine | float32 | at | float64 | at |\n|---|--:|--:|--:|--:|")
    for name in options.names:
        routine = ROUTINES[name]
        found = on_every_float32(routine, options.step), on_some_float64(routine, options.samples)
        cells = (f"{error:.2f} | {argument:.9g}" for error, argument in found)
        print(f"| `{name}` |", " | ".join(cells), "|", flush=True)
        fails |= max(found)[0] > routine.bound
    return int(fails)


if __name__ == "__main__":
    sys.exit(main())
