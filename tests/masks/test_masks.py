import re

import cv2
import numpy as np
import pytest
from layouts import PALETTE, save, scene
from PIL import Image

from zvos.errors import ZvosError
from zvos.masks.reader import SAMPLE, choose_reader
from zvos.metrics.frame import region_j

FRAME, IDS = scene("images", 0)
MASK = IDS > 0
WHITE = MASK * np.uint8(255)
OPAQUE = np.full_like(WHITE, 255)
RING = (cv2.dilate(WHITE, np.ones((3, 3))) > 0) & ~MASK
BLURRED = np.float32(0.6 * MASK + 0.4 * cv2.blur(np.float32(MASK), (5, 5)))  # above a half on the object alone


def painted(*colours):
    return np.uint8(colours)[IDS if len(colours) == 3 else np.uint8(MASK)]


def reader(*files, named=None, **options):
    return choose_reader([[str(file)] for file in files], named, what="These", option="--encoding {}", **options)


def write(folder, image, palette=None, name="mask"):
    path = folder / f"{name}.{'tif' if image.dtype == np.float32 else 'png'}"
    save(path, image, palette)
    return path


PLAIN = {
    "0/255": (WHITE, None),
    "0/1": (np.uint8(MASK), None),
    "grey ids": (IDS, None),
    "grey 38 and 75": (painted(0, 38, 75), None),
    "grey 100": (painted(0, 100), None),
    "16-bit id": (np.uint16(MASK) * 2001, None),
    "grey ids with void": (np.where(RING, np.uint8(255), IDS), None),
    "soft": (np.uint8(255 * BLURRED), None),
    "just either side of half": (painted(127, 128), None),
    "soft 16-bit": (np.uint16(65535 * BLURRED), None),
    "0/255 in 16 bits": (np.uint16(WHITE), None),
    "float": (BLURRED, None),
    "logits": (20 * BLURRED - 10, None),
    "palette with void": (np.where(RING, np.uint8(255), IDS), PALETTE),
    "0/255 with a palette": (WHITE, PALETTE),
    "white first in the palette": (np.uint8(~MASK), [255, 255, 255, 0, 0, 0]),
    "red first in the palette": (np.uint8(~MASK), [255, 0, 0, 0, 0, 0]),
    "soft grey palette": (painted(60, 200), np.arange(256).repeat(3).tolist()),
    "RGB": (np.dstack([WHITE] * 3), None),
    "object colours": (painted([0, 0, 0], [64, 0, 0], [0, 0, 128]), None),
    "a dull colour": (painted([0, 0, 0], [102, 102, 120]), None),
    "colours with void": (np.where(RING[..., None], np.uint8([224, 224, 192]), painted([0] * 3, [128, 0, 0])), None),
    "blended colours": (np.uint8(BLURRED[..., None] ** 2 * [100, 20, 30]), None),
    "red on white": (painted([255] * 3, [255, 0, 0]), None),
    "viridis": (painted([68, 1, 84], [253, 231, 36]), None),
    "opaque alpha": (np.dstack([WHITE, OPAQUE]), None),
    "cut-out": (np.dstack([FRAME, WHITE]), None),
    "translucent": (np.dstack([FRAME, painted(0, 102)]), None),
}


@pytest.mark.parametrize("style", PLAIN)
def test_plain_encodings_need_no_option(tmp_path, style):
    path = write(tmp_path, *PLAIN[style])
    found = reader(path)
    mask = found(path)
    assert mask.dtype == bool
    assert region_j(mask, MASK) >= (0.98 if style == "blended colours" else 1)
    np.testing.assert_array_equal(reader(path, named=str(found.encoding))(path), mask)


