"""tinygrad_like and PyTorch: one training loop, with the framework as a parameter."""

import importlib
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.contestants import torch_style_models as models
from benchmarks.jobs import Job, Step, add_job, inference_job, matmul_job, training_job
from benchmarks.workloads import (
    ADAM_RATE,
    CNN,
    LSTM,
    MLP,
    SGD_RATE,
    Add,
    ChangingShapes,
    Inference,
    Matmul,
    Model,
    Source,
    Workload,
)

Function = Callable[..., Any]


def is_one_graph(workload: Model) -> bool:
    """`torch.compile` leaves nn.LSTM to its library kernel; all else must compile whole."""
    return workload.scratch or not isinstance(workload, LSTM)


def step_around(compute_loss: Step, optimizer: Any) -> Step:
    def step(x: Any, y: Any) -> Any:
        optimizer.zero_grad()
        loss = compute_loss(x, y)
        loss.backward()
        optimizer.step()
        return loss

    return step


class TinygradLike:
    """The ordinary public API, with no hints."""

    package, device = "tinygrad_like", "cpu"

    def __init__(self, threads: int) -> None:
        self.framework = importlib.import_module(self.package)
        self.framework.set_num_threads(threads)

    def describe(self) -> str:
        isa = self.framework.backends.cpu.get_cpu_capability()
        return f"{self.package} {self.framework.__version__} ({isa})"

    def job(self, workload: Workload) -> Job:
        match workload:
            case Add():
                return add_job(workload, lambda array: self.tensor(array).requires_grad_())
            case Matmul():
                return matmul_job(workload, self.tensor)
            case Inference():
                return self.inference_job(workload.model)
            case ChangingShapes():
                return self.changing_shapes_job(workload)
            case MLP(scratch=True):
                step = self.bare_step(workload)
            case _:
                step = self.module_step(workload)
        batches = [(self.tensor(x), self.tensor(y)) for x, y in workload.batches()]
        return training_job(self.jit(step), batches)

    def inference_job(self, workload: Model) -> Job:
        predict = self.jit(self.compile(self.loaded_model(workload).eval(), is_one_graph(workload)))
        job = inference_job(predict, [self.tensor(x) for x, _ in workload.batches()])
        return self.framework.inference_mode()(job)

    def changing_shapes_job(self, workload: ChangingShapes) -> Job:
        source, most = Source(0), workload.sizes[-1]
        arrays = source.layer(workload.hidden, most) + source.layer(10, workload.hidden)
        w1, b1, w2, b2 = parameters = [self.tensor(array).requires_grad_() for array in arrays]
        x, y = self.tensor(source.normal(most, most)), self.tensor(source.labels(10, most))
        F = self.framework.nn.functional

        def step(x: Any, y: Any) -> Any:
            for parameter in parameters:
                parameter.grad = None
            hidden = F.linear(x, w1[:, : x.shape[1]], b1).relu()
            loss = F.cross_entropy(F.linear(hidden, w2, b2), y)
            loss.backward()
            return loss

        batches = [(x[:rows, :columns], y[:rows]) for rows, columns in workload.shapes()]
        return training_job(self.jit(step), batches)

    def loaded_model(self, workload: Model) -> Any:
        model = self.model(workload)
        with self.framework.no_grad():
            for parameter, weight in zip(model.parameters(), workload.weights(), strict=True):
                parameter.copy_(self.tensor(weight))
        return model

    def module_step(self, workload: Model) -> Step:
        model = self.loaded_model(workload)
        if workload.adam:
            optimizer = self.optimizer(self.framework.optim.Adam, model, ADAM_RATE)
        else:
            optimizer = self.optimizer(self.framework.optim.SGD, model, SGD_RATE)
        return self.step(workload, model, models.criterion(self.framework, workload), optimizer)

    def bare_step(self, workload: MLP) -> Step:
        parameters = [self.tensor(w.T.copy()).requires_grad_() for w in workload.weights()]
        compute_loss = self.compile(models.bare_mlp_loss(self.framework, workload, parameters))

        def step(x: Any, y: Any) -> Any:
            for parameter in parameters:
                parameter.grad = None
            loss = compute_loss(x, y)
            loss.backward()
            for parameter in parameters:
                parameter.data -= SGD_RATE * parameter.grad
            return loss

        return step

    def step(self, workload: Model, model: Any, criterion: Step, optimizer: Any) -> Step:
        """Not through `step_around`, whose extra call would show in the smallest models."""

        def step(x: Any, y: Any) -> Any:
            optimizer.zero_grad()
            loss = criterion(model(x), y)
            loss.backward()
            optimizer.step()
            return loss

        return step

    def tensor(self, array: np.ndarray) -> Any:
        return self.framework.tensor(array, device=self.device)

    def model(self, workload: Model) -> Any:
        return models.build(self.framework, workload, self.device)

    def optimizer(self, kind: type, model: Any, rate: float) -> Any:
        return kind(model.parameters(), lr=rate)

    def compile(self, function: Function, whole: bool = True) -> Function:
        """Wraps the forward pass, which is as much as `torch.compile` gains on."""
        return function

    def jit(self, function: Function) -> Function:
        """Wraps the whole step."""
        return function


class JittedTinygradLike(TinygradLike):
    """The same code, with the whole step under `tg.jit`."""

    def jit(self, function: Function) -> Function:
        self.jitted = self.framework.jit(function)
        return self.jitted


class PyTorch(TinygradLike):
    """The same code with PyTorch's hints: fused optimizers and channels-last convolutions."""

    package = "torch"

    def __init__(self, threads: int) -> None:
        super().__init__(threads)
        # As tinygrad_like and JAX do: Adam's moments decay into slow subnormal numbers.
        self.framework.set_flush_denormal(True)

    def tensor(self, array: np.ndarray) -> Any:
        tensor = super().tensor(array)
        return tensor.to(memory_format=self.framework.channels_last) if array.ndim == 4 else tensor

    def model(self, workload: Model) -> Any:
        model = super().model(workload)
        if isinstance(workload, CNN):
            model.to(memory_format=self.framework.channels_last)
        return model

    def optimizer(self, kind: type, model: Any, rate: float) -> Any:
        return kind(model.parameters(), lr=rate, fused=True)


class CompiledPyTorch(PyTorch):
    """The model and its loss, forward and backward, under `torch.compile`."""

    def job(self, workload: Workload) -> Job:
        # Models share code; past a few recompilations of it PyTorch falls back to eager.
        self.framework.compiler.reset()
        return super().job(workload)

    def step(self, workload: Model, model: Any, criterion: Step, optimizer: Any) -> Step:
        compute_loss = self.compile(lambda x, y: criterion(model(x), y), is_one_graph(workload))
        return step_around(compute_loss, optimizer)

    def compile(self, function: Function, whole: bool = True) -> Function:
        return self.framework.compile(function, dynamic=False, fullgraph=whole)
