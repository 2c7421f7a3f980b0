"""What char_lstm.py and char_gpt.py share: training on Shakespeare, scoring and writing.

A model here maps character ids (batch, time) to scores for the next character (batch, time, 65).
"""

from tqdm import trange

import tinygrad_like as tg
import tinygrad_like.nn.functional as F
from tinygrad_like import nn

CONTEXT = 64


def windows_at(ids, starts):
    return ids[starts.unsqueeze(1) + tg.arange(CONTEXT + 1)]


@tg.jit
def next_character_loss(model, windows):
    """The loss of predicting each character of the windows from those before it."""
    scores = model(windows[:, :-1])
    return F.cross_entropy(scores.flatten(0, 1), windows[:, 1:].flatten())


def train(model, optimizers, ids, steps, batch_size):
    def warm_up_then_decay(step):
        progress = (step + 1) / (steps + 1)
        return min(progress / 0.05, 1, (1 - progress) / 0.6)

    schedules = [tg.optim.lr_scheduler.LambdaLR(each, warm_up_then_decay) for each in optimizers]

    @tg.jit
    def step(windows):
        loss = next_character_loss(model, windows)
        model.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        for optimizer, schedule in zip(optimizers, schedules, strict=True):
            optimizer.step()
            schedule.step()
        return loss

    for _ in (progress_bar := trange(steps, unit="step")):
        loss = step(windows_at(ids, tg.randint(0, len(ids) - CONTEXT, (batch_size,))))
        progress_bar.set_postfix_str(f"loss {loss:.3f}", refresh=False)


@tg.no_grad()
def evaluate(model, ids):
    """The mean loss over the whole of `ids`, cut into windows."""
    windows = windows_at(ids, tg.arange(0, len(ids) - CONTEXT, CONTEXT))
    total = sum(next_character_loss(model, some) * len(some) for some in windows.split(32))
    return total.item() / len(windows)


@tg.no_grad()
def write(model, ids, length, temperature=0.8):
    """Extend `ids` by drawing one character after another."""
    for _ in range(length):
        scores = model(ids[-CONTEXT:].unsqueeze(0))[0, -1]
        ids = tg.cat([ids, tg.multinomial((scores / temperature).softmax(-1), 1)])
    return ids


def train_and_report(model, optimizers, plays, steps, batch_size):
    """Train on the first 90% of the plays, score on the rest, and write a sample."""
    split = int(0.9 * len(plays.data))
    train(model, optimizers, plays.data[:split], steps, batch_size)
    model.eval()
    print(plays.decode(write(model, plays.encode("ROMEO:\n"), length=300)))
    print(f"\nHeld-out loss: {evaluate(model, plays.data[split:]):.3f}")
