"""Each training example learns something in a few steps."""

import math
import re
import runpy
import sys
from pathlib import Path

import pytest

import tinygrad_like as tg

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run_example(data_dir, monkeypatch, capsys):
    # These fail, rather than going online, if a file is missing.
    tg.datasets.MNIST(train=False, download=False)
    tg.datasets.TinyShakespeare(download=False)

    def run(command):
        monkeypatch.syspath_prepend(EXAMPLES)
        monkeypatch.setattr(sys, "argv", command.split())
        runpy.run_path(str(EXAMPLES / sys.argv[0]), run_name="__main__")
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize("command", ["mlp_from_scratch.py --steps 200", "mnist_cnn.py --steps 60"])
def test_digits_are_learnt(run_example, command):
    assert float(re.search(r"Test accuracy: ([\d.]+)%", run_example(command))[1]) > 85


@pytest.mark.parametrize(
    "command",
    ["char_lstm.py --steps 30", "char_gpt.py --steps 30", "char_gpt.py --steps 30 --muon"],
)
def test_text_is_learnt_and_written(run_example, command):
    text, loss = run_example(command).split("Held-out loss:")
    assert text.startswith("ROMEO:\n")
    assert len(text) > 300
    assert float(loss) < math.log(65) - 1  # guessing scores log(65), and letter counts 3.3
