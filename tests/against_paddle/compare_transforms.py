"""Every transform of `paddle.distribution`, in both directions."""

from against_paddle.cases import case, paddle, tensor
from against_paddle.compare_distributions import narrowed

D = paddle.distribution


def transform(name, arguments=lambda own: (), injective=True):
    @case(name)
    def run(rng):
        own = tensor(rng.uniform(0.5, 2, 3), "float64")
        t, x = getattr(D, name)(*arguments(own)), tensor(rng.uniform(0.2, 2, (4, 2, 3)), "float64")
        y = tensor(t(x).numpy(), "float64")
        found = {"forward": t.forward(x), "inverse": t.inverse(y)}
        if injective:
            found |= {
                "stretch": t.forward_log_det_jacobian(x),
                "back": t.inverse_log_det_jacobian(y),
            }
        return {key: narrowed(value, [x, y, own], rng) for key, value in found.items()} | {
            "shapes": [list(t.forward_shape(x.shape)), list(t.inverse_shape(y.shape))],
            "ranks": [t._domain.event_rank, t._codomain.event_rank],
            "injective": t._is_injective(),
        }


for name in ("ExpTransform", "SigmoidTransform", "TanhTransform", "StickBreakingTransform"):
    transform(name)
transform("SoftmaxTransform", injective=False)
transform("AffineTransform", lambda own: (own * 2, -own))
transform("PowerTransform", lambda own: (own,))
transform("ReshapeTransform", lambda own: ((2, 3), (6,)))
transform("IndependentTransform", lambda own: (D.ExpTransform(), 2))
transform("StackTransform", lambda own: ([D.ExpTransform(), D.PowerTransform(own)], 1))
transform("ChainTransform", lambda own: ([D.AffineTransform(own, own), D.SigmoidTransform()],))
transform("ChainTransform", lambda own: ([D.TanhTransform(), D.ReshapeTransform((2, 3), (6,))],))


@case("AbsTransform")
def both_signs(rng):
    t, x = D.AbsTransform(), tensor(rng.normal(size=3))
    return t.forward(x), t.inverse(x.abs()), t.inverse_log_det_jacobian(x.abs())


@case("Transform")
def a_transform_of_ones_own(rng):
    class Cube(D.Transform):
        def _forward(self, x):
            return x**3

        def _inverse(self, y):
            return y ** (1 / 3)

        def _forward_log_det_jacobian(self, x):
            return (3 * x * x).log()

    x = tensor(rng.uniform(0.5, 1, 3))
    density = Cube()(D.Normal(0.0, 1.0)).log_prob(x)
    return Cube()(D.ExpTransform())(x), Cube().inverse_log_det_jacobian(x), density
