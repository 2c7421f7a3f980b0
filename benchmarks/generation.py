"""Greedy GPT-2 tokens a second, beside transformers: python -m benchmarks.generation

Both run distilgpt2 in float32 with a key-value cache, on the same number of threads.
"""

import runpy
import statistics
import sys
import time
from pathlib import Path

import torch
import transformers

import tinygrad_like as tg

PROMPT = [[464, 1266, 835, 284, 2193, 318]]  # "The best way to learn is"
TOKENS = 64
ROUNDS = 3


def main():
    torch.set_num_threads(tg.get_num_threads())
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "gpt2.py"))
    our_model = example["load_pretrained"]()
    their_model = transformers.GPT2LMHeadModel.from_pretrained(example["MODEL"]).eval()

    def ours(count):
        return example["generate"](our_model, tg.tensor(PROMPT), count).tolist()

    @torch.inference_mode()
    def theirs(count):
        ids = torch.tensor(PROMPT)
        return their_model.generate(
            ids, attention_mask=torch.ones_like(ids), max_new_tokens=count, eos_token_id=None
        ).tolist()

    if ours(16) != theirs(16):  # also the warm-up
        sys.exit("the two models chose different tokens")
    rates = {ours: [], theirs: []}
    for _ in range(ROUNDS):
        for generate, samples in rates.items():
            start = time.perf_counter()
            count = len(generate(TOKENS)[0]) - len(PROMPT[0])
            samples.append(count / (time.perf_counter() - start))
    our_rate, their_rate = map(statistics.median, rates.values())
    print(f"tokens a second on {tg.get_num_threads()} threads")
    print(f"ours {our_rate:.1f}, transformers {their_rate:.1f}: {our_rate / their_rate:.2f}x")


if __name__ == "__main__":
    main()
