import cv2
import numpy as np
import pytest
from scipy.sparse.csgraph import dijkstra

from zvos.metrics import temporal
from zvos.metrics.protocols import summarize
from zvos.metrics.temporal import counted, sequence_stability, stability, with_stability


def arrow(tip=0, shift=0):
    corners = np.array([[10, 30], [60, 30], [60, 10], [90 + tip, 45], [60, 80], [60, 60], [10, 60]]) + shift
    return cv2.fillPoly(np.zeros((120, 200), np.uint8), [corners], 1) > 0


def test_moving_costs_nothing_and_deforming_more_the_further_it_goes():
    assert stability(arrow(), arrow(shift=17)) == pytest.approx(0, abs=0.01)
    assert 0.02 < stability(arrow(), arrow(tip=10)) < stability(arrow(), arrow(tip=70))


def test_pairs_with_an_empty_mask_are_skipped():
    empty = np.zeros_like(arrow())
    assert sequence_stability([arrow(), empty, arrow()]) is None
    assert sequence_stability([empty, arrow(), arrow(tip=30)]) == stability(arrow(), arrow(tip=30))


def test_the_fast_cost_is_chi_square():
    counts = np.random.default_rng(0).integers(0, 3, (2, 7, 60))
    a, b = np.float32(counts / counts.sum(-1, keepdims=True))
    expected = 0.5 * ((a[:, None] - b) ** 2 / (a[:, None] + b + 1e-12)).sum(-1)
    np.testing.assert_allclose(temporal._chi_square(a, b), expected, atol=1e-6)


def test_the_matching_is_as_cheap_as_dijkstras():
    cost = np.random.default_rng(0).random((9, 13))
    graph = np.zeros((cost.size, cost.size))
    for i, j in np.ndindex(cost.shape):
        for v, u in ((i + 1, j), (i, j + 1), (i + 1, j + 1)):
            if v < 9 and u < 13:
                graph[13 * i + j, 13 * v + u] = cost[v, u]
    path = temporal._monotone_path(cost)
    assert cost[tuple(path.T)].sum() == pytest.approx(cost[0, 0] + dijkstra(graph, indices=0)[-1])


def test_only_the_stable_sequences_of_davis_count():
    assert counted(["camel", "libby"]) == ["camel"]
    assert counted(["mine", "yours"]) == ["mine", "yours"]
    summary = summarize({name: {1: (1, 1)} for name in "abc"}, "davis16")
    summary = with_stability(summary, {"a": 0.1, "b": 0.3})
    assert summary["T_mean"] == pytest.approx(20)
    assert summary["sequences"]["c"]["T_mean"] is None
