import numpy as np

from zvos.refine.fusion import fuse


def test_a_faint_line_comes_back_only_if_it_joins_the_object():
    body, leg, wire = (np.zeros((200, 400), bool) for _ in range(3))
    body[40:100, 40:140], leg[100:180, 80:83], wire[20:180, 300:303] = True, True, True
    track = np.select([body, leg | wire], [10, -3], -12).astype(np.float32)
    network = np.where(body, 5, -5).astype(np.float32)
    assert np.array_equal(fuse(track, network, body.shape, 0.5, thin=0) > 0, body)
    raised = fuse(track, network, body.shape, 0.5, thin=1) > 0
    assert raised[leg].mean() > 0.95
    assert np.array_equal(raised & ~leg, body)
