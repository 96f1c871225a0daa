"""The recurrent layers. `operators/sequences.py` checks the functions under them."""

import numpy as np
import pytest
from helpers import Built, assert_close, compiles
from operators import sequences

import oarlock as paddle
from oarlock import nn, static
from oarlock._core.trees import leaves

LENGTHS = np.array([4, 1, 3])


@pytest.fixture
def x(rng):
    return rng.standard_normal((3, 4, 2), np.float32)


def assert_all_close(actual, expected):
    for got, wanted in zip(leaves(actual), leaves(expected), strict=True):
        assert_close(np.array(got), np.array(wanted, np.float32))


def test_a_stack_feeds_each_layer_with_the_last_and_compiles_once_for_any_length(device, x, rng):
    lstm = nn.LSTM(2, 2, num_layers=2, dropout=0.5).eval()
    weights = [w.numpy() for w in lstm.parameters()]
    states = rng.standard_normal((2, 2, 3, 2), np.float32)
    expected, lasts = x, []
    for k in (0, 1):
        own = list(states[:, [k]]), weights[4 * k : 4 * k + 4]
        expected, *last = sequences.rnn(expected, *own, LENGTHS, "LSTM", [False], False, True)
        lasts.append(last)
    first, lengths = tuple(map(paddle.to_tensor, states)), paddle.to_tensor(LENGTHS)
    outputs, last = lstm(paddle.to_tensor(x), first, lengths)
    assert_all_close([outputs, *last], [expected, *np.concatenate(lasts, 1)])
    longer = paddle.to_tensor(np.concatenate([x, x, x], 1))
    with compiles() as count:
        assert_all_close(lstm(longer, first, lengths)[1], last)
    assert count() == 0
    assert not np.allclose(lstm.train()(longer, first, lengths)[1][0].numpy(), last[0].numpy())


class Elman(nn.RNNCellBase):
    """A user's cell that does what `inner` does."""

    state_shape = (2,)

    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def forward(self, inputs, states, gain):
        return self.inner(inputs * gain, states)


@pytest.mark.usefixtures("program")
def test_a_users_cell_runs_as_a_built_in_one_does_for_any_number_of_steps(x):
    steps, lengths = static.data("x", [-1, -1, 2]), static.data("lengths", [-1], "int64")
    steps.stop_gradient = False
    cell = nn.SimpleRNNCell(2, 2)
    runs = [
        nn.RNN(Elman(cell), is_reverse=True)(steps, None, lengths, gain=2),
        nn.RNN(cell, is_reverse=True)(steps * 2, None, lengths),
    ]
    fetches = [y for run in runs for y in (*run, *static.gradients(run, steps))]
    executor = static.Executor()
    executor.run(static.default_startup_program())
    results = executor.run(feed={"x": x, "lengths": LENGTHS}, fetch_list=fetches)
    assert_all_close(results[:3], results[3:])


def test_a_gradient_has_a_gradient(x):
    layer, x, step = nn.SimpleRNN(2, 2).double(), x.astype(np.float64), 1e-6

    def slope(array):
        steps = paddle.to_tensor(array, stop_gradient=False)
        return paddle.grad(layer(steps)[0], steps, create_graph=True)[0], steps

    change = slope(x + step)[0].numpy() - slope(x - step)[0].numpy()
    assert_close(paddle.grad(*slope(x))[0].numpy(), change / (2 * step), 1e-7)


def test_a_wide_beam_finds_the_likeliest_sequences():
    # The chance of each word after each word. The word 0 starts a sequence, and 2 ends it.
    chances = np.float32([[0.1, 0.5, 0.4], [0.7, 0.2, 0.1], [0.3, 0.3, 0.4]])

    def search(table):
        decoder = nn.BeamSearchDecoder(lambda ids, states: (table[ids], states), 0, 2, 2)
        ids, states, lengths = nn.dynamic_decode(decoder, table[:1], 2, return_length=True)
        return ids[0].T, states.log_probs[0].exp(), lengths[0]

    expected = [[2, 2, 2], [1, 0, 1]], [0.4, 0.5 * 0.7 * 0.5], [1, 3]
    for got, wanted in zip(Built(search, [np.log(chances)]).run(), expected, strict=True):
        np.testing.assert_allclose(got, wanted, 1e-5)


def test_state_dicts_have_paddles_keys():
    kinds = "weight_ih", "weight_hh", "bias_ih", "bias_hh"
    gru = nn.GRU(2, 3, direction="bidirect")
    assert list(gru.state_dict()) == [
        *(f"{kind}_l0{way}" for way in ("", "_reverse") for kind in kinds),
        *(f"0.cell_{way}.{kind}" for way in ("fw", "bw") for kind in kinds),
    ]
    assert gru.weight_hh_l0_reverse is gru[0].cell_bw.weight_hh
    assert len(gru.parameters()) == 8
    cell = nn.LSTMCell(2, 3, bias_hh_attr=False, proj_size=1)
    assert [w.shape for w in cell.parameters()] == [[12, 2], [12, 1], [12], [12], [3, 1]]
    assert cell.bias_hh.stop_gradient
    assert not cell.bias_hh.numpy().any()


def test_initial_states_are_nested_as_their_shapes():
    cell = nn.LSTMCell(2, 3, proj_size=1)
    built = Built(lambda x: cell.get_initial_states(x, init_value=2), [np.ones((4, 2))], True)
    assert_all_close(built.run(), [np.full((4, 1), 2), np.full((4, 3), 2)])


@pytest.mark.parametrize(
    ("pattern", "call"),
    [
        ("direction must be", lambda x: nn.GRU(2, 3, direction="backward")),
        ("activation must be", lambda x: nn.SimpleRNN(2, 3, activation="gelu")),
        ("above proj_size", lambda x: nn.LSTM(2, 3, proj_size=3)),
        ("input_size", lambda x: nn.GRU(5, 3)(x)),
        (r"must be \[2, batch", lambda x: nn.GRU(2, 2, 2)(x, x)),
        ("takes 2 states", lambda x: nn.LSTMCell(2, 2)(x, x)),
    ],
)
def test_bad_arguments_are_named(pattern, call, x):
    with pytest.raises(ValueError, match=rf"test_recurrent\.py:\d+: .*{pattern}"):
        call(paddle.to_tensor(x))


def test_a_summary_has_one_row_for_a_stack(capsys):
    paddle.summary(nn.LSTM(2, 2), (3, 4, 2))
    row = "LSTM-1 [[3, 4, 2]] [[3, 4, 2], [[1, 3, 2], [1, 3, 2]]] 48"
    assert row in " ".join(capsys.readouterr().out.split())
