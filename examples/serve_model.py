"""Serves a saved model from several threads: oarlock run serve_model.py FOLDER [REQUEST ...]

A request is an .npy file, or an .npz file with an array for each input by name. Without any,
the model gets made-up inputs of a few sizes.
"""

import argparse
import queue
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from paddle import inference


def read_request(file, names):
    loaded = np.load(file)
    return {names[0]: loaded} if isinstance(loaded, np.ndarray) else dict(loaded)


def made_up_request(predictor, size):
    """A batch of one, with `size` for every other size that the model leaves open."""
    request = {}
    for name in predictor.get_input_names():
        handle = predictor.get_input_handle(name)
        shape = [n if n >= 0 else size if axis else 1 for axis, n in enumerate(handle.shape())]
        request[name] = np.ones(shape, handle.type().name.lower())
    return request


def predict(predictor, request):
    for name, array in request.items():
        predictor.get_input_handle(name).copy_from_cpu(array)
    predictor.run()
    names = predictor.get_output_names()
    return {name: predictor.get_output_handle(name).copy_to_cpu() for name in names}


def describe(arrays):
    return ", ".join(f"{name} {list(array.shape)}" for name, array in arrays.items())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="holds a .json or .pdmodel file and its .pdiparams")
    parser.add_argument("requests", nargs="*")
    parser.add_argument("--workers", type=int, default=2, help="requests that run at once")
    parser.add_argument("--threads", type=int, default=1, help="for each request")
    args = parser.parse_args()

    config = inference.Config(args.folder)
    config.set_cpu_math_library_num_threads(args.threads)
    pool, idle = inference.PredictorPool(config, args.workers), queue.SimpleQueue()
    for number in range(args.workers):
        idle.put(pool.retrieve(number))

    first = pool.retrieve(0)
    requests = [read_request(file, first.get_input_names()) for file in args.requests]
    requests = requests or [made_up_request(first, size) for size in (64, 96, 160, 320)]

    def serve(request):
        predictor, start = idle.get(), time.perf_counter()
        try:
            return predict(predictor, request), time.perf_counter() - start
        finally:
            idle.put(predictor)

    predict(first, requests[0])  # this compiles the model, or finds it in the cache
    with ThreadPoolExecutor(args.workers) as workers:
        for request, (results, seconds) in zip(requests, workers.map(serve, requests), strict=True):
            print(f"{describe(request)} -> {describe(results)} in {1e3 * seconds:.1f} ms")


if __name__ == "__main__":
    main()
