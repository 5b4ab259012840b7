"""The dense CRF of Krähenbühl and Koltun (2011), with MATNet's settings, solved only where it can change the mask."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from types import ModuleType

import numpy as np

from zvos.errors import import_extra
from zvos.refine.logits import dilate, resize, shrink
from zvos.structures import Frame, Logits, Mask

UNCERTAIN = 2.94  # logits within this of zero are probabilities between 0.05 and 0.95
CERTAIN = 16.0  # logits are clipped here, so that every logarithm is finite


def _library() -> ModuleType:
    return import_extra("pydensecrf.densecrf", "crf", then="pip install --no-build-isolation pydensecrf2")


@dataclass(frozen=True)
class CrfRefiner:
    """Distances are pixels of the frame, after one with a side above `longest` has been shrunk."""

    band: int | None = 7  # solve within this distance of an uncertain pixel; None solves the whole frame
    iterations: int = 5
    gaussian_sigma: float = 3.0
    gaussian_weight: float = 3.0
    bilateral_sigma: float = 30.0
    colour_sigma: float = 5.0
    bilateral_weight: float = 5.0
    longest: int = 1280

    def __post_init__(self) -> None:
        _library()

    def __call__(self, pairs: Iterable[tuple[Frame, Logits]]) -> Iterator[Logits]:
        return (self.refine(frame, logits) for frame, logits in pairs)

    def refine(self, frame: Frame, logits: Logits) -> Logits:
        frame = shrink(frame, self.longest)
        logits = np.clip(resize(logits, frame.shape[:2]), -CERTAIN, CERTAIN)
        pixels = np.flatnonzero(self._region(logits))
        if len(pixels):
            places = np.stack(np.divmod(pixels, logits.shape[1])[::-1])
            logits.put(pixels, self._solve(logits.take(pixels), places, frame.reshape(-1, 3)[pixels].T))
        return logits

    def _region(self, logits: Logits) -> Mask:
        if self.band is None:
            return np.ones(logits.shape, bool)
        inside = logits > 0
        outline = dilate(inside, 1) & ~inside  # a hard mask has no uncertain pixel, but its outline can still move
        return dilate((np.abs(logits) < UNCERTAIN) | outline, self.band)

    def _solve(self, logits: np.ndarray, places: np.ndarray, colours: np.ndarray) -> np.ndarray:
        """Mean-field logits of `N` pixels from their `(N,)` logits, `(2, N)` places and `(3, N)` colours."""
        crf = _library().DenseCRF(len(logits), 2)
        crf.setUnaryEnergy(np.logaddexp(0, np.stack([logits, -logits])))
        for features, weight in (
            (places / self.gaussian_sigma, self.gaussian_weight),
            (np.vstack([places / self.bilateral_sigma, colours / self.colour_sigma]), self.bilateral_weight),
        ):
            crf.addPairwiseEnergy(np.ascontiguousarray(features, np.float32), compat=weight)
        background, foreground = np.log(np.maximum(np.array(crf.inference(self.iterations)), np.exp(-CERTAIN)))
        return foreground - background
