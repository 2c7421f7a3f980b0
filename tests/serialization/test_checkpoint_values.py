"""What goes into a checkpoint comes out the same."""

import argparse
import json
import math
import random
from collections import Counter, OrderedDict, defaultdict, namedtuple
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

import tinygrad_like as tg
from ops.record import ALL
from serialization.checkpoint_support import exactly, from_bytes, raw_file, round_trip, to_bytes
from tinygrad_like import nn
from tinygrad_like.serialization import _writer

LAYOUTS = {
    "dense": lambda t: t,
    "transposed": lambda t: t.T,
    "expanded": lambda t: t[:1].expand(5, 4),
    "gapped": lambda t: t[1:, ::2],
    "offset": lambda t: t[2],
    "0-d": lambda t: t[1, 2],
    "empty": lambda t: t[:0],
}
VERSION_1 = Path(__file__).with_name("version_1.safetensors")
FIXTURE_DTYPES = ["bool", "uint8", "int32", "int64", "float16", "bfloat16", "float32", "float64"]


def one_of_everything():
    """The contents of VERSION_1, which the first release wrote. Never change either."""
    tied = tg.tensor([[1.5, -2.0], [0.25, 8.0]])
    return {
        "model": OrderedDict(embedding=tied, head=tied),
        "dtypes": [tg.tensor([0, 1, 3]).to(getattr(tg, name)) for name in FIXTURE_DTYPES],
        "parameter": nn.Parameter(tg.tensor([0.5])),
        "leaf": tg.tensor(2.0, requires_grad=True),
        "empty": tg.zeros(0, 3),
        "state": {0: {"step": 7}, (1, "a"): None, None: True, 2.5: "é"},
        "numbers": (math.inf, -math.inf, math.nan, -0.0, 0.1, 2**70),
        "numpy": [np.float32(0.1), np.bool_(True), np.array([[1, 2]], dtype=np.uint32)],
        "collections": [Counter([3, 3]), {1}, frozenset({2}), tg.Size([2, 3])],
        "named": [b"\0\xff", tg.bfloat16, tg.device("cpu"), Path("runs/a")],
    }


def test_one_of_everything():
    assert exactly(round_trip(one_of_everything())) == exactly(one_of_everything())


def test_a_version_1_file_still_opens():
    loaded = tg.load(VERSION_1)
    assert exactly(loaded) == exactly(one_of_everything())
    assert loaded["model"]["head"] is loaded["model"]["embedding"]


def test_the_same_object_gives_the_same_bytes():
    assert to_bytes(one_of_everything()) == to_bytes(one_of_everything())


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("dtype", ALL)
def test_tensors_of_any_dtype_and_layout(dtype, layout):
    tensor = layout((tg.arange(12) % 5).to(getattr(tg, dtype)).view(3, 4))
    assert exactly(round_trip(tensor)) == exactly(tensor)


@pytest.mark.parametrize("piece_bytes", [8, 24, 100, 500])
def test_the_bytes_do_not_depend_on_the_size_of_the_pieces(piece_bytes, monkeypatch):
    tg.manual_seed(0)
    images = nn.functional.conv2d(tg.randn(2, 3, 6, 7), tg.randn(4, 3, 2, 2))  # a hidden layout
    block = tg.randn(3, 5, 7)
    values = [images, block.bfloat16(), block.permute(2, 0, 1), block[:1].expand(4, 5, 7)]
    values += [block > 0, block.double().numpy()[::-1].T]
    whole = to_bytes(values)
    assert exactly(from_bytes(whole)) == exactly(values)
    monkeypatch.setattr(_writer, "PIECE_BYTES", piece_bytes)
    values[0] = nn.functional.max_pool2d(images, 1)
    assert to_bytes(values) == whole


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_every_bit_of_a_float_survives(dtype):
    # Every 16-bit pattern in every position: subnormals, and NaNs with their payloads.
    patterns = np.arange(2**16, dtype=np.uint16).repeat(4).view(np.uint8)
    tensor = tg.tensor(patterns).view(getattr(tg, dtype))
    assert np.array_equal(round_trip(tensor).view(tg.uint8).numpy(), patterns)


texts = st.text() | st.sampled_from(["__metadata__", "type", "a.b", "a", "b", '\\"[[', "\ud800"])
keys = texts | st.integers() | st.none() | st.tuples(st.integers(), texts)
tensors = st.lists(st.integers(-9, 9), max_size=3).map(tg.tensor)
trees = st.recursive(
    keys | st.floats() | st.booleans() | st.binary() | tensors,
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(keys, inner),
)


