"""The safetensors file: named arrays of bytes, and a JSON tree in its metadata.

The safetensors library builds a whole file in memory, and ends the process if that runs out. So
the header is written and checked here.
"""

import math
import re
import reprlib
from typing import Any, NamedTuple

import numpy as np

from tinygrad_like._C import Tensor

VERSION = 1
METADATA_KEY = "tinygrad_like"
MAX_DEPTH = 64  # of saved containers
MAX_JSON_DEPTH = 3 * MAX_DEPTH + 8  # a dict takes three levels of JSON
MAX_HEADER_BYTES = 100_000_000  # safetensors' own limit
MAX_DIMS = 64  # NumPy's
MAX_ELEMENTS = 2**59  # a tensor's, in which an empty axis counts as 1
SIZE_BYTES = 8  # The file starts with the header's size.

# safetensors' name of each element type that can be read, and ours
DTYPE_NAMES = {
    "BOOL": "bool",
    "U8": "uint8",
    "I8": "int8",
    "U16": "uint16",
    "I16": "int16",
    "U32": "uint32",
    "I32": "int32",
    "U64": "uint64",
    "I64": "int64",
    "F16": "float16",
    "BF16": "bfloat16",
    "F32": "float32",
    "F64": "float64",
}
_CODES = {name: code for code, name in DTYPE_NAMES.items()}
_ITEM_SIZES = {code: 1 if code == "BOOL" else int(code.lstrip("BFIU")) // 8 for code in DTYPE_NAMES}

Array = Tensor | np.ndarray[Any, Any]


class Entry(NamedTuple):
    """An array of the file. Its bytes are counted from the end of the header."""

    begin: int
    end: int
    dtype: str  # our name
    shape: list[int]


class FormatError(ValueError, RuntimeError):
    """The file is not a checkpoint, is damaged, or needs a newer release."""


def lay_out(arrays: dict[str, Array], tree: Any) -> tuple[bytes, dict[str, Array]]:
    """The start of a checkpoint, and its arrays in the order in which their bytes follow."""
    text = _to_json({"version": VERSION, "tree": tree})
    header: dict[str, Any] = {"__metadata__": {"format": "pt", METADATA_KEY: text}}
    # With the widest elements first, all are aligned, as readers that map the file need.
    arrays = dict(sorted(arrays.items(), key=lambda item: -item[1].itemsize))
    end = 0
    for name, array in arrays.items():
        begin, end = end, end + array.nbytes
        code = _CODES[array.dtype.name]
        header[name] = {"dtype": code, "shape": array.shape, "data_offsets": (begin, end)}
    data = _to_json(header).encode()
    size = len(data) + -len(data) % SIZE_BYTES
    if size > MAX_HEADER_BYTES:
        raise ValueError(
            f"save: the header would take {size:,} bytes, and safetensors allows "
            f"{MAX_HEADER_BYTES:,}; store long lists of numbers, and bytes, as tensors"
        )
    return size.to_bytes(SIZE_BYTES, "little") + data.ljust(size), arrays


def header_size(start: bytes) -> int:
    """How many bytes of header follow these first ones of a file."""
    size = int.from_bytes(start, "little")
    if len(start) == SIZE_BYTES and size <= MAX_HEADER_BYTES:
        return size
    if not start:
        raise FormatError("it is empty, or the file object is at its end; call seek(0) first")
    # A header's size can look like a pickle's first bytes, but its upper half is always zero.
    if start.startswith(b"PK\3\4") or (
        start[0] == 0x80 and (any(start[4:]) or start[2:3] == b"\x95")
    ):
        raise FormatError(
            "it is a pickle or a zip archive, as torch.save writes. Loading one can run any code, "
            "so it is refused; convert it with safetensors.torch.save_file"
        )
    raise damaged("it does not start with the size of a header")


def parse_header(data: bytes) -> tuple[dict[str, Entry], Any]:
    """The entries in the order of their bytes, and the tree. Another program's gets a flat tree."""
    try:
        header = _parse_json(data.decode())
    except ValueError as error:
        raise damaged(str(error)) from None
    if not isinstance(header, dict):
        raise damaged("its header is not a JSON object")
    metadata = header.pop("__metadata__", None) or {}
    if not isinstance(metadata, dict) or not all(isinstance(v, str) for v in metadata.values()):
        raise damaged("its metadata holds more than text")
    tree = _tree(metadata, list(header))
    unordered = [(_entry(name, fields), name) for name, fields in header.items()]
    entries, end = {}, 0
    for entry, name in sorted(unordered):
        if entry.begin != end:
            raise damaged(f"the bytes of {reprlib.repr(name)} overlap others or follow a gap")
        entries[name], end = entry, entry.end
    return entries, tree


def damaged(reason: str) -> FormatError:
    return FormatError(f"it is truncated, damaged or not a safetensors file ({reason})")


def _entry(name: str, fields: Any) -> Entry:
    match fields:
        case {"dtype": str(code)} if code not in DTYPE_NAMES:
            raise FormatError(f"{reprlib.repr(name)} has the unsupported dtype {code[:20]}")
        case {"dtype": str(code), "shape": list(shape), "data_offsets": [begin, end]} if (
            len(shape) <= MAX_DIMS
            and all(type(n) is int and 0 <= n < 2**63 for n in (begin, end, *shape))
            and math.prod(filter(None, shape)) < MAX_ELEMENTS
            and math.prod(shape) * _ITEM_SIZES[code] == end - begin
        ):
            return Entry(begin, end, DTYPE_NAMES[code], shape)
    raise damaged(f"{reprlib.repr(name)} lacks a dtype, a shape and offsets that agree")


def _tree(metadata: dict[str, str], names: list[str]) -> Any:
    if METADATA_KEY not in metadata:
        items = [[name, {"type": "tensor", "name": name}] for name in names]
        return {"type": "dict", "items": items}
    match _parse_json(metadata[METADATA_KEY]):
        case {"version": int(version)} if version > VERSION:
            raise FormatError(
                f"it has format version {version}, and this release reads up to version "
                f"{VERSION}; upgrade tinygrad_like"
            )
        case {"version": 1, "tree": tree}:
            return tree
    raise FormatError("its metadata lacks a valid format version or the tree")


def _to_json(value: Any) -> str:
    import json

    return json.dumps(value, separators=(",", ":"), allow_nan=False)


def _parse_json(text: str) -> Any:
    import json

    # The parser recurses, and under a raised recursion limit it could overflow the stack.
    outside_strings = text.replace("\\\\", "").replace('\\"', "").split('"')[::2]
    depth = 0
    for bracket in re.finditer(r"([\[{])|[\]}]", "".join(outside_strings)):
        depth += 1 if bracket[1] else -1
        if depth > MAX_JSON_DEPTH:
            raise FormatError("its metadata is nested too deeply")
        if depth == 0:  # the parser stops here too
            break
    try:
        return json.loads(text)
    except ValueError as error:
        raise FormatError(f"its metadata is not valid JSON ({error})") from None
