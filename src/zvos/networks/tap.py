"""How a block shows its inner values to the attention views. A tap does nothing unless a view listens."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from torch import Tensor, nn

Kind = Literal["features", "gate", "distribution", "attention"]
Source = Literal["frame", "flow"]
Weights = Callable[[Tensor, Tensor], Tensor]


def scaled_softmax(query: Tensor, key: Tensor) -> Tensor:
    """The weights of standard attention, which a fused kernel never holds."""
    return (query @ key.mT * query.shape[-1] ** -0.5).softmax(dim=-1)


@dataclass(frozen=True)
class Meaning:
    """What a tap states about a value. The fields after `source` concern attention."""

    kind: Kind
    source: Source = "frame"
    grid: tuple[int, ...] = ()
    key_grid: tuple[int, ...] = ()
    partners: tuple[int, ...] = (0,)
    weights: Weights = scaled_softmax


class Tap(nn.Module):
    """Keep one as an attribute of a block, and give it values in `forward`.

    A value is named by the block's path in the network, then its own name. A name that is given several times in one
    pass has as many layers. The first axis, N, runs over samples and then their frames; maps may have `(B, T)` instead.
    """

    def __init__(self) -> None:
        super().__init__()
        self.listeners: list[Callable[..., None]] = []

    def forward(self, **features: Tensor) -> None:
        """`(N, C, h, w)` features, shown as their mean magnitude, or `(N, 1, h, w)` maps of any range."""
        for name, value in features.items():
            self._tell(name, Meaning("features"), value)

    def gate(self, name: str, value: Tensor, source: Source = "frame") -> None:
        """Values from 0 to 1: `(N, 1, h, w)` for positions, or `(N, C)` for channels."""
        self._tell(name, Meaning("gate", source), value)

    def distribution(self, name: str, value: Tensor, source: Source = "frame") -> None:
        """`(N, 1, h, w)` weights that sum to 1 over each frame."""
        self._tell(name, Meaning("distribution", source), value)

    def attention(
        self,
        query: Tensor,
        key: Tensor,
        grid: Sequence[int],
        *,
        name: str = "",
        source: Source = "frame",
        partners: Sequence[int] = (0,),
        key_grid: Sequence[int] | None = None,
        weights: Weights = scaled_softmax,
    ) -> None:
        """Attention as its factors, so that a view computes only the rows that it shows.

        Args:
            query: `(N, hw, d)` or `(N, heads, hw, d)`.
            key: Likewise. The keys of several frames follow each other.
            grid: The queries' `(h, w)`.
            name: Needed only where a block has more than one attention.
            source: Which picture the keys describe.
            partners: Which frames of the sample the keys come from, counted on from the query's own.
            key_grid: The keys' `(h, w)` in each frame, if it is not `grid`.
            weights: Turns queries and keys into rows of weights.
        """
        if self.listeners:
            meaning = Meaning("attention", source, tuple(grid), tuple(key_grid or grid), tuple(partners), weights)
            self._tell(name, meaning, query, key)

    def _tell(self, name: str, meaning: Meaning, *values: Tensor) -> None:
        for listener in self.listeners:
            listener(name, meaning, *values)
