"""Tiny Shakespeare, for language models that read and write one character at a time."""

from collections.abc import Iterable
from typing import ClassVar

from tinygrad_like import _C
from tinygrad_like._C import Tensor
from tinygrad_like.datasets._files import Root, Source, locate


class TinyShakespeare:
    """1,115,394 characters of Shakespeare's plays, compiled by Andrej Karpathy.

    `text` is the string, `vocabulary` its 65 characters in sorted order, and `data` the text as
    an int64 tensor of positions in the vocabulary. `root` and `download` are as for `MNIST`.
    """

    source: ClassVar[Source] = Source(
        name="TinyShakespeare",
        folder="tinyshakespeare",
        url="https://raw.githubusercontent.com/karpathy/char-rnn/master/data/tinyshakespeare/",
        checksums={
            "input.txt": "sha256:86c4e6aa9db7c042ec79f339dcb96d42b0075e16b8fc2e86bf0ca57e2dc565ed"
        },
    )

    def __init__(self, root: Root = None, download: bool | None = None) -> None:
        with open(locate(self.source, root, download)["input.txt"], encoding="utf-8") as file:
            self.text = file.read()
        self.vocabulary = "".join(sorted(set(self.text)))
        self._ids = {character: id for id, character in enumerate(self.vocabulary)}
        self.data = self.encode(self.text)

    def encode(self, text: str) -> Tensor:
        """The id of each character of `text`."""
        if unknown := set(text) - self._ids.keys():
            raise ValueError(f"encode: {sorted(unknown)} are not among {self.vocabulary!r}")
        return _C.tensor([self._ids[character] for character in text], dtype=_C.int64)

    def decode(self, ids: Iterable[int] | Tensor) -> str:
        """The text that a sequence of ids stands for."""
        characters = []
        for id in ids:
            if not 0 <= id < len(self.vocabulary):
                raise IndexError(f"decode: id {int(id)} is outside 0 to {len(self.vocabulary) - 1}")
            characters.append(self.vocabulary[id])
        return "".join(characters)
