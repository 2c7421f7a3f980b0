"""The command line: `python -m tinygrad_like [spiral|mnist]` trains a small network."""

import argparse
import sys

import tinygrad_like as tg
from tinygrad_like._demos import mnist, spiral
from tinygrad_like.datasets import DatasetError

DEMOS = {"spiral": spiral.run, "mnist": mnist.run}


def main(argv: list[str] | None = None) -> None:
    """Run the demo that the arguments name."""
    parser = argparse.ArgumentParser(
        prog="python -m tinygrad_like", description="Train a small network, and show how it did."
    )
    parser.add_argument(
        "demo",
        nargs="?",
        choices=DEMOS,
        default="spiral",
        help="spiral (the default) tells two spirals apart and draws the boundary; mnist reads "
        "handwritten digits, which are downloaded once (12 MB) or read from $TG_DATA_DIR/mnist",
    )
    parser.add_argument("--seed", type=int, default=0, help="the random seed (default: 0)")
    arguments = parser.parse_args(argv)
    tg.manual_seed(arguments.seed)
    try:
        DEMOS[arguments.demo]()
    except DatasetError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
