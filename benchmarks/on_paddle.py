"""Runs a workload through the Paddle API: on real Paddle or on Oarlock, with the same code."""

import os
import tempfile
from types import SimpleNamespace

import paddle
import paddle.nn.functional as nn

F = SimpleNamespace(
    diagflat=paddle.diagflat,
    gelu=nn.gelu,
    i0=paddle.i0,
    layer_norm=lambda x, gain, shift: nn.layer_norm(x, x.shape[-1], gain, shift),
    linear=nn.linear,
    mean=paddle.mean,
    min=paddle.min,
    normalize=lambda x, axis: nn.normalize(x, axis=axis),
    pairwise_distance=nn.pairwise_distance,
    softmax=nn.softmax,
    tanh=paddle.tanh,
    transpose=paddle.transpose,
)


def parameters(weights):
    assign = paddle.nn.initializer.Assign
    return [
        paddle.create_parameter(list(w.shape), w.dtype.name, default_initializer=assign(w))
        for w in weights
    ]


def build(work, inputs, weights):
    paddle.enable_static()
    main, startup = paddle.static.Program(), paddle.static.Program()
    with paddle.static.program_guard(main, startup):
        data = [paddle.static.data(f"x{i}", x.shape, x.dtype.name) for i, x in enumerate(inputs)]
        for x in data:
            x.stop_gradient = work.mode != "grad"
        fetch = [work.function(F, *data, *parameters(weights))]
        if work.mode == "grad":
            fetch += paddle.static.gradients(fetch[0].sum(), data)
    executor = paddle.static.Executor(paddle.CPUPlace())
    executor.run(startup)
    return executor, main, data, fetch


def static(work, inputs, weights):
    executor, main, _, fetch = build(work, inputs, weights)
    feed = {f"x{i}": x for i, x in enumerate(inputs)}
    return lambda: executor.run(main, feed=feed, fetch_list=fetch)


def predictor(work, inputs, weights):
    if work.mode != "forward":
        raise NotImplementedError("inference only")
    executor, main, data, fetch = build(work, inputs, weights)
    with tempfile.TemporaryDirectory() as folder:
        paddle.static.save_inference_model(f"{folder}/m", data, fetch, executor, program=main)
        params = f"{folder}/m.pdiparams"
        config = paddle.inference.Config(f"{folder}/m.json", params if weights else "")
        config.enable_mkldnn()
        config.set_cpu_math_library_num_threads(len(os.sched_getaffinity(0)))
        config.disable_glog_info()
        model = paddle.inference.create_predictor(config)
    output = model.get_output_handle(model.get_output_names()[0])

    def step():
        for i, x in enumerate(inputs):
            model.get_input_handle(f"x{i}").copy_from_cpu(x)
        model.run()
        return [output.copy_to_cpu()]

    return step


def eager(work, inputs, weights):
    paddle.disable_static()
    data = [paddle.to_tensor(x, stop_gradient=work.mode != "grad") for x in inputs]
    params = parameters(weights)

    def step():
        with paddle.set_grad_enabled(work.mode != "forward"):
            outputs = [work.function(F, *data, *params)]
        if work.mode == "grad":
            outputs += paddle.grad(outputs[0].sum(), data)
        for out in outputs:
            out.data_ptr()  # A tensor has an address only once it has been computed.
        return outputs

    return step
