"""Anything but a sound checkpoint gets a FormatError, and runs no code."""

import contextlib
import io
import json
import os
import pickle
import sys
import zipfile

import numpy as np
import pytest

import tinygrad_like as tg
from serialization.checkpoint_support import from_bytes, raw_file, to_bytes
from tinygrad_like.serialization import FormatError

BYTE = {"dtype": "U8", "shape": [1], "data_offsets": [0, 1]}
VAST = {"dtype": "U8", "shape": [10**15, 0], "data_offsets": [0, 0]}


def with_metadata(text):
    return raw_file({"__metadata__": {"tinygrad_like": text}, "vast": VAST, "x": BYTE}, b"\1")


def with_tree(tree):
    return with_metadata(json.dumps({"version": 1, "tree": tree}))


def sample():
    return to_bytes({"w": tg.ones(2), 1: (np.float32(2), np.arange(2), b"a", tg.float32, {3})})


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_a_pickle_is_not_executed(protocol, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "executed"),)

    path = tmp_path / "model.pt"
    path.write_bytes(pickle.dumps(MakesAFolder(), protocol))
    kind = "is a pickle" if protocol >= 2 else "not a safetensors file"
    with pytest.raises(FormatError, match=rf"model\.pt: .*{kind}"):
        tg.load(path, weights_only=False)
    assert os.listdir(tmp_path) == ["model.pt"]


def test_a_zip_archive_is_refused_from_its_first_bytes():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("data.pkl", bytes(1000))
    file.seek(0)
    with pytest.raises(FormatError, match=r"torch\.save"):
        tg.load(file)
    assert file.tell() == 8


def test_a_header_size_that_looks_like_a_pickle():
    data = raw_file(json.dumps({"x": BYTE}).ljust(0x0280), b"\1")
    assert data.startswith(pickle.dumps(0, protocol=2)[:2])
    assert from_bytes(data)["x"].tolist() == [1]
    with pytest.raises(FormatError, match="truncated"):
        from_bytes(data[:-1])


@pytest.fixture(params=["file object", "path"])
def load(request, tmp_path):
    def from_path(data):
        (tmp_path / "file").unlink(missing_ok=True)  # Overwriting a file waits for the disk.
        (tmp_path / "file").write_bytes(data)
        return tg.load(tmp_path / "file")

    return from_path if request.param == "path" else from_bytes


def test_a_file_cut_at_any_byte_or_too_long(load):
    data = sample()
    for damaged in [data + b"\0", *(data[:length] for length in range(1, len(data)))]:
        with pytest.raises(FormatError, match="truncated"):
            load(damaged)
    with pytest.raises(FormatError, match=r"empty.*seek\(0\)"):
        load(b"")


def test_a_changed_byte_raises_nothing_but_a_format_error():
    data, failures = sample(), 0
    for position in range(len(data)):
        for byte in b'9"[x\xff':
            failures += 1
            with contextlib.suppress(FormatError):
                from_bytes(data[:position] + bytes([byte]) + data[position + 1 :])
                failures -= 1
    assert failures > len(data)


def test_a_newer_version_asks_for_an_upgrade():
    with pytest.raises(FormatError, match=r"version 2.*up to version 1; upgrade"):
        from_bytes(with_metadata('{"version": 2, "layout": "unknown"}'))


@pytest.mark.parametrize(
    "entry",
    [
        {"shape": [2**40], "data_offsets": [0, 2**40]},
        {"shape": [2**62, 2**62]},
        {"shape": [-1]},
        {"shape": [-1, -1]},
        {"shape": [True]},
        {"shape": [1.0]},
        {"data_offsets": [0, 1, 1]},
        {"shape": [1] * 17},
        {"shape": [1] * 1000},
        {"data_offsets": [1, 0]},
        {"dtype": "F32"},
        {"dtype": "F8_E4M3"},
        {"dtype": "object"},
    ],
    ids=lambda entry: str(entry)[:40],
)
def test_impossible_tensors(entry, load):
    with pytest.raises(FormatError):
        load(raw_file({"x": BYTE | entry}, b"\1"))


