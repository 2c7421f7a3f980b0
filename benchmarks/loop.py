"""Repeats one workload of tinygrad_like's in this process, for a profiler to watch.

perf record -g python -m benchmarks.loop gpt
perf record -g python -m benchmarks.loop matmul --matmul 512 512 512 --layout NT
"""

from benchmarks.contestants import OURS
from benchmarks.options import parser_with_shared_options, positive, thread_count
from benchmarks.report import number
from benchmarks.worker import Worker
from benchmarks.workloads import LAYOUTS, MODELS, Add, Matmul, model_named

ROUNDS = 5


def main() -> None:
    parser = parser_with_shared_options("benchmarks.loop", __doc__)
    parser.add_argument("workload", choices=[*MODELS, "add", "matmul"])
    parser.add_argument("--seconds", type=positive(float), default=3, help="default: %(default)s")
    parser.add_argument(
        "--matmul",
        type=positive(int),
        nargs=3,
        default=[512] * 3,
        metavar=("ROWS", "INNER", "COLUMNS"),
    )
    parser.add_argument("--layout", choices=LAYOUTS, default="NN", help="of the matmul")
    options = parser.parse_args()
    if options.workload in MODELS:
        workload = model_named(options.workload, options.sizes)
    else:
        workload = Add() if options.workload == "add" else Matmul(*options.matmul, options.layout)
    worker = Worker(OURS, thread_count(options))
    worker.prepare(workload)
    times = [number(worker.round(options.seconds / ROUNDS) * 1e6) for _ in range(ROUNDS)]
    print(f"{options.workload} ({workload}): {'  '.join(times)} µs")


if __name__ == "__main__":
    main()
