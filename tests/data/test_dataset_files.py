"""Downloading and reading data sets. Every URL leads to a server on this machine."""

import gzip
import hashlib
import http.server
import struct
import threading

import numpy as np
import pytest

import tinygrad_like as tg
from tinygrad_like.__main__ import main
from tinygrad_like.datasets import MNIST, DatasetError, FashionMNIST, TinyShakespeare
from tinygrad_like.utils.data import DataLoader, Subset, default_collate

IMAGES, LABELS = "train-images-idx3-ubyte.gz", "train-labels-idx1-ubyte.gz"
PIXELS = np.random.default_rng(0).integers(0, 256, (9, 4, 5), dtype=np.uint8)


def idx_file(values, shape=None, kind=0x08):
    shape = shape or values.shape
    header = struct.pack(f">xxBB{len(shape)}I", kind, len(shape), *shape)
    return gzip.compress(header + values.astype(np.uint8).tobytes())


FILES = {
    IMAGES: idx_file(PIXELS[:6]),
    LABELS: idx_file(np.arange(6)),
    "t10k-images-idx3-ubyte.gz": idx_file(PIXELS[6:]),
    "t10k-labels-idx1-ubyte.gz": idx_file(np.arange(6, 9)),
    "input.txt": b"to be, or not\n",
}


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.lstrip("/")
        self.server.requests.append(name)
        body = FILES[name]
        fault = self.server.faults.get(name)
        if fault == "hangs up":
            return
        self.send_response(404 if fault == "not found" else 200)
        if fault != "cut off, no length":
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if fault in ("cut off", "cut off, no length"):
            body = body[: len(body) // 2]
        self.wfile.write(body[::-1] if fault == "corrupt" else body)

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    """Publish small stand-ins for the data sets, and hide any real copy."""
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.faults = [], {}
        url = f"http://127.0.0.1:{server.server_port}/"
        for dataset in (MNIST, FashionMNIST, TinyShakespeare):
            checksums = {
                name: f"md5:{hashlib.md5(FILES[name]).hexdigest()}"
                for name in dataset.source.checksums
            }
            source = dataset.source._replace(url=url, checksums=checksums)
            monkeypatch.setattr(dataset, "source", source)
        monkeypatch.delenv("TG_DATA_DIR", raising=False)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr("pooch.os_cache", lambda project: tmp_path / "cache")
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def own_copy(monkeypatch, tmp_path):
    """A TG_DATA_DIR that holds all three data sets."""
    for dataset in (MNIST, FashionMNIST, TinyShakespeare):
        folder = tmp_path / "own" / dataset.source.folder
        folder.mkdir(parents=True)
        for name in dataset.source.checksums:
            (folder / name).write_bytes(FILES[name])
    monkeypatch.setenv("TG_DATA_DIR", str(tmp_path / "own"))
    return tmp_path / "own"


def files_under(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("images", [MNIST, FashionMNIST])
def test_one_download_serves_both_splits_for_good(images, server, tmp_path):
    train = images(tmp_path, download=True)
    test = images(tmp_path, train=False)
    images(str(tmp_path), download=True)
    assert sorted(server.requests) == sorted(images.source.checksums)
    assert (tmp_path / images.__name__ / "raw" / IMAGES).is_file()
    assert (train.data.dtype, train.targets.dtype) == (tg.uint8, tg.int64)
    np.testing.assert_array_equal(tg.cat([train.data, test.data]).numpy(), PIXELS)
    assert train.targets.tolist() + test.targets.tolist() == list(range(9))
    assert train.class_to_idx[train.classes[9]] == 9


def test_without_arguments_the_download_goes_to_the_cache(tmp_path):
    assert TinyShakespeare().text == "to be, or not\n"
    assert (tmp_path / "cache/TinyShakespeare/raw/input.txt").is_file()


@pytest.mark.parametrize("options", [{"root": "somewhere"}, {"download": False}])
def test_nothing_is_downloaded_unasked(options, server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(DatasetError, match="download=True"):
        MNIST(**options)
    assert not server.requests
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "fault", ["cut off", "cut off, no length", "corrupt", "not found", "hangs up"]
)
def test_a_failed_download_is_not_kept_and_can_be_tried_again(fault, server, tmp_path):
    server.faults[LABELS] = fault
    with pytest.raises(DatasetError, match=f"could not download {LABELS}") as failure:
        MNIST(tmp_path, download=True)
    assert [path.name for path in files_under(tmp_path)] == [IMAGES]
    for advice in (*MNIST.source.checksums, str(tmp_path / "MNIST/raw"), "TG_DATA_DIR"):
        assert advice in str(failure.value)
    server.faults.clear()
    assert len(MNIST(tmp_path, download=True)) == 6


def test_a_file_damaged_later_is_noticed_and_replaced(tmp_path):
    MNIST(tmp_path, download=True)
    (tmp_path / "MNIST/raw" / LABELS).write_bytes(idx_file(np.zeros(6)))
    with pytest.raises(DatasetError, match="damaged"):
        MNIST(tmp_path)
    assert MNIST(tmp_path, download=True).targets.tolist() == list(range(6))


def test_offline_the_command_line_says_which_files_to_put_where(server):
    server.faults[IMAGES] = "hangs up"
    with pytest.raises(SystemExit) as stop:
        main(["mnist"])
    assert all(advice in stop.value.code for advice in (*MNIST.source.checksums, "TG_DATA_DIR"))


def test_the_data_dir_is_only_read(own_copy, server, tmp_path):
    before = files_under(tmp_path)
    assert len(MNIST(tmp_path / "root", download=True)) == len(FashionMNIST()) == 6
    assert len(TinyShakespeare().data) == 14
    assert files_under(tmp_path) == before
    assert not server.requests


def test_what_the_data_dir_lacks_is_downloaded_elsewhere(own_copy, server):
    (own_copy / "mnist" / LABELS).unlink()
    before = files_under(own_copy)
    assert len(MNIST()) == 6
    assert server.requests == [LABELS]
    assert files_under(own_copy) == before


def test_files_compressed_anew_are_accepted(own_copy):
    path = own_copy / "fashion-mnist" / IMAGES
    path.write_bytes(gzip.compress(gzip.decompress(FILES[IMAGES]), compresslevel=0))
    np.testing.assert_array_equal(FashionMNIST().data.numpy(), PIXELS[:6])


DAMAGED = {
    "empty": b"",
    "not gzip": b"<html>Please log in</html>",
    "cut off": FILES[IMAGES][:-20],
    "trailer cut off": FILES[IMAGES][:-4],
    "wrong checksum": FILES[IMAGES][:-8] + bytes(4) + FILES[IMAGES][-4:],
    "scrambled": FILES[IMAGES][:10] + b"\xff" * 50,
    "half a header": gzip.compress(b"\0\0\x08\x03\0\0"),
    "floats": idx_file(PIXELS[:6], kind=0x0D),
    "labels": FILES[LABELS],
    "claims more": idx_file(PIXELS[:5], shape=(6, 4, 5)),
    "claims less": idx_file(PIXELS[:7], shape=(6, 4, 5)),
    "claims terabytes": idx_file(PIXELS, shape=(2**31, 28, 28)),
    "size overflows": idx_file(PIXELS, shape=(2**32 - 1,) * 3),
    "huge but empty": idx_file(PIXELS[:0], shape=(0, 2**32 - 1, 2**32 - 1)),
}


@pytest.mark.parametrize("damage", DAMAGED)
def test_a_damaged_idx_file_is_named(own_copy, damage):
    (own_copy / "mnist" / IMAGES).write_bytes(DAMAGED[damage])
    with pytest.raises(DatasetError, match=f"cannot read .*{IMAGES}"):
        MNIST()


def test_images_and_labels_must_pair_up(own_copy):
    (own_copy / "mnist" / LABELS).write_bytes(idx_file(np.arange(5)))
    with pytest.raises(DatasetError, match="5 labels for 6 images"):
        MNIST()


def test_a_cut_off_text_is_refused(own_copy):
    (own_copy / "tinyshakespeare/input.txt").write_bytes(b"to be")
    with pytest.raises(DatasetError, match="cut off"):
        TinyShakespeare()


def test_text_to_ids_and_back(own_copy):
    plays = TinyShakespeare()
    assert plays.vocabulary == "\n ,benort"
    assert plays.encode("bet").tolist() == [3, 4, 8]
    assert plays.decode(plays.data) == plays.decode(plays.data.tolist()) == plays.text
    assert plays.encode("").dtype == tg.int64
    with pytest.raises(ValueError, match=r"\['z'\]"):
        plays.encode("zero")
    with pytest.raises(IndexError, match="-1"):
        plays.decode([-1])


def test_items_are_transformed_copies(own_copy):
    digits = MNIST(transform=lambda image: image.zero_(), target_transform=str)
    image, label = digits[2]
    assert (image.shape, image.sum(), label) == ((4, 5), 0, "2")
    np.testing.assert_array_equal(digits.data.numpy(), PIXELS[:6])
    assert next(iter(DataLoader(digits, 2)))[1] == ("0", "1")


def assert_batch_matches_items(dataset):
    batch = next(iter(DataLoader(dataset, batch_size=len(dataset))))
    for got, expected in zip(batch, default_collate(list(dataset)), strict=True):
        assert (got.dtype, got.tolist()) == (expected.dtype, expected.tolist())


STANDARDISE = tg.transforms.Compose([tg.transforms.ToTensor(), tg.transforms.Normalize(0.5, 0.2)])


@pytest.mark.parametrize("transform", [None, tg.transforms.ToTensor(), STANDARDISE])
def test_images_are_batched_by_one_gather(own_copy, transform, monkeypatch):
    digits = Subset(MNIST(transform=transform), [4, 0, 3])
    assert_batch_matches_items(digits)
    monkeypatch.setattr(MNIST, "__getitem__", None)
    assert [labels.tolist() for _, labels in DataLoader(digits, 2)] == [[4, 0], [3]]


def test_own_code_is_never_skipped(own_copy):
    class Inverted(MNIST):
        def __getitem__(self, index):
            image, label = super().__getitem__(index)
            return 1 - image, label

    class Doubled(tg.transforms.ToTensor):
        def __call__(self, image):
            return 2 * super().__call__(image)

    assert_batch_matches_items(Inverted(transform=STANDARDISE))
    assert_batch_matches_items(MNIST(transform=tg.transforms.Compose([Doubled()])))
    assert_batch_matches_items(MNIST(transform=tg.transforms.Lambda(tg.flatten)))


@pytest.mark.parametrize("convert", [tg.clone, tg.Tensor.numpy, tg.Tensor.tolist])
def test_data_and_targets_can_be_replaced(own_copy, convert):
    digits = MNIST(transform=STANDARDISE)
    odd = digits.targets % 2 == 1
    digits.data, digits.targets = digits.data[odd], convert(digits.targets[odd])
    assert next(iter(DataLoader(digits, 8)))[1].tolist() == [1, 3, 5]
    digits.data = digits.data.numpy()
    assert_batch_matches_items(digits)
