"""Runs a workload through the Paddle API: on real Paddle or on Oarlock, with the same code."""

import functools
import os
import tempfile
from types import SimpleNamespace

import paddle
import paddle.nn.functional as nn

INITIALIZERS = {}  # by the id of a parameter


def convolution(function):
    def conv(x, w, b, stride, pad, groups=1, dilation=1):
        return function(x, w, b, stride, pad, dilation, groups)

    return conv


def batch_norm(x, gain, shift):
    mean, variance = paddle.zeros(gain.shape), paddle.ones(gain.shape)
    return nn.batch_norm(x, mean, variance, gain, shift, training=True)


@functools.cache
def lstm_layer(*weights):
    """Paddle's LSTM is only a layer, so it gets copies of the weights, and cannot train them."""
    names = ("weight_ih_attr", "weight_hh_attr", "bias_ih_attr", "bias_hh_attr")
    copies = {name: INITIALIZERS[id(w)] for name, w in zip(names, weights, strict=True)}
    layer = paddle.nn.LSTM(weights[0].shape[1], weights[1].shape[1], time_major=True, **copies)
    layer.eval()
    return layer


F = SimpleNamespace(
    arange=paddle.arange,
    attention=nn.scaled_dot_product_attention,
    batch_norm=batch_norm,
    concat=paddle.concat,
    conv1d=convolution(nn.conv1d),
    conv2d=convolution(nn.conv2d),
    conv2d_transpose=nn.conv2d_transpose,
    conv3d=convolution(nn.conv3d),
    cross_entropy=nn.cross_entropy,
    diagflat=paddle.diagflat,
    embedding=nn.embedding,
    gelu=nn.gelu,
    group_norm=lambda x, groups, gain, shift: nn.group_norm(x, groups, weight=gain, bias=shift),
    hardswish=nn.hardswish,
    i0=paddle.i0,
    layer_norm=lambda x, gain, shift: nn.layer_norm(x, x.shape[-1], gain, shift),
    linear=nn.linear,
    lstm=lambda x, *weights: lstm_layer(*weights)(x)[0],
    max_pool2d=nn.max_pool2d,
    mean=paddle.mean,
    min=paddle.min,
    normalize=lambda x, axis: nn.normalize(x, axis=axis),
    pairwise_distance=nn.pairwise_distance,
    relu=nn.relu,
    relu6=nn.relu6,
    sigmoid=nn.sigmoid,
    silu=nn.silu,
    softmax=nn.softmax,
    tanh=paddle.tanh,
    transpose=paddle.transpose,
    upsample=lambda x: nn.interpolate(x, scale_factor=2),
)


def parameter(weight):
    assign = paddle.nn.initializer.Assign(weight)
    made = paddle.create_parameter(
        list(weight.shape), weight.dtype.name, default_initializer=assign
    )
    INITIALIZERS[id(made)] = assign
    return made


def parameters(weights):
    INITIALIZERS.clear()
    lstm_layer.cache_clear()
    return [parameter(weight) for weight in weights]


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
        if work.mode == "train":
            paddle.optimizer.Adam(1e-3).minimize(fetch[0])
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
    optimizer = paddle.optimizer.Adam(1e-3, parameters=params) if work.mode == "train" else None

    def step():
        with paddle.set_grad_enabled(work.mode != "forward"):
            outputs = [work.function(F, *data, *params)]
        if work.mode == "grad":
            outputs += paddle.grad(outputs[0].sum(), data)
        if optimizer:
            outputs[0].backward()
            optimizer.step()
            optimizer.clear_grad()
        for out in outputs:
            out.data_ptr()  # A tensor has an address only once it has been computed.
        return outputs

    return step
