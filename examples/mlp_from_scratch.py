"""Read handwritten digits with nothing but tensors and gradients: no layers, no optimizer."""

import argparse

import tinygrad_like as tg


def predict(parameters, pixels):
    w1, b1, w2, b2 = parameters
    return (pixels @ w1 + b1).relu() @ w2 + b2


def cross_entropy(scores, labels):
    scores = scores - scores.amax(1, keepdim=True)  # so that exp cannot overflow
    log_probabilities = scores - scores.exp().sum(1, keepdim=True).log()
    return -log_probabilities[tg.arange(len(labels)), labels].mean()


@tg.jit
def descend(parameters, pixels, labels, learning_rate):
    loss = cross_entropy(predict(parameters, pixels), labels)
    loss.backward()
    for p in parameters:
        p.data -= learning_rate * p.grad
        p.grad = None
    return loss


def load_digits(train):
    digits = tg.datasets.MNIST(train=train)
    return digits.data.flatten(1) / 255, digits.targets


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=10_000)
    steps = parser.parse_args().steps
    tg.manual_seed(0)

    # This scale keeps the size of the activations steady from one layer to the next.
    w1 = tg.randn(784, 128) * (2 / 784) ** 0.5
    w2 = tg.randn(128, 10) * (1 / 128) ** 0.5
    parameters = [p.requires_grad_() for p in (w1, tg.zeros(128), w2, tg.zeros(10))]

    pixels, labels = load_digits(train=True)
    for step in range(steps):
        batch = tg.randint(0, len(pixels), (64,))
        learning_rate = 0.4 * (1 - step / steps)
        loss = descend(parameters, pixels[batch], labels[batch], learning_rate)
        if step % 1000 == 0:
            print(f"step {step:5}: loss {loss:.3f}")

    pixels, labels = load_digits(train=False)
    with tg.no_grad():
        is_right = predict(parameters, pixels).argmax(1) == labels
    print(f"Test accuracy: {is_right.float().mean():.2%}")


if __name__ == "__main__":
    main()
