"""Whatever its arguments, a public function gives a result or a Python exception."""

import contextlib
import inspect
import pickle
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tinygrad_like as tg
from ops.harness import Run
from ops.sampling import Sampler, Scale
from ops.table import OPS
from robustness.arguments import EXTREME_INTEGERS, NAMESPACE, REALS, Writer
from robustness.capped import assert_survives, unshrunk

OWNERS = ["tg", "tg.Tensor", "tg.nn.functional", "tg.nn.init", "tg.linalg", "tg.func"]
OWNERS += ["tg.autograd", "tg.Size([2, 3])", "tg.Generator()", "tg.device('cpu')"]
# What is done with the results of each owner's functions.
THEN = {
    "tg.func": "{}(*{})",
    "tg.nn": "{}(*{})",
    "tg.transforms": "{}(*{})",
    "tg.nn.utils": "{}",
    "tg.optim": "take_step({})",
    "tg.optim.lr_scheduler": "take_step({})",
    "tg.distributions": "score_samples({}, *{})",
    "tg.utils.data": "next(iter({}))",
}
OWNERS += [owner for owner in THEN if owner not in OWNERS]
THEN |= dict.fromkeys(["tg.vmap", "tg.jit"], THEN["tg.func"])
CAPS = {"seconds": 10, "megabytes": 500}
sizes = st.lists(st.integers(0, 5) | st.sampled_from([1, 2, 17]), min_size=3, max_size=6)
randoms = st.randoms(use_true_random=True)


def public_functions(owner):
    """By full name. Those that change a setting for later calls come last."""
    namespace = eval(owner, NAMESPACE)
    names = {*dir(namespace), *getattr(namespace, "_LAZY_FUNCTIONS", ())}
    special = set() if inspect.ismodule(namespace) else {n for n in names if n.startswith("__")}
    # These would change the class itself.
    special -= {"__class__", "__init_subclass__", "__subclasshook__"}
    if inspect.ismodule(namespace) and not hasattr(namespace, "__path__"):  # what it only imports
        names = {n for n in names if inspect.getmodule(getattr(namespace, n)) is namespace}
    return {
        f"{owner}.{name}": getattr(namespace, name)
        for name in sorted(names, key=lambda name: (name.startswith("set_"), name))
        if (name in special or name[0] != "_") and callable(getattr(namespace, name))
    }


def use(result):
    """A broken tensor may show only when it is read or differentiated."""
    for x in result[:8] if isinstance(result, tuple | list) else [result]:
        if isinstance(x, tg.Tensor) and x.numel() < 100_000:
            x.detach().clone()
            if x.requires_grad:
                x.backward(tg.ones_like(x), retain_graph=True)


@contextlib.contextmanager
def any_ordinary_exception():
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except SystemError:  # native code broke the interpreter's rules
        raise
    except Exception:
        pass


def evaluate(source):
    code = compile(source, "<call>", "eval")
    with any_ordinary_exception():
        use(eval(code, NAMESPACE))


@pytest.mark.parametrize("owner", OWNERS)
@unshrunk
@given(sizes=sizes, rng=randoms)
def test_every_public_function(owner, sizes, rng, tmp_path_factory):
    calls = []
    for name, function in public_functions(owner).items():
        for _ in range(1 if owner in ("tg", "tg.Tensor", "tg.nn") else 4):
            writer = Writer(rng, sizes)
            call = writer.call(name, function)
            if then := THEN.get(owner, THEN.get(name)):
                call = then.format(call, writer.several(writer.tensor, [1, 1, 2]))
            calls.append(f"tg.jit(lambda: {call})()" if writer.chance(0.2) else call)
    with contextlib.chdir(tmp_path_factory.mktemp("saved")):
        assert_survives(evaluate, calls, **CAPS)


@unshrunk
@given(sizes=sizes, rng=randoms)
def test_indices_and_attributes(sizes, rng):
    calls = []
    for _ in range(100):
        w = Writer(rng, sizes)
        name = rng.choice(["data", "grad", "requires_grad", "shape", "__class__", "__dict__"])
        calls += [
            f"{w.tensor()}[{w.subscript()}]",
            f"{w.tensor()}.__setitem__({w.subscript()}, {rng.choice([w.operand, w.anything])()})",
            f"attribute({w.tensor()}, {name!r}, {rng.choice([w.tensor, w.anything])()})",
        ]
    assert_survives(evaluate, calls, **CAPS)


@unshrunk
@given(rng=randoms)
def test_one_extreme_value_in_a_valid_call(rng):
    """Only the op table's calls get past all the checks of a convolution or an LSTM."""

    def spoil(value, extreme):
        if isinstance(value, np.ndarray) and value.dtype == np.int64 and value.size:
            value = value.copy()
            value.flat[rng.randrange(value.size)] = rng.choice([2**63 - 1, -(2**63), 2**32, -99])
            return value
        return extreme if type(value) in (int, float) else value

    def spoilt(op):
        call = op.inputs(Sampler(rng.randint, rng.choice([Scale.SMALL, Scale.SMALL, Scale.EMPTY])))
        extreme = eval(rng.choice([*EXTREME_INTEGERS, *EXTREME_INTEGERS, *REALS]), NAMESPACE)
        call = call.map(lambda value: spoil(value, extreme) if rng.random() < 0.3 else value)
        return Run(op, call, op.dtypes[0])

    def check(run):
        with any_ordinary_exception():
            use(run(*run.variables(requires_grad="float" in run.dtype)))

    assert_survives(check, [spoilt(op) for op in OPS for _ in range(op.effort)], **CAPS)


def test_calls_that_once_crashed_or_hung():
    empty, no_indices = "tensor((2**40, 0), requires_grad=True)", "tensor((2**40, 0), 'int64')"
    calls = [f"{empty}.sort()", f"{empty}[True]", f"repr({empty})", f"{empty}.unique(dim=1)"]
    calls += [f"tg.ones(3)[{no_indices}]", f"tg.jit(tg.take)(tg.ones(3), {no_indices})"]
    calls += [f"tg.linalg.svdvals({empty}[..., None])", "tg.Generator().__reduce__()"]
    calls += ["tg.Tensor.__reduce__(tg.Generator())", "tg.Tensor.__reduce__(tg.float32)"]
    calls += [f"tg.linalg.cholesky_solve({empty}[..., None], {empty}[..., None])"]
    calls += ["take_step(tg.optim.Muon([with_gradient(tg.ones(1, 1))], ns_steps=2**31))"]
    calls += ["iter(tg.utils.data.DataLoader([1], num_workers=2**31))"]
    calls += [f"tg.utils.data.random_split([1, 2], {no_indices})"]
    assert_survives(evaluate, calls, **CAPS)


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_native_objects_are_pickled_or_refused(protocol):
    generator = tg.Generator().manual_seed(7)
    assert pickle.loads(pickle.dumps(generator, protocol)).get_state().equal(generator.get_state())
    y = tg.ones(1, requires_grad=True) * 2
    for unpicklable in (y.grad_fn, y.register_hook(print)):
        with pytest.raises(TypeError, match="cannot pickle"):
            pickle.dumps(unpicklable, protocol)


@pytest.mark.parametrize(
    ("source", "report"),
    [
        ("__import__('os').abort()", "status -6"),
        ("sum(range(2**62))", "hung"),
        ("bytearray(2**30)", "MemoryError"),
    ],
)
def test_a_crash_a_hang_and_a_grab_for_memory_are_noticed(source, report):
    with pytest.raises(AssertionError, match=report):
        assert_survives(eval, ["1", source, "2"], seconds=0.5, megabytes=100)
