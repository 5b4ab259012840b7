"""Scaled dot-product attention by the fastest route on each device."""

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

ROWS = 256  # of attention that are computed at once, and stay in the processor's cache
KEPT = 1 << 22  # a head's weights are kept for the backward pass up to this many, and beyond it computed again


def _rows(query: Tensor, key: Tensor, value: Tensor, keys: int | None) -> Tensor:
    scores = query @ key
    if keys is not None:
        scores[..., keys:] = -torch.inf
    return scores.softmax(-1) @ value


def _head(query: Tensor, key: Tensor, value: Tensor, keys: int | None, rows: int) -> Tensor:
    return torch.cat([_rows(part, key, value, keys) for part in query.split(rows)])


def attention(query: Tensor, key: Tensor, value: Tensor, keys: int | None = None) -> Tensor:
    """Over `(B, heads, N, C)`. Keys past the first `keys` are padding.

    This is the fused kernel, except in bf16 on a CPU, where plain products are twice as fast.
    """
    if query.device.type != "cpu" or query.dtype != torch.bfloat16:
        if keys is not None:
            key, value = key[:, :, :keys], value[:, :, :keys]
        return F.scaled_dot_product_attention(query, key, value)
    query = query * query.shape[-1] ** -0.5
    if query.shape[2] <= ROWS:
        return _rows(query, key.mT, value, keys)
    heads = zip(query.flatten(0, 1), key.mT.flatten(0, 1).contiguous(), value.flatten(0, 1).contiguous(), strict=True)
    if query.requires_grad and query.shape[2] * key.shape[2] > KEPT:
        results = [checkpoint(_head, *head, keys, 4 * ROWS, use_reentrant=False) for head in heads]
    else:
        results = [_head(*head, keys, 8 * ROWS if query.requires_grad else ROWS) for head in heads]
    return torch.stack(results).unflatten(0, query.shape[:2])
