"""The training loop and the report that the demos share."""

import time

from tqdm import tqdm

import tinygrad_like as tg
from tinygrad_like import nn
from tinygrad_like.utils.data import DataLoader, TensorDataset


def train(
    model: nn.Module,
    loss_fn: nn.Module,
    dataset: TensorDataset,
    *,
    epochs: int,
    batch_size: int,
    peak_lr: float,
) -> None:
    """Fit the model with AdamW under a one-cycle schedule, and say how long that took."""
    batches: DataLoader[tg.Tensor] = DataLoader(dataset, batch_size, shuffle=True)
    steps = epochs * len(batches)
    optimizer = tg.optim.AdamW(model.parameters())
    schedule = tg.optim.lr_scheduler.OneCycleLR(optimizer, peak_lr, total_steps=steps)

    @tg.jit
    def step(inputs: tg.Tensor, labels: tg.Tensor) -> tg.Tensor:
        optimizer.zero_grad()
        loss: tg.Tensor = loss_fn(model(inputs), labels)
        loss.backward()
        optimizer.step()
        schedule.step()
        return loss

    start = time.perf_counter()
    with tqdm(total=steps, desc="Training", unit="step") as progress:
        for _ in range(epochs):
            for inputs, labels in batches:
                loss = step(inputs, labels)
                progress.set_postfix_str(f"loss {loss.item():.4f}", refresh=False)
                progress.update()
    threads = tg.get_num_threads()
    print(
        f"Trained for {steps:,} steps in {time.perf_counter() - start:.2f} s "
        f"({tg.backends.cpu.get_cpu_capability()}, {threads} thread{'s' * (threads > 1)})"
    )


@tg.jit
def predict(model: nn.Module, inputs: tg.Tensor) -> tg.Tensor:
    """The likeliest class of each input."""
    model.eval()
    with tg.no_grad():
        scores: tg.Tensor = model(inputs)
    return scores.argmax(dim=-1)


def accuracy(model: nn.Module, inputs: tg.Tensor, labels: tg.Tensor) -> float:
    """The share of inputs that get the right class."""
    return float((predict(model, inputs) == labels).float().mean())
