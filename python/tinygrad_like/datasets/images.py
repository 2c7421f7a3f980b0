"""MNIST and Fashion-MNIST, with the arguments and attributes that torchvision gives them."""

from collections.abc import Callable
from typing import Any, ClassVar

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like.datasets._files import DatasetError, Root, Source, locate
from tinygrad_like.datasets._idx import read_idx
from tinygrad_like.utils._shortcuts import Gather, batch_transform_of
from tinygrad_like.utils.data.dataset import Dataset


class MNIST(Dataset[tuple[Any, Any]]):
    """Handwritten digits, 28 by 28: 60,000 to train on and 10,000 to test on.

    `data` holds the uint8 images and `targets` the int64 labels; an item is an image and an int,
    after their transforms. The files are read from `$TG_DATA_DIR/mnist` if they are there, and
    else from `root`, which defaults to the user's cache folder. Missing files are downloaded if
    `download` is true, or if neither it nor `root` is given.
    """

    source: ClassVar[Source] = Source(
        name="MNIST",
        folder="mnist",
        url="https://ossci-datasets.s3.amazonaws.com/mnist/",
        checksums={
            "train-images-idx3-ubyte.gz": "md5:f68b3c2dcbeaaa9fbdd348bbdeb94873",
            "train-labels-idx1-ubyte.gz": "md5:d53e105ee54ea40749a09fcbcd1e9432",
            "t10k-images-idx3-ubyte.gz": "md5:9fb629c4189551a2d022fa330f9573f3",
            "t10k-labels-idx1-ubyte.gz": "md5:ec29112dd5afa0611ce80d1b7f02629c",
        },
    )
    classes: ClassVar[list[str]] = [
        f"{digit} - {word}"
        for digit, word in enumerate(
            ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
        )
    ]

    def __init__(
        self,
        root: Root = None,
        train: bool = True,
        transform: Callable[[Any], Any] | None = None,
        target_transform: Callable[[int], Any] | None = None,
        download: bool | None = None,
    ) -> None:
        self.root = root
        self.train = train
        self.transform = transform
        self.target_transform = target_transform
        paths = locate(self.source, root, download)
        split = "train" if train else "t10k"
        labels_path = paths[f"{split}-labels-idx1-ubyte.gz"]
        self.data = read_idx(paths[f"{split}-images-idx3-ubyte.gz"], ndim=3)
        self.targets = read_idx(labels_path, ndim=1).long()
        if len(self.targets) != len(self.data):
            raise DatasetError(
                f"{labels_path} has {len(self.targets)} labels for {len(self.data)} images. "
                "Replace both files with fresh copies."
            )

    @property
    def class_to_idx(self) -> dict[str, int]:
        """The label of each name in `classes`."""
        return {name: label for label, name in enumerate(self.classes)}

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        # A copy, so that a transform that works in place cannot change the data set.
        image, label = _C.as_tensor(self.data[index]).clone(), int(self.targets[index])
        return (
            image if self.transform is None else self.transform(image),
            label if self.target_transform is None else self.target_transform(label),
        )

    def __repr__(self) -> str:
        return f"{type(self).__name__}(train={self.train}, {len(self)} images)"

    def _gatherer(self) -> Gather | None:
        transform = batch_transform_of(self.transform)
        if transform is None or self.target_transform is not None:
            return None
        # Scripts that keep some classes only often leave a list or an array in these attributes.
        if not isinstance(self.data, Tensor):
            return None
        images, labels = self.data, _C.as_tensor(self.targets).long()
        return lambda indices: [transform(images[indices]), labels[indices]]


class FashionMNIST(MNIST):
    """Zalando's pictures of clothes, in MNIST's format; in TG_DATA_DIR, `fashion-mnist`."""

    source = Source(
        name="FashionMNIST",
        folder="fashion-mnist",
        url="http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
        checksums={
            "train-images-idx3-ubyte.gz": "md5:8d4fb7e6c68d591d4c3dfef9ec88bf0d",
            "train-labels-idx1-ubyte.gz": "md5:25c81989df183df01b3e8a0aad5dffbe",
            "t10k-images-idx3-ubyte.gz": "md5:bef4ecab320f06d8554ea6380940ec79",
            "t10k-labels-idx1-ubyte.gz": "md5:bb300cfdad3c16e7a12a480ee83cd310",
        },
    )
    classes: ClassVar[list[str]] = [
        "T-shirt/top",
        "Trouser",
        "Pullover",
        "Dress",
        "Coat",
        "Sandal",
        "Shirt",
        "Sneaker",
        "Bag",
        "Ankle boot",
    ]
