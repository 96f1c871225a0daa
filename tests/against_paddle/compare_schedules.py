"""Every learning-rate schedule: its rates, its state, and going on from that state."""

from against_paddle.cases import case, paddle

lr = paddle.optimizer.lr
RESUMES_OTHERWISE = {"CosineAnnealingWarmRestarts": "Paddle starts its first cycle again"}


def schedule(name, *args, differs=None, **options):
    def make():
        given = [x() if isinstance(x, Inner) else x for x in args]
        return getattr(lr, name)(*given, **options)

    def rates(scheduler, steps):
        found = []
        for _ in range(steps):
            found.append(float(scheduler()))
            scheduler.step()
        return found

    @case(name, differs)
    def run(rng):
        scheduler = make()
        return rates(scheduler, 19), sorted(scheduler.state_dict()), scheduler.last_epoch

    @case(f"{name}.resumed", differs or RESUMES_OTHERWISE.get(name))
    def resumed(rng):
        first, second = make(), make()
        rates(first, 13)
        second.set_state_dict(first.state_dict())
        return rates(second, 6)


class Inner:
    """A schedule inside another, which is made anew for each."""

    def __call__(self):
        return lr.StepDecay(0.5, 3, 0.5)


schedule("CosineAnnealingDecay", 0.5, 5)
schedule("CosineAnnealingDecay", 0.5, T_max=30, eta_min=0.1)
schedule("CosineAnnealingDecay", 0.5, 30, last_epoch=4, differs="Paddle goes on from the base rate")
schedule("CosineAnnealingWarmRestarts", 0.5, 4)
schedule("CosineAnnealingWarmRestarts", 0.5, T_0=2, T_mult=2, eta_min=0.1)
schedule("CyclicLR", 0.1, 0.5, 3)
schedule("CyclicLR", 0.1, 0.5, 2, step_size_down=3, mode="triangular2")
schedule("CyclicLR", 0.1, 0.5, 3, mode="exp_range", exp_gamma=0.9, last_epoch=2)
schedule("CyclicLR", 0.1, 0.5, 3, scale_fn=lambda k: 1 / (k + 1))
schedule("CyclicLR", 0.1, 0.5, 3, scale_fn=lambda k: 1 / (k + 1), scale_mode="iterations")
schedule("ExponentialDecay", 0.5, 0.9)
schedule("ExponentialDecay", 0.5, gamma=0.8, last_epoch=3)
schedule("InverseTimeDecay", 0.5, 0.1, last_epoch=2)
schedule("LambdaDecay", 0.5, lambda epoch: 0.95**epoch)
schedule("LinearLR", 0.5, 8)
schedule("LinearLR", 0.5, total_steps=15, start_factor=1.0, end_factor=0.2)
schedule("LinearLR", 0.5, 8, last_epoch=2, differs="Paddle goes on from the base rate")
schedule("LinearWarmup", 0.5, 4, 0.0, 0.4)
schedule("LinearWarmup", Inner(), 4, start_lr=0.1, end_lr=0.5)
schedule("MultiStepDecay", 0.5, [2, 5, 15])
schedule("MultiStepDecay", 0.5, milestones=[3, 4], gamma=0.5, last_epoch=1)
schedule("MultiplicativeDecay", 0.5, lambda epoch: 1 - 0.01 * epoch)
schedule("NaturalExpDecay", 0.5, 0.1)
schedule("NoamDecay", 64, 5)
schedule("NoamDecay", d_model=8, warmup_steps=3, learning_rate=2.0, last_epoch=1)
schedule("OneCycleLR", 0.5, 20)
schedule("OneCycleLR", 0.5, 20, 10.0, 0.01, phase_pct=0.4, anneal_strategy="linear")
schedule("OneCycleLR", 0.5, total_steps=22, three_phase=True)
schedule("PiecewiseDecay", [2, 5, 15], [0.4, 0.3, 0.2, 0.1])
schedule("PolynomialDecay", 0.5, 8)
schedule("PolynomialDecay", 0.5, decay_steps=4, end_lr=0.1, power=2.0, cycle=True)
schedule("StepDecay", 0.5, 3)
schedule("StepDecay", 0.5, step_size=2, gamma=0.7, last_epoch=4)


def plateau(**options):
    @case("ReduceOnPlateau")
    def run(rng):
        scheduler, rates = lr.ReduceOnPlateau(0.5, **options), []
        for metric in rng.uniform(1, 2, 40):
            scheduler.step(float(metric))
            rates.append(float(scheduler()))
        return rates, scheduler.state_dict()


plateau()
plateau(mode="max", factor=0.5, patience=1, threshold=0.1, cooldown=2, min_lr=0.01)
plateau(factor=0.5, patience=0, threshold=0.2, threshold_mode="abs", epsilon=0.01)


@case("LRScheduler")
def a_schedule_of_ones_own(rng):
    class Halving(lr.LRScheduler):
        def get_lr(self):
            return self.base_lr / 2**self.last_epoch

    scheduler = Halving(0.5, last_epoch=1)
    first = scheduler()
    scheduler.step(epoch=5)
    return first, scheduler(), scheduler.state_dict()
