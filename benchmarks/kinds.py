"""Small training steps of more kinds of network, made as in untuned_models.py."""

import numpy as np


def _classifier(tg, rng, layers, shape):
    network = tg.nn.Sequential(*layers)
    batch = rng.random(shape, np.float32), rng.integers(0, 10, shape[0])
    return [network], lambda x, labels: tg.nn.functional.cross_entropy(network(x), labels), batch


def _regressor(tg, rng, layers, predict, shape, target_shape):
    batch = rng.random(shape, np.float32), rng.random(target_shape, np.float32)
    return layers, lambda x, target: tg.nn.functional.mse_loss(predict(x), target), batch


def llama(tg, rng, scale):
    nn, F, width, heads, length = tg.nn, tg.nn.functional, 192, 6, 96
    table, head = nn.Embedding(1000, width), nn.Linear(width, 1000, bias=False)
    shapes = (width, 3 * width), (width, width), (width, 1024), (512, width)
    blocks = [nn.ModuleList(nn.Linear(a, b, bias=False) for a, b in shapes) for _ in range(2)]
    angles = tg.arange(length)[:, None] * 1e4 ** (tg.arange(16) / -16)
    cos, sin = angles.cos(), angles.sin()

    def normed(x):
        return x * tg.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-5)

    def rotated(x):
        a, b = x.chunk(2, -1)
        return tg.cat([a * cos - b * sin, b * cos + a * sin], -1)

    def loss(text):
        x = table(text[:, :-1])
        for attend, mix, up, down in blocks:
            q, k, v = attend(normed(x)).unflatten(-1, (3, heads, -1)).permute(2, 0, 3, 1, 4)
            seen = F.scaled_dot_product_attention(rotated(q), rotated(k), v, is_causal=True)
            x = x + mix(seen.transpose(1, 2).flatten(2))
            gate, value = up(normed(x)).chunk(2, -1)
            x = x + down(F.silu(gate) * value)
        return F.cross_entropy(head(normed(x)).flatten(0, 1), text[:, 1:].flatten())

    return [table, head, *blocks], loss, [rng.integers(0, 1000, (6 * scale, length + 1))]


def unet(tg, rng, scale):
    nn, F = tg.nn, tg.nn.functional

    def block(inputs, outputs):
        convolution = nn.Conv2d(inputs, outputs, 3, padding=1)
        return nn.Sequential(convolution, nn.GroupNorm(8, outputs), nn.SiLU())

    layers = down, middle, up, head = (
        block(3, 32),
        block(32, 64),
        block(96, 32),
        nn.Conv2d(32, 3, 1),
    )

    def predict(x):
        skip = down(x)
        low = F.interpolate(middle(F.avg_pool2d(skip, 2)), scale_factor=2)
        return head(up(tg.cat([low, skip], 1)))

    shape = (8 * scale, 3, 32, 32)
    return _regressor(tg, rng, layers, predict, shape, shape)


def mobilenet(tg, rng, scale):
    nn = tg.nn

    def unit(inputs, outputs, size, stride=1, groups=1):
        convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=False)
        return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU6())

    layers = [unit(3, 24, 3, 2)]
    for inputs, outputs, stride in ((24, 24, 1), (24, 40, 2)):
        wide = 4 * inputs
        layers += unit(inputs, wide, 1), unit(wide, wide, 3, stride, wide), unit(wide, outputs, 1)
    layers += nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(40, 10)
    return _classifier(tg, rng, layers, (12 * scale, 3, 48, 48))


def vgg(tg, rng, scale):
    nn, layers = tg.nn, []
    for inputs, outputs in ((3, 24), (24, 48), (48, 96)):
        layers += nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)
    return _classifier(
        tg, rng, [*layers, nn.Flatten(), nn.Linear(96 * 25, 10)], (32 * scale, 3, 40, 40)
    )


def dcgan(tg, rng, scale):
    nn, layers = tg.nn, []
    for inputs, outputs in ((128, 64), (64, 32), (32, 3)):
        layers += nn.ConvTranspose2d(inputs, outputs, 4, 2, 1), nn.BatchNorm2d(outputs), nn.ReLU()
    for inputs, outputs in ((3, 32), (32, 64), (64, 128)):
        layers += nn.Conv2d(inputs, outputs, 4, 2, 1), nn.LeakyReLU(0.2)
    return _classifier(
        tg, rng, [*layers, nn.Flatten(), nn.Linear(2048, 10)], (16 * scale, 128, 4, 4)
    )


