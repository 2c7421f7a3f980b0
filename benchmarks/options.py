"""Command-line pieces shared by the race and the profiling loop."""

import argparse
import importlib
import math
import os
from collections.abc import Callable

from benchmarks.contestants import ISA_LIMITS


def positive(kind: type) -> Callable[[str], float]:
    def positive_number(text: str) -> float:
        value = kind(text)
        if not 0 < value < math.inf:
            raise ValueError(text)
        return value

    return positive_number


def parser_with_shared_options(module: str, description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        f"python -m {module}",
        description=description,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "--threads", type=positive(int), help="for every contestant (default: tinygrad_like's)"
    )
    parser.add_argument(
        "--sizes", type=int, metavar="SEED", help="draw odd sizes near the standard ones"
    )
    parser.add_argument(
        "--isa", choices=ISA_LIMITS, help="limit tinygrad_like and PyTorch to this instruction set"
    )
    return parser


def limit_isa(options: argparse.Namespace) -> None:
    """Holds for the frameworks imported from now on, here and in child processes."""
    os.environ.update(ISA_LIMITS.get(options.isa, {}))


def thread_count(options: argparse.Namespace) -> int:
    return options.threads or importlib.import_module("tinygrad_like").get_num_threads()
