"""Runs a network on the CPU with OpenVINO, which fuses its layers. With a stored graph, torch is never imported."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from zvos.checkpoint import Blueprint
from zvos.errors import ZvosError
from zvos.files import cache_dir, fingerprint
from zvos.flow.inputs import Inputs
from zvos.hardware import cores
from zvos.inference.carrying import Encoder
from zvos.inference.graphs import FEATURES, NETWORK, Graph, ov, read_graphs, shipped_graphs, with_weights, write_graphs
from zvos.inference.integers import in_int8

if TYPE_CHECKING:
    from zvos.inference.torch_runtime import TorchRuntime

log = logging.getLogger(__name__)

# OpenVINO's bindings take the GIL inside C++ static initialisers, so two threads that make a first call at once wait
# for each other for good. One thread at a time is let in, and only waiting for a result happens outside.
_bindings = threading.Lock()


def _code_version() -> list[tuple[str, int]]:
    package = Path(__file__).parents[1]
    others = ("attention_kernel.py", "flow/color.py", "inference/conversion.py", "inference/torch_runtime.py")
    files = [*package.glob("networks/**/*.py"), *(package / name for name in others)]
    return sorted((file.name, file.stat().st_mtime_ns) for file in files)


def _infer(compiled: Future[Any], *inputs: np.ndarray) -> np.ndarray:
    model = compiled.result()
    with _bindings:
        request = model.create_infer_request()
        request.start_async(inputs, share_inputs=True)
    request.wait()
    with _bindings:
        return request.get_output_tensor().data.copy()


class OpenVinoRuntime:
    """Takes the graph for each frame size from beside the weights, from the cache, or by converting the network.

    `fallback` gives the runtime for a network that cannot be converted. Without it, that is an error.
    `int8` is for DINOv2's linear layers.
    """

    def __init__(
        self,
        path: Path,
        blueprint: Blueprint,
        precision: str = "auto",
        trust_code: bool = False,
        fallback: Callable[[], TorchRuntime] | None = None,
        int8: bool = False,
    ) -> None:
        self.path, self.blueprint, self.precision = path, blueprint, precision
        self.trust_code, self.fallback, self.int8 = trust_code, fallback, int8
        self.compiled: dict[tuple[int, ...], dict[str, Future[Any]]] = {}
        self.instead: TorchRuntime | None = None

    def prepare(self, inputs: Inputs) -> Encoder | None:
        """Get ready for frames of this size, before any thread runs a network. Compiling goes on meanwhile."""
        with _bindings:
            if inputs.size not in self.compiled and not self.instead:
                graphs = {name: with_weights(graph, self.path) for name, graph in self._graphs(inputs).items()}
                compiler = ThreadPoolExecutor(1)
                self.compiled[inputs.size] = {name: compiler.submit(self._compile, g) for name, g in graphs.items()}
                compiler.shutdown(wait=False)
        if self.instead:
            return self.instead.prepare(inputs)
        encoder = self.compiled[inputs.size].get(FEATURES)
        return (lambda frame: _infer(encoder, frame[None])[0]) if encoder else None

    def __call__(self, frames: np.ndarray, flow: np.ndarray, *features: np.ndarray) -> np.ndarray:
        if self.instead:
            return self.instead(frames, flow, *features)
        return _infer(self.compiled[frames.shape[2:4]][NETWORK], frames, flow, *features)

    def _graphs(self, inputs: Inputs) -> dict[str, Graph]:
        shipped = shipped_graphs(self.path, inputs)
        if shipped and (graphs := read_graphs(shipped)):
            return graphs
        key = [self.blueprint.network, inputs.group, inputs.size, inputs.flow_size, ov.__version__, _code_version()]
        cached = cache_dir("graphs") / f"{fingerprint(key)}.zip"
        if not self.trust_code and (graphs := read_graphs(cached)):  # a user's code may change at any time
            return graphs
        from zvos.inference.conversion import convert_checkpoint

        try:
            graphs = convert_checkpoint(self.path, inputs, self.trust_code)
        except ZvosError:
            raise
        except Exception as error:  # torch and OpenVINO have many kinds, and a user's network may raise any
            reason = f"{self.path} cannot be converted for OpenVINO ({type(error).__name__})"
            if not self.fallback:
                raise ZvosError(f"{reason}: use the runtime torch") from error
            log.warning("%s. Using torch.", reason)
            self.instead = self.fallback()
            return {}
        if not self.trust_code:
            with suppress(OSError, RuntimeError):  # a full or read-only cache only costs the next run time
                write_graphs(graphs, cached)
        return graphs

    def _compile(self, graph: Graph) -> Any:
        with _bindings:
            core = ov.Core()
            native = "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
            half = self.precision == "bf16" or (self.precision == "auto" and native)
            settings = {
                "INFERENCE_PRECISION_HINT": "bf16" if half else "f32",
                "NUM_STREAMS": str(min(cores(), 8)),  # a group on each core beats all cores on one group
                "ENABLE_CPU_PINNING": "NO",
            }
            return core.compile_model(in_int8(graph) if self.int8 else graph, "CPU", settings)
