"""Each network's loss, at outputs whose terms can be worked out by hand."""

import math

import pytest
import torch
from torch.nn import functional as F

from zvos.errors import ZvosError
from zvos.losses import weighted
from zvos.losses.weighted import MaskLoss, MATNetLoss, OwnLoss, RTNetLoss
from zvos.structures import Batch, Prediction

MASKS = F.pad(torch.ones(1, 2, 1, 32, 32), (0, 32, 0, 32))  # a quarter of each frame
BATCH = Batch(torch.rand(1, 2, 3, 64, 64, generator=torch.Generator().manual_seed(0)), torch.zeros(0), MASKS)
LN2 = math.log(2)


def undecided(side=64):
    return torch.zeros(1, 2, 1, side, side)


def iou(side):
    """Of a probability of a half, everywhere."""
    return 1 - (side**2 / 8 + 1) / (5 * side**2 / 8 + 1)


def values(loss, prediction):
    return {name: float(term) for name, term in loss(prediction, BATCH).items()}


def test_scouts_terms():
    prediction = Prediction(undecided(), [undecided(8), undecided(4)], [undecided(16)])
    sides = LN2 + 0.2 * (iou(8) + iou(4))
    expected = {"bce": LN2, "iou": iou(64), "boundary": 2 * LN2, "sides": sides}
    assert values(MaskLoss(), prediction) == pytest.approx(expected)
    assert values(MaskLoss(bce=3, iou=0, boundary=0), prediction) == pytest.approx({"bce": 3 * LN2, "sides": sides})


def test_the_papers_terms():
    assert values(MATNetLoss(mining=False), Prediction(undecided(16), [], [undecided(8)] * 4)) == pytest.approx(
        {"bce": LN2, "boundary": LN2}
    )
    assert values(MATNetLoss(), Prediction(undecided(16), [], [undecided(8)]))["boundary"] > 1.05 * LN2
    found = values(RTNetLoss(ssim=0), Prediction(undecided(), [undecided(8)] * 7))
    assert found == pytest.approx({"bce": 16 * LN2, "iou": 16 * iou(64)})  # two frames of eight outputs


@pytest.mark.parametrize(("sign", "distance"), [(3, 0), (-1, 4)])
def test_distillation_is_twice_the_cosine_distance_from_dinos_last_layer(sign, distance):
    last = weighted.Semantics((3, 3))(BATCH.frames[0])[None, :, -384:]
    assert values(MaskLoss(), Prediction(undecided(), features=sign * last))["distill"] == pytest.approx(
        distance, abs=1e-4
    )


def test_a_weight_that_would_do_nothing_is_an_error():
    with pytest.raises(ZvosError, match=r"loss\.boundary would do nothing"):
        RTNetLoss(boundary=1)(Prediction(undecided()), BATCH)
    with pytest.raises(ZvosError, match="Did you mean iou"):
        MaskLoss(io=1)


def test_own_losses_take_logits_or_the_whole_prediction():
    assert values(OwnLoss(torch.nn.BCEWithLogitsLoss()), Prediction(undecided(8))) == pytest.approx({"own": LN2})
    area = OwnLoss(lambda prediction, batch: {"area": batch.masks + prediction.mask})
    assert values(area, Prediction(undecided())) == {"area": 0.25}
