"""Multi-head attention."""

from __future__ import annotations

import math

from tinygrad_like import _C
from tinygrad_like._C import DTypeError, ShapeError, Tensor
from tinygrad_like._common._checks import require_positive
from tinygrad_like._common._exporting import is_in_onnx_export
from tinygrad_like.nn import functional as F
from tinygrad_like.nn import init
from tinygrad_like.nn._arguments import (
    Device,
    DType,
    require_divisible,
    require_ndim,
    require_probability,
    require_shape,
    require_size,
)
from tinygrad_like.nn.modules.linear import Linear
from tinygrad_like.nn.modules.module import Module

__all__ = ["MultiheadAttention"]

_OP = "MultiheadAttention"


def causal_mask(queries: int, keys: int, device: Device, dtype: DType) -> Tensor:
    """-inf where the key comes after the query, and 0 elsewhere."""
    return _C.full((queries, keys), -math.inf, device=device, dtype=dtype).triu(1)


def _additive(name: str, mask: Tensor, dtype: DType) -> Tensor:
    """A mask as numbers to add to the scores. In a bool mask, True hides the key."""
    if mask.dtype == _C.bool:
        return _C.zeros_like(mask, dtype=dtype).masked_fill(mask, -math.inf)
    if not mask.is_floating_point():
        raise DTypeError(
            f"{_OP}: {name} must be bool or floating-point, got {mask.dtype.name}; use mask.bool()"
        )
    return mask


def _attention_weights(q: Tensor, k: Tensor, mask: Tensor | None) -> Tensor:
    scores = (q / math.sqrt(q.shape[-1])) @ k.transpose(-2, -1)
    if mask is None:
        return scores.softmax(-1)
    # A query that sees no key gets weights of 0, where softmax would give NaN.
    blind = (mask == -math.inf).all(-1, keepdim=True)
    return (scores + mask.masked_fill(blind, 0)).softmax(-1).masked_fill(blind, 0)


