"""Every `check_` function passes on every rank: alone without a launcher, and on 2 and 3 ranks."""

import functools

import pytest

from extras.distributed import collective_checks, drift_checks, training_checks
from extras.distributed.launching import checks_in, finish, start

CHECKS = [
    pytest.param(module.__name__, name, id=name)
    for module in (collective_checks, drift_checks, training_checks)
    for name in checks_in(vars(module))
]


@functools.cache
def outcome(mpiexec, ranks, module):
    return finish(start(mpiexec, ranks, ["-m", module]))


@pytest.mark.parametrize(("module", "name"), CHECKS)
@pytest.mark.parametrize("ranks", [None, 2, 3])
def test_on_every_rank(mpiexec, ranks, module, name):
    status, output = outcome(mpiexec, ranks, module)
    assert output.count(f"{name} passed\n") == (ranks or 1), output
    assert status == 0, output
