"""The README's example runs as it is printed."""

import re
from pathlib import Path

import pytest

import tinygrad_like as tg

README = Path(__file__).parents[1] / "README.md"


@pytest.mark.parametrize("seed", range(3))
def test_the_example_learns_the_spiral(seed, capsys):
    example = re.search(r"```python\n(.*?)```", README.read_text("utf-8"), re.DOTALL)[1]
    tg.manual_seed(seed)
    exec(example, {})
    assert float(re.search(r"accuracy ([\d.]+)%", capsys.readouterr().out)[1]) >= 95
