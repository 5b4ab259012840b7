"""RTM and STAFM against the paper's equations, written as loops."""

import numpy as np
import pytest
import torch
from loops import array, contrast, conv, linear, randomized, relu, sigmoid, softmax, upsample

from zvos.networks.rtnet.exchange import Exchange
from zvos.networks.rtnet.rtm import FORMS, Design
from zvos.networks.rtnet.stafm import STAFM


def excitation(layers, *features):
    return sigmoid(linear(layers[2], relu(linear(layers[0], [channel.mean() for x in features for channel in x]))))


def scaled(module, *features):
    """Eq. 1-2."""
    weights = excitation(module.excite, *features).reshape(-1, len(features[0]), 1, 1)
    return [w * x + x for w, x in zip(weights, features, strict=False)]


def transformed(module, target, source, alike):
    """Eq. 4-5. `alike` is the target's stream in the source's frame."""
    out, places = np.zeros_like(target), list(np.ndindex(target.shape[1:]))
    keys, values = (
        [linear(f, source[:, r, c]).reshape(module.heads, -1) for r, c in places] for f in (module.key, module.value)
    )
    if module.aligned:
        keys = [
            key + linear(module.query, alike[:, r, c]).reshape(key.shape)
            for key, (r, c) in zip(keys, places, strict=True)
        ]
    for r, c in places:
        gathered = []
        for head, query in enumerate(linear(module.query, target[:, r, c]).reshape(module.heads, -1)):
            row = softmax([query @ key[head] / len(query) ** 0.5 for key in keys])
            gathered.extend(sum(weight * value[head] for weight, value in zip(row, values, strict=True)))
        out[:, r, c] = gathered if len(gathered) == len(target) else linear(module.out, gathered)
    return out


def gated(module, *features):
    """Eq. 7-8."""
    weighted = sigmoid(conv(module.conv, np.concatenate(features))) * features[0]
    return weighted + features[0] if module.gain is None else weighted * array(module.gain)[:, None, None]


def salient(module, x):
    (x,) = scaled(module.scaling, x)
    return gated(module.gating, transformed(module.transformation, x, x, x))


def recurring(module, own, other):
    a, b = scaled(module.scaling, own, other)[0], scaled(module.scaling, other, own)[0]
    return gated(
        module.gating, transformed(module.transformation, a, b, b), transformed(module.transformation, b, a, a)
    )


def moving(module, appearance, motion, reciprocal):
    a, m = scaled(module.scaling, appearance, motion)
    to_a = transformed(module.transformation["appearance"], a, m, a)
    if not reciprocal:
        return {"appearance": gated(module.gating["appearance"], to_a), "motion": 0}
    to_m = transformed(module.transformation["motion"], m, a, m)
    return {
        "appearance": gated(module.gating["appearance"], to_a, to_m),
        "motion": gated(module.gating["motion"], to_m, to_a),
    }


@pytest.mark.parametrize(("reciprocal", "pool", "head_width"), [(True, 1, 4), (False, 1, 3), (True, 2, 4)])
@pytest.mark.parametrize("form", FORMS)
def test_rtm(form, reciprocal, pool, head_width):
    """Eq. 9-13, on two samples of two frames."""
    streams = ["appearance", "motion"]
    block = randomized(Exchange(streams, dict.fromkeys("SMR"), Design(8, 2, head_width, form), reciprocal, pool))
    features = {stream: torch.randn(4, 8, 2 * pool, 3 * pool, dtype=torch.float64) for stream in streams}
    result = block(features, 2)
    small = {k: array(x).reshape(4, 8, 2, pool, 3, pool).max(axis=(3, 5)) for k, x in features.items()}
    if form != "released":
        small = {
            k: np.array([np.transpose(contrast(y.reshape(8, 6).T)).reshape(8, 2, 3) for y in x])
            for k, x in small.items()
        }
    for frame, partner in enumerate([1, 0, 3, 2]):
        from_m = moving(block.M, small["appearance"][frame], small["motion"][frame], reciprocal)
        for stream, x in small.items():
            added = (
                salient(block.S[stream], x[frame]) + recurring(block.R[stream], x[frame], x[partner]) + from_m[stream]
            )
            added *= 1 if form == "released" else np.abs(array(features[stream][frame])).mean()
            expected = array(features[stream][frame]) + upsample(added, 2 * pool, 3 * pool)
            np.testing.assert_allclose(array(result[stream][frame]), expected, atol=1e-9)


def test_stafm():
    block, features = randomized(STAFM(6)), torch.randn(2, 1, 6, 5, 8, dtype=torch.float64)
    appearance, motion = array(features)[:, 0]
    w = excitation(block.channel, appearance, motion)
    a, m = np.array([w[c] * appearance[c] for c in range(6)]), np.array([(1 - w[c]) * motion[c] for c in range(6)])
    p = sigmoid(conv(block.spatial, np.array([a.max(axis=0), a.mean(axis=0), m.max(axis=0), m.mean(axis=0)])))
    np.testing.assert_allclose(array(block(*features))[0], p * a + (1 - p) * m, atol=1e-10)
