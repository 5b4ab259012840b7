"""A loaded model: what `zvos.load` returns."""

from __future__ import annotations

import logging
import math
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from zvos.checkpoint import SHIPPED, load_network, locate, read_blueprint, read_weights
from zvos.errors import ZvosError
from zvos.flow.estimators import DIS, Estimator, make_estimator
from zvos.hardware import has_int8, pick_device
from zvos.inference.bars import within_bars
from zvos.inference.predictor import Predictor, from_stream
from zvos.inference.sources import FrameInfo, Source, SourceFrame, open_source
from zvos.refine import make_refiner, to_mask
from zvos.refine.logits import to_probability
from zvos.structures import Frame, Logits, Mask
from zvos.video.part import Part
from zvos.video.source_frame import DamagedInput

if TYPE_CHECKING:
    from zvos.inference.openvino_runtime import OpenVinoRuntime
    from zvos.inference.torch_runtime import TorchRuntime

log = logging.getLogger(__name__)

Input = str | Path | np.ndarray | Iterable[np.ndarray]
WORTH_CONVERTING = 1e15  # weights times pixels times frames, from which OpenVINO repays converting a checkpoint


class Segmenter:
    """Segments videos with one model. See `zvos.load` for the arguments."""

    def __init__(
        self,
        model: str | Path = "balanced",
        *,
        refine: str | None = None,
        device: str = "auto",
        precision: str = "auto",
        runtime: str = "auto",
        flip: bool = False,
        bars: str = "auto",
        captions: str = "auto",
        whole: bool | None = None,
        refine_settings: dict[str, Any] | None = None,
        trust_code: bool = False,
    ) -> None:
        if precision not in ("auto", "bf16", "fp32") or runtime not in ("auto", "torch", "openvino"):
            raise ZvosError("The precision must be auto, bf16 or fp32, and the runtime auto, torch or openvino")
        if bars not in ("auto", "crop", "keep"):
            raise ZvosError(f"bars must be auto, crop or keep, not {bars!r}")
        if captions not in ("auto", "ignore", "keep"):
            raise ZvosError(f"captions must be auto, ignore or keep, not {captions!r}")
        self.path, self.shipped = locate(model), model in SHIPPED
        self.bars = bars if bars != "auto" else "crop" if self.shipped else "keep"  # a user's may have learnt with them
        self.blueprint, self.trust_code = read_blueprint(self.path, trust_code), trust_code
        self.captions = captions if captions != "auto" else "ignore" if self.shipped else "keep"
        self.whole = model in ("balanced", "best") if whole is None else whole
        if self.whole and not (self.blueprint.network.get("patches") and self.blueprint.directions == 2):
            raise ZvosError(f"whole needs DINOv2's features and flow in both directions, which {model} does not read")
        self.device, self.precision, self.runtime, self.flip = pick_device(device), precision, runtime, flip
        self.refine = refine or ("sam2" if model == "best" else "none")
        settings = ({"precision": precision} if self.refine == "sam2" else {}) | (refine_settings or {})
        self.refiner = make_refiner(self.refine, self.device, **settings)
        self._frames = 0

    @property
    def options(self) -> dict[str, Any]:
        """Those that shape the masks, with the model's defaults filled in."""
        names = ("refine", "flip", "bars", "captions", "whole", "precision", "runtime")
        return {name: getattr(self, name) for name in names}

    def segment(self, video: Input, start: str | float | None = None, end: str | float | None = None) -> Iterator[Mask]:
        """A boolean `(H, W)` mask for each frame of a video file, a folder of frames, or RGB arrays.

        `start` and `end` are seconds, a time such as `"1:30"`, or a frame such as `"120f"`.
        """
        results = self.run(open_source(video, Part.parse(start, end)))
        return (to_mask(logits, frame.size) for frame, logits in results)

    def probabilities(
        self, video: Input, start: str | float | None = None, end: str | float | None = None
    ) -> Iterator[np.ndarray]:
        """As `segment`, but float32 probabilities."""
        results = self.run(open_source(video, Part.parse(start, end)))
        return (to_probability(logits, frame.size) for frame, logits in results)

    def run(self, source: Source, pixels: bool = False) -> Generator[tuple[SourceFrame | FrameInfo, Logits]]:
        """Each frame with its logits. Full-size frames are not held: whatever needs `pixels` decodes them again."""
        refining = self.refine != "none"
        passes, seen = source.passes(1 + refining + pixels), deque[FrameInfo]()
        damage: list[DamagedInput] = []

        def images() -> Iterator[Frame]:
            try:
                for frame in passes[0]:
                    seen.append(frame.info)
                    yield frame.image
            except DamagedInput as error:
                damage.append(error)  # the frames that were read get their logits first

        stream = self.predict(images(), self.predictor(source.count or 0))
        if refining:
            stream = self.refiner((frame.image, logits) for logits, frame in zip(stream, passes[1], strict=False))
        for logits in stream:
            info = seen.popleft()
            yield next(passes[-1]) if pixels else info, logits
        if damage:
            raise damage[0]

    def predict(self, frames: Iterable[Frame], predictor: Predictor) -> Iterator[Logits]:
        """The network's logits for each frame of one video."""

        def whole(images: Iterable[Frame]) -> Iterator[Logits]:
            pending = from_stream(images, self.blueprint.inputs, self.estimator, self.blueprint.directions)
            return cast(Iterator[Logits], predictor(pending))

        return within_bars(frames, whole) if self.bars == "crop" else whole(frames)

    @cached_property
    def estimator(self) -> Estimator | None:
        """The estimator that made the training flow."""
        if not self.blueprint.directions:
            return None
        if self.blueprint.flow["kind"] == "files":
            log.warning("%s was trained on precomputed flow, which zvos cannot make. Using DIS.", self.path)
            return DIS()
        return make_estimator(**self.blueprint.flow, device=self.device)

    def predictor(self, frames: int) -> Predictor:
        """The network on the runtime that is fastest for a job of this many frames, and all jobs before it."""
        self._frames += frames
        inputs = self.blueprint.inputs
        ignore = self.captions == "ignore" and inputs.stabilize and self.blueprint.directions > 0
        made = partial(Predictor, inputs=inputs, flip=self.flip, captions=ignore, whole=self.whole)
        if self.runtime == "openvino" or (
            self.runtime == "auto" and self.device == "cpu" and self._converting_repays()
        ):
            carry = getattr(self.refiner, "carry", True)  # before a tracker, frames are skipped only if it skips too
            return made(self._openvino, prepare=self._openvino.prepare, carry=carry)
        batch = 1 if self.device == "cpu" else max(1, 8 // inputs.group)
        return made(self._torch, batch=batch, prepare=self._torch.prepare, carry=False)

    def _converting_repays(self) -> bool:
        return self.shipped or self._frames * self._work >= WORTH_CONVERTING

    @cached_property
    def _work(self) -> int:
        """A measure of a frame's cost: the network's weights times its pixels."""
        return sum(tensor.numel() for tensor in read_weights(self.path).values()) * math.prod(
            self.blueprint.inputs.size
        )

    @cached_property
    def _openvino(self) -> OpenVinoRuntime:
        from zvos.inference.openvino_runtime import OpenVinoRuntime

        fallback = (lambda: self._torch) if self.runtime == "auto" else None
        int8 = self.shipped and self.path.stem == "balanced" and self.precision == "auto" and has_int8()
        return OpenVinoRuntime(self.path, self.blueprint, self.precision, self.trust_code, fallback, int8)

    @cached_property
    def _torch(self) -> TorchRuntime:
        from zvos.inference.torch_runtime import TorchRuntime, fold_batch_norm

        network = fold_batch_norm(load_network(self.path, self.trust_code)[0]).to(self.device)
        return TorchRuntime(network, self.precision, apart=self.whole)
