import numpy as np
import pytest
from scipy import stats

from zvos.reports import intervals
from zvos.reports.intervals import paired_change


@pytest.mark.parametrize("count", [6, 20, 200])
def test_over_sequences_it_is_students_interval(count):
    theirs = np.random.default_rng(0).uniform(40, 90, (1, count))
    ours = theirs + np.random.default_rng(1).normal(1, 3, count)
    low, high = stats.ttest_rel(ours[0], theirs[0]).confidence_interval()
    change = paired_change(ours, theirs)
    assert change == pytest.approx(((low + high) / 2, low, high), abs=(high - low) / 10)  # it follows the skew
    assert change.high - change.low == pytest.approx(high - low, rel=0.05)


def test_the_seeds_spread_counts_even_where_all_sequences_agree():
    ours, theirs = [52.0, 57, 61, 50], [50.0, 55, 48, 59]
    low, high = stats.ttest_ind(ours, theirs).confidence_interval()
    change = paired_change(*(np.add.outer(seeds, np.arange(20)) for seeds in (ours, theirs)))
    assert change == pytest.approx((2, low, high), abs=0.6)


def test_noise_seldom_looks_significant(monkeypatch):
    monkeypatch.setattr(intervals, "DRAWS", 1000)
    rng = np.random.default_rng(0)
    changes = [paired_change(*rng.normal(0, 2, (2, 2, 1)) + rng.normal(0, 2, (2, 2, 8))) for _ in range(400)]
    assert 0.005 < np.mean([not change.low < 0 < change.high for change in changes]) < 0.09


def test_there_is_no_interval_from_one_sequence_or_without_spread():
    assert paired_change(np.array([[50.0], [52]]), np.array([[57.0], [55]])) == (-5, None, None)
    assert paired_change(np.array([[50.0, 60]]), np.array([[50.0, 60]])) == (0, None, None)
