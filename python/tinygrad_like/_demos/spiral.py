"""Train a small network to tell two spirals apart, and draw what it has learnt."""

import os
import shutil
import sys

import tinygrad_like as tg
from tinygrad_like import nn
from tinygrad_like._demos.training import accuracy, predict, train
from tinygrad_like.datasets import spiral
from tinygrad_like.utils.data import TensorDataset

_EXTENT = 1.1  # the picture shows the square from -_EXTENT to _EXTENT
_POINT_MARKS = "ox"  # by true label
_REGION_MARKS = " ."  # by predicted label
_REGION_COLOURS = ("\033[97;48;5;25m", "\033[30;48;5;215m")  # blue and orange
_PLAIN = "\033[0m"


def run() -> None:
    """Train on 2,000 points, and score on 1,000 others."""
    training_set = TensorDataset(*spiral(2000))
    points, labels = spiral(1000)
    model = nn.Sequential(
        nn.Linear(2, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 2)
    )
    print(f"Training a 2-64-64-2 network on {len(training_set):,} spiral points", flush=True)
    train(model, nn.CrossEntropyLoss(), training_set, epochs=100, batch_size=64, peak_lr=1e-2)

    colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    columns, lines = shutil.get_terminal_size(fallback=(80, 36))
    height = max(min(lines - 6, columns // 2, 36), 18)
    print(draw(model, points[:300], labels[:300], height, colour))
    first, second = ("blue", "orange") if colour else ("blank", "dotted")
    print(f"Held-out points are o and x. The network says o where {first}, x where {second}.")
    print(f"Held-out accuracy: {accuracy(model, points, labels):.2%} of {len(points):,} points")


def draw(model: nn.Module, points: tg.Tensor, labels: tg.Tensor, height: int, colour: bool) -> str:
    """A picture in characters of the model's class at each place, with the points on top."""
    width = 2 * height  # a character is about twice as tall as it is wide
    xs = tg.linspace(-_EXTENT, _EXTENT, width).expand(height, width)
    ys = tg.linspace(_EXTENT, -_EXTENT, height).unsqueeze(1).expand(height, width)
    regions = predict(model, tg.stack([xs, ys], dim=-1)).tolist()

    marks = {}
    for (x, y), label in zip((points / _EXTENT).tolist(), labels.tolist(), strict=True):
        cell = round((1 - y) / 2 * (height - 1)), round((1 + x) / 2 * (width - 1))
        marks[cell] = _POINT_MARKS[label]

    def character(row: int, column: int) -> str:
        region: int = regions[row][column]
        if colour:
            return _REGION_COLOURS[region] + marks.get((row, column), " ")
        return marks.get((row, column), _REGION_MARKS[region])

    rows = ("".join(character(row, column) for column in range(width)) for row in range(height))
    return "\n".join(row + _PLAIN if colour else row for row in rows)
