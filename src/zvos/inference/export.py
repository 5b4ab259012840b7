"""ONNX export. docs/segment.md says how to feed the graph."""

import json
import logging
import warnings
from pathlib import Path

import torch

from zvos.checkpoint import load_network, shareable
from zvos.errors import import_extra
from zvos.files import atomic
from zvos.inference.torch_runtime import Deployed


def write_onnx(checkpoint: Path, target: Path, portrait: bool = False, trust_code: bool = False) -> None:
    """One file: `frames` and `flow` in, `logits` out, for one group of frames. Its metadata has the blueprint."""
    import_extra("onnxscript", "export")
    network, blueprint = load_network(checkpoint, trust_code)
    inputs = blueprint.inputs.oriented((2, 1)) if portrait else blueprint.inputs
    frames = torch.zeros(1, inputs.group, *inputs.size, 3, dtype=torch.uint8)
    flow = torch.ones(1, inputs.group, *inputs.flow_size, 2 * blueprint.directions)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            Deployed(network).eval(),
            (frames, flow),
            input_names=["frames", "flow"],
            output_names=["logits"],
            verbose=False,
        )
    assert program
    for node in program.model.graph:
        node.metadata_props.clear()  # stack traces, with local paths
    program.model.metadata_props["zvos"] = json.dumps(shareable(blueprint) | {"trained": []})
    with atomic(target) as partial:
        partial.write_bytes(program.model_proto.SerializeToString())
