"""The readers that we wrote refuse bad input with their own error, quickly and in little memory."""

import contextlib
import copy
import gzip
import json
import random
import struct
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tinygrad_like as tg
from robustness.capped import assert_survives, unshrunk
from serialization.checkpoint_support import from_bytes, raw_file
from tinygrad_like.datasets import DatasetError
from tinygrad_like.datasets._idx import read_idx
from tinygrad_like.serialization import FormatError

CAPS = {"seconds": 3, "megabytes": 200}
SIZES = [0, 1, 2, 3, 28, 2**16, 2**31 - 1, 2**31, 2**32 - 1]
randoms = st.randoms(use_true_random=True)


def damaged(data, rng):
    """With a few bytes changed, dropped or repeated."""
    for _ in range(rng.randint(1, 3)):
        start = rng.randint(0, len(data))
        end = start + rng.choice([0, 1, 1, 4, 30, len(data)])
        filling = rng.choice([b"", rng.randbytes(1), b"\xff" * 4, data[start:end] * 2])
        data = data[:start] + filling + data[end:]
    return data


def idx(shape, values):
    return struct.pack(f">{len(shape) + 1}I", 0x800 + len(shape), *shape) + values


def check_idx_files(files, path):
    def check(case):
        ndim, data = case
        path.unlink(missing_ok=True)  # Overwriting a file waits for the disk.
        path.write_bytes(data)
        with contextlib.suppress(DatasetError):
            x = read_idx(str(path), ndim)
            assert idx(x.shape, x.numpy().tobytes()) == gzip.decompress(data)

    assert_survives(check, files, **CAPS)


@unshrunk
@given(rng=randoms)
def test_idx_files(rng, tmp_path_factory):
    files = []
    for ndim in [1, 3] * 15:
        shape = [rng.randint(0, 4) for _ in range(ndim)]
        values = rng.randbytes(np.prod(shape))
        claimed = idx(rng.choices(SIZES, k=ndim), rng.choice([values, b""]))
        inside = [gzip.compress(data) for data in (claimed, damaged(idx(shape, values), rng))]
        files += [(ndim, f) for f in (*inside, damaged(gzip.compress(idx(shape, values)), rng))]
    check_idx_files(files, tmp_path_factory.mktemp("idx") / "file.gz")


def test_idx_files_that_claim_or_hide_a_gigabyte(tmp_path):
    large_enough_to_hold_it = gzip.compress(idx([10**9], random.Random(0).randbytes(10**6)))
    bomb = gzip.compress(idx([1], b"")) + gzip.compress(bytes(10**7)) * 100
    check_idx_files([(1, large_enough_to_hold_it), (1, bomb)], tmp_path / "file.gz")


CHECKPOINT = (Path(__file__).parents[1] / "serialization/version_1.safetensors").read_bytes()
HEADER_END = 8 + int.from_bytes(CHECKPOINT[:8], "little")
HEADER = json.loads(CHECKPOINT[8:HEADER_END])
METADATA = json.loads(HEADER["__metadata__"]["tinygrad_like"])
json_values = st.recursive(
    st.sampled_from([None, True, -1, *SIZES, 2**64, 10**400, "", "\0", "\ud800", "cuda:9", "1e999"])
    | st.floats()
    | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=4,
)


def checkpoint(metadata, header=HEADER):
    header = header | {"__metadata__": {"tinygrad_like": metadata}}
    return raw_file(header, CHECKPOINT[HEADER_END:])


def places(tree):
    """Each container in a JSON tree, with each of its keys."""
    if isinstance(tree, dict | list):
        for key in tree if isinstance(tree, dict) else range(len(tree)):
            yield tree, key
            yield from places(tree[key])


def mutated(tree, values, rng):
    """With one value dropped, or replaced by a stranger or by another of the tree."""
    tree = copy.deepcopy(tree)
    found = list(places(tree))
    container, key = rng.choice(found)
    donor, its_key = rng.choice(rng.choice([found, [place for place in found if place[1] == key]]))
    if rng.random() < 0.1:
        del container[key]
    else:
        container[key] = rng.choice([rng.choice(values), copy.deepcopy(donor[its_key])])
    return tree


