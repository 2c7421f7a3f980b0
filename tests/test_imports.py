"""The package's parts import one another in one direction only, and pickles find what moved."""

import ast
import subprocess
import sys
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "python" / "tinygrad_like"
# A part may import only from the lines above its own. `__init__` is `import tinygrad_like as tg`.
LAYERS = [
    "_C",
    "_types",
    "_common",
    "_tensor random backends xpu",
    "autograd _tabular",
    "linalg optim distributed",
    "nn amp distributions",
    "_jit func cuda serialization utils explain",
    "accelerator datasets transforms onnx learn plot",
    "__init__",
    "_demos playground",
    "__main__",
]
LAYER = {part: number for number, line in enumerate(LAYERS) for part in line.split()}
FILES = {
    path: path.relative_to(PACKAGE).parts[0].removesuffix(".py") for path in PACKAGE.rglob("*.py")
}


def imported_parts(path):
    """Imports inside functions and for type checkers count too."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), f"{path} has a relative import"
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                package, part, *_ = f"{prefix}{alias.name}.".split(".")
                if package == "tinygrad_like":
                    yield part if part in LAYER else "__init__"


def test_every_part_has_its_place():
    assert {"_C", *FILES.values()} == set(LAYER)


def test_imports_point_one_way():
    assert [
        (path.relative_to(PACKAGE).as_posix(), other)
        for path, part in FILES.items()
        for other in imported_parts(path)
        if other != part and LAYER[other] >= LAYER[part]
    ] == []


def test_private_modules_stand_at_the_root_only_if_pickles_name_them():
    assert {path.stem for path in PACKAGE.glob("_[!_]*.py")} == {"_jit", "_types"}


def test_names_in_released_pickles_are_found():
    """In a fresh process and in this order, since an estimator's class comes before its state."""
    names = [
        "_tensor _rebuild",
        "_types ValuesAndIndices",
        "_jit jit",
        "explain.novelty NoveltyDetector",
        "_scaling Scaling",
        "_neighbors Index",
    ]
    pickles = [f"ctinygrad_like.{name}\n.".replace(" ", "\n").encode() for name in names]
    script = f"import pickle; print(*[pickle.loads(p).__name__ for p in {pickles}])"
    found = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert found.split() == [name.split()[1] for name in names]