@given(trees)
def test_any_nesting(tree):
    assert exactly(round_trip(tree)) == exactly(tree)


def test_keys_that_spell_the_same_name_stay_apart():
    names = ["a.b", "a.b#", 1, "1", "__metadata__", "", "\ud800", "?"]
    value = {name: tg.tensor(i) for i, name in enumerate(names)} | {"a": {"b": tg.tensor(-1)}}
    assert exactly(round_trip(value)) == exactly(value)


def test_subclasses_come_back_as_their_base():
    point = namedtuple("Point", "x y")(1, 2)
    assert exactly(round_trip([point, defaultdict(int, a=1)])) == exactly([(1, 2), {"a": 1}])


@pytest.mark.parametrize(
    "array",
    [np.arange(6).reshape(2, 3).T, np.arange(6.0)[::-2], np.arange(3, dtype=">i2"), np.array(2.5)],
)
def test_numpy_arrays_of_any_layout(array):
    loaded = round_trip(array)
    np.testing.assert_array_equal(loaded, array.astype(array.dtype.name), strict=True)
    assert loaded.flags.writeable


def test_the_random_states_of_python_and_numpy():
    python, legacy, modern = random.Random(1), np.random.RandomState(2), np.random.default_rng(3)
    saved = round_trip([python.getstate(), legacy.get_state(), modern.bit_generator.state])
    expected = [python.random(), legacy.rand(), modern.random()]
    python.setstate(saved[0])
    legacy.set_state(saved[1])
    modern.bit_generator.state = saved[2]
    assert [python.random(), legacy.rand(), modern.random()] == expected


def test_a_result_of_operations_comes_back_as_a_leaf():
    loaded = round_trip(tg.ones(2, requires_grad=True) * 3)
    assert (loaded.tolist(), loaded.requires_grad, loaded.is_leaf) == ([3, 3], True, True)


def test_pending_values_inside_jit():
    @tg.jit
    def saved_and_loaded(x):
        y = x * 2
        loaded = round_trip([y.T, y > 2])
        y.add_(1)
        return loaded[0] + loaded[1]

    for _ in range(3):
        assert saved_and_loaded(tg.arange(4.0).view(2, 2)).tolist() == [[0, 4], [3, 7]]


def tied_model():
    model = nn.Sequential(nn.Linear(3, 3), nn.Linear(3, 3))
    model[1].weight = model[0].weight
    return model


def test_tied_weights_are_loaded_tied_and_stepped_once():
    source, model = tied_model(), tied_model()
    loaded = round_trip(source.state_dict())
    assert loaded["0.weight"] is loaded["1.weight"]
    model.load_state_dict(loaded)
    assert model[1].weight is model[0].weight

    model(tg.ones(1, 3)).sum().backward()
    expected = source[0].weight - model[0].weight.grad
    tg.optim.SGD([*model[0].parameters(), *model[1].parameters()], lr=1).step()
    assert model[1].weight.tolist() == expected.tolist()


VIEWS = LAYOUTS | {
    "reversed": lambda t: t[::-1],
    "bytes": lambda t: t.view(tg.uint8)[:, 1:],
    "diagonal": lambda t: t.diagonal(),
}


@pytest.mark.parametrize("base_first", [True, False])
@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
@pytest.mark.parametrize("dtype", [tg.uint8, tg.bfloat16, tg.float64], ids=str)
def test_a_view_follows_its_base_after_loading(dtype, view, base_first):
    for base in (tg.arange(20).to(dtype).view(5, 4)[2:], tg.arange(12).to(dtype).view(3, 4)):
        items = [("base", base), ("view", view(base)), ("copy", base.clone())]
        saved = dict(items if base_first else items[::-1])
        loaded = round_trip(saved)
        assert exactly(loaded) == exactly(saved)
        saved["base"] += 1
        loaded["base"] += 1
        assert exactly(loaded) == exactly(saved)


def test_views_that_overlap_share_memory_without_their_base():
    line = tg.arange(8.0)
    left, right, apart = round_trip((nn.Parameter(line[1:4]), line[2:6], line[6:]))
    right += 10
    assert isinstance(left, nn.Parameter) and left.requires_grad
    assert (left.tolist(), apart.tolist()) == ([1, 12, 13], [6, 7])


def test_columns_come_back_without_the_room_of_their_table():
    table = tg.arange(300.0).view(3, 100)
    for column in round_trip([table[:, 0], table[:, 1]]):
        assert column.is_contiguous()


