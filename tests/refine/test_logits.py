import numpy as np

from zvos.refine.logits import restore, to_mask

SIZE = (64, 64)


def test_restoring_keeps_a_faint_line_that_resizing_loses():
    logits = np.full((16, 16), -8, np.float32)
    logits[:, 5] = 0.5
    assert not to_mask(logits, SIZE).any()
    mask = to_mask(restore(logits, SIZE), SIZE)
    assert mask[:, 21:23].all() and not mask[:, :20].any() and not mask[:, 24:].any()


def test_restoring_leaves_an_outline_in_place():
    logits = np.full((16, 16), -8, np.float32)
    logits[5:] = 8
    assert (to_mask(restore(logits, SIZE), SIZE) == (np.arange(64) >= 20)[:, None]).all()