def load_or_refuse(data):
    with contextlib.suppress(FormatError):
        from_bytes(data, map_location="cpu")


@unshrunk
@given(values=st.lists(json_values, min_size=5, max_size=10), rng=randoms)
def test_checkpoints(values, rng):
    text, files = json.dumps(METADATA), []
    for _ in range(20):
        files += [checkpoint(json.dumps(mutated(METADATA, values, rng))) for _ in range(3)]
        files += [
            checkpoint(text, mutated(HEADER, values, rng)),
            checkpoint(damaged(text.encode(), rng).decode(errors="replace")),
            damaged(CHECKPOINT, rng),
        ]
    assert from_bytes(checkpoint(text))  # so the damage is all that is wrong
    assert_survives(load_or_refuse, files, **CAPS)


def test_checkpoints_that_claim_a_huge_size_or_nest_deeply():
    trees = [
        "[" * 10**6,
        "[" * 10**6 + "]" * 10**6,
        '{"a":' * 10**6,
        "9" * 10**6,
        '"' + "\\" * 10**6,
    ]
    files = [checkpoint(f'{{"version": 1, "tree": {tree}}}') for tree in trees]
    files += [raw_file('{"x":' + tree + "}") for tree in trees]
    files += [size.to_bytes(8, "little") + b"{}" for size in (10**8, 2**32, 2**63, 2**64 - 1)]
    for shape in ([2**40], [2**62, 4], [0, 2**63], [0, 2**40, 2**40], [0] * 10**5):
        for end in (0, 2**42):
            files.append(
                raw_file({"x": {"dtype": "F32", "shape": shape, "data_offsets": [0, end]}})
            )

    def refuse(data):
        with pytest.raises(FormatError):
            from_bytes(data)

    assert_survives(refuse, files, **CAPS)


def equation_and_shapes(rng):
    sizes = {letter: rng.choice([0, 1, 2, 2, 3, 3]) for letter in "abcZ"} | {"...": 2}
    terms = [rng.choices(list(sizes), k=rng.randint(0, 3)) for _ in range(rng.randint(1, 4))]
    equation = ",".join(map("".join, terms))
    if rng.random() < 0.7:
        used = sorted({label for term in terms for label in term})
        equation += "->" + "".join(rng.sample(used, rng.randint(0, len(used))))
    if rng.random() < 0.5:
        cut = rng.randint(0, len(equation))
        stray = rng.choice([*"a.,-> 1\0\1\x10é", "", "...", "->"])
        equation = equation[:cut] + stray + equation[cut + rng.randint(0, 1) :]
    return equation, [[sizes[label] for label in term] for term in terms]


def einsum_agrees_with_numpy(case):
    equation, shapes = case
    arrays = [np.arange(np.prod(shape), dtype=float).reshape(shape) for shape in shapes]
    try:
        # NumPy takes the diagonal of sizes 0 and 2, and returns stray memory.
        np.einsum(equation, *(np.ones([size or 5 for size in shape]) for shape in shapes))
        expected = np.einsum(equation, *arrays)
    except ValueError:
        expected = None  # PyTorch allows more, such as summing over "..."
    try:
        result = tg.einsum(equation, *map(tg.tensor, arrays))
    except tg.ShapeError:
        assert expected is None or "\0" in equation  # where NumPy stops reading
    else:
        assert expected is None or np.array_equal(result.numpy(), expected)


@unshrunk
@given(rng=randoms)
def test_einsum_equations(rng):
    cases = [equation_and_shapes(rng) for _ in range(300)]
    assert_survives(einsum_agrees_with_numpy, cases, **CAPS)


def test_einsum_equations_of_any_length():
    def refuse(case):
        equation, operands = case
        with pytest.raises(tg.ShapeError) as error:
            tg.einsum(equation, *[tg.ones(1)] * operands)
        assert len(str(error.value)) < 300

    long = [(piece * 10**6, 1) for piece in ("a", "é", ",", "...", "->")]
    long += [("a->" + "a" * 10**6, 1), ("a" + "é" * 100, 1), (",".join("a" * 10**4), 10**4)]
    assert_survives(refuse, long, **CAPS)
