import numpy as np

from zvos.inference.overlay import draw


def test_the_object_is_tinted_and_outlined_and_nothing_else_changes():
    frame = np.full((20, 30, 3), 100, np.uint8)
    mask = np.zeros((20, 30), bool)
    mask[5:15, 10:20] = True
    expected = frame.copy()
    expected[mask] = (200, 0, 50)
    expected[6:14, 11:19] = (140, 60, 80)
    assert np.array_equal(draw(frame, mask, (200, 0, 50)), expected)
    assert (frame == 100).all()


def test_an_empty_mask_draws_nothing():
    frame = np.arange(60, dtype=np.uint8).reshape(4, 5, 3)[:, ::-1]
    assert np.array_equal(draw(frame, np.zeros((4, 5), bool)), frame)
