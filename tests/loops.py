"""Layers as plain loops in NumPy, to check the networks against. Maps are (C, H, W)."""

import numpy as np
import torch


def randomized(module, scale=0.3):
    """In double precision and evaluation mode, with no weight left at a special value."""
    torch.manual_seed(0)
    for name, value in module.double().eval().state_dict().items():
        if value.is_floating_point():
            value.copy_(torch.rand_like(value) + 0.5 if "running_var" in name else scale * torch.randn_like(value))
    return module


def array(tensor):
    return tensor.detach().numpy()


def relu(x):
    return np.maximum(x, 0)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(values):
    exponentials = np.exp(np.array(values) - max(values))
    return exponentials / exponentials.sum()


def contrast(vectors):
    """Each vector less the mean of all, then brought to mean 0 and variance 1."""
    differences = [vector - np.mean(vectors, axis=0) for vector in vectors]
    return [(d - d.mean()) / np.sqrt(d.var() + 1e-5) for d in differences]


def linear(layer, vector):
    return array(layer.weight) @ np.array(vector) + (0 if layer.bias is None else array(layer.bias))


def conv(layer, x, weight=None):
    weight, (_, height, width) = array(layer.weight if weight is None else weight), x.shape
    out = np.zeros((len(weight), height, width))
    for row, column, i, j in np.ndindex(height, width, *weight.shape[2:]):
        r = row + (i - weight.shape[2] // 2) * layer.dilation[0]
        c = column + (j - weight.shape[3] // 2) * layer.dilation[1]
        if 0 <= r < height and 0 <= c < width:
            out[:, row, column] += weight[:, :, i, j] @ x[:, r, c]
    return out if layer.bias is None else out + array(layer.bias)[:, None, None]


def norm(layer, x):
    mean, var, gain, bias = map(array, (layer.running_mean, layer.running_var, layer.weight, layer.bias))
    return np.array([(x[c] - mean[c]) / np.sqrt(var[c] + layer.eps) * gain[c] + bias[c] for c in range(len(x))])


def conv_bn(block, x):
    return relu(norm(block[1], conv(block[0], x)))


def upsample(x, height, width):
    """Bilinear, between pixel centres."""
    for axis, size in ((1, height), (2, width)):
        old = x.shape[axis]
        places = (np.arange(size) + 0.5) * old / size - 0.5
        x = np.apply_along_axis(lambda line, places=places: np.interp(places, range(len(line)), line), axis, x)
    return x
