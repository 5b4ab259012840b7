"""Flow made elsewhere, as `.flo` files or colour images named after their frames."""

from pathlib import Path
from typing import Any

import numpy as np

from zvos.errors import ZvosError
from zvos.flow.color import from_color
from zvos.images import read_frame
from zvos.structures import Flow, Video

SUFFIXES = (".flo", ".png", ".jpg", ".jpeg", ".FLO", ".PNG", ".JPG", ".JPEG")
NO_BACKWARD = "This network needs backward flow too: add flow.backward=DIR, or use flow=dis"
COLOR_REACH = 0.02  # a colour image has lost its scale: full saturation is read as this share of the width


def read_flo(path: Path) -> Flow:
    """A Middlebury `.flo` file. Vectors that it marks as unknown become zero."""
    data = path.read_bytes()
    width, height = (int.from_bytes(data[i : i + 4], "little") for i in (4, 8))
    if data[:4] != b"PIEH" or len(data) != 12 + 8 * width * height or not width * height:
        raise ZvosError(f"Cannot read the flow {path}: it is damaged or not a .flo file")
    flow = np.frombuffer(data, "<f4", offset=12).reshape(height, width, 2)
    return np.where(abs(flow) < 1e9, flow, 0).astype(np.float32)


class FlowFiles:
    """Reads `<folder>/<sequence>/<frame>.*`. Without a forward folder, it reads the pack's own `JPEGFlows`.

    `method` names what made the flow. It is only recorded, so that results can say when the kinds differ.
    """

    def __init__(self, forward: str | None = None, backward: str | None = None, method: str = "unknown") -> None:
        self.folders = forward, backward
        self.settings: dict[str, Any] = {"kind": "files", "method": method}

    def around(self, video: Video, index: int, directions: int) -> list[Flow]:
        """Flow to the next frame and, if `directions` is 2, to the previous one."""
        paths = [self.locate(video, index, direction) for direction in range(directions)]
        return [read_flo(path) if path.suffix.lower() == ".flo" else self._read_color(path) for path in paths]

    def locate(self, video: Video, index: int, direction: int) -> Path:
        """The file of a frame. Where the frame has no neighbour in that direction, the nearest file stands in."""
        folder, last = self._folder(video, direction), len(video.frames) - 1
        stand_in = min(1, last) if direction and index == 0 else index - 1 if not direction and index == last else index
        for candidate in (index, stand_in):
            for suffix in SUFFIXES:
                if (path := folder / (Path(video.frames[candidate]).stem + suffix)).is_file():
                    return path
        raise ZvosError(f"No flow for {video.frames[index]}: expected a .flo, .png or .jpg of that name in {folder}")

    def _folder(self, video: Video, direction: int) -> Path:
        if folder := self.folders[direction]:
            return Path(folder).expanduser() / video.name
        if direction:
            raise ZvosError(NO_BACKWARD)
        parts = list(Path(video.frames[0]).parent.parts)
        if "JPEGImages" not in parts:
            raise ZvosError("The frames are not in a pack with JPEGFlows: add flow.forward=DIR, or use flow=dis")
        parts[len(parts) - 1 - parts[::-1].index("JPEGImages")] = "JPEGFlows"
        return Path(*parts)

    @staticmethod
    def _read_color(path: Path) -> Flow:
        image = read_frame(path)
        return from_color(image) * np.float32(COLOR_REACH * image.shape[1])
