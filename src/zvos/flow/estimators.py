"""Flow estimators. Each shrinks frames to its working size with `prepare`, then compares two prepared frames."""

import threading
from dataclasses import asdict, dataclass, field, fields
from functools import cache
from typing import Any, ClassVar

import cv2
import numpy as np

from zvos import parts
from zvos.code_hashes import target_hashes
from zvos.errors import ZvosError
from zvos.hardware import pick_device
from zvos.structures import Flow, Frame

_local = threading.local()


def _working_size(frame: np.ndarray, short_side: int, smallest: int) -> tuple[int, int]:
    """`(width, height)` with the short side at most `short_side`, and the long side at most four times that."""
    height, width = frame.shape[:2]
    scale = min(1, short_side / min(height, width), 4 * short_side / max(height, width))
    return max(smallest, round(width * scale)), max(smallest, round(height * scale))


def shrink(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Resize to `(width, height)` without aliasing. Halving and bilinear steps are several times faster than area."""
    while image.shape[1] >= 2 * size[0] and image.shape[0] >= 2 * size[1]:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2))
    aliases = image.shape[1] > 2 * size[0] or image.shape[0] > 2 * size[1]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if aliases else cv2.INTER_LINEAR)


@dataclass(frozen=True)
class DIS:
    """OpenCV's dense inverse search (Kroeger et al., ECCV 2016), solved down to the full working resolution."""

    kind: ClassVar[str] = "dis"
    size: int = 160
    patch_stride: int = 4
    iterations: int = 12
    refinements: int = 3

    def prepare(self, frame: Frame) -> np.ndarray:
        return shrink(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), _working_size(frame, self.size, smallest=48))

    def __call__(self, first: np.ndarray, second: np.ndarray) -> Flow:
        # A solver holds buffers for one size and is not thread-safe.
        if getattr(_local, "key", None) != (self, first.shape):
            solver = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
            solver.setFinestScale(0)
            solver.setPatchStride(self.patch_stride)
            solver.setGradientDescentIterations(self.iterations)
            solver.setVariationalRefinementIterations(self.refinements)
            _local.key, _local.solver = (self, first.shape), solver
        return _local.solver.calc(first, second, None)


@dataclass(frozen=True)
class RAFT:
    """torchvision's RAFT-large (Teed and Deng, ECCV 2020)."""

    kind: ClassVar[str] = "raft"
    size: int = 480
    iterations: int = 12
    pretrained: bool = True
    device: str = field(default="auto", compare=False)

    def prepare(self, frame: Frame) -> np.ndarray:
        width, height = _working_size(frame, self.size, smallest=128)
        return shrink(frame, (8 * round(width / 8), 8 * round(height / 8)))

    def __call__(self, first: np.ndarray, second: np.ndarray) -> Flow:
        import torch

        with _raft_lock, torch.inference_mode():
            model = _load_raft(self.pretrained, pick_device(self.device))
            pair = torch.from_numpy(np.stack([first, second])).to(next(model.parameters()).device)
            pair = pair.permute(0, 3, 1, 2).contiguous() / 127.5 - 1
            with torch.autocast(pair.device.type, enabled=False):
                flow = model(pair[:1], pair[1:], num_flow_updates=self.iterations)[-1]
            return flow[0].permute(1, 2, 0).contiguous().cpu().numpy()


_raft_lock = threading.Lock()  # the model keeps its correlation pyramid between calls


@cache
def _load_raft(pretrained: bool, device: str) -> Any:
    import torch
    from torchvision.models.optical_flow import Raft_Large_Weights, raft_large

    try:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)  # random weights must fill the cache alike in every process
            model = raft_large(weights=Raft_Large_Weights.C_T_SKHT_V2 if pretrained else None)
    except OSError as error:
        raise ZvosError(f"Cannot download RAFT's weights ({error}). flow=dis needs none.") from error
    return model.eval().to(device)


class OwnEstimator:
    """A user's class, whose instances take two RGB frames and give `(h, w, 2)` vectors in pixels of that grid."""

    kind = "own"

    def __init__(self, spec: parts.Spec, device: str) -> None:
        self.spec, self.device, self.inner = spec, device, parts.build(spec, device=pick_device(device))
        self.lock = threading.Lock()  # it need not be safe between threads

    def __reduce__(self) -> tuple[Any, ...]:
        return OwnEstimator, (self.spec, self.device)

    def prepare(self, frame: Frame) -> np.ndarray:
        return self.inner.prepare(frame) if hasattr(self.inner, "prepare") else frame

    def __call__(self, first: np.ndarray, second: np.ndarray) -> Flow:
        with self.lock:
            flow = np.array(self.inner(first, second), np.float32)
        if flow.ndim != 3 or flow.shape[2] != 2:
            raise ZvosError(f"{self.spec[parts.TARGET]} must return flow of the shape (h, w, 2), not {flow.shape}")
        return flow


Estimator = DIS | RAFT | OwnEstimator


def describe(estimator: Estimator) -> dict[str, Any]:
    """What `make_estimator` makes it again from."""
    if isinstance(estimator, OwnEstimator):
        return {"kind": estimator.kind, **estimator.spec}
    return {"kind": estimator.kind, **{key: value for key, value in asdict(estimator).items() if key != "device"}}


def version(estimator: Estimator) -> dict[str, Any]:
    """All that the flow depends on, a user's code included."""
    settings = describe(estimator)
    return settings | ({"code": code} if (code := target_hashes(parts.targets(settings))) else {})


def make_estimator(kind: str | None = None, device: str = "auto", **settings: Any) -> Estimator:
    if parts.is_target(settings):
        return OwnEstimator(settings, device)
    if kind not in ("dis", "raft"):
        raise ZvosError(f"Cannot estimate flow of the kind {kind!r}: choose dis or raft, or give flow._target_")
    parts.refuse_unknown("flow", settings, [setting.name for setting in fields(DIS if kind == "dis" else RAFT)])
    return DIS(**settings) if kind == "dis" else RAFT(**settings, device=device)
