"""From a merged trace to an ONNX model."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import onnx
from onnx import helper, numpy_helper

from tinygrad_like.onnx._errors import UnwritableError, refusal
from tinygrad_like.onnx._graph import ELEMENT_TYPES, Graph, Node, Value
from tinygrad_like.onnx._layers import Kernels
from tinygrad_like.onnx._memory import Memory
from tinygrad_like.onnx._places import Place
from tinygrad_like.onnx._sizes import Varying
from tinygrad_like.onnx._tracing import Instruction, Trace

Labels = Mapping[str, Mapping[int, str]]
_LARGEST_FILE = 2**31 - 1  # Protobuf's limit.
_LOOK_AHEAD = 32  # A resize works out its positions some instructions before it reads its input.


@contextmanager
def _at(line: str) -> Iterator[None]:
    try:
        yield
    except UnwritableError as error:
        raise refusal(str(error), line) from None


def _translate(instruction: Instruction, memory: Memory) -> None:
    name = instruction.kernel
    if all(place is None or place.numel == 0 for place in instruction.outputs):
        return
    kernel = getattr(Kernels(memory), name, None)
    if kernel is None:
        op = name.removesuffix("_backward")
        raise UnwritableError(f"ONNX has no op for {'' if op == name else 'the gradient of '}{op}")
    values = kernel(instruction.inputs, instruction.outputs, **instruction.attributes)
    # Further outputs are notes for the kernel of a gradient, which is refused in its turn.
    for place, value in zip(instruction.outputs, values, strict=False):
        if place:
            memory.write(place, value)


def _needed(graph: Graph, outputs: Sequence[Value]) -> tuple[list[Node], list[Value]]:
    """The nodes and the constants that lead to the outputs."""
    used = dict.fromkeys(outputs)
    nodes = []
    for node in reversed(graph.nodes):
        if any(value in used for value in node.outputs):
            used |= dict.fromkeys(value for value in node.inputs if value)
            nodes.append(node)
    return nodes[::-1], [value for value in reversed(used) if value.array is not None]


def _declare(places: Mapping[str, Place], labels: Labels) -> Iterator[onnx.ValueInfoProto]:
    known: dict[Varying, str] = {}
    for name, place in places.items():
        dims: list[int | str] = []
        for axis, size in enumerate(place.shape):
            label = labels.get(name, {}).get(axis)
            if isinstance(size, Varying):
                known.setdefault(size, label or f"{name}_{axis}")
            dims.append(label or (known[size] if isinstance(size, Varying) else size))
        yield helper.make_tensor_value_info(name, ELEMENT_TYPES[place.dtype], dims)


def to_model(
    trace: Trace, input_names: list[str], output_names: list[str], labels: Labels, opset: int
) -> onnx.ModelProto:
    graph = Graph()
    memory = Memory(graph, trace)
    for name, place in zip(input_names, trace.inputs, strict=True):
        memory.write(place, graph.add_input(name, place.dtype, place.shape))
    for index, instruction in enumerate(trace.instructions):
        coming = Trace(instructions=trace.instructions[index : index + _LOOK_AHEAD])
        graph.coming = [size for place in coming.places() for size in place.shape]
        with _at(instruction.line):
            _translate(instruction, memory)
    outputs = []
    for name, place in zip(output_names, trace.outputs, strict=True):
        graph.coming = place.shape
        with _at(f"in the output {name!r}"):
            value = memory.read(place)
        # An output may be an input, a parameter or another output, and still needs its own name.
        outputs.append(graph.op("Identity", value) if value.name or not value.node else value)
        while outputs[-1].name:
            outputs[-1] = graph.op("Identity", outputs[-1])
        outputs[-1].name = name

    nodes, constants = _needed(graph, outputs)
    arrays = {value: value.array for value in constants if value.array is not None}
    if sum(array.nbytes for array in arrays.values()) > _LARGEST_FILE:
        raise refusal("the weights take more than the 2 GiB that one ONNX file can hold")
    taken = {*input_names, *output_names, *trace.named}
    for number, value in enumerate(constants + [y for node in nodes for y in node.outputs]):
        if not value.name:
            value.name = f"{value.node.op.lower() if value.node else 'constant'}_{number}"
            while value.name in taken:
                value.name += "_"

    places = dict(zip(input_names + output_names, trace.inputs + trace.outputs, strict=True))
    declared = list(_declare(places, labels))
    proto = helper.make_graph(
        [
            helper.make_node(
                node.op,
                [x.name if x else "" for x in node.inputs],
                [y.name for y in node.outputs],
                **node.attributes,
            )
            for node in nodes
        ],
        "model",
        declared[: len(input_names)],
        declared[len(input_names) :],
        [numpy_helper.from_array(array, value.name) for value, array in arrays.items()],
    )
    return helper.make_model_gen_version(
        proto, opset_imports=[helper.make_opsetid("", opset)], producer_name="tinygrad_like"
    )