class MultiheadAttention(Module):
    """Attention in `num_heads` subspaces at once, between learned projections."""

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__()
        require_positive(_OP, embed_dim=embed_dim)
        require_divisible(_OP, "embed_dim", embed_dim, "num_heads", num_heads)
        require_probability(_OP, dropout)
        self.embed_dim = embed_dim
        self.kdim = embed_dim if kdim is None else kdim
        self.vdim = embed_dim if vdim is None else vdim
        self.num_heads = num_heads
        self.head_dim = embed_dim // num_heads
        self.dropout = dropout
        self.add_zero_attn = add_zero_attn
        self.batch_first = batch_first

        stacked = self.kdim == self.vdim == embed_dim  # The three projections share one matrix.
        shapes = {
            "in_proj_weight": (3 * embed_dim, embed_dim) if stacked else None,
            "q_proj_weight": None if stacked else (embed_dim, embed_dim),
            "k_proj_weight": None if stacked else (embed_dim, self.kdim),
            "v_proj_weight": None if stacked else (embed_dim, self.vdim),
            "in_proj_bias": (3 * embed_dim,) if bias else None,
            "bias_k": (1, 1, embed_dim) if add_bias_kv else None,
            "bias_v": (1, 1, embed_dim) if add_bias_kv else None,
        }
        for name, shape in shapes.items():
            self._new_parameter(name, shape, device, dtype)
        self.out_proj = Linear(embed_dim, embed_dim, bias, device, dtype)
        self._reset_parameters()

    def _reset_parameters(self) -> None:
        for name, parameter in self.named_parameters():
            if name.endswith("proj_weight"):
                init.xavier_uniform_(parameter)
            elif name in ("bias_k", "bias_v"):
                init.xavier_normal_(parameter)
            elif name.endswith("bias"):
                init.zeros_(parameter)

    def _batch_dim(self, query: Tensor, key: Tensor, value: Tensor) -> int | None:
        """Check the inputs against each other, and return where their batch is, if anywhere."""
        require_ndim(_OP, query, (2, 3), "query")
        require_ndim(_OP, key, (query.ndim,), "key")
        require_size(_OP, "query", query, -1, self.embed_dim, "features")
        require_size(_OP, "key", key, -1, self.kdim, "features")
        require_shape(_OP, "value", value, (*key.shape[:-1], self.vdim))
        if query.ndim == 2:
            return None
        dim = 0 if self.batch_first else 1
        if query.shape[dim] != key.shape[dim]:
            raise ShapeError(
                f"{_OP}: query {tuple(query.shape)} and key {tuple(key.shape)} differ in their "
                f"batch, which is dimension {dim} because batch_first={self.batch_first}"
            )
        return dim

    def _project(self, query: Tensor, key: Tensor, value: Tensor) -> tuple[Tensor, ...]:
        stacked, bias = self.in_proj_weight, self.in_proj_bias
        if stacked is None:
            weights = (self.q_proj_weight, self.k_proj_weight, self.v_proj_weight)
        elif query is key is value:
            return tuple(F.linear(query, stacked, bias).chunk(3, -1))
        else:
            weights = stacked.chunk(3)
        biases = (None,) * 3 if bias is None else bias.chunk(3)
        return tuple(map(F.linear, (query, key, value), weights, biases))

    def _split_heads(self, x: Tensor, batch_dim: int | None) -> Tensor:
        """To (N, heads, length, head_dim)."""
        x = x.unflatten(-1, (self.num_heads, self.head_dim))
        if batch_dim is None:
            return x.transpose(0, 1).unsqueeze(0)
        return x.permute(batch_dim, 2, 1 - batch_dim, 3)

    @staticmethod
    def _merge_heads(x: Tensor, batch_dim: int | None) -> Tensor:
        x = x.transpose(1, 2) if batch_dim == 0 else x.permute(2, 0, 1, 3)
        return x.flatten(1 if batch_dim is None else 2)

    def _with_extra_keys(self, x: Tensor, learned: Tensor | None) -> Tensor:
        """Append the learned and the zero position, which every query may attend to."""
        shape = (len(x), self.num_heads, 1, self.head_dim)
        extras = [] if learned is None else [self._split_heads(learned, 0).expand(shape)]
        if self.add_zero_attn:
            extras.append(x.new_zeros(shape))
        return _C.cat([x, *extras], 2)

    def _masks(
        self, q: Tensor, keys: int, attn_mask: Tensor | None, padding: Tensor | None, batched: bool
    ) -> list[Tensor]:
        """The given masks, checked, additive and shaped to broadcast against the scores."""
        batch, heads, queries, _ = q.shape
        masks = []
        if attn_mask is not None:
            shapes = (queries, keys), (batch * heads, queries, keys)
            require_shape(_OP, "attn_mask", attn_mask, *shapes)
            mask = _additive("attn_mask", attn_mask, q.dtype)
            masks.append(mask if mask.ndim == 2 else mask.unflatten(0, (batch, heads)))
        if padding is not None:
            require_shape(_OP, "key_padding_mask", padding, (batch, keys) if batched else (keys,))
            masks.append(_additive("key_padding_mask", padding, q.dtype).reshape(batch, 1, 1, keys))
        return masks

    def _attend(
        self, q: Tensor, k: Tensor, v: Tensor, masks: list[Tensor], causal: bool, need_weights: bool
    ) -> tuple[Tensor, Tensor | None]:
        """Attention between heads of shape (N, heads, length, head_dim)."""
        dropout = self.dropout if self.training else 0.0
        queries, keys = q.shape[2], k.shape[2]
        has_extra_keys = self.bias_k is not None or self.add_zero_attn
        if not need_weights and not has_extra_keys:
            # The kernel skips what it knows to be hidden, so a causal mask is worth recognising.
            is_fixed = len(masks) == 1 and not (masks[0].requires_grad or _C.batch_levels(masks[0]))
            if is_fixed and masks[0].ndim == 2 and not is_in_onnx_export():
                usual = causal_mask(queries, keys, q.device, masks[0].dtype)
                masks, causal = ([], True) if _C.equal(masks[0], usual) else (masks, causal)
            if not masks:
                return F.scaled_dot_product_attention(q, k, v, None, dropout, causal), None

        if causal:
            masks = [*masks, causal_mask(queries, keys, q.device, q.dtype)]
        mask = sum(masks[1:], masks[0]) if masks else None
        if has_extra_keys:
            k, v = self._with_extra_keys(k, self.bias_k), self._with_extra_keys(v, self.bias_v)
            mask = None if mask is None else F.pad(mask, (0, k.shape[2] - keys))
        if not need_weights:
            return F.scaled_dot_product_attention(q, k, v, mask, dropout), None
        weights = F.dropout(_attention_weights(q, k, mask), dropout)
        return weights @ v, weights

    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        """Return the output and, if `need_weights`, the attention weights.

        Inputs are (length, N, features), or (N, length, features) if `batch_first`, or unbatched.
        True in a bool mask hides a key; a float mask is added to the scores. `is_causal` hides
        later keys as well. `need_weights=False` is faster, and needs memory linear in the length.
        """
        batch_dim = self._batch_dim(query, key, value)
        q, k, v = (self._split_heads(x, batch_dim) for x in self._project(query, key, value))
        masks = self._masks(q, k.shape[2], attn_mask, key_padding_mask, batch_dim is not None)
        output, weights = self._attend(q, k, v, masks, is_causal, need_weights)
        if weights is not None:
            weights = weights.mean(1) if average_attn_weights else weights
            weights = weights.squeeze(0) if batch_dim is None else weights
        return self.out_proj(self._merge_heads(output, batch_dim)), weights
