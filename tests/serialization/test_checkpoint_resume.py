"""Training that is saved and resumed equals training that never stopped, bit for bit."""

import pytest

import tinygrad_like as tg
from serialization.checkpoint_support import exactly
from tinygrad_like import nn, optim

OPTIMIZERS = {
    "SGD": lambda params: optim.SGD(params, momentum=0.9),
    "Adam": optim.Adam,
    "AdamW": lambda params: optim.AdamW(params, amsgrad=True),
    "RMSprop": lambda params: optim.RMSprop(params, centered=True),
    "Adagrad": optim.Adagrad,
    "Adadelta": optim.Adadelta,
    "Muon": lambda params: optim.Muon([p for p in params if p.ndim == 2]),
    "LBFGS": lambda params: optim.LBFGS(params, max_iter=3, line_search_fn="strong_wolfe"),
}


class Training:
    def __init__(self, make_optimizer, seed):
        tg.manual_seed(seed)
        layers = [nn.Linear(5, 9), nn.BatchNorm1d(9), nn.Tanh(), nn.Dropout(0.3), nn.Linear(9, 3)]
        self.model = nn.Sequential(*layers)
        self.optimizer = make_optimizer(self.model.parameters())
        has_momentum = bool({"momentum", "betas"} & self.optimizer.defaults.keys())
        self.scheduler = optim.lr_scheduler.OneCycleLR(
            self.optimizer, 0.1, total_steps=12, cycle_momentum=has_momentum
        )

    def closure(self):
        self.model.zero_grad()
        loss = nn.functional.cross_entropy(self.model(tg.randn(8, 5)), tg.randint(3, (8,)))
        loss.backward()
        nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
        return loss

    def run(self, steps):
        """Train, and return a checkpoint."""
        for _ in range(steps):
            self.optimizer.step(self.closure)
            self.scheduler.step()
        parts = {name: part.state_dict() for name, part in vars(self).items()}
        return parts | {"random": tg.get_rng_state()}


@pytest.mark.parametrize("make_optimizer", OPTIMIZERS.values(), ids=OPTIMIZERS)
def test_model_optimizer_scheduler_and_random_state(make_optimizer, tmp_path):
    expected = Training(make_optimizer, seed=1).run(10)
    tg.save(Training(make_optimizer, seed=1).run(4), tmp_path / "checkpoint")

    resumed, saved = Training(make_optimizer, seed=2), tg.load(tmp_path / "checkpoint")
    for name, part in vars(resumed).items():
        part.load_state_dict(saved[name])
    tg.set_rng_state(saved["random"])
    assert exactly(resumed.run(6)) == exactly(expected)
