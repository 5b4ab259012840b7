"""DINOv2's linear layers in int8. Each token is scaled by its own largest value, so nothing is calibrated."""

import numpy as np

from zvos.hub import DINOV2
from zvos.inference.graphs import SEPARATOR, Graph, ov

TOP = 127


def in_int8(graph: Graph) -> Graph:
    """Changes, in place, a graph that has its weights."""
    op, rounded = ov.opset13, {}
    limits = [np.float32(-(TOP + 1) / TOP), np.float32(1)] * 2
    for node in graph.get_ordered_ops():
        if node.get_type_name() != "MatMul" or not node.get_attributes()["transpose_b"]:
            continue
        x, weight = node.input_value(0), node.input_value(1).get_node()
        if not weight.get_friendly_name().startswith(DINOV2 + SEPARATOR):
            continue
        if x not in rounded:  # queries, keys and values share theirs
            peak = op.maximum(op.reduce_max(op.absolute(x), np.array([-1]), True), np.float32(1e-12))
            rounded[x] = op.fake_quantize(op.divide(x, peak), *limits, 2 * TOP + 2), peak
        step = np.abs(weight.data).max(axis=1, keepdims=True).clip(1e-12) / TOP
        levels = op.constant(np.rint(weight.data / step).astype(np.int8))
        tokens, peak = rounded[x]
        product = op.matmul(tokens, op.multiply(op.convert(levels, np.float32), step), False, True)
        node.output(0).replace(op.multiply(product, peak).output(0))
    return graph
