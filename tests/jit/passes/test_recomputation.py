from functools import partial

from jit.passes.planning import COLUMNS, MATRIX, planned

plan = partial(planned, ["fuse_maps", "recomputation", "dead_results"])


def chain(between):
    """Two values that are needed again later, as in a backward pass."""

    def function(x):
        square = x * x
        bent = (square - x).tanh()
        mixed = (bent * 2).cumsum(0)
        between(x)
        return mixed * bent * square * x

    return function


def times_computed(lines):
    return sum(line.steps.count("tanh") for line in lines)


def test_cheap_values_are_computed_again_instead_of_stored():
    lines = plan(chain(lambda x: None), MATRIX)
    assert times_computed(lines) == 2 and all(len(line.outputs) == 1 for line in lines)


def test_values_whose_input_has_changed_are_stored():
    assert times_computed(plan(chain(lambda x: x[5].neg_()), MATRIX)) == 1


def test_small_values_are_stored():
    assert times_computed(plan(chain(lambda x: None), (4, COLUMNS))) == 1
