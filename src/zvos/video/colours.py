"""A decoded picture as upright 8-bit RGB for an ordinary screen."""

import struct
import tempfile
from functools import cache
from pathlib import Path

import av
import cv2
import numpy as np
from av.filter import Graph
from av.video.reformatter import VideoReformatter

from zvos.structures import Frame

YCGCO, PQ, HLG, BT709 = 8, 16, 18, 1  # FFmpeg's codes
WHITE, PEAK = 203, 1000  # in nits: the white of a page (ITU-R BT.2408), and what becomes the screen's brightest
KNEE = 0.5  # the share of white's light up to which tone mapping changes nothing
LUMA = np.array([0.2627, 0.6780, 0.0593])
TO_BT709 = np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]])  # BT.2087
STEPS = 33  # of the look-up table along each colour


def _filters(like: av.VideoFrame, *chain: tuple[str, dict[str, str]]) -> Graph:
    graph = Graph()
    graph.threads = 1
    source = graph.add(
        "buffer",
        video_size=f"{like.width}x{like.height}",
        pix_fmt=like.format.name,
        time_base="1",
        colorspace=str(like.colorspace),
        range=str(like.color_range),
    )
    nodes = [source, *(graph.add(name, None, **options) for name, options in chain), graph.add("buffersink")]
    graph.link_nodes(*nodes).configure()
    return graph


def _nits(signal: np.ndarray, transfer: int) -> np.ndarray:
    """The light that a screen gives for `(..., 3)` signals, by ITU-R BT.2100's tables 4 and 5."""
    if transfer == PQ:
        root = signal ** (1 / 78.84375)
        return 10000 * (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.1593017578125)
    scene = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
    return PEAK * scene * (scene @ LUMA)[..., None] ** 0.2


@cache
def _tone_table(transfer: int, primaries: int) -> str:
    """A `.cube` table from HDR signals to ordinary ones, through FFmpeg's Möbius tone curve.

    FFmpeg's scaler can do all of it, but takes seconds to start, and either clips a sky or darkens the whole picture.
    """
    signal = np.stack(np.meshgrid(*[np.linspace(0, 1, STEPS)] * 3, indexing="ij")[::-1], -1).reshape(STEPS, -1, 3)
    light = _nits(signal, transfer) / WHITE
    if primaries != BT709:
        light = np.maximum(light @ TO_BT709.T, 0)
    picture = av.VideoFrame.from_ndarray(light.astype(np.float32), "gbrpf32le")  # type: ignore[arg-type]
    curve = {"tonemap": "mobius", "param": str(KNEE), "peak": str(PEAK / WHITE), "desat": "0"}
    graph = _filters(picture, ("tonemap", curve))
    graph.vpush(picture)
    levels = graph.vpull().to_ndarray().reshape(-1, 3).clip(0, 1) ** (1 / 2.4)
    return f"LUT_3D_SIZE {STEPS}\n" + "".join(f"{r:.5f} {g:.5f} {b:.5f}\n" for r, g, b in levels.tolist())


def _conversion(like: av.VideoFrame) -> Graph | None:
    """The filters for a picture that FFmpeg's scaler alone gets wrong, or refuses."""
    if like.color_trc in (PQ, HLG):
        with tempfile.TemporaryDirectory() as folder:
            table = Path(folder) / "tones.cube"
            table.write_text(_tone_table(like.color_trc, like.color_primaries))
            return _filters(like, ("format", {"pix_fmts": "gbrp10le"}), ("lut3d", {"file": str(table)}))
    if like.colorspace == YCGCO:
        return _filters(like, ("colorspace", {"all": "bt709", "iprimaries": "bt709", "itrc": "bt709", "fast": "1"}))
    return None


class Converter:
    """Converts the pictures of one video, which are all turned as the `first` is."""

    def __init__(self, first: av.VideoFrame) -> None:
        data = first.side_data.get("DISPLAYMATRIX")  # the stored pixel (x, y) is shown at (ax + cy, bx + dy)
        a, b, _, c, d = struct.unpack_from("5i", bytes(data)) if data else (1, 0, 0, 0, 1)
        self.swaps_axes = abs(b) > abs(a)
        self.across, self.down = (c, b) if self.swaps_axes else (a, d)
        self.scaler = VideoReformatter()
        self.graphs: dict[tuple[object, ...], Graph | None] = {}

    def __call__(self, frame: av.VideoFrame) -> Frame:
        kind = frame.width, frame.height, frame.format.name, frame.colorspace, frame.color_trc
        if kind not in self.graphs:
            self.graphs[kind] = _conversion(frame)
        if graph := self.graphs[kind]:
            graph.vpush(frame)
            frame = graph.vpull()
        image: np.ndarray = self.scaler.reformat(frame, format="rgb24").to_ndarray()
        if self.swaps_axes:
            image = cv2.transpose(image)
        if self.across < 0:
            image = cv2.flip(image, 1)
        if self.down < 0:
            image = cv2.flip(image, 0)
        return np.ascontiguousarray(image, np.uint8)
