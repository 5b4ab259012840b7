import json
import multiprocessing
import sys
from datetime import timedelta

import numpy as np
import pytest
import torch.distributed

from zvos.metrics.torch_metric import JF

TRUTH = np.ones((8, 8), bool)
# For each round, the (sequence, frame) pairs of both ranks: uneven with a padded repeat, then one rank idle, then both.
ROUNDS = [([(0, 1), (0, 3), (7, 4)], [(0, 2), (0, 1)]), ([], [(7, 6)]), ([], [])]


def rank_main(rank, folder):
    store = torch.distributed.FileStore(str(folder / "store"), 2)
    torch.distributed.init_process_group("gloo", store=store, rank=rank, world_size=2, timeout=timedelta(seconds=60))
    metric, results = JF(), []
    for frames in ROUNDS:
        for sequence, frame in frames[rank]:
            metric.update(sequence, frame, np.repeat(np.arange(8)[:, None] < frame, 8, axis=1), TRUTH)
        scores = metric.compute()
        results.append([[sequence, frame, j] for sequence in scores for frame, (j, _) in scores[sequence].items()])
        metric.reset()
    (folder / f"{rank}.json").write_text(json.dumps(results))
    torch.distributed.destroy_process_group()


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.filterwarnings("ignore:The ``compute`` method")
def test_two_ranks_count_each_frame_once(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    ranks = [multiprocessing.get_context("fork").Process(target=rank_main, args=(i, tmp_path)) for i in range(2)]
    for rank in ranks:
        rank.start()
    for rank in ranks:
        rank.join()
    expected = [[[0, 1, 1 / 8], [0, 2, 2 / 8], [0, 3, 3 / 8], [7, 4, 4 / 8]], [[7, 6, 6 / 8]], []]
    assert [json.loads((tmp_path / f"{i}.json").read_text()) for i in range(2)] == [expected, expected]


def test_one_process():
    metric = JF()
    metric.update(2, 5, TRUTH, TRUTH)
    metric.update(2, 5, TRUTH, TRUTH)
    metric.update(2, 6, ~TRUTH, np.eye(8, dtype=bool))
    assert metric.compute() == {2: {5: (1, 1), 6: (0, 0)}}
