"""Both papers' losses against their equations, written as loops."""

import numpy as np
import pytest
import torch
from loops import array, sigmoid, upsample

from zvos.losses.boundary import edge_strength
from zvos.losses.hybrid import iou_loss, ssim_loss
from zvos.losses.weighted import MATNetLoss, RTNetLoss
from zvos.structures import Batch, Prediction


def scene(frames):
    torch.manual_seed(0)
    masks = torch.zeros(1, frames, 1, 16, 20)
    masks[..., 2:8, 3:9] = 1
    return Batch(torch.rand(1, frames, 3, 16, 20), None, masks, torch.rand_like(masks))


def around(image, row, column, radius):
    return image[max(0, row - radius) : row + radius + 1, max(0, column - radius) : column + radius + 1]


def cross_entropy(p, target):
    return -(target * np.log(p) + (1 - target) * np.log(1 - p))


@pytest.mark.parametrize("mining", [True, False])
def test_matnet(mining):
    batch = scene(1)
    mask, *boundaries = (torch.randn(1, 1, 1, size, size) for size in (8, 2, 4, 6, 8))
    truth, edges = array(batch.masks)[0, 0, 0], array(batch.edges)[0, 0, 0]
    p, *bs = (sigmoid(upsample(array(x)[0, 0], 16, 20))[0] for x in (mask, *boundaries))
    total = 0
    for row, column in np.ndindex(16, 20):
        hard = mining and edges[row, column] > 0.2 and not around(truth, row, column, 5).any()
        on_boundary = len(np.unique(around(truth, row, column, 2))) == 2
        total += cross_entropy(p[row, column], truth[row, column])
        total += sum((1 + hard * edges[row, column]) * cross_entropy(b[row, column], on_boundary) for b in bs) / 4
    terms = MATNetLoss(mining)(Prediction(mask, boundaries=boundaries), batch)
    assert sum(terms.values()).item() == pytest.approx(total / (16 * 20), rel=1e-5)


def ssim(x, y):
    line = np.exp(-(np.arange(-5, 6) ** 2) / (2 * 1.5**2))
    window, values = np.outer(line, line) / line.sum() ** 2, []
    for row, column in np.ndindex(x.shape):
        a, b = (np.pad(image, 5)[row : row + 11, column : column + 11] for image in (x, y))
        mean_a, mean_b = (window * a).sum(), (window * b).sum()
        var_a, var_b = (window * (a - mean_a) ** 2).sum(), (window * (b - mean_b) ** 2).sum()
        covariance = (window * (a - mean_a) * (b - mean_b)).sum()
        luminance = (2 * mean_a * mean_b + 1e-4) / (mean_a**2 + mean_b**2 + 1e-4)
        values.append(luminance * (2 * covariance + 9e-4) / (var_a + var_b + 9e-4))
    return np.mean(values)


def test_rtnet():
    batch, total = scene(2), 0
    outputs = [torch.randn(1, 2, 1, size, size) for size in (8, 4, 2)]
    for output in outputs:
        for frame in range(2):
            p, truth = sigmoid(upsample(array(output)[0, frame], 16, 20))[0], array(batch.masks)[0, frame, 0]
            iou = ((p * truth).sum() + 1) / ((p + truth - p * truth).sum() + 1)
            total += cross_entropy(p, truth).mean() + (1 - ssim(p, truth)) + (1 - iou)
    terms = RTNetLoss()(Prediction(outputs[0], outputs[1:]), batch)
    assert sum(terms.values()).item() == pytest.approx(total, rel=1e-5)


def test_ssim_gradient_matches_finite_differences():
    masks = scene(1).masks[0, ..., :9, :10].double()
    assert torch.autograd.gradcheck(
        ssim_loss, (torch.rand(1, 2, 9, 10, dtype=torch.float64, requires_grad=True), masks)
    )


def test_an_empty_mask_predicted_empty_costs_nothing():
    assert iou_loss(torch.zeros(1, 1, 8, 8), torch.zeros(1, 1, 8, 8)) == 0


def test_stand_in_edges_fire_on_a_step_only():
    frames = torch.zeros(1, 3, 20, 20)
    frames[..., 10:] = 0.5
    edges = edge_strength(frames)[0, 0]
    assert edges[:, 9:11].min() > 0.8
    assert edges[:, :6].max() < 0.02
