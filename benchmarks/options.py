"""Command-line pieces shared by the race and the profiling loop."""

import argparse
import importlib
import math
from collections.abc import Callable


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
    return parser


def thread_count(options: argparse.Namespace) -> int:
    return options.threads or importlib.import_module("tinygrad_like").get_num_threads()
