import cv2
import numpy as np
import pytest
from layouts import save, scene
from PIL import Image

from zvos.errors import ZvosError
from zvos.images import IMAGE_SUFFIXES, read_frame, read_mask, write_png

FRAME, IDS = scene("images", 0)
MASK = IDS > 0
WHITE = MASK * np.uint8(255)


def test_frames_of_any_depth_and_path(tmp_path):
    grey = FRAME[..., 0]
    cases = {"é, [1].PNG": FRAME, "alpha.png": np.dstack([FRAME, WHITE]), "grey.bmp": grey}
    for name, image in (cases | {"deep.png": np.uint16(grey) * 257}).items():
        save(tmp_path / name, image)
        expected = FRAME if image.ndim == 3 else np.dstack([grey] * 3)
        np.testing.assert_array_equal(read_frame(tmp_path / name), expected, strict=True)


@pytest.mark.parametrize("scale", [1 / 255, 1])
@pytest.mark.parametrize("image", [FRAME, np.dstack([FRAME[..., 0]] * 3)], ids=["colour", "grey"])
def test_float_tiff_pages_read_as_the_8_bit_frames(tmp_path, image, scale):
    pages = [image, image[::-1]]
    stored = [np.float32(scale * (page[..., ::-1] if image is FRAME else page[..., 0])) for page in pages]
    cv2.imwritemulti(tmp_path / "a.tif", stored)
    for number, page in enumerate(pages):
        np.testing.assert_array_equal(read_frame(tmp_path / "a.tif", number), page, strict=True)


def test_floats_of_no_known_range_are_refused(tmp_path):
    cv2.imwrite(tmp_path / "a.tif", np.float32(FRAME[..., 0] / 40))
    with pytest.raises(ZvosError, match="scale them to 0-1"):
        read_frame(tmp_path / "a.tif")


def test_avif_is_a_frame(tmp_path):
    Image.fromarray(FRAME).save(tmp_path / "a.avif", quality=100, subsampling="4:4:4", speed=10)
    assert ".avif" in IMAGE_SUFFIXES
    assert np.abs(read_frame(tmp_path / "a.avif").astype(int) - FRAME).max() <= 4


@pytest.mark.parametrize("name", ["é.JPG", "a.png"])
def test_exif_rotation_is_applied(tmp_path, name):
    exif = Image.Exif()
    exif[0x0112] = 6  # shown after a quarter turn clockwise
    Image.fromarray(np.rot90(FRAME)).save(tmp_path / name, exif=exif, quality=100, subsampling=0)
    assert np.abs(read_frame(tmp_path / name).astype(int) - FRAME).max() <= 4


@pytest.mark.parametrize("read", [read_frame, read_mask])
@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.bmp", "a.tif"])
def test_a_bad_file_is_named_and_nothing_else_is_printed(tmp_path, capfd, read, name):
    path = tmp_path / name
    with pytest.raises(ZvosError, match=f"{name}: No such file"):
        read(path)
    save(path, FRAME)
    for content in (path.read_bytes()[:-400], b"", b"not an image"):
        path.write_bytes(content)
        with pytest.raises(ZvosError, match=f"{name}: it is damaged"):
            read(path)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("image", [WHITE, np.uint16(FRAME[..., 0]) * 251, FRAME, np.dstack([FRAME, WHITE])])
def test_written_images_read_back_in_pillow(tmp_path, image):
    write_png(tmp_path / "new" / "é.png", image)
    np.testing.assert_array_equal(Image.open(tmp_path / "new" / "é.png"), image)
    assert [path.name for path in (tmp_path / "new").iterdir()] == ["é.png"]
