"""No native op goes untested."""

from collections import Counter
from pathlib import Path

from ops.table import OPS
from tinygrad_like import _C

# What is not a function from tensors to tensors with one right answer, and the file that tests it.
TESTED_ELSEWHERE = {
    "test_random_numbers.py": """rand rand_like randn randn_like randint randint_like randperm
        normal bernoulli multinomial dropout uniform_ normal_ bernoulli_ random_ exponential_""",
    "test_numpy_exchange.py": "tensor new_tensor as_tensor from_numpy numpy",
    "test_promotion.py": """bool byte char short int long half bfloat16 float double type_as
        result_type element_size is_floating_point""",
    "test_python_protocols.py": """size dim numel stride storage_offset is_contiguous item tolist
        equal allclose cpu cuda pin_memory""",
    "test_autograd_api.py": "backward requires_grad_ retain_grad register_hook data_ptr",
    "../linalg/test_linalg_small_systems.py": "solve_by_elimination solve_by_substitution",
}
ELSEWHERE = {name: file for file, names in TESTED_ELSEWHERE.items() for name in names.split()}


def test_every_op_has_a_record():
    recorded = {op.name for op in OPS}
    # The generic tests run a record's in-place form and aliases too.
    covered = recorded | {name + "_" for name in recorded} | set(ELSEWHERE)
    missing = [name for name in _C.ops() if _C.aliases().get(name, name) not in covered]
    assert not missing, f"add a record to tests/ops/table/ for: {missing}"


def test_ops_without_a_record_appear_in_the_file_named_for_them():
    folder = Path(__file__).parents[1] / "engine"
    assert [
        name for name, file in ELSEWHERE.items() if name not in (folder / file).read_text()
    ] == []


def test_record_ids_are_unique():
    assert [id for id, count in Counter(op.id for op in OPS).items() if count > 1] == []
