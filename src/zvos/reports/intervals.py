"""How sure a difference between two methods is."""

from typing import NamedTuple

import numpy as np

DRAWS = 10_000
_CELLS = 1 << 22  # drawn at once


class Change(NamedTuple):
    """A mean difference and its 95% interval, where there is one."""

    mean: float
    low: float | None = None
    high: float | None = None


def paired_change(ours: np.ndarray, theirs: np.ndarray) -> Change:
    """From two `(seeds, sequences)` tables of scores, by resampling both the sequences and the seeds.

    The seeds' spread is pooled over the two sides. One sequence, or no spread at all, gives no interval.
    """
    differences, rng = ours.mean(axis=0) - theirs.mean(axis=0), np.random.default_rng(0)
    mean, count = float(differences.mean()), len(differences)
    if count < 2:
        return Change(mean)
    errors = _resampled(differences - mean, count, rng) * _widening(count, count - 1, rng)
    seeds = [side.mean(axis=1) - side.mean() for side in (ours, theirs) if len(side) > 1]
    if seeds:
        pooled = np.concatenate(seeds)
        drawn = _resampled(pooled, len(ours), rng) - _resampled(pooled, len(theirs), rng)
        errors += drawn * _widening(len(pooled), len(pooled) - len(seeds), rng)
    low, high = mean + np.percentile(errors, [2.5, 97.5])
    return Change(mean, float(low), float(high)) if high - low > 1e-9 else Change(mean)


def _resampled(values: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """The means of many draws of `count` values."""
    step = max(1, _CELLS // count)
    sizes = (min(step, DRAWS - done) for done in range(0, DRAWS, step))
    return np.concatenate([rng.choice(values, (size, count)).mean(axis=1) for size in sizes])


def _widening(count: int, freedom: int, rng: np.random.Generator) -> np.ndarray:
    """A few values understate their own spread. This factor makes up for it, as Student's t does for the normal."""
    return np.sqrt(count / rng.chisquare(freedom, DRAWS))
