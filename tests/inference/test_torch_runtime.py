import torch
from torch import nn

from zvos.inference.torch_runtime import fold_batch_norm


class PreActivation(nn.Module):
    """Has a ResNet block's names, in the other order."""

    def __init__(self):
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(2, 2, 1), nn.BatchNorm2d(2)

    def forward(self, x):
        return self.conv1(self.bn1(x).relu())


def test_folding_leaves_a_users_network_as_it_is():
    network, x = PreActivation(), 3 + torch.randn(4, 2, 5, 5)
    network(x)  # moves the running statistics
    expected = network.eval()(x)
    torch.testing.assert_close(fold_batch_norm(network)(x), expected)
