"""A small, fast autodiff engine with PyTorch's names: `import tinygrad_like as tg`."""

import builtins
import importlib
import typing
from math import e as e
from math import inf as inf
from math import nan as nan
from math import pi as pi

from tinygrad_like import _C as _C
from tinygrad_like import _tensor
from tinygrad_like._C import *
from tinygrad_like._C import DTypeError as DTypeError
from tinygrad_like._C import Generator as Generator
from tinygrad_like._C import ShapeError as ShapeError
from tinygrad_like._C import Size as Size
from tinygrad_like._C import Tensor as Tensor
from tinygrad_like._C import bfloat16 as bfloat16
from tinygrad_like._C import bool as bool
from tinygrad_like._C import default_generator as default_generator
from tinygrad_like._C import device as device
from tinygrad_like._C import dtype as dtype
from tinygrad_like._C import float16 as float16
from tinygrad_like._C import float32 as float32
from tinygrad_like._C import float64 as float64
from tinygrad_like._C import get_default_dtype as get_default_dtype
from tinygrad_like._C import get_num_threads as get_num_threads
from tinygrad_like._C import int8 as int8
from tinygrad_like._C import int16 as int16
from tinygrad_like._C import int32 as int32
from tinygrad_like._C import int64 as int64
from tinygrad_like._C import is_anomaly_enabled as is_anomaly_enabled
from tinygrad_like._C import is_grad_enabled as is_grad_enabled
from tinygrad_like._C import promote_types as promote_types
from tinygrad_like._C import set_default_dtype as set_default_dtype
from tinygrad_like._C import set_num_threads as set_num_threads
from tinygrad_like._C import uint8 as uint8
from tinygrad_like._tensor._dlpack import from_dlpack as from_dlpack
from tinygrad_like._tensor._histogram import histogram as histogram
from tinygrad_like._tensor._legacy import BFloat16Tensor as BFloat16Tensor
from tinygrad_like._tensor._legacy import BoolTensor as BoolTensor
from tinygrad_like._tensor._legacy import ByteTensor as ByteTensor
from tinygrad_like._tensor._legacy import CharTensor as CharTensor
from tinygrad_like._tensor._legacy import DoubleTensor as DoubleTensor
from tinygrad_like._tensor._legacy import FloatTensor as FloatTensor
from tinygrad_like._tensor._legacy import HalfTensor as HalfTensor
from tinygrad_like._tensor._legacy import IntTensor as IntTensor
from tinygrad_like._tensor._legacy import LongTensor as LongTensor
from tinygrad_like._tensor._legacy import ShortTensor as ShortTensor
from tinygrad_like._tensor._limits import finfo as finfo
from tinygrad_like._tensor._limits import iinfo as iinfo
from tinygrad_like._tensor._printing import (
    set_printoptions as set_printoptions,
)
from tinygrad_like.autograd import enable_grad as enable_grad
from tinygrad_like.autograd import inference_mode as inference_mode
from tinygrad_like.autograd import no_grad as no_grad
from tinygrad_like.autograd import set_grad_enabled as set_grad_enabled
from tinygrad_like.random import get_rng_state as get_rng_state
from tinygrad_like.random import initial_seed as initial_seed
from tinygrad_like.random import manual_seed as manual_seed
from tinygrad_like.random import seed as seed
from tinygrad_like.random import set_rng_state as set_rng_state

# isort: split
from tinygrad_like import accelerator as accelerator
from tinygrad_like import amp as amp
from tinygrad_like import autograd as autograd
from tinygrad_like import backends as backends
from tinygrad_like import cuda as cuda
from tinygrad_like import nn as nn
from tinygrad_like import optim as optim
from tinygrad_like import random as random
from tinygrad_like import xpu as xpu
from tinygrad_like._jit import jit as jit
from tinygrad_like.amp import GradScaler as GradScaler
from tinygrad_like.amp import autocast as autocast
from tinygrad_like.amp import get_autocast_dtype as get_autocast_dtype
from tinygrad_like.amp import is_autocast_enabled as is_autocast_enabled
from tinygrad_like.autograd._profile import profile as profile
from tinygrad_like.backends._precision import (
    get_float32_matmul_precision as get_float32_matmul_precision,
)
from tinygrad_like.backends._precision import (
    set_float32_matmul_precision as set_float32_matmul_precision,
)

# These need NumPy or an extra, or are seldom used, so they load on first use.
if typing.TYPE_CHECKING:
    from tinygrad_like import datasets as datasets
    from tinygrad_like import distributed as distributed
    from tinygrad_like import distributions as distributions
    from tinygrad_like import explain as explain
    from tinygrad_like import func as func
    from tinygrad_like import learn as learn
    from tinygrad_like import linalg as linalg
    from tinygrad_like import onnx as onnx
    from tinygrad_like import plot as plot
    from tinygrad_like import serialization as serialization
    from tinygrad_like import transforms as transforms
    from tinygrad_like import utils as utils
    from tinygrad_like.autograd._graph import graph as graph
    from tinygrad_like.func import vmap as vmap
    from tinygrad_like.linalg import cholesky_inverse as cholesky_inverse
    from tinygrad_like.linalg import cholesky_solve as cholesky_solve
    from tinygrad_like.linalg import det as det
    from tinygrad_like.linalg import inv
    from tinygrad_like.linalg import logdet as logdet
    from tinygrad_like.linalg import matrix_power as matrix_power
    from tinygrad_like.linalg import slogdet as slogdet
    from tinygrad_like.serialization import load as load
    from tinygrad_like.serialization import save as save

    inverse = inv
else:
    _LAZY_MODULES = (
        "datasets",
        "distributed",
        "distributions",
        "explain",
        "func",
        "learn",
        "linalg",
        "onnx",
        "plot",
        "serialization",
        "transforms",
        "utils",
    )
    _LAZY_FUNCTIONS = {
        "cholesky_inverse": "linalg.cholesky_inverse",
        "cholesky_solve": "linalg.cholesky_solve",
        "det": "linalg.det",
        "graph": "autograd._graph.graph",
        "inverse": "linalg.inv",
        "load": "serialization.load",
        "logdet": "linalg.logdet",
        "matrix_power": "linalg.matrix_power",
        "save": "serialization.save",
        "slogdet": "linalg.slogdet",
        "vmap": "func.vmap",
    }

    def __getattr__(name: str) -> object:
        if name in _LAZY_MODULES:
            return importlib.import_module(f"{__name__}.{name}")
        if name in _LAZY_FUNCTIONS:
            module, _, function = _LAZY_FUNCTIONS[name].rpartition(".")
            return getattr(importlib.import_module(f"{__name__}.{module}"), function)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


__version__ = "0.1.0"

half, float, double, short, int, long = float16, float32, float64, int16, int32, int64
newaxis = None
compile = jit

_tensor.install()


def is_tensor(obj: object) -> builtins.bool:
    """Whether this is a tensor."""
    return isinstance(obj, Tensor)