@pytest.mark.parametrize(
    ("image", "name"),
    [
        (~WHITE, "on-white"),
        (np.dstack([FRAME, ~WHITE]), "on-white"),
        (np.uint8(100 * BLURRED), "0-100"),
        (100 * BLURRED, "0-100"),
        (painted(0, 100, 255), "nonzero"),
        (painted(10, 90), "0-21"),
        (painted(1, 2, 9), "0-3"),
    ],
)
def test_what_is_open_stops_with_the_option_that_settles_it(tmp_path, image, name):
    path = write(tmp_path, image)
    with pytest.raises(ZvosError, match=f"--encoding {name} if"):
        reader(path)
    np.testing.assert_array_equal(reader(path, named=name)(path), MASK)


def test_an_overlay_is_not_taken_for_a_mask(tmp_path):
    with pytest.raises(ZvosError, match="more than one way"):
        reader(write(tmp_path, FRAME))


def test_a_set_decides_for_files_that_alone_would_mislead(tmp_path):
    void = write(tmp_path, RING * np.uint8(255), name="void")
    assert not reader(void, write(tmp_path, PLAIN["grey ids with void"][0]))(void).any()
    void = write(tmp_path, RING * np.uint8(255), PALETTE, "void")
    assert not reader(void, write(tmp_path, IDS, PALETTE))(void).any()
    faint, soft = write(tmp_path, IDS, name="faint"), write(tmp_path, PLAIN["soft"][0])
    assert not reader(faint, soft, predicted=True)(faint).any()
    close, usual = write(tmp_path, ~WHITE, name="close"), write(tmp_path, WHITE)
    np.testing.assert_array_equal(reader(close, usual)(close), ~MASK)


def test_files_that_an_optimiser_stored_in_different_ways_are_one_encoding(tmp_path):
    Image.fromarray(MASK).save(tmp_path / "bits.png")
    styles = ("0/255", "0/1", "RGB", "object colours", "palette with void", "cut-out")
    files = [tmp_path / "bits.png", *(write(tmp_path, *PLAIN[style], n) for n, style in enumerate(styles))]
    assert all(np.array_equal(mask, MASK) for mask in map(reader(*files), files))


@pytest.mark.parametrize(
    ("most", "odd"), [("0/255", "0/1"), ("0/1", "soft"), ("0/1", "grey ids with void"), ("soft", "grey 100")]
)
def test_a_label_unlike_the_sample_is_refused_when_it_is_read(tmp_path, most, odd):
    usual, other = write(tmp_path, *PLAIN[most]), write(tmp_path, *PLAIN[odd], "odd")
    with pytest.raises(ZvosError, match=r"odd\.png looks like") as error:
        reader(usual)(other)
    settled = reader(named=re.search(r"--encoding (\S+)", str(error.value))[1])
    assert min(region_j(settled(path), MASK) for path in (usual, other)) > 0.98


def test_deciding_opens_a_sample_but_looks_past_empty_files(tmp_path, monkeypatch):
    full, empty = write(tmp_path, np.uint8(MASK)), write(tmp_path, WHITE * 0, name="empty")
    assert reader(*[empty] * 200, full)(full).any()
    opened, original = [], Image.open
    monkeypatch.setattr(Image, "open", lambda path: opened.append(path) or original(path))
    reader(*[full] * 5000)
    assert len(opened) == SAMPLE


def test_an_unknown_name_lists_the_encodings():
    with pytest.raises(ZvosError, match="Choose nonzero"):
        reader(named="white")


def test_real_export_styles(samples):
    folder = samples / "faults/masks"
    truth = np.asarray(Image.open(folder / "truth.png")) > 0
    settled = {"black_on_white": "on-white", "soft_faint": "0-20", "01_jpg": "0-1"}
    for path in folder.iterdir():
        if path.stem in settled:
            with pytest.raises(ZvosError, match=f"--encoding {settled[path.stem]} if"):
                reader(path)
        j = region_j(reader(path, named=settled.get(path.stem))(path), truth)
        assert j > (0.8 if path.stem in ("soft_faint", "01_jpg") else 0.98), path
