"""Every layer and loss against PyTorch, from the same weights."""

import itertools

import numpy as np
import pytest
import torch

import tinygrad_like as tg
from nn.layer_table import CASES, layer, leaves, x

# PyTorch warns about options that it finds unusual or slow; here they are used on purpose.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

TOLERANCES = {"float32": {"rtol": 1e-4, "atol": 2e-5}, "float64": {"rtol": 1e-7, "atol": 1e-9}}


def array(tensor):
    return tensor.detach().numpy().copy()


def twins(case, dtype):
    """The case's module in both libraries, with the same weights and none at a neutral value."""
    torch.manual_seed(0)
    ours, theirs = case.build(tg, dtype), case.build(torch, dtype)
    for parameter in theirs.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    ours.load_state_dict({key: tg.tensor(array(v)) for key, v in theirs.state_dict().items()})
    return ours, theirs


def train(lib, module, inputs):
    """Take three optimizer steps, then evaluate. Return every output, gradient and state."""
    args, kwargs, variables = inputs
    trained = [*variables, *module.parameters()]
    rng, seen = np.random.default_rng(0), {}
    optimizer = lib.optim.SGD(trained[len(variables) :] or variables, lr=1e-3, momentum=0.9)
    for step in range(4):
        module.train(step < 3)
        loss = 0
        for i, output in enumerate(leaves(module(*args, **kwargs))):
            seen[f"step {step}: output {i}"] = values = array(output)
            if output.requires_grad:
                cotangent = np.asarray(rng.standard_normal(values.shape), values.dtype)
                loss = loss + (output * lib.tensor(cotangent)).sum()
        for tensor in trained:
            tensor.grad = None
        loss.backward()
        seen |= {f"step {step}: gradient {i}": array(t.grad) for i, t in enumerate(trained)}
        optimizer.step()
        seen |= {f"step {step}: {key}": array(v) for key, v in module.state_dict().items()}
    return seen


def assert_same(ours, theirs, dtype):
    assert list(ours) == list(theirs)
    for key in theirs:
        np.testing.assert_allclose(
            ours[key], theirs[key], err_msg=key, strict=True, **TOLERANCES[dtype]
        )


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("case", CASES, ids=str)
def test_values_gradients_and_training(case, dtype):
    ours, theirs = twins(case, dtype)
    expected = train(torch, theirs, case.inputs(torch, dtype))
    assert_same(train(tg, ours, case.inputs(tg, dtype)), expected, dtype)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_an_output_can_be_viewed_wherever_pytorchs_can(case):
    def outputs(lib):
        args, kwargs, _ = case.inputs(lib, "float32")
        return leaves(case.build(lib, "float32")(*args, **kwargs))

    for ours, theirs in zip(outputs(tg), outputs(torch), strict=True):
        assert ours.is_contiguous() or not theirs.is_contiguous()


@pytest.mark.parametrize("kind", ["RNN", "GRU", "LSTM"])
def test_packed_sequences(kind):
    first = (x(4, 4, 2), x(4, 4, 2)) if kind == "LSTM" else x(4, 4, 2)
    case = layer(kind, 3, 2, 2, bidirectional=True)(x(4, 6, 3), first)

    def run(lib, module):
        def forward(padded, state):
            packed = lib.nn.utils.rnn.pack_padded_sequence(padded, [2, 5, 1, 3], True, False)
            output, state = type(module).forward(module, packed, state)
            return tuple(output), lib.nn.utils.rnn.pad_packed_sequence(output, True, -1.0, 7), state

        module.forward = forward
        return train(lib, module, case.inputs(lib, "float64"))

    assert_same(*map(run, (tg, torch), twins(case, "float64")), "float64")


