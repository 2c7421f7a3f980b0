"""Training steps of models that nothing was tuned to. `tg` is tinygrad_like or PyTorch.

Each function returns the layers, a function from a batch to the loss, and a batch as arrays.
`scale` multiplies the batch, the length of the sequence or the size of the table.
"""

import numpy as np


def vae(tg, rng, scale):
    nn, F = tg.nn, tg.nn.functional
    encoder = nn.Sequential(nn.Linear(784, 400), nn.ReLU(), nn.Linear(400, 40))
    decoder = nn.Sequential(nn.Linear(20, 400), nn.ReLU(), nn.Linear(400, 784))

    def loss(x, noise):
        mean, log_variance = encoder(x).chunk(2, 1)
        logits = decoder(mean + noise * (0.5 * log_variance).exp())
        divergence = -0.5 * (1 + log_variance - mean**2 - log_variance.exp()).sum()
        return F.binary_cross_entropy_with_logits(logits, x, reduction="sum") + divergence

    rows = 100 * scale
    batch = rng.random((rows, 784), np.float32), rng.standard_normal((rows, 20), np.float32)
    return [encoder, decoder], loss, batch


def resnet(tg, rng, scale):
    nn, F = tg.nn, tg.nn.functional

    def normed(inputs, outputs, size, stride=1):
        convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
        return nn.Sequential(convolution, nn.BatchNorm2d(outputs))

    stem, head = normed(3, 16, 3), nn.Linear(64, 10)
    blocks = [
        (normed(a, b, 3, b // a), normed(b, b, 3), normed(a, b, 1, 2) if a < b else nn.Identity())
        for a, b in ((16, 16), (16, 32), (32, 64))
    ]

    def loss(images, labels):
        x = stem(images).relu()
        for first, second, shortcut in blocks:
            x = (second(first(x).relu()) + shortcut(x)).relu()
        return F.cross_entropy(head(F.adaptive_avg_pool2d(x, 1).flatten(1)), labels)

    batch = rng.random((32 * scale, 3, 32, 32), np.float32), rng.integers(0, 10, 32 * scale)
    return [stem, head, *(layer for block in blocks for layer in block)], loss, batch


def gru(tg, rng, scale):
    nn, F = tg.nn, tg.nn.functional
    embedding, recurrence, head = nn.Embedding(70, 48), nn.GRU(48, 100), nn.Linear(100, 70)

    def loss(text):
        logits = head(recurrence(embedding(text[:-1]))[0])
        return F.cross_entropy(logits.flatten(0, 1), text[1:].flatten())

    return [embedding, recurrence, head], loss, [rng.integers(0, 70, (50 * scale + 1, 30))]


def embedding(tg, rng, scale):
    nn, F, words = tg.nn, tg.nn.functional, 50_000 * scale
    table, head = nn.Embedding(words, 64), nn.Linear(64, 5)
    batch = rng.integers(0, words, (256, 40)), rng.integers(0, 5, 256)
    return (
        [table, head],
        lambda ids, labels: F.cross_entropy(head(table(ids).mean(1)), labels),
        batch,
    )


MODELS = {model.__name__: model for model in (vae, resnet, gru, embedding)}


def step_and_batch(tg, make_model, scale):
    """A step of Adam from weights that are the same in both libraries."""
    rng = np.random.default_rng(0)
    layers, loss_of, arrays = make_model(tg, rng, scale)
    model, batch = tg.nn.ModuleList(layers), [tg.tensor(array) for array in arrays]
    for parameter in model.parameters():
        spread = parameter[0].numel() ** -0.5
        parameter.data.copy_(tg.tensor(spread * (rng.random(parameter.shape, np.float32) - 0.5)))
    options = {}
    if tg.__name__ == "torch":
        options["fused"] = True
        model.to(memory_format=tg.channels_last)
        batch = [x.to(memory_format=tg.channels_last) if x.ndim == 4 else x for x in batch]
    optimizer = tg.optim.Adam(model.parameters(), **options)

    def step(*batch):
        optimizer.zero_grad()
        loss = loss_of(*batch)
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step, batch


def training_step(tg, name, scale, jitted):
    step, batch = step_and_batch(tg, MODELS[name], scale)
    run = tg.jit(step) if jitted else step
    return lambda: run(*batch)
