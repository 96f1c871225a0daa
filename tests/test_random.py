"""The random functions: the generator, the distributions and seeding."""

import numpy as np
import pytest
from helpers import Built
from operators.draws import philox
from scipy import stats

import oarlock as paddle

pytestmark = pytest.mark.usefixtures("device")

COUNT = 20_000

# The known answers that Random123 publishes for Philox-4x32-10: counter, key and result.
KNOWN_ANSWERS = [
    ([0] * 4, [0] * 2, (0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8)),
    ([0xFFFFFFFF] * 4, [0xFFFFFFFF] * 2, (0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD)),
    (
        [0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344],
        [0xA4093822, 0x299F31D0],
        (0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1),
    ),
]


@pytest.mark.parametrize(("counter", "key", "expected"), KNOWN_ANSWERS)
def test_the_reference_is_philox(counter, key, expected):
    """The table of operators holds the generated code to this reference."""
    assert philox(counter, key) == expected


def test_the_first_draw_of_seed_zero_is_the_known_answer():
    high, low, *_ = KNOWN_ANSWERS[0][2]
    paddle.seed(0)
    assert paddle.rand([1], "float64").item() == ((high << 32 | low) >> 11) / 2**53


@pytest.mark.parametrize(
    ("draw", "law"),
    [
        (lambda: paddle.rand([COUNT]), stats.uniform()),
        (lambda: paddle.uniform([COUNT]), stats.uniform()),
        (lambda: paddle.uniform([COUNT], "float64", -2, 3), stats.uniform(-2, 5)),
        (lambda: paddle.randn(COUNT), stats.norm()),
        (lambda: paddle.randn([COUNT], "float16"), stats.norm()),
        (lambda: paddle.normal(1, 3, [COUNT]), stats.norm(1, 3)),
        (lambda: paddle.normal(paddle.full([COUNT], -4), 0.5), stats.norm(-4, 0.5)),
    ],
)
def test_distribution(draw, law):
    paddle.seed(1)
    sample = np.array(draw().tolist())
    margin = 4 / np.sqrt(COUNT)  # four standard errors
    assert abs(sample.mean() - law.mean()) < margin * law.std()
    assert abs(sample.std() - law.std()) < margin * law.std()
    assert abs(np.corrcoef(sample[1:], sample[:-1])[0, 1]) < margin
    assert stats.kstest(sample, law.cdf).pvalue > 1e-3


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32"])
def test_rounding_never_reaches_the_upper_bound(dtype):
    sample = paddle.uniform([COUNT], dtype, 100, 101).tolist()
    assert 100 <= min(sample) < max(sample) < 101


def test_randint_is_even_over_its_range():
    paddle.seed(2)
    values, counts = np.unique(paddle.randint(-3, 4, [COUNT]).numpy(), return_counts=True)
    assert values.tolist() == list(range(-3, 4))
    assert stats.chisquare(counts).pvalue > 1e-3
    with pytest.raises(ValueError, match="is empty"):
        paddle.randint(3, 3)
    with pytest.raises(ValueError, match="numbers or more"):
        paddle.randint(-(2**63), 2**63 - 1)


def test_a_seed_repeats_the_sequence_and_each_call_differs():
    def sequence(seed):
        paddle.seed(seed)
        return [paddle.rand([4]).tolist() for _ in range(2)]

    first, second = sequence(5)
    assert first != second
    assert sequence(5) == [first, second]
    assert sequence(6)[0] not in (first, second)


def test_a_seed_of_its_own_gives_the_same_on_every_call():
    assert paddle.uniform([4], seed=7).tolist() == paddle.uniform([4], seed=7).tolist()


def test_a_program_draws_what_dygraph_draws():
    paddle.seed(3)
    expected = [paddle.randn([5]).tolist() for _ in range(4)]
    built = Built(lambda: [paddle.randn([5]), paddle.randn([5])], [])
    paddle.seed(3)
    assert [x.tolist() for _ in range(2) for x in built.run()] == expected


def test_normal_passes_the_gradient_to_its_mean_and_deviation():
    mean, std = (paddle.full([5], value, requires_grad=True) for value in (0.0, 1.0))
    draw = paddle.normal(mean, std)
    draw.backward()
    assert (mean.grad.tolist(), std.grad.tolist()) == ([1] * 5, draw.tolist())
