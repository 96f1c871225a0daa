#!/usr/bin/env python3
"""How time and memory grow with the program and with the data, and checks of the largest sizes."""

import argparse
import multiprocessing
import os
import re
import resource
import tempfile
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import oarlock as paddle
import oarlock.nn.functional as F


def chain(x, count):
    for k in range(count // 2):
        x = (x + k % 7).abs() if k % 2 else (x * 0.5).tanh()
    return x


def rows(x, count):
    for k in range(count // 4):
        x = F.softmax(x * (k % 5 + 1), k % 2) + x.T
    return x


def fan(x, count):
    return paddle.add_n([(x + k).sum() for k in range(count // 2)])


def with_gradient(x, count):
    return paddle.static.gradients(rows(x, count // 2).sum(), x)[0]


def joined(x, count):
    """Each part is a feed with a size of its own."""
    parts = [paddle.static.data(f"fed{k}", [-1, 32]) for k in range(count // 10)]
    return paddle.static.gradients((paddle.concat([x, *parts]) ** 2).sum(), x)[0]


def compiled(build, count):
    paddle.enable_static()
    x = paddle.static.data("fed", [32, 32])
    x.stop_gradient = False
    result, fed = build(x, count), np.ones((32, 32), "float32")
    variables = paddle.static.default_main_program().list_vars()
    feed = {v.name: fed for v in variables if re.fullmatch(r"fed\d*", v.name)}
    paddle.static.Executor().run(feed=feed, fetch_list=[result])


def of_data(function, count):
    x = paddle.rand([count])
    function(x[:1000])
    return lambda: function(x)


def long_sum():
    x = np.random.default_rng(0).random(10**8, np.float32)
    return abs(float(paddle.from_numpy(x).sum()) / x.sum(dtype=np.float64) - 1)


def past_two_to_the_31():
    width = 2**30 + 5
    x = paddle.ones([2, width], "int8")
    x[1, width - 2] = 3
    last = paddle.to_tensor([2 * width - 2])
    found = [x.sum(dtype="int64"), x.flatten().argmax(), (x + 1).flatten()[last], x.T.max(1)[-2]]
    return list(map(int, found)) == [2 * width + 2, 2 * width - 2, 4, 3]


DATA = {
    "softmax": lambda x: F.softmax(x),
    "sort": lambda x: x.sort(),
    "cumsum": lambda x: x.cumsum(),
    "unique": lambda x: (x * 1000).cast("int64").unique(),
    "scatter": lambda x: x.index_add((x * (len(x) - 1)).cast("int64"), 0, x),
}
PROGRAMS = {build.__name__: build for build in (chain, rows, fan, with_gradient, joined)}


def cost(name, count):
    """Seconds in the process, seconds in the system, and the MiB by which the peak has grown."""

    def spent():
        usage = resource.getrusage(resource.RUSAGE_SELF)
        return np.array([usage.ru_utime, usage.ru_stime, usage.ru_maxrss / 1024])

    if name in PROGRAMS:
        with paddle.static.program_guard(paddle.static.Program()):
            compiled(PROGRAMS[name], 8)
    work = of_data(DATA[name], count) if name in DATA else lambda: compiled(PROGRAMS[name], count)
    before = spent()
    work()
    return spent() - before


def apart(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*PROGRAMS, *DATA, "largest"])
    parser.add_argument("--calls", type=int, default=2000, help="in the smaller program")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as os.environ["OARLOCK_CACHE_DIR"]:
        for name in options.names:
            if name == "largest":
                print(f"a float32 sum of 10^8 values is off by {apart(long_sum):.1e}")
                assert apart(past_two_to_the_31), "2^31 + 10 elements give a wrong result"
                print("2^31 + 10 elements are right")
                continue
            count = options.calls if name in PROGRAMS else 5 * 10**6
            costs = [apart(cost, name, size) for size in (count, 10 * count)]
            small, large = ("{:.2f} + {:.2f} s, {:.0f} MiB".format(*x) for x in costs)
            print(f"{name:14}{count:8}: {small}; ten times that: {large}", flush=True)


if __name__ == "__main__":
    main()
