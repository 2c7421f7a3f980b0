"""tinygrad_like and PyTorch: one training loop, with the framework as a parameter."""

import importlib
from typing import Any

import numpy as np

from benchmarks.contestants import torch_style_models as models
from benchmarks.jobs import Job, Step, add_job, matmul_job, training_job
from benchmarks.workloads import (
    ADAM_RATE,
    CNN,
    LSTM,
    MLP,
    SGD_RATE,
    Add,
    Matmul,
    Model,
    Workload,
)


class TinygradLike:
    """The ordinary public API, with no hints."""

    package = "tinygrad_like"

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
            case MLP(scratch=True):
                step = self.bare_step(workload)
            case _:
                step = self.module_step(workload)
        batches = [(self.tensor(x), self.tensor(y)) for x, y in workload.batches()]
        return training_job(step, batches)

    def module_step(self, workload: Model) -> Step:
        model = self.model(workload)
        with self.framework.no_grad():
            for parameter, weight in zip(model.parameters(), workload.weights(), strict=True):
                parameter.copy_(self.tensor(weight))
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
        def step(x: Any, y: Any) -> Any:
            optimizer.zero_grad()
            loss = criterion(model(x), y)
            loss.backward()
            optimizer.step()
            return loss

        return step

    def tensor(self, array: np.ndarray) -> Any:
        return self.framework.tensor(array)

    def model(self, workload: Model) -> Any:
        return models.build(self.framework, workload)

    def optimizer(self, kind: type, model: Any, rate: float) -> Any:
        return kind(model.parameters(), lr=rate)

    def compile(self, compute_loss: Step) -> Step:
        return compute_loss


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
        # The compiler leaves nn.LSTM to its library kernel; all else must be one graph.
        whole = workload.scratch or not isinstance(workload, LSTM)
        compute_loss = self.compile(lambda x, y: criterion(model(x), y), whole)

        def step(x: Any, y: Any) -> Any:
            optimizer.zero_grad()
            loss = compute_loss(x, y)
            loss.backward()
            optimizer.step()
            return loss

        return step

    def compile(self, compute_loss: Step, whole: bool = True) -> Step:
        return self.framework.compile(compute_loss, dynamic=False, fullgraph=whole)
