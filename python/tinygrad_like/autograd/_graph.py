"""The graph behind a tensor, as Graphviz text."""

import functools
import shutil
import subprocess
from collections.abc import Iterable, Mapping
from typing import Any

from tinygrad_like import _C
from tinygrad_like._C import Tensor

# Graphviz reads backslashes and entities inside quotes.
_ESCAPES = {ord("\\"): "\\\\", ord('"'): '\\"', ord("&"): "&amp;", ord("\n"): "\\n"}
_ESCAPES = {code: f"\\\\x{code:02x}" for code in (*range(32), 127)} | _ESCAPES
_ESCAPES |= {code: f"\\\\u{code:04x}" for code in (0xFFFE, 0xFFFF)}  # SVG cannot hold them.
_LONGEST_NAME = 200  # Graphviz fails on very long ones.


class Graph(str):
    """Graphviz text. A notebook shows it as a picture if Graphviz's `dot` is installed."""

    def _repr_svg_(self) -> str | None:
        if not (dot := shutil.which("dot")):
            return None
        return subprocess.check_output([dot, "-Tsvg"], input=self, encoding="utf-8")

    def __repr__(self) -> str:
        return str(self)


@functools.lru_cache(1024)  # A long graph repeats a few labels.
def _label(titles: tuple[str, ...], outputs: tuple[Any, ...]) -> str:
    lines = [title[:_LONGEST_NAME] + "…" * (len(title) > _LONGEST_NAME) for title in titles]
    lines += [f"{shape} {dtype.name}" for shape, dtype in outputs]
    text = "\n".join(lines).encode(errors="backslashreplace").decode()
    return f'"{text.translate(_ESCAPES)}"'


def graph(tensor: Tensor, names: Mapping[Any, Tensor] | Iterable[tuple[Any, Tensor]] = ()) -> Graph:
    """The ops that made `tensor`, with the shapes of their results. Call it before `backward()`.

    `names` labels tensors in the graph, as in `graph(loss, model.named_parameters())`.
    """
    root = _C.edge_of(tensor)
    if root is None:
        raise RuntimeError(
            "graph: the tensor has no graph: nothing that it was computed from has "
            "requires_grad=True, or it was computed under no_grad()"
        )
    titles: dict[Any, list[str]] = {}
    for name, named in dict(names).items():
        if edge := _C.edge_of(named):
            titles.setdefault(edge[0], []).append(str(name))

    lines = ["digraph {", '  node [shape=box, style="rounded,filled", fontname=Helvetica];']
    nodes, numbers = [root[0]], {root[0]: 0}
    for number, node in enumerate(nodes):  # It grows as the inputs are found.
        if node._is_released:
            raise RuntimeError(
                "graph: backward() has freed this graph; call graph() first, "
                "or pass retain_graph=True"
            )
        inputs = [source for source, _ in node.next_functions if source is not None]
        title = titles.get(node, [])
        label = _label(
            (*title, node.name()) if inputs or not title else (*title,), (*node._outputs,)
        )
        colour = "#f5d9a8" if number == 0 else "#eeeeee" if inputs else "#bfdcf2"
        lines.append(f'  n{number} [label={label}, fillcolor="{colour}"];')
        for source in inputs:
            if source not in numbers:
                numbers[source] = len(nodes)
                nodes.append(source)
            lines.append(f"  n{numbers[source]} -> n{number};")
    return Graph("\n".join([*lines, "}\n"]))
