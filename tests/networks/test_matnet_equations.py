"""MAT, SSA and BAR against the paper's equations, written as loops."""

import numpy as np
import pytest
import torch
from loops import array, contrast, conv, conv_bn, linear, norm, randomized, relu, sigmoid, softmax, upsample

from zvos.inference.graphs import ov
from zvos.networks.matnet import mat
from zvos.networks.matnet.bar import BAR
from zvos.networks.matnet.ssa import SSA


def mat_layer(layer, a, m):
    """Eq. 2-7 on lists of per-position feature vectors."""
    count, scaled = len(a), layer.affinity == "softmax"

    def attended(attention, features):
        weights = softmax([array(attention.score.weight)[0] @ v for v in features]) * (count if scaled else 1)
        return [weight * v for weight, v in zip(weights, features, strict=True)]

    soft_a, soft_m = attended(layer.attend_appearance, a), attended(layer.attend_motion, m)
    bilinear = array(layer.p.weight).T @ array(layer.q.weight)  # W of Eq. 3
    gain_a, gain_m = array(layer.gain) if scaled else (1, 1)
    new_a = []
    for i in range(count):
        row = np.array([soft_m[i] @ bilinear @ soft_a[j] for j in range(count)])
        row = softmax(row / layer.p.out_features**0.5) if scaled else np.tanh(row)
        update = sum(row[j] * soft_a[j] for j in range(count))
        new_a.append(relu(a[i] + gain_a * (update if scaled else update / np.linalg.norm(update))))
    return new_a, [relu(m[i] + gain_m * soft_m[i]) for i in range(count)]


def gated_layer(layer, a, m):
    """The forms `gated` and `aligned`."""
    count, normed_a, normed_m = len(a), contrast(a), contrast(m)
    soft_a = softmax([linear(layer.attend_appearance.score, v)[0] for v in normed_a])
    soft_m = softmax([linear(layer.attend_motion.score, v)[0] for v in normed_m])
    queries = [linear(layer.p, v) for v in normed_m]
    keys = [linear(layer.q, v) + (queries[j] if layer.aligned else 0) for j, v in enumerate(normed_a)]
    new_a, new_m = [], []
    for i in range(count):
        row = soft_a * np.exp([queries[i] @ key / len(key) ** 0.5 for key in keys])
        gate = 2 * soft_m[i] / (soft_m[i] + 1 / count)
        new_a.append(a[i] + gate * array(layer.gain_appearance) * sum(row[j] * a[j] for j in range(count)) / sum(row))
        new_m.append(m[i] + gate * array(layer.gain_motion) * m[i])
    return new_a, new_m


@pytest.mark.parametrize("affinity", mat.AFFINITIES)
@pytest.mark.parametrize("shared", [True, False])
def test_mat(affinity, shared):
    block = randomized(mat.MAT(32, 3, affinity, shared), 0.1)
    appearance, motion = torch.rand(2, 1, 32, 3, 4, dtype=torch.float64)
    a, m = (list(array(x)[0].reshape(32, -1).T) for x in (appearance, motion))
    for index in range(3):
        a, m = (mat_layer if affinity in ("softmax", "tanh") else gated_layer)(
            block.layers[0 if shared else index], a, m
        )
    for actual, expected in zip(block(appearance, motion), (a, m), strict=True):
        np.testing.assert_allclose(array(actual)[0].reshape(32, -1).T, expected, atol=1e-5)


@pytest.mark.parametrize("affinity", mat.AFFINITIES)
def test_chunks_change_neither_result_nor_gradient(affinity, monkeypatch):
    torch.manual_seed(0)
    block, (appearance, motion) = mat.MAT(32, 2, affinity), torch.rand(2, 2, 32, 12, 13)

    def run():
        result = block(appearance, motion)[0]
        return result, torch.autograd.grad(result.square().sum(), block.layers[0].p.weight)[0]

    whole = run()
    monkeypatch.setitem(mat.CHUNK, "cpu", 1)
    torch.testing.assert_close(run(), whole, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("affinity", mat.AFFINITIES)
def test_the_appearance_update_depends_on_the_flow(affinity):
    torch.manual_seed(0)
    block, (appearance, motion, other) = mat.MAT(64, 1, affinity), (3 * torch.randn(3, 1, 64, 30, 30)).relu()
    update, swapped = (block(appearance, m)[0] - appearance for m in (motion, other))
    assert update.norm() / appearance.norm() > 0.005
    assert (update - swapped).norm() / update.norm() > 0.05


@pytest.mark.parametrize("affinity", mat.AFFINITIES)
def test_the_update_survives_fp16_at_the_size_of_a_real_stage(affinity):
    torch.manual_seed(0)
    block, features = mat.MAT(16, 1, affinity), (3 * torch.randn(2, 1, 16, 20, 30)).relu().half()
    exact = block(*features.float())[0] - features[0]
    with torch.autocast("cpu", torch.float16):
        half = block(*features)[0] - features[0].float()
    assert (half - exact).norm() < 0.05 * exact.norm()


@pytest.mark.parametrize("affinity", ["tanh", "aligned"])
def test_five_layers_run_in_openvino(affinity):
    torch.manual_seed(0)
    block, features = mat.MAT(64, 5, affinity).eval(), tuple(torch.rand(2, 1, 64, 8, 14))
    graph = ov.convert_model(torch.export.export(block, features), input=[x.shape for x in features])
    compiled = ov.Core().compile_model(graph, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    np.testing.assert_allclose(compiled([array(x) for x in features])[0], array(block(*features)[0]), atol=1e-4)


def test_ssa():
    block, features = randomized(SSA(12)), torch.randn(1, 12, 5, 6, dtype=torch.float64)
    u = array(features)[0]
    hidden = relu(linear(block.squeeze[0], [channel.mean() for channel in u]))
    e, g = sigmoid(linear(block.channel, hidden)), sigmoid(linear(block.scale, hidden))
    z = np.array([e[c] * u[c] for c in range(12)])
    p = sigmoid(conv(block.spatial, z.max(axis=0, keepdims=True)))
    np.testing.assert_allclose(array(block(features))[0], g * p * z + u, atol=1e-10)


@pytest.mark.parametrize("coarsest", [True, False])
def test_bar(coarsest):
    block = randomized(BAR(5, 8, coarsest))
    z, coarser = torch.randn(1, 5, 9, 8, dtype=torch.float64), torch.randn(1, 8, 5, 4, dtype=torch.float64)
    logits = conv(block.boundary[2], conv_bn(block.boundary[1], conv_bn(block.boundary[0], array(z)[0])))
    joined = np.concatenate([array(z)[0], sigmoid(logits)])

    def over_joined(layer):
        return conv(layer.features, joined, torch.cat([layer.features.weight, layer.boundary.weight], dim=1))

    def residual(layer, x):
        return relu(x + norm(layer.body[1][1], conv(layer.body[1][0], conv_bn(layer.body[0], x))))

    if coarsest:
        x = sum(conv(b, over_joined(a)) for a, b in zip(block.context.first, block.context.second, strict=True))
    else:
        assert [layer.features.dilation[0] for layer in block.context.branches] == [1, 3, 5, 7]
        x = np.concatenate([over_joined(layer) for layer in block.context.branches])
    x = residual(block.before, relu(norm(block.context.norm, x)))
    x = residual(block.after, x if coarsest else x + upsample(array(coarser)[0], 9, 8))
    for actual, expected in zip(block(z, None if coarsest else coarser), (x, logits), strict=True):
        np.testing.assert_allclose(array(actual)[0], expected, atol=1e-8)
