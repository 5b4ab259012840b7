import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention

from zvos import attention_kernel


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
@pytest.mark.parametrize(("length", "keys", "kept"), [(16, None, 1), (16, 9, 1), (600, 500, 1), (600, None, 10**9)])
def test_results_and_gradients_are_torchs(monkeypatch, dtype, length, keys, kept):
    monkeypatch.setattr(attention_kernel, "KEPT", kept)
    parts = torch.randn(3, 2, 2, length, 8, generator=torch.Generator().manual_seed(0)).requires_grad_()
    ours = attention_kernel.attention(*parts.to(dtype), keys).float()
    theirs = scaled_dot_product_attention(parts[0], *parts[1:, :, :, :keys])
    gradients = [torch.autograd.grad(x.square().sum(), parts)[0] for x in (ours, theirs)]
    for actual, expected in ((ours, theirs), gradients):
        assert (actual - expected).norm() < 0.03 * expected.norm()
