"""Train an LSTM to write like Shakespeare, one character at a time."""

import argparse

from shakespeare import train_and_report

import tinygrad_like as tg
from tinygrad_like import nn


class CharLSTM(nn.Module):
    def __init__(self, symbols, embedding_size=64, hidden_size=128):
        super().__init__()
        self.embedding = nn.Embedding(symbols, embedding_size)
        self.lstm = nn.LSTM(embedding_size, hidden_size, batch_first=True)
        self.head = nn.Linear(hidden_size, symbols)

    def forward(self, ids):
        states, _ = self.lstm(self.embedding(ids))
        return self.head(states)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=2000)
    steps = parser.parse_args().steps
    tg.manual_seed(0)

    plays = tg.datasets.TinyShakespeare()
    model = CharLSTM(len(plays.vocabulary))
    optimizer = tg.optim.AdamW(model.parameters(), lr=1e-2, weight_decay=0.1)
    train_and_report(model, [optimizer], plays, steps, batch_size=32)


if __name__ == "__main__":
    main()
