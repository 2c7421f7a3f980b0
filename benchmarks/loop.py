"""Repeats one workload of tinygrad_like's in this process, for a profiler to watch.

perf record -g python -m benchmarks.loop gpt --jit
perf record -g python -m benchmarks.loop matmul --matmul 512 512 512 --layout NT
"""

from benchmarks.contestants import EAGER, JIT
from benchmarks.options import limit_isa, parser_with_shared_options, positive, thread_count
from benchmarks.report import number
from benchmarks.worker import Worker
from benchmarks.workloads import (
    CHANGING_SHAPES,
    INFERENCE_MODELS,
    LAYOUTS,
    MODELS,
    Add,
    Matmul,
    inference_of,
    model_named,
)

ROUNDS = 5


def main() -> None:
    parser = parser_with_shared_options("benchmarks.loop", __doc__)
    parser.add_argument("workload", choices=[*MODELS, *CHANGING_SHAPES, "add", "matmul"])
    parser.add_argument("--jit", action="store_true", help="run each step under tg.jit")
    parser.add_argument(
        "--infer", type=positive(int), metavar="BATCH", help="run only the model's forward pass"
    )
    parser.add_argument("--profile", action="store_true", help="add tg.profile's table of a step")
    parser.add_argument("--plan", action="store_true", help="add the jit's plan of a step")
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
    if options.infer and options.workload not in INFERENCE_MODELS:
        parser.error(f"--infer takes one of: {', '.join(INFERENCE_MODELS)}")
    if options.jit and options.workload in ("add", "matmul"):
        parser.error("--jit takes a model, not a lone op")
    if options.plan and not options.jit:
        parser.error("--plan needs --jit")
    if options.infer:
        workload = inference_of(options.workload, options.infer, options.sizes)
    elif options.workload in MODELS:
        workload = model_named(options.workload, options.sizes)
    elif options.workload in CHANGING_SHAPES:
        workload = CHANGING_SHAPES[options.workload]
    else:
        workload = Add() if options.workload == "add" else Matmul(*options.matmul, options.layout)
    limit_isa(options)
    worker = Worker(JIT if options.jit else EAGER, thread_count(options))
    worker.prepare(workload)
    times = [number(worker.round(options.seconds / ROUNDS) * 1e6) for _ in range(ROUNDS)]
    print(f"{options.workload} ({workload}): {'  '.join(times)} µs")
    if options.profile:
        with worker.contestant.framework.profile() as profile:
            worker.job(1)
        print(profile.table(by_shape=True))
    if options.plan:
        print(worker.contestant.jitted.plan())


if __name__ == "__main__":
    main()
