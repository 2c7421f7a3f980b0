from functools import partial

from jit.passes.planning import MATRIX, planned

plan = partial(planned, ["renaming"])


def test_a_value_that_is_wholly_overwritten_gets_its_own_temporary():
    first, second = plan(lambda x: x.sin().cos_(), MATRIX)
    assert first.outputs == second.inputs != second.outputs


def test_a_partial_write_stays_in_place():
    first, second = plan(lambda x: x.sin()[1:].cos_(), MATRIX)
    assert first.outputs == second.inputs == second.outputs


def test_an_argument_is_read_where_it_is():
    first, second = plan(lambda x: (x.sin(), x.cos_()), MATRIX)
    assert first.inputs == second.inputs == second.outputs


def test_each_reader_sees_the_value_of_its_time():
    def function(x):
        y = x.sin()
        y[0] = 5
        early = y.cumsum(0)
        y.mul_(2)[1].zero_()
        return early, y.cumsum(1), y.add_(1)

    assert len({line.outputs[0] for line in plan(function, MATRIX)}) == 5
