"""What the lessons share: their command line, their picture and their images."""

import argparse
import sys
from pathlib import Path

import tinygrad_like as tg
import tinygrad_like.nn.functional as F
from tinygrad_like._common._extras import needs

with needs("learn"):
    import matplotlib.pyplot as plt
    from matplotlib.backend_bases import FigureCanvasBase
    from sklearn.datasets import load_digits


def command_line(description):
    """A parser with the options that every lesson has."""
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    picture = Path(sys.argv[0]).with_suffix(".png").name
    parser.add_argument("--picture", type=picture_path, default=picture, help=f"default: {picture}")
    parser.add_argument("--seed", type=int, default=0, help="for other random numbers")
    return parser


def start(parser):
    """Reads the options, and seeds the random numbers so that a run can be repeated."""
    options = parser.parse_args()
    if not 0 <= options.seed < 2**32:
        parser.error("--seed must be between 0 and 2**32 - 1")
    tg.manual_seed(options.seed)
    return options


def picture_path(text):
    path = Path(text)
    if not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"there is no folder {path.parent}")
    if path.suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes():
        raise argparse.ArgumentTypeError(f"{path} needs an ending such as .png, .svg or .pdf")
    return path


def panels(rows, columns, width=5.0, height=4.0, **options):
    """The axes of a new picture."""
    size = (columns * width, rows * height)
    return plt.subplots(rows, columns, figsize=size, layout="constrained", **options)[1]


def save(path):
    """Writes the picture."""
    plt.savefig(path, dpi=120)
    plt.close()
    print(f"Saved {path}")


def show_images(ax, images, title):
    """Draws images of shape (channels, height, width) side by side."""
    strip = tg.cat(list(F.pad(images, (1, 1), value=1.0)), dim=2).expand(3, -1, -1)
    ax.imshow(strip.permute(1, 2, 0).clamp(0, 1).numpy(), interpolation="nearest")
    ax.set_title(title)
    ax.set_axis_off()


def share(is_true):
    """The fraction of a tensor or an array of bools that is true."""
    return tg.as_tensor(is_true).double().mean().item()


def load_images(name, train):
    """Images of shape (n, 1, 28, 28) in [0, 1], and their labels."""
    if name == "small":
        # scikit-learn's 1,797 digits need no download. They are enlarged to look like MNIST's.
        pixels, labels = map(tg.tensor, load_digits(return_X_y=True))
        images = F.interpolate(pixels.float().reshape(-1, 1, 8, 8) / 16, 20, mode="bilinear")
        chosen = (tg.arange(len(labels)) % 4 != 0) == train
        return F.pad(images, (4, 4, 4, 4))[chosen], labels[chosen]
    try:
        data = {"mnist": tg.datasets.MNIST, "fashion": tg.datasets.FashionMNIST}[name](train=train)
    except tg.datasets.DatasetError as error:
        sys.exit(str(error))
    return data.data[:, None] / 255, data.targets


def train(model, optimizers, images, labels, epochs=1, batch_size=64):
    """Lowers a classifier's cross-entropy, one shuffled batch at a time."""

    @tg.jit
    def step(batch):
        model.zero_grad()
        F.cross_entropy(model(images[batch]), labels[batch]).backward()
        for optimizer in optimizers:
            optimizer.step()

    for _ in range(epochs):
        order = tg.randperm(len(images))
        # A few images may be left over. Alone they would make a noisy step, so they sit this out.
        for end in range(batch_size, len(images) + 1, batch_size):
            step(order[end - batch_size : end])


@tg.no_grad()
def predict(model, images):
    """Each class's probability, for each image."""
    return tg.cat([model(batch).softmax(1) for batch in images.split(500)])


def accuracy(model, images, labels):
    """The fraction of the images whose likeliest class is the true one."""
    return share(predict(model, images).argmax(1) == labels)


def small_cnn(channels=1, classes=10):
    """Two convolutions and two dense layers, for images of 28 by 28."""
    return tg.nn.Sequential(
        tg.nn.Conv2d(channels, 16, 5),
        tg.nn.ReLU(),
        tg.nn.MaxPool2d(2),
        tg.nn.Conv2d(16, 32, 5),
        tg.nn.ReLU(),
        tg.nn.MaxPool2d(2),
        tg.nn.Flatten(),
        tg.nn.Linear(32 * 4 * 4, 64),
        tg.nn.ReLU(),
        tg.nn.Linear(64, classes),
    )