@pytest.mark.parametrize(
    "header",
    [
        [BYTE],
        {"x": 1},
        {"x": BYTE, "y": BYTE},
        {"x": BYTE | {"data_offsets": [1, 2]}},
        {"x": BYTE, "y": VAST | {"shape": [2**62, 0]}},
        {"x": BYTE, "__metadata__": ["text"]},
        {"x": BYTE, "__metadata__": {"tinygrad_like": 1}},
    ],
    ids=range(7),
)
def test_impossible_headers(header, load):
    for data in (b"\1", b"\1\1"):
        with pytest.raises(FormatError, match="damaged"):
            load(raw_file(header, data))


@pytest.mark.parametrize("size", [2**64 - 1, 2**40, 99_999_999])
def test_a_huge_header_size(size):
    with pytest.raises(FormatError, match="truncated"):
        from_bytes(size.to_bytes(8, "little") + b"{}")


@pytest.mark.parametrize(
    "text",
    ["", "[]", "{", '{"version": 1}', '{"version": "1", "tree": 0}', '{"version": 0, "tree": 0}'],
)
def test_bad_metadata(text):
    with pytest.raises(FormatError, match="metadata"):
        from_bytes(with_metadata(text))


@pytest.mark.parametrize("opening", ["[", '{"a":', '["]\\"]\\\\",'])
def test_deep_nesting_even_under_a_raised_recursion_limit(opening):
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(10**8)
    try:
        with pytest.raises(FormatError, match="nested too deeply"):
            from_bytes(with_metadata('{"version": 1, "tree": ' + opening * 500_000))
        with pytest.raises(FormatError):
            from_bytes(raw_file('{"x": ' + opening * 500_000))
    finally:
        sys.setrecursionlimit(limit)


@pytest.mark.parametrize(
    "tree",
    [
        {},
        {"type": "os.system", "value": "true"},
        {"type": ["dict"], "items": []},
        {"type": "dict", "items": [[[], 1]]},
        {"type": "dict", "items": [[1, 2, 3]]},
        {"type": "dict", "items": [{"type": "tensor", "name": "vast"}]},
        {"type": "size", "items": ["a"]},
        {"type": "tensor", "name": "absent"},
        {"type": "tensor", "name": "x", "requires_grad": True},
        {"type": "tensor", "name": "x", "device": "moon"},
        {"type": "numpy_scalar", "dtype": "V1000000000", "value": 1},
        {"type": "numpy_scalar", "dtype": "uint8", "value": 256},
        {"type": "dtype", "value": "manual_seed"},
        {"type": "float", "value": "one"},
        {"type": "bytes", "value": "xyz"},
    ],
    ids=str,
)
def test_bad_trees(tree):
    with pytest.raises(FormatError):
        from_bytes(with_tree(tree))


@pytest.mark.parametrize("kind", ["tensor", "numpy_array"])
def test_many_references_cannot_multiply_a_tensor(kind):
    loaded = from_bytes(with_tree([{"type": kind, "name": "x"}] * 1000))
    assert len(set(map(id, loaded))) == 1


def test_any_byte_but_zero_is_true():
    flags = {"dtype": "BOOL", "shape": [3], "data_offsets": [0, 3]}
    assert from_bytes(raw_file({"x": flags}, b"\0\1\xfe"))["x"].sum().item() == 2


@pytest.mark.parametrize(
    "change",
    [
        *({"offset": value} for value in (-1, 3, 2**62, 2**70, None)),
        *({"strides": value} for value in ([], [1, 1], [-2], [4], [2**62], "1", None)),
        *({"block": "other", "bytes": value} for value in (0, 2**40, "8", 1.5)),
        {"block": []},
    ],
    ids=str,
)
def test_a_view_cannot_lie_outside_its_block(change):
    base = tg.arange(4.0)
    data = to_bytes([base, base[1:3]])
    end = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:end])
    metadata = json.loads(header["__metadata__"]["tinygrad_like"])
    metadata["tree"][1]["place"].update(change)
    header["__metadata__"]["tinygrad_like"] = json.dumps(metadata)
    with pytest.raises(FormatError, match="invalid value"):
        from_bytes(raw_file(header, data[end:]))