def nerf(tg, rng, scale):
    nn = tg.nn
    layers = [nn.Linear(a, b) for a, b in ((39, 96), (96, 96), (135, 96), (96, 4))]

    def predict(points):
        waves = [f(points * 2**k) for k in range(6) for f in (tg.sin, tg.cos)]
        code = tg.cat([points, *waves], -1)
        x = layers[1](layers[0](code).relu()).relu()
        x = layers[3](layers[2](tg.cat([x, code], -1)).relu())
        opacity = x[..., 3].sigmoid()
        light = opacity * (1 - opacity).cumprod(1)
        return (light[..., None] * x[..., :3].sigmoid()).sum(1)

    return _regressor(tg, rng, layers, predict, (256 * scale, 32, 3), (256 * scale, 3))


def wavenet(tg, rng, scale):
    nn, F = tg.nn, tg.nn.functional
    layers = [nn.Conv1d(32, 64, 2, dilation=2**k) for k in range(5)]

    def predict(x):
        for layer in layers:
            signal, gate = layer(F.pad(x, (layer.dilation[0], 0))).chunk(2, 1)
            x = x + signal.tanh() * gate.sigmoid()
        return x

    shape = (6 * scale, 32, 1000)
    return _regressor(tg, rng, layers, predict, shape, shape)


def elman(tg, rng, scale):
    """A character model whose recurrence is a Python loop."""
    nn, F = tg.nn, tg.nn.functional
    layers = table, entry, loop, head = (
        nn.Embedding(40, 100),
        nn.Linear(100, 200),
        nn.Linear(200, 200),
        nn.Linear(200, 40),
    )

    def loss(text):
        state, states = tg.zeros(text.shape[1], 200), []
        for step in entry(table(text[:-1])):
            states.append(state := (step + loop(state)).tanh())
        return F.cross_entropy(head(tg.stack(states)).flatten(0, 1), text[1:].flatten())

    return layers, loss, [rng.integers(0, 40, (41, 24 * scale))]


def mixer(tg, rng, scale):
    """An MLP-Mixer whose norm and Mish are spelled out in elementary ops."""
    nn, F, tokens, width = tg.nn, tg.nn.functional, 49, 96
    blocks = [
        nn.ModuleList([nn.Linear(n, 2 * n), nn.Linear(2 * n, n)]) for n in (width, tokens) * 2
    ]

    def loss(x, labels):
        for up, down in blocks:
            centred = x - x.mean(-1, keepdim=True)
            hidden = up(centred / (centred.pow(2).mean(-1, keepdim=True) + 1e-5).sqrt())
            x = (x + down(hidden * (1 + hidden.exp()).log().tanh())).transpose(1, 2)
        return F.cross_entropy(x.mean(1), labels)

    batch = rng.random((48 * scale, tokens, width), np.float32), rng.integers(0, width, 48 * scale)
    return blocks, loss, batch


def gated(tg, rng, scale):
    """A GRU written by hand, which takes each step and each gate as a slice."""
    nn, size = tg.nn, 96
    layers = entry, loop = nn.Linear(20, 3 * size), nn.Linear(size, 3 * size)

    def predict(x):
        state, entries = tg.zeros(len(x), size), entry(x)
        for step in range(x.shape[1]):
            a, b = entries[:, step], loop(state)
            reset, keep = (a[:, : 2 * size] + b[:, : 2 * size]).sigmoid().chunk(2, 1)
            fresh = (a[:, 2 * size :] + reset * b[:, 2 * size :]).tanh()
            state = keep * state + (1 - keep) * fresh
        return state

    return _regressor(tg, rng, layers, predict, (64 * scale, 40, 20), (64 * scale, size))


KINDS = {
    kind.__name__: kind
    for kind in (llama, unet, mobilenet, vgg, dcgan, nerf, wavenet, elman, mixer, gated)
}
