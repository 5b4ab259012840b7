"""OpenVINO graphs that hold no weights, and so are small, serve every checkpoint of a design, and need no torch.

A graph's first inputs are the network's. Each further input is a weight, named `SOURCE|KEY`, where the source is
`checkpoint` or a repository of the hub. A file is a zip of OpenVINO's files, whose checksums reveal damage.
"""

import sys
import tempfile
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from zvos import hub
from zvos.checkpoint import WEIGHTS, read_weights
from zvos.files import atomic
from zvos.flow.inputs import Inputs

# Importing OpenVINO sends a usage event, unless its telemetry package cannot be imported.
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
import openvino as ov  # noqa: E402

CHECKPOINT, SEPARATOR = "checkpoint", "|"
NETWORK, FEATURES = "network", "features"  # with the second graph, the first takes its result as a third input
Graph = Any  # an `openvino.Model`


def shipped_graphs(weights: Path, inputs: Inputs) -> Path | None:
    """Where a shipped model's graphs for this frame size lie."""
    is_shipped = weights.resolve().parent == WEIGHTS.resolve()
    return weights.with_name(f"{weights.stem}-{inputs.height}x{inputs.width}.zip") if is_shipped else None


def write_graphs(graphs: dict[str, Graph], path: Path) -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        atomic(path) as partial,
        zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        for name, graph in graphs.items():
            files = Path(folder, f"{name}.xml"), Path(folder, f"{name}.bin")
            ov.serialize(graph, *files)
            for file in files:
                archive.write(file, file.name)


def read_graphs(path: Path) -> dict[str, Graph]:
    """None at all if the file is missing, damaged, or in a form that this OpenVINO does not know."""
    try:
        with zipfile.ZipFile(path) as archive:
            names = [FEATURES, NETWORK] if len(archive.namelist()) > 2 else [NETWORK]
            return {n: ov.Core().read_model(archive.read(f"{n}.xml"), archive.read(f"{n}.bin")) for n in names}
    except (OSError, zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError):
        return {}


def read_source(source: str, checkpoint: Path) -> dict[str, np.ndarray]:
    path = checkpoint if source == CHECKPOINT else hub.fetch(source) / "model.safetensors"
    if path.suffix == ".safetensors":
        return load_file(path)
    return {key: tensor.float().numpy() for key, tensor in read_weights(path).items()}


def with_weights(graph: Graph, checkpoint: Path) -> Graph:
    """The graph, ready to compile. The one that is given is used up."""
    sources: dict[str, dict[str, np.ndarray]] = {}
    inputs = []
    for parameter in graph.get_parameters():
        source, is_weight, key = parameter.get_friendly_name().partition(SEPARATOR)
        if not is_weight:
            inputs.append(parameter)
            continue
        if source not in sources:
            sources[source] = read_source(source, checkpoint)
        weight = np.array(sources[source][key], np.float32, order="C", copy=None)
        constant = ov.op.Constant(ov.Tensor(weight))
        constant.set_friendly_name(parameter.get_friendly_name())
        parameter.output(0).replace(constant.output(0))
    return ov.Model(graph.get_results(), inputs)
