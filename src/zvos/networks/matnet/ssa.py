"""Scale-Sensitive Attention, Eq. 8-10 of MATNet."""

from torch import Tensor, nn

from zvos.networks.tap import Tap


class SSA(nn.Module):
    """Gates `(N, C, H, W)` features by channel, by position and as a whole, and adds them to the input."""

    def __init__(self, channels: int, reduction: int = 16) -> None:
        super().__init__()
        hidden = max(8, channels // reduction)
        self.squeeze = nn.Sequential(nn.Linear(channels, hidden), nn.ReLU())
        self.channel = nn.Linear(hidden, channels)
        self.spatial = nn.Conv2d(1, 1, 7, padding=3)
        self.scale = nn.Linear(hidden, 1)
        self.tap = Tap()

    def forward(self, u: Tensor) -> Tensor:
        squeezed = self.squeeze(u.mean(dim=(2, 3)))
        e = self.channel(squeezed).sigmoid()
        z = u * e[..., None, None]  # Eq. 9, channel attention
        p = self.spatial(z.amax(dim=1, keepdim=True)).sigmoid()  # Eq. 9, spatial attention
        g = self.scale(squeezed).sigmoid()
        self.tap.gate("channel_gate", e)
        self.tap.gate("spatial_gate", p)
        self.tap.gate("global_gate", g)
        return u.addcmul(z, p * g[..., None, None])  # Eq. 10
