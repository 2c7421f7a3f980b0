"""Rewrites the generated parts of _C.pyi from the built module. `make stubs` runs it."""

import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tinygrad_like import _C

STUB = Path(__file__).parent.parent / "python" / "tinygrad_like" / "_C.pyi"
# The module or Tensor has members with these names, so the stub calls the types _bool and so on.
SHADOWED = re.compile(r"\b(bool|int|float|dtype|device)\b")


def definition(name: str, function: Any, is_method: bool) -> str:
    parameters, result, _ = function._declared
    words = []
    for parameter, annotation, default in parameters:
        annotation = SHADOWED.sub(r"_\1", annotation)
        words.append(f"{parameter}: {annotation}" if annotation else parameter)
        if default:
            words[-1] += f" = {default}"
    if is_method:
        words[0] = "self"
    result = SHADOWED.sub(r"_\1", result)
    return f'def {name}({", ".join(words)}) -> {result}:\n    """{function.__doc__}"""\n'


def definitions(owner: Any, is_method: bool) -> Iterator[str]:
    for name, value in sorted(vars(owner).items()):
        if hasattr(value, "_declared"):
            text = definition(name, value, is_method)
            yield textwrap.indent(text, "    " * is_method)


def updated_stub() -> str:
    """The stub, with each `# begin` ... `# end` block written anew."""
    blocks = {
        "Tensor": definitions(_C.Tensor, True),
        "Expr": definitions(_C.Expr, True),
        "functions": [f"__all__ = {sorted(_C.__all__)}\n", *definitions(_C, False)],
    }
    text = STUB.read_text()
    for name, lines in blocks.items():
        body = "".join(lines)
        if name == "Expr":
            body = body.replace(": Tensor", ": Expr").replace("-> Tensor", "-> Expr")
        head, begin, rest = text.partition(f"# begin generated {name}\n")
        end = re.search(r"^ *# end generated", rest, re.MULTILINE)
        assert end, f"the block {name} is not closed"
        text = head + begin + body + rest[end.start() :]
    return text


if __name__ == "__main__":
    STUB.write_text(updated_stub())
