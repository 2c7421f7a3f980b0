"""What each rank checks of weights that come apart: an error on all, and never a false one."""

import copy
import math

import pytest

import tinygrad_like as tg
import tinygrad_like.distributed as dist
from extras.distributed.launching import run_checks
from tinygrad_like import nn
from tinygrad_like.nn.parallel import DistributedDataParallel as DDP


class Run:
    """A small model in training, on other data in each rank."""

    def __init__(self, rank, dtype=tg.float32, wrap=lambda step: step, **options):
        tg.manual_seed(rank)
        network = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Linear(4, 2))
        network.register_parameter("unused", nn.Parameter(tg.ones(1000)))
        self.model, self.dtype = DDP(network.to(dtype), **options), dtype
        self.start = copy.deepcopy(self.model.state_dict())
        self.optimizer = tg.optim.SGD(self.model.parameters(), lr=0.05, momentum=0.9)
        self.max_norm, self.step = 10.0, wrap(self.step)

    def backward(self):
        x = tg.randn(8, 3).to(self.dtype)
        (self.model(x) - x[:, :2]).square().mean().backward()

    def step(self):
        self.backward()
        nn.utils.clip_grad_norm_(self.model.parameters(), self.max_norm)
        self.optimizer.step()
        self.optimizer.zero_grad()

    def train(self, steps):
        for _ in range(steps):
            self.step()


SLIPS = [
    lambda run: run.model.load_state_dict(run.start),
    lambda run: run.optimizer.param_groups[0].update(lr=0.051),
    lambda run: run.optimizer.state.clear(),
    lambda run: setattr(run, "max_norm", 0.1),
    lambda run: run.model.module.unused.data[7].add_(1e-3),
    lambda run: run.model.module.unused.data[7].fill_(math.nan),
]


def assert_caught(slip, is_culprit, run):
    run.train(3)
    if is_culprit:
        slip(run)
    with pytest.raises(dist.DistError, match=r"weights differ:\n  rank \d.*from rank 0's"):
        run.train(50)


def check_a_slip_on_one_rank_raises_on_all(rank, size):
    for index, slip in enumerate(SLIPS) if size > 1 else []:
        assert_caught(slip, rank == index % size, Run(rank))


def check_a_slip_under_jit_and_in_16_bits(rank, size):
    def halve_the_rate(run):
        run.optimizer.param_groups[0]["lr"] /= 2

    for options in [{"wrap": tg.jit}, {"dtype": tg.bfloat16}] if size > 1 else []:
        assert_caught(halve_the_rate, rank == 1, Run(rank, **options))


def check_one_skipped_step_is_caught_and_can_be_mended(rank, size):
    if size == 1:
        return
    run = Run(rank)
    run.train(51)  # just after a check
    run.backward()
    if rank != 1:
        run.optimizer.step()
    with pytest.raises(dist.DistError, match="weights differ"):
        run.train(50)
    run.model.load_state_dict(run.start)
    run.optimizer.state.clear()
    run.train(51)


def check_sound_programs_raise_no_alarm(rank, size):
    run = Run(rank, wrap=tg.jit if rank else lambda step: step, forward_sync_buffers=False)
    for step in range(102):
        with run.model.no_sync():
            for _ in range(rank):
                run.backward()
        if step == 20:
            run.model.load_state_dict(run.start)
        if step == 30 and rank == 0:  # as to evaluate other weights
            current = copy.deepcopy(run.model.state_dict())
            run.model.load_state_dict(run.start)
            run.model.load_state_dict(current)
        run.step()


def check_nan_weights_raise_no_alarm(rank, size):
    run = Run(rank)
    nan = math.copysign(math.nan, rank - 0.5)  # A sum's order decides the sign of a NaN.
    run.model.module.unused.data[:3] = tg.tensor([nan, math.inf, -math.inf])
    run.train(2)


def check_rounding_that_differs_between_ranks_raises_no_alarm(rank, size):
    run, half = Run(rank), Run(rank, tg.bfloat16)
    for _ in range(3):  # Together these are more than one check allows.
        run.model.module.unused.data.add_(1e-5 * (rank == 1))
        run.train(50)
    half.model.module.unused.data[0].add_(2**-7 * (rank == 1))
    half.train(1)


if __name__ == "__main__":
    run_checks(globals())
