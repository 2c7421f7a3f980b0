"""Continue a text with a pretrained GPT-2. Needs: pip install huggingface_hub tokenizers"""

import argparse
import json
import re
from pathlib import Path

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import tinygrad_like as tg
import tinygrad_like.nn.functional as F
from tinygrad_like import nn

MODEL = "distilbert/distilgpt2"


class Attention(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.heads = heads
        self.c_attn = nn.Linear(width, 3 * width)
        self.c_proj = nn.Linear(width, width)

    def forward(self, x, cache):
        qkv = self.c_attn(x).view(*x.shape[:2], 3, self.heads, -1)
        query, key, value = qkv.permute(2, 0, 3, 1, 4).unbind()  # each (batch, heads, time, -1)
        visible = None
        if cache:
            key = tg.cat([cache["key"], key], dim=2)
            value = tg.cat([cache["value"], value], dim=2)
            # New tokens see all the cached ones, and of each other only the earlier.
            new, total = query.shape[2], key.shape[2]
            visible = tg.ones(new, total, dtype=tg.bool).tril(total - new)
        cache.update(key=key, value=value)
        mixed = F.scaled_dot_product_attention(
            query, key, value, attn_mask=visible, is_causal=visible is None
        )
        return self.c_proj(mixed.transpose(1, 2).reshape(x.shape))


class Block(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.ln_1 = nn.LayerNorm(width)
        self.attn = Attention(width, heads)
        self.ln_2 = nn.LayerNorm(width)
        self.mlp = nn.ModuleDict(
            {"c_fc": nn.Linear(width, 4 * width), "c_proj": nn.Linear(4 * width, width)}
        )

    def forward(self, x, cache):
        x = x + self.attn(self.ln_1(x), cache)
        return x + self.mlp.c_proj(F.gelu(self.mlp.c_fc(self.ln_2(x)), approximate="tanh"))


class GPT2(nn.Module):
    """GPT-2 without dropout. The layers have the names that the published checkpoints use."""

    def __init__(self, config):
        super().__init__()
        width = config["n_embd"]
        self.wte = nn.Embedding(config["vocab_size"], width)
        self.wpe = nn.Embedding(config["n_positions"], width)
        self.h = nn.ModuleList(Block(width, config["n_head"]) for _ in range(config["n_layer"]))
        self.ln_f = nn.LayerNorm(width)

    def new_cache(self):
        """Where each block keeps the keys and values of the tokens that it has seen."""
        return [{} for _ in self.h]

    def forward(self, ids, cache=None, last_only=False):
        """Scores for the token after each of `ids`, which follow the tokens in `cache`."""
        cache = cache or self.new_cache()
        start = cache[0]["key"].shape[2] if cache[0] else 0
        x = self.wte(ids) + self.wpe(tg.arange(start, start + ids.shape[1]))
        for block, block_cache in zip(self.h, cache, strict=True):
            x = block(x, block_cache)
        return F.linear(self.ln_f(x[:, -1] if last_only else x), self.wte.weight)


def load_pretrained(name=MODEL):
    model = GPT2(json.loads(Path(hf_hub_download(name, "config.json")).read_text()))
    weights = {}
    for key, tensor in tg.load(hf_hub_download(name, "model.safetensors")).items():
        if not re.search(r"\.attn\.(masked_)?bias$", key):  # a stored causal mask, not a weight
            # The checkpoint's matrices are (in, out); those of nn.Linear are (out, in).
            is_matrix = re.search(r"\.c_\w+\.weight$", key)
            weights[key.removeprefix("transformer.")] = tensor.T if is_matrix else tensor
    model.load_state_dict(weights)
    return model


@tg.no_grad()
def generate(model, ids, count, temperature=0.0, use_cache=True):
    """Add `count` tokens to each row of `ids`; at temperature 0, always the likeliest."""
    cache = model.new_cache() if use_cache else None
    unseen = ids
    for _ in range(count):
        scores = model(unseen if use_cache else ids, cache, last_only=True)
        if temperature == 0:
            unseen = scores.argmax(-1, keepdim=True)
        else:
            best_scores, best_tokens = scores.topk(50)
            choice = tg.multinomial((best_scores / temperature).softmax(-1), 1)
            unseen = best_tokens.gather(1, choice)
        ids = tg.cat([ids, unseen], dim=1)
    return ids


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default="The best way to learn is")
    parser.add_argument("--tokens", type=int, default=50, help="how many to add")
    parser.add_argument("--temperature", type=float, default=0.8, help="0 picks the likeliest")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--model", default=MODEL, help="a GPT-2 on Hugging Face")
    arguments = parser.parse_args()

    tokenizer = Tokenizer.from_file(hf_hub_download(arguments.model, "tokenizer.json"))
    prompt = tokenizer.encode(arguments.prompt or "<|endoftext|>").ids
    model = load_pretrained(arguments.model)
    if len(prompt) + arguments.tokens > model.wpe.num_embeddings:
        parser.error(f"the prompt and --tokens exceed the {model.wpe.num_embeddings}-token context")
    if arguments.temperature < 0:
        parser.error("--temperature cannot be negative")
    tg.manual_seed(arguments.seed)
    ids = generate(model, tg.tensor([prompt]), arguments.tokens, arguments.temperature)
    print(tokenizer.decode(ids[0].tolist()))


if __name__ == "__main__":
    main()
