"""The pretrained examples beside PyTorch. The weights come from Hugging Face."""

import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.torch
import torch
import transformers
from huggingface_hub import hf_hub_download
from PIL import Image

import tinygrad_like as tg

EXAMPLES = Path(__file__).parents[2] / "examples"
PROMPTS = [
    [464, 3139, 286, 4881, 318, 257, 1748, 326],
    [7454, 2402, 257, 640, 11, 612, 373, 257],
]


def load_example(name, library=tg):
    """An example's definitions, with its imports changed to those of `library`."""
    path = EXAMPLES / f"{name}.py"
    source = path.read_text().replace("tinygrad_like", library.__name__)
    definitions = {"__name__": name}
    exec(compile(source, path, "exec"), definitions)
    return SimpleNamespace(**definitions)


gpt2, resnet18 = load_example("gpt2"), load_example("resnet18")


def assert_close(ours, theirs, tolerance=1e-3):
    np.testing.assert_allclose(ours.detach().numpy(), theirs.detach().numpy(), 0, tolerance)


def fine_tune(library, model, scores_of, labels, lr):
    """One step of SGD; returns the loss before it and after it."""
    optimizer = library.optim.SGD(model.parameters(), lr)
    before = library.nn.functional.cross_entropy(scores_of(), library.tensor(labels))
    before.backward()
    optimizer.step()
    with library.no_grad():
        after = library.nn.functional.cross_entropy(scores_of(), library.tensor(labels))
    return before.item(), after.item()


def assert_same_gradient(ours, theirs, name, tolerance):
    error = np.linalg.norm(ours.numpy() - theirs.numpy())
    assert error <= tolerance * np.linalg.norm(theirs.numpy()), name


def load_gpt2_pair():
    return gpt2.load_pretrained(), transformers.GPT2LMHeadModel.from_pretrained(gpt2.MODEL).eval()


@pytest.fixture(scope="module")
def gpt2_pair():
    """For tests that leave the weights as they are."""
    return load_gpt2_pair()


def test_gpt2_logits(gpt2_pair):
    ours, theirs = gpt2_pair
    assert_close(ours(tg.tensor(PROMPTS)), theirs(torch.tensor(PROMPTS)).logits)


def test_gpt2_gives_the_same_logits_piece_by_piece(gpt2_pair):
    model, ids = gpt2_pair[0], tg.tensor(PROMPTS)
    cache = model.new_cache()
    pieces = [model(piece, cache) for piece in ids.split([3, 1, 4], dim=1)]
    assert_close(tg.cat(pieces, dim=1), model(ids))


def test_gpt2_greedy_tokens_with_and_without_the_cache(gpt2_pair):
    ours, theirs = gpt2_pair
    ids = torch.tensor(PROMPTS)
    expected = theirs.generate(ids, attention_mask=torch.ones_like(ids), max_new_tokens=16)
    for use_cache in (True, False):
        generated = gpt2.generate(ours, tg.tensor(PROMPTS), 16, use_cache=use_cache)
        assert generated.tolist() == expected.tolist()


def test_gpt2_fine_tuning_step():
    ours, theirs = load_gpt2_pair()
    inputs, labels = np.array(PROMPTS)[:, :-1], np.array(PROMPTS)[:, 1:].flatten()
    losses = fine_tune(tg, ours, lambda: ours(tg.tensor(inputs)).flatten(0, 1), labels, 1e-3)
    expected = fine_tune(
        torch, theirs, lambda: theirs(torch.tensor(inputs)).logits.flatten(0, 1), labels, 1e-3
    )
    assert losses == pytest.approx(expected, abs=1e-3)
    assert losses[1] < losses[0]
    for name, parameter in ours.named_parameters():
        gradient = theirs.transformer.get_parameter(name).grad
        is_transposed = ".c_" in name and gradient.dim() == 2
        assert_same_gradient(parameter.grad, gradient.T if is_transposed else gradient, name, 1e-3)


def test_gpt2_command_continues_the_prompt(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["gpt2.py", "Once upon a time", "--tokens", "8"])
    gpt2.main()
    text = capsys.readouterr().out.strip()
    assert text.startswith("Once upon a time")
    assert len(text) > len("Once upon a time")


@pytest.fixture
def resnet_pair():
    theirs = load_example("resnet18", torch).ResNet18()
    weights = hf_hub_download(resnet18.MODEL, "model.safetensors")
    theirs.load_state_dict(safetensors.torch.load_file(weights))
    return resnet18.load_pretrained(), theirs.eval()


def random_images(*shape):
    return np.random.default_rng(0).standard_normal(shape, dtype=np.float32)


@pytest.mark.parametrize("shape", [(2, 3, 224, 224), (1, 3, 97, 131)])
def test_resnet_logits(resnet_pair, shape):
    ours, theirs = resnet_pair
    images = random_images(*shape)
    assert_close(ours(tg.tensor(images)), theirs(torch.tensor(images)))


def test_resnet_fine_tuning_step(resnet_pair):
    ours, theirs = (model.train() for model in resnet_pair)
    images, labels = random_images(4, 3, 96, 96), [3, 141, 592, 653]
    losses = fine_tune(tg, ours, lambda: ours(tg.tensor(images)), labels, 1e-4)
    expected = fine_tune(torch, theirs, lambda: theirs(torch.tensor(images)), labels, 1e-4)
    assert losses == pytest.approx(expected, abs=1e-3)
    assert losses[1] < losses[0]
    for name, parameter in ours.named_parameters():
        # Rounding can put an activation on the other side of a ReLU, which moves whole gradients.
        assert_same_gradient(parameter.grad, theirs.get_parameter(name).grad, name, 1e-2)
    for name, buffer in ours.named_buffers():
        np.testing.assert_allclose(buffer.numpy(), theirs.get_buffer(name).numpy(), 1e-3, 1e-3)


def test_resnet_command_names_five_classes(monkeypatch, capsys, tmp_path):
    Image.linear_gradient("L").resize((300, 200)).save(tmp_path / "picture.png")
    monkeypatch.setattr(sys, "argv", ["resnet18.py", str(tmp_path / "picture.png")])
    resnet18.main()
    percents = [float(line.split("%")[0]) for line in capsys.readouterr().out.splitlines()]
    assert len(percents) == 5
    assert percents == sorted(percents, reverse=True)