@pytest.mark.parametrize("mode", ["nearest", "nearest-exact", "area", "bilinear", "bicubic"])
def test_interpolation_picks_the_same_samples_at_any_ratio(mode):
    targets = [{"size": (3, size)} for size in (1, 2, 5, 6, 9, 14, 21, 26, 82)]
    targets += [{"scale_factor": (1, factor)} for factor in (0.5, 0.7, 1.1, 1.3, 2, 2.1, 3)]
    for width, target in itertools.product((2, 3, 6, 7, 14, 26), targets):
        image = x(1, 2, 3, width).astype(np.float32)
        ours, theirs = (
            {
                str((width, target)): array(
                    lib.nn.functional.interpolate(lib.tensor(image), mode=mode, **target)
                )
            }
            for lib in (tg, torch)
        )
        assert_same(ours, theirs, "float32")


@pytest.mark.parametrize(
    "case",
    [
        layer("Linear", 30, 900),
        layer("Conv1d", 8, 900, 3, groups=2),
        layer("Conv2d", 4, 900, (3, 2)),
        layer("Conv3d", 4, 900, (2, 1, 3)),
        layer("ConvTranspose2d", 4, 900, 2, groups=2),
        layer("Embedding", 60, 60, padding_idx=1),
        layer("PReLU", 3),
        layer("BatchNorm2d", 3),
        layer("InstanceNorm1d", 3, affine=True, track_running_stats=True),
        layer("LayerNorm", 3),
        layer("RMSNorm", 3),
        layer("GroupNorm", 1, 3),
        layer("RNN", 10, 300),
        layer("GRUCell", 10, 200),
        layer("LSTM", 10, 200, 2, bidirectional=True, proj_size=20),
        layer("MultiheadAttention", 400, 2, add_bias_kv=True),
        layer("MultiheadAttention", 60, 2, kdim=200, vdim=10),
        layer("TransformerDecoderLayer", 200, 2, 300),
        layer("Transformer", 200, 2, 1, 1, 300),
    ],
    ids=str,
)
def test_first_weights_have_the_same_distribution(case):
    tg.manual_seed(0)
    torch.manual_seed(0)
    ours, theirs = (case.build(lib, "float32").state_dict() for lib in (tg, torch))
    assert list(ours) == list(theirs)
    for key in theirs:
        a, b = (np.sort(array(state[key]), axis=None) for state in (ours, theirs))
        if b[0] == b[-1]:
            assert (a == b).all(), key
            continue
        # Kolmogorov-Smirnov: two samples of one distribution are this far apart once in a million.
        gap = abs(np.searchsorted(b, a, "right") - np.searchsorted(a, a, "right")).max() / len(a)
        assert gap < 2.7 * np.sqrt(2 / len(a)), key


def test_backward_hooks_see_the_same_gradients():
    case = layer("Sequential", layer("Linear", 3, 4), layer("Tanh"), layer("Linear", 4, 2))(x(5, 3))

    def run(lib, model):
        seen = []

        def hook(module, grad_input, grad_output):
            seen.extend(array(gradient) for gradient in (*grad_input, *grad_output))
            return (grad_input[0] * 2,)

        for module in model.modules():
            module.register_full_backward_hook(hook)
        return train(lib, model, case.inputs(lib, "float64")) | dict(enumerate(seen))

    assert_same(*map(run, (tg, torch), twins(case, "float64")), "float64")


@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
@pytest.mark.parametrize("align_corners", [False, True])
@pytest.mark.parametrize("size", [(24, 32), (6, 8), (17, 11), (12, 41)])
def test_bytes_are_interpolated_alike(mode, align_corners, size):
    image = np.random.default_rng(0).integers(0, 256, (2, 3, 12, 16), np.uint8)
    ours, theirs = (
        lib.nn.functional.interpolate(lib.tensor(image), size, None, mode, align_corners).numpy()
        for lib in (tg, torch)
    )
    assert ours.dtype == theirs.dtype
    # PyTorch's weights have 15 bits, which tips some values that lie near a half.
    gaps = np.abs(ours.astype(int) - theirs)
    assert gaps.max() <= 1 and gaps.mean() < 0.05
