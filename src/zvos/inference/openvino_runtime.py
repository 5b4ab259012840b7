"""Runs a network on the CPU with OpenVINO, which fuses its layers. A cached graph runs without importing torch."""

import logging
import sys
import threading
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from zvos.checkpoint import load_network
from zvos.files import cache_dir, fingerprint
from zvos.hardware import cores

# Importing OpenVINO sends a usage event, unless its telemetry package cannot be imported.
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
import openvino as ov  # noqa: E402

# OpenVINO's bindings take the GIL inside C++ static initialisers, so two threads that make a first call at once wait
# for each other for good. One thread at a time is let in, and only waiting for a result happens outside.
_bindings = threading.Lock()


def _convert(path: Path, frames: np.ndarray, flow: np.ndarray) -> Any:
    import torch

    from zvos.inference.torch_runtime import Deployed

    example = torch.from_numpy(frames), torch.from_numpy(flow)
    logging.getLogger("transformers.modeling_utils").disabled = True  # tracing reads a property that logs a warning
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        traced = torch.jit.trace(Deployed(load_network(path)[0]).eval(), example, check_trace=False)
        return ov.convert_model(traced, example_input=example, input=[frames.shape, flow.shape])


def _code_version() -> list[tuple[str, int]]:
    package = Path(__file__).parents[1]
    files = [*package.glob("networks/**/*.py"), package / "flow/color.py", package / "inference/torch_runtime.py"]
    return sorted((file.name, file.stat().st_mtime_ns) for file in files)


class OpenVinoRuntime:
    """Converts the checkpoint for each input shape on first use. With `keep`, the graph is cached on disk."""

    def __init__(self, path: Path, precision: str = "auto", keep: bool = False) -> None:
        self.path, self.keep, self.core = path, keep, ov.Core()
        native = "BF16" in self.core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        self.settings = {
            "INFERENCE_PRECISION_HINT": "bf16" if precision == "bf16" or (precision == "auto" and native) else "f32",
            "NUM_STREAMS": str(min(cores(), 8)),  # a group on each core beats all cores on one group
            "ENABLE_CPU_PINNING": "NO",
        }
        self.compiled: dict[tuple[int, ...], Any] = {}

    def _graph(self, frames: np.ndarray, flow: np.ndarray) -> Any:
        if not self.keep:
            return _convert(self.path, frames, flow)
        key = [self.path, self.path.stat().st_mtime_ns, frames.shape, ov.__version__, _code_version()]
        folder = cache_dir("graphs") / f"{self.path.stem}-{fingerprint(key)}"
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / "lock"):
            if not (folder / "complete").exists():
                ov.save_model(_convert(self.path, frames, flow), folder / "graph.xml", compress_to_fp16=False)
                (folder / "complete").touch()
        return self.core.read_model(folder / "graph.xml")

    def __call__(self, frames: np.ndarray, flow: np.ndarray) -> np.ndarray:
        with _bindings:
            if frames.shape not in self.compiled:
                self.compiled[frames.shape] = self.core.compile_model(self._graph(frames, flow), "CPU", self.settings)
            model = self.compiled[frames.shape]
            request = model.create_infer_request()
            request.start_async([frames, flow][: len(model.inputs)], share_inputs=True)
        request.wait()
        with _bindings:
            return request.get_output_tensor().data.copy()
