"""Train a convolutional network to read handwritten digits."""

import argparse
import itertools

from tqdm import tqdm

import tinygrad_like as tg
import tinygrad_like.nn.functional as F
from tinygrad_like import datasets, nn, transforms
from tinygrad_like.utils.data import DataLoader


def make_model():
    return nn.Sequential(
        nn.Conv2d(1, 16, 5, padding=2),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(16, 32, 5, padding=2),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(32 * 7 * 7, 128),
        nn.ReLU(),
        nn.Linear(128, 10),
    )


def train(model, loader, steps):
    optimizer = tg.optim.AdamW(model.parameters())
    schedule = tg.optim.lr_scheduler.OneCycleLR(optimizer, max_lr=5e-3, total_steps=steps)

    @tg.jit
    def step(images, labels):
        optimizer.zero_grad()
        loss = F.cross_entropy(model(images), labels, label_smoothing=0.05)
        loss.backward()
        optimizer.step()
        schedule.step()

    epochs = itertools.chain.from_iterable(itertools.repeat(loader))
    for images, labels in tqdm(itertools.islice(epochs, steps), total=steps, unit="step"):
        step(images, labels)


@tg.no_grad()
def accuracy(model, loader):
    right = sum((model(images).argmax(1) == labels).sum().item() for images, labels in loader)
    return right / len(loader.dataset)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, help="default: two epochs")
    parser.add_argument("--fashion", action="store_true", help="use Fashion-MNIST")
    arguments = parser.parse_args()
    tg.manual_seed(0)

    images = datasets.FashionMNIST if arguments.fashion else datasets.MNIST
    prepare = transforms.Compose([transforms.ToTensor(), transforms.Normalize(0.1307, 0.3081)])
    train_loader = DataLoader(images(train=True, transform=prepare), batch_size=64, shuffle=True)
    test_loader = DataLoader(images(train=False, transform=prepare), batch_size=250)

    model = make_model()
    train(model, train_loader, arguments.steps or 2 * len(train_loader))
    print(f"Test accuracy: {accuracy(tg.jit(model.eval()), test_loader):.2%}")


if __name__ == "__main__":
    main()
