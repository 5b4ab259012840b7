"""BatchNorm with a faster backward pass on the CPU.

Torch walks a channels-last tensor a few channels at a time to get the input's gradient. Once the tensor outgrows the
cache, that is about ten times slower than walking it in order.
"""

from typing import Any

import torch
from torch import Tensor, nn

LARGE = 4 << 20  # bytes


class _Normalize(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, norm: Any) -> Tensor:
        running = norm.running_mean, norm.running_var
        y, mean, inverse = torch.native_batch_norm(x, weight, bias, *running, True, norm.momentum, norm.eps)
        ctx.save_for_backward(x, weight, mean, inverse)
        return y

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        (gradient,), (x, weight, mean, inverse) = gradients, ctx.saved_tensors
        _, by_weight, by_bias = torch.ops.aten.native_batch_norm_backward(
            gradient, x, weight, None, None, mean, inverse, True, 0.0, [False, True, True]
        )
        scale = weight * inverse
        share = -scale * x.shape[1] / x.numel()
        # What reaches x through the batch's statistics is affine in x, so an inference BatchNorm computes it.
        affine = share * by_weight * inverse, share * by_bias, mean, torch.ones_like(mean)
        by_x = torch.native_batch_norm(x, *affine, False, 0.0, 0.0)[0]
        return by_x.addcmul_(gradient, scale.to(x.dtype)[:, None, None]), by_weight, by_bias, None


class BatchNorm(nn.BatchNorm2d):
    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and input.is_cpu and input.nbytes > LARGE):
            return super().forward(input)
        self.get_buffer("num_batches_tracked").add_(1)
        return _Normalize.apply(input, self.weight, self.bias, self)


def speed_up_batch_norm(network: nn.Module) -> None:
    """Turn the plain BatchNorm layers, timm's included, into the one above."""
    for module in network.modules():
        if type(module) is nn.BatchNorm2d:
            module.__class__ = BatchNorm
