"""Train a small GPT to write like Shakespeare, one character at a time."""

import argparse

from shakespeare import CONTEXT, train_and_report

import tinygrad_like as tg
import tinygrad_like.nn.functional as F
from tinygrad_like import nn


class Block(nn.Module):
    """Attention mixes information between positions; then an MLP works on each by itself."""

    def __init__(self, width, heads):
        super().__init__()
        self.heads = heads
        self.norm = nn.LayerNorm(width)
        self.qkv = nn.Linear(width, 3 * width)
        self.project = nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, x):
        batch, time, width = x.shape
        qkv = self.qkv(self.norm(x)).view(batch, time, 3, self.heads, -1)
        query, key, value = qkv.permute(2, 0, 3, 1, 4).unbind()  # each (batch, heads, time, -1)
        mixed = F.scaled_dot_product_attention(query, key, value, is_causal=True)
        x = x + self.project(mixed.transpose(1, 2).reshape(batch, time, width))
        return x + self.mlp(x)


class CharGPT(nn.Module):
    def __init__(self, symbols, width=128, heads=4, depth=4):
        super().__init__()
        self.characters = nn.Embedding(symbols, width)
        self.positions = nn.Embedding(CONTEXT, width)
        self.blocks = nn.Sequential(*(Block(width, heads) for _ in range(depth)))
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, symbols))
        # At the default scale of 1, the embeddings would drown what the blocks add.
        nn.init.normal_(self.characters.weight, std=0.1)
        nn.init.normal_(self.positions.weight, std=0.1)

    def forward(self, ids):
        x = self.characters(ids) + self.positions(tg.arange(ids.shape[1]))
        return self.head(self.blocks(x))


def make_optimizers(model, use_muon):
    """Muon is for the matrices inside the blocks; AdamW takes whatever is left."""
    matrices = [p for p in model.blocks.parameters() if p.dim() == 2] if use_muon else []
    others = [p for p in model.parameters() if not any(p is matrix for matrix in matrices)]
    optimizers = [tg.optim.AdamW(others, lr=3e-3, betas=(0.9, 0.99), weight_decay=0.1)]
    if use_muon:
        optimizers.append(tg.optim.Muon(matrices, lr=1e-2))
    return optimizers


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=2000)
    parser.add_argument("--muon", action="store_true", help="train the blocks' matrices with Muon")
    arguments = parser.parse_args()
    tg.manual_seed(0)

    plays = tg.datasets.TinyShakespeare()
    model = CharGPT(len(plays.vocabulary))
    optimizers = make_optimizers(model, arguments.muon)
    train_and_report(model, optimizers, plays, arguments.steps, batch_size=12)


if __name__ == "__main__":
    main()
