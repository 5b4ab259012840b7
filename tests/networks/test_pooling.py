import torch

from zvos.networks.scout.pooling import Pooling

SIZE = (8, 12)


def test_pooling_starts_as_nothing():
    results = Pooling((8,), 4, (6, 6))([torch.randn(2, 8, *SIZE)], torch.randn(2, 4, *SIZE), 2)
    assert [tuple(x.shape[-2:]) for x in results] == [SIZE, (4, 6)]
    assert not any(x.any() for x in results)


@torch.no_grad()
def test_motion_reaches_what_looks_alike_in_every_frame_of_its_sample_and_nothing_else():
    """Three samples of two frames, each with three regions. In one frame, the top of the first region moves."""
    torch.manual_seed(0)
    pooling = Pooling((8,), 4, (6, 6))
    torch.nn.init.normal_(pooling.out[0].weight)
    looks = torch.zeros(6, 8, *SIZE)
    looks[:, 0, :, :4], looks[:, 1, :, 8:], looks[:, 2, :, 4:8] = 1, 1, 1
    still = torch.zeros(6, 4, *SIZE)
    moving = still.clone()
    moving[1, :, :2, :4] = 1
    change = (pooling([looks], moving, 2)[0] - pooling([looks], still, 2)[0]).norm(dim=1)
    assert change[:2, :, :4].min() > 0.01
    assert change[:2, :, 4:].max() < 0.01 * change[:2, :, :4].min()
    assert not change[2:].any()
