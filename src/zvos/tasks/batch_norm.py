"""BatchNorm in training: a faster backward pass on the CPU, and synchronising it across GPUs.

Torch walks a channels-last tensor a few channels at a time to get the input's gradient. Once the tensor outgrows the
cache, that is about ten times slower than walking it in order.
"""

from typing import Any

import torch
from lightning import Trainer
from lightning.pytorch.plugins import LayerSync, TorchSyncBatchNorm
from timm.layers import convert_sync_batchnorm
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
    """Put the layer above in place of each ordinary BatchNorm inside `network`, with the same tensors."""
    for parent in list(network.modules()):
        for name, old in parent.named_children():
            if type(old) is nn.BatchNorm2d and old.affine and old.track_running_stats and old.momentum is not None:
                new = BatchNorm(old.num_features, old.eps, old.momentum).train(old.training)
                for key, tensor in old.state_dict(keep_vars=True).items():
                    setattr(new, key, tensor)
                setattr(parent, name, new)


class TimmSync(LayerSync):
    """Torch's converter drops the activation that timm keeps inside some BatchNorm layers, and so does its inverse."""

    def apply(self, model: nn.Module) -> nn.Module:
        return convert_sync_batchnorm(model)

    def revert(self, model: nn.Module) -> nn.Module:
        return model  # outside training the layers are ordinary ones


def keep_activations_in_sync(trainer: Trainer) -> None:
    """Make `Trainer(sync_batchnorm=True)` convert with timm. Lightning has no public way to swap the plugin later."""
    strategy: Any = trainer.strategy
    if type(getattr(strategy, "_layer_sync", None)) is TorchSyncBatchNorm:
        strategy._layer_sync = TimmSync()
