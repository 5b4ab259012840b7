"""The one loader behind every data set."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from torch.utils.data import Dataset

from zvos.data.augment import Augmentation, Sample
from zvos.data.made_up_motion import made_up_flow
from zvos.data.presentation import degraded, draw_overlay, overlaid
from zvos.data.sampler import Sampler
from zvos.data.stills import Still, compose, without_object
from zvos.errors import ZvosError
from zvos.files import list_files
from zvos.flow import FlowSource
from zvos.flow.estimators import DIS
from zvos.flow.inputs import Inputs
from zvos.images import IMAGE_SUFFIXES, read_frame
from zvos.structures import Flow, Video

Loaded = tuple[list[np.ndarray], list[Flow]]  # a frame's pictures (RGB, mask, perhaps edges) and its flow fields


def read_labelled(video: Video, index: int) -> Still:
    """A frame and its 0-255 mask, at the frame's size."""
    frame, mask = read_frame(video.frames[index]), video.labels[index].read() * np.uint8(255)
    (height, width), (mask_height, mask_width) = frame.shape[:2], mask.shape
    if abs(mask_width * height / (mask_height * width) - 1) > 0.1:  # a reduced copy is fine, a turned one is not
        raise ZvosError(
            f"{video.labels[index].files[0]} is {mask_width}x{mask_height}, but its frame is {width}x{height}"
        )
    return frame, mask if mask.shape == (height, width) else np.asarray(cv2.resize(mask, (width, height)))


def _happens(rng: np.random.Generator, chance: float) -> bool:
    """A chance of 0 draws no number, and so leaves the other choices as they are."""
    return bool(chance) and rng.random() < chance


def _beside_object(rng: np.random.Generator, loaded: list[Loaded]) -> list[Loaded]:
    """Cut to a window that no frame's object touches, if one is found."""

    def cut(x: np.ndarray, corner: np.ndarray, share: float) -> np.ndarray:
        (top, left), (bottom, right) = (np.round(ends * x.shape[:2]).astype(int) for ends in (corner, corner + share))
        return np.ascontiguousarray(x[top:bottom, left:right])

    for share in np.linspace(0.6, 0.36, 16):
        window = rng.uniform(-0.2, 1.2, 2).clip(0, 1) * (1 - share), share
        if not any(cut(layers[1], *window).any() for layers, _ in loaded):
            return [([cut(x, *window) for x in layers], [cut(x, *window) for x in flow]) for layers, flow in loaded]
    return loaded


@dataclass(eq=False)
class Samples(Dataset[Sample]):
    """An endless data set: item `n` is the n-th sample of a run, and depends on nothing but the seed and `n`."""

    sampler: Sampler
    flow: FlowSource
    inputs: Inputs
    augmentation: Augmentation
    directions: int
    frames: int = 1
    edges: str | None = None  # a folder of `<sequence>/<frame>.*` edge maps

    def __getitem__(self, n: int) -> Sample:
        rng = np.random.default_rng([*self.sampler.seed, n])
        has_flow = rng.random() >= self.augmentation.drop_flow
        if rng.random() < self.augmentation.unrelated:
            loaded = [self._load(rng, other, 1, has_flow)[0] for other in rng.integers(2**40, size=self.frames)]
        else:
            loaded = self._load(rng, n, self.frames, has_flow)
        if _happens(rng, self.augmentation.overlays):
            overlay = draw_overlay(rng, self.inputs.size)
            for t, ([frame, *labels], fields) in enumerate(loaded):
                frame, fields = overlaid(overlay, frame, fields)
                loaded[t] = [frame, *labels], fields
        if _happens(rng, self.augmentation.degrade):
            alike = rng.integers(2**40)
            loaded = [([degraded(np.random.default_rng(alike), x), *rest], flow) for (x, *rest), flow in loaded]
        pictures = np.stack([[*cv2.split(layers[0]), *layers[1:]] for layers, _ in loaded])
        flow = np.zeros((self.frames, 2 * self.directions, *self.inputs.flow_size), np.float32)
        for t, (_, fields) in enumerate(loaded):
            if fields:
                flow[t] = self.inputs.stabilized(self.inputs.flow(fields)).transpose(2, 0, 1)
        choices = self.augmentation.draw(rng, self.frames, self.inputs.width / self.inputs.height)
        return Sample(torch.from_numpy(pictures), torch.from_numpy(flow), *choices)

    def _load(self, rng: np.random.Generator, n: int, frames: int, has_flow: bool) -> list[Loaded]:
        owner, video, index = self.sampler[int(n)]
        directions = self.directions if has_flow else 0
        scenery = _happens(rng, self.augmentation.scenery)
        if len(video.frames) == 1:
            return self._animate(rng, owner, video, frames, directions, scenery)
        others = [t for t in video.labels if t != index] or [index]
        near = [t for t in others if abs(t - index) <= self.inputs.span] or [min(others, key=lambda t: abs(t - index))]
        loaded = []
        for t in [index, *map(int, rng.choice(near, frames - 1))]:
            layers = [*read_labelled(video, t), *([self._edges(video, t)] if self.edges else [])]
            fields = self.flow.around(video, t, directions) if directions else []
            loaded.append((layers, fields))
        shown = _beside_object(rng, loaded) if scenery else loaded
        return [([self.inputs.image(layer) for layer in layers], fields) for layers, fields in shown]

    def _animate(
        self, rng: np.random.Generator, owner: int, video: Video, frames: int, directions: int, scenery: bool
    ) -> list[Loaded]:
        if self.edges:
            raise ZvosError("data.edges cannot be used with still images, whose scenes are made up")
        videos = self.sampler.sets[owner]

        def draw_other() -> Still:
            other = videos[int(rng.integers(len(videos)))]
            return read_labelled(other, next(iter(other.labels)))

        chances, still = self.augmentation, read_labelled(video, 0)
        moving = directions > 0 and rng.random() < 0.85
        cluttered, crowded = (moving and _happens(rng, chance) for chance in (chances.clutter, chances.crowds))
        if scenery or (crowded and rng.random() < 0.4):
            still = without_object(still)
        extras = crowded and not scenery, _happens(rng, chances.strings)
        scene = compose(rng, still, draw_other, self.inputs.size, cluttered, *extras)
        layers, everything = [scene.image, scene.mask()], range(len(scene.things))
        if not directions:
            return [(layers, [])] * frames
        estimator = getattr(self.flow, "estimator", None)
        dis = estimator if isinstance(estimator, DIS) else DIS()
        flows = [made_up_flow(rng, scene, dis, directions, () if moving else everything, chances.limbs)]
        for _ in range(frames - 1):
            if moving and rng.random() < 0.25:  # only the other frames can tell a pausing object from a distractor
                resting = [index for index in everything if rng.random() < 0.8]
                flows.append(made_up_flow(rng, scene, dis, directions, resting, chances.limbs))
            else:
                flows.append(flows[0][::-1])
        return [(layers, fields) for fields in flows]

    def _edges(self, video: Video, index: int) -> np.ndarray:
        folder, stem = Path(str(self.edges)).expanduser() / video.name, Path(video.frames[index]).stem
        for name in list_files(folder, IMAGE_SUFFIXES) if folder.is_dir() else []:
            if Path(name).stem == stem:
                return cv2.cvtColor(read_frame(folder / name), cv2.COLOR_RGB2GRAY)
        raise ZvosError(f"No edge map named {stem} in {folder}")
