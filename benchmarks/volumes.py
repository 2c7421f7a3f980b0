"""Time 3-d layers beside PyTorch: python -m benchmarks.volumes [--threads N] [LAYER ...]

Both libraries run the same source on the same numbers, and the results must agree. The exit status
is 1 if a layer is slower than PyTorch's, forward or in a whole forward and backward pass.
"""

import argparse
import sys
import time

import numpy as np
import torch

import tinygrad_like as tg

ROUNDS = 3
SECONDS_A_ROUND = 0.05


def block(nn, inputs, outputs, norm):
    return nn.Conv3d(inputs, outputs, 3, padding=1), norm(outputs), nn.ReLU()


def u_net_level(nn, norm):
    return nn.Sequential(*block(nn, 16, 32, norm), *block(nn, 32, 32, norm), nn.MaxPool3d(2))


VOLUME = (2, 32, 16, 32, 32)
# The shape of the input, and the layer in either library's `nn`.
LAYERS = {
    "u-net": ((1, 16, 32, 32, 32), lambda nn: u_net_level(nn, nn.BatchNorm3d)),
    "u-net-instance": ((1, 16, 32, 32, 32), lambda nn: u_net_level(nn, nn.InstanceNorm3d)),
    "c3d": ((2, 64, 8, 28, 28), lambda nn: nn.Conv3d(64, 128, 3, padding=1)),
    "deep": ((4, 256, 2, 7, 7), lambda nn: nn.Conv3d(256, 256, 3, padding=1)),
    "strided": (VOLUME, lambda nn: nn.Conv3d(32, 64, 3, 2, 1)),
    "dilated": ((1, 32, 16, 32, 32), lambda nn: nn.Conv3d(32, 32, 3, padding=2, dilation=2)),
    "pointwise": (VOLUME, lambda nn: nn.Conv3d(32, 64, 1)),
    "temporal": (VOLUME, lambda nn: nn.Conv3d(32, 64, (3, 1, 1), padding=(1, 0, 0))),
    "depthwise": (VOLUME, lambda nn: nn.Conv3d(32, 32, 3, padding=1, groups=32)),
    "one-channel": ((2, 1, 32, 48, 48), lambda nn: nn.Conv3d(1, 16, 3, padding=1)),
    "video-stem": ((2, 3, 8, 56, 56), lambda nn: nn.Conv3d(3, 64, (3, 7, 7), (1, 2, 2), (1, 3, 3))),
    "transposed": ((2, 64, 8, 16, 16), lambda nn: nn.ConvTranspose3d(64, 32, 2, 2)),
    "generator": ((4, 128, 8, 8, 8), lambda nn: nn.ConvTranspose3d(128, 64, 4, 2, 1)),
    "max-pool": (VOLUME, lambda nn: nn.MaxPool3d(2)),
    "max-pool-overlapping": (VOLUME, lambda nn: nn.MaxPool3d(3, 2, 1)),
    "average-pool": (VOLUME, lambda nn: nn.AvgPool3d(2)),
    "adaptive-pool": (VOLUME, lambda nn: nn.AdaptiveAvgPool3d((3, 7, 7))),
    "global-pool": (VOLUME, lambda nn: nn.AdaptiveAvgPool3d(1)),
    "instance-norm": (VOLUME, lambda nn: nn.InstanceNorm3d(32, affine=True)),
    "dropout": (VOLUME, lambda nn: nn.Dropout3d(0.2)),
    "nearest": ((2, 32, 8, 16, 16), lambda nn: nn.Upsample(scale_factor=2)),
    "trilinear": ((2, 32, 8, 16, 16), lambda nn: nn.Upsample(scale_factor=2, mode="trilinear")),
    "zero-padding": (VOLUME, lambda nn: nn.ZeroPad3d(1)),
    "reflection": (VOLUME, lambda nn: nn.ReflectionPad3d(1)),
    "replication": (VOLUME, lambda nn: nn.ReplicationPad3d(1)),
    "circular": (VOLUME, lambda nn: nn.CircularPad3d(1)),
}


def passes(library, name):
    """A forward pass, and one with the backward pass after it."""
    shape, build = LAYERS[name]
    layer, rng = build(library.nn), np.random.default_rng(0)

    def draw(shape):
        return library.tensor(rng.standard_normal(tuple(shape), np.float32))

    with library.no_grad():
        for parameter in layer.parameters():
            parameter.copy_(draw(parameter.shape) / parameter[0].numel() ** 0.5)
    x = draw(shape).requires_grad_(shape[1] > 3)  # So few channels are the data itself.
    gradient = draw(layer(x).shape)
    variables = [v for v in (x, *layer.parameters()) if v.requires_grad]

    def forward():
        with library.no_grad():
            return layer(x)

    return forward, lambda: library.autograd.grad(layer(x), variables, gradient)


def seconds(run, clock):
    count, start = 0, clock()
    while (spent := clock() - start) < SECONDS_A_ROUND:
        run()
        count += 1
    return spent / count


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("layers", nargs="*", default=[*LAYERS], help=", ".join(LAYERS))
    parser.add_argument("--threads", type=int, default=tg.get_num_threads())
    arguments = parser.parse_args()
    for library in (tg, torch):
        library.set_num_threads(arguments.threads)
    # One thread's CPU time means something on a busy machine too.
    clock = time.process_time if arguments.threads == 1 else time.perf_counter

    print(
        f"{'ms':22}{'forward':>9}{'PyTorch':>9}{'ratio':>7}{'both':>11}{'PyTorch':>9}{'ratio':>7}"
    )
    slower = []
    for name in arguments.layers:
        ours, theirs = passes(tg, name), passes(torch, name)
        if name != "dropout":
            np.testing.assert_allclose(ours[0]().numpy(), theirs[0]().numpy(), 1e-3, 1e-3)
        line = f"{name:20}"
        for runs in zip(ours, theirs, strict=True):
            own, other = np.min([[seconds(run, clock) for run in runs] for _ in range(ROUNDS)], 0)
            line += f"{own * 1e3:11.2f}{other * 1e3:9.2f}{other / own:7.2f}"
            if own > other and name not in slower:
                slower.append(name)
        print(line, flush=True)
    sys.exit(f"Slower than PyTorch: {', '.join(slower)}" if slower else 0)


if __name__ == "__main__":
    main()
