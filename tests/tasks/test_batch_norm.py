import copy

import pytest
import torch

from zvos.tasks import batch_norm


@pytest.mark.parametrize(("dtype", "error"), [(torch.float32, 1e-5), (torch.bfloat16, 1e-2)])
def test_results_gradients_and_statistics_are_torchs(monkeypatch, dtype, error):
    monkeypatch.setattr(batch_norm, "LARGE", 0)
    torch.manual_seed(0)
    theirs = torch.nn.BatchNorm2d(5)
    torch.nn.init.normal_(theirs.weight)
    ours = torch.nn.Sequential(copy.deepcopy(theirs))
    batch_norm.speed_up_batch_norm(ours)
    x = (3 * torch.randn(2, 5, 4, 6) + 2).to(dtype, memory_format=torch.channels_last).requires_grad_()
    gradient = (torch.randn_like(x) + 0.3 * x).detach()

    def everything(norm):
        y = norm(x)
        return y, *torch.autograd.grad(y, [x, *norm.parameters()], gradient), *norm.buffers()

    results = everything(ours)
    assert "_Normalize" in results[0].grad_fn.name()
    for actual, expected in zip(results, everything(theirs), strict=True):
        assert (actual - expected).float().norm() <= error * expected.float().norm()
