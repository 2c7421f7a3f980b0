"""Every scheduler with its options, for tinygrad_like or PyTorch as `lib`."""

STEPS = 24


class Decay:
    """A schedule function with attributes, which a state_dict must carry."""

    def __init__(self, rate):
        self.rate = rate

    def __call__(self, epoch):
        return self.rate**epoch


def warm_up_then_cosine(s, o):
    parts = [s.LinearLR(o, 0.1, total_iters=4), s.ConstantLR(o, 0.5, 2), s.CosineAnnealingLR(o, 12)]
    return s.SequentialLR(o, parts, milestones=[4, 9])


def warm_up_then_restarts(s, o):
    parts = [s.LambdaLR(o, lambda epoch: epoch / 3), s.CosineAnnealingWarmRestarts(o, 4, 2)]
    return s.SequentialLR(o, parts, milestones=[3])


def no_warm_up(s, o):
    return s.SequentialLR(o, [s.LinearLR(o, 0.1, total_iters=0), s.StepLR(o, 5)], milestones=[0])


SCHEDULES = {
    "step": lambda s, o, **k: s.StepLR(o, 3, 0.5, **k),
    "multi-step": lambda s, o, **k: s.MultiStepLR(o, [9, 0, 4, 4], 0.5, **k),
    "exponential": lambda s, o, **k: s.ExponentialLR(o, 0.9, **k),
    "constant": lambda s, o, **k: s.ConstantLR(o, 0.25, 6, **k),
    "linear": lambda s, o, **k: s.LinearLR(o, **k),
    "linear to zero": lambda s, o, **k: s.LinearLR(o, 1.0, 0.0, 10, **k),
    "polynomial": lambda s, o, **k: s.PolynomialLR(o, 10, 2.0, **k),
    "cosine": lambda s, o, **k: s.CosineAnnealingLR(o, 7, 0.01, **k),
    "lambda": lambda s, o, **k: s.LambdaLR(o, lambda epoch: 1 / (1 + epoch), **k),
    "lambda per group": lambda s, o, **k: s.LambdaLR(o, [Decay(0.9), lambda epoch: epoch], **k),
    "restarts": lambda s, o, **k: s.CosineAnnealingWarmRestarts(o, 5, **k),
    "longer restarts": lambda s, o, **k: s.CosineAnnealingWarmRestarts(o, 7, 2, 0.01, **k),
    "one cycle": lambda s, o, **k: s.OneCycleLR(o, 0.5, STEPS, **k),
    "one cycle, linear": lambda s, o, **k: s.OneCycleLR(
        o, [0.5, 0.2], None, 5, 6, 0.25, "linear", True, [0.8, 0.7], [0.9, 0.99], 10, 100, **k
    ),
    "three phases": lambda s, o, **k: s.OneCycleLR(
        o, 0.5, STEPS, cycle_momentum=False, three_phase=True, **k
    ),
}
SEQUENCES = {f.__name__: f for f in (warm_up_then_cosine, warm_up_then_restarts, no_warm_up)}


def two_groups(lib, name="SGD"):
    groups = [{"params": [lib.zeros(1, requires_grad=True)], "lr": lr} for lr in (0.1, 0.3)]
    return getattr(lib.optim, name)(groups)


def settings(optimizer):
    """Each group's rate and momentum."""
    groups = optimizer.param_groups
    return [[g["lr"], g["betas"][0] if "betas" in g else g["momentum"]] for g in groups]


def follow(optimizer, schedulers, steps=STEPS):
    """The settings now and after each step."""
    history = [settings(optimizer)]
    for _ in range(steps):
        optimizer.step()
        for scheduler in schedulers:
            scheduler.step()
        assert schedulers[-1].get_last_lr() == [group["lr"] for group in optimizer.param_groups]
        history.append(settings(optimizer))
    return history