def test_other_loaders_find_a_view_whole_under_its_name():
    base = tg.arange(6.0).view(2, 3)
    data = to_bytes({"base": base, "column": base[:, 1]})
    assert safetensors.numpy.load(data)["column"].tolist() == [1, 4]
    for where in ("cpu", lambda tensor, _: tensor):
        loaded = from_bytes(data, map_location=where)
        loaded["base"] += 1
        assert loaded["column"].tolist() == [2, 5]
    halves = from_bytes(data, map_location=lambda tensor, _: tensor.half())
    assert halves["column"].tolist() == [1, 4]


def test_a_tie_inside_a_nested_checkpoint_is_stored_once():
    big = nn.Parameter(tg.zeros(1000))
    data = to_bytes({"model": {"a": big, "b": big.detach()}})
    loaded = from_bytes(data)["model"]
    assert len(data) < 5000
    assert loaded["a"].data_ptr() == loaded["b"].data_ptr()
    assert (loaded["a"].requires_grad, loaded["b"].requires_grad) == (True, False)


def test_the_safetensors_library_opens_a_state_dict_with_all_its_names():
    state = tied_model().state_dict()
    theirs = safetensors.numpy.load(to_bytes(state))
    assert {k: v.tolist() for k, v in theirs.items()} == {k: v.tolist() for k, v in state.items()}


def test_other_loaders_find_the_format_key_and_aligned_elements(tmp_path):
    state = {name: tg.ones(3).to(getattr(tg, name)) for name in ALL}
    tg.save(state, tmp_path / "state")
    with safetensors.safe_open(tmp_path / "state", "numpy") as file:
        assert (file.metadata()["format"], set(file.keys())) == ("pt", set(state))
    data = to_bytes(state)
    origin = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:origin])
    assert all((origin + header[k]["data_offsets"][0]) % v.itemsize == 0 for k, v in state.items())


def test_a_file_of_the_safetensors_library_opens_here():
    names = ["bool", "uint8", "int8", "int16", "uint16", "uint32", "int64", "float16", "float64"]
    arrays = {name: np.array([[0, 1, -3]]).astype(name) for name in names}
    arrays["int32"] = np.zeros((0, 2), np.int32)
    loaded = from_bytes(safetensors.numpy.save(arrays, metadata={"format": "np"}))
    assert {k: v.tolist() for k, v in loaded.items()} == {k: v.tolist() for k, v in arrays.items()}
    widened = {k: v.dtype.name for k, v in loaded.items() if v.dtype.name != k}
    assert widened == {"uint16": "int32", "uint32": "int64"}


def from_a_gpu(**options):
    tree = '{"version": 1, "tree": {"type": "tensor", "name": "x", "device": "cuda:99"}}'
    entry = {"dtype": "U8", "shape": [1], "data_offsets": [0, 1]}
    header = {"__metadata__": {"tinygrad_like": tree}, "x": entry}
    return from_bytes(raw_file(header, b"\7"), **options)


@pytest.mark.parametrize(
    "where", ["cpu", tg.device("cpu"), {"cuda:99": "cpu"}, lambda tensor, device: tensor]
)
def test_map_location(where):
    loaded = from_a_gpu(map_location=where, weights_only=True)
    assert (loaded.tolist(), loaded.device) == ([7], tg.device("cpu"))


@pytest.mark.parametrize("where", [None, {}, lambda tensor, device: None])
def test_a_missing_device_suggests_map_location(where):
    with pytest.raises(RuntimeError, match="map_location"):
        from_a_gpu(map_location=where)


def circular():
    value = []
    value.append(value)
    return value


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: nn.Linear(1, 1), TypeError, r"obj\['a'\]\[0\], a Linear.*state_dict\(\)"),
        (lambda: argparse.Namespace(lr=1), TypeError, r"Namespace.*vars\(\)"),
        (lambda: print, TypeError, "no code"),
        (lambda: np.array([None]), TypeError, "dtype object"),
        (lambda: np.ma.masked_array([1], [True]), TypeError, "MaskedArray"),
        (circular, ValueError, "contains itself"),
    ],
)
def test_what_cannot_be_stored_is_named_and_the_old_file_stays(make, error, message, tmp_path):
    path = tmp_path / "checkpoint"
    tg.save("old", path)
    with pytest.raises(error, match=message):
        tg.save({"a": [make()]}, path)
    assert tg.load(path) == "old"


def test_the_deepest_nesting_that_saves_also_loads():
    value = np.float32(math.inf)
    for _ in range(64):
        value = {"k": value}
    assert exactly(round_trip(value)) == exactly(value)
    with pytest.raises(ValueError, match="64 levels"):
        to_bytes([value])
