import struct
import zlib

import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest

from quant.data.dataset import Image
from quant.data.images import check_image, check_images, list_images, read_bgr
from quant.errors import DataError
from tests.support import write_image, write_text

ORANGE, GREY = (50, 100, 200), (100, 100, 100)


def turned(path, orientation):
    exif = PIL.Image.Exif()
    exif[0x0112] = orientation
    return write_image(path, 40, 20, exif=exif)


@pytest.mark.parametrize(
    ("name", "mode", "colour", "bgr"),
    [
        ("grey.JPG", "L", 100, GREY),
        ("grey.png", "LA", (100, 255), GREY),
        ("deep.png", "I;16", 100 * 257, GREY),
        ("deep.tif", "I;16", 100 * 257, GREY),
        ("bits.png", "1", 1, (255, 255, 255)),
        ("print.jpg", "CMYK", (55, 155, 205, 0), ORANGE),
        ("print.tif", "CMYK", (55, 155, 205, 0), ORANGE),
        ("alpha.png", "RGBA", (200, 100, 50, 255), ORANGE),
        ("palette.png", "P", (200, 100, 50), ORANGE),
        *[(f"写真 é.{suffix}", "RGB", (200, 100, 50), ORANGE) for suffix in ("webp", "bmp", "ppm", "gif", "avif")],
    ],
)
def test_images_as_they_come(name, mode, colour, bgr, tmp_path):
    PIL.Image.new(mode, (1, 2000), colour).save(tmp_path / name)
    (path,) = list_images(tmp_path)
    np.testing.assert_allclose(read_bgr(check_image(Image(path))), np.full((2000, 1, 3), bgr), atol=3)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif", "avif"])
@pytest.mark.parametrize("orientation", [1, 3, 5, 6, 8])
def test_photos_are_turned_upright(suffix, orientation, tmp_path):
    image = check_image(Image(turned(tmp_path / f"a.{suffix}", orientation)))
    with image.path.open("rb") as file:
        expected = np.asarray(PIL.ImageOps.exif_transpose(PIL.Image.open(file)), float)[..., ::-1]
    assert image.size == expected.shape[:2] == ((40, 20) if orientation > 4 else (20, 40))
    assert np.abs(read_bgr(image) - expected).mean() < 20


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "avif"])
@pytest.mark.parametrize("size", [(20, 40), (40, 20)])
def test_the_labels_decide_the_orientation(suffix, size, tmp_path):
    assert read_bgr(check_image(Image(turned(tmp_path / f"a.{suffix}", 6), size))).shape[:2] == size


@pytest.mark.parametrize("size", [(40, 20), (10, 20)])
def test_a_size_unlike_the_labels_is_an_error(size, tmp_path):
    with pytest.raises(DataError, match=f"is 40 x 20, but its labels are for {size[1]} x {size[0]}"):
        check_image(Image(write_image(tmp_path / "a.jpg"), size))


def test_every_unusable_image_is_named(tmp_path):
    for suffix in ("jpg", "png", "bmp", "webp", "tif"):
        path = write_image(tmp_path / f"cut.{suffix}", 100, 100)
        path.write_bytes(path.read_bytes()[:-2000])
    for name, text in (("empty.jpg", ""), ("page.png", "<html>"), ("phone.HEIC", "\0\0\0\x18ftypheic")):
        write_text(tmp_path / name, text)
    faulty = [*list_images(tmp_path), tmp_path / "absent.jpg"]
    with pytest.raises(DataError, match="9 of 10 images") as caught:
        check_images([Image(path) for path in (write_image(tmp_path / "good.jpg"), *faulty)])
    assert all(path.name in str(caught.value) for path in faulty)


def test_bytes_after_the_end_are_no_damage(tmp_path):
    path = write_image(tmp_path / "motion.jpg")
    path.write_bytes(path.read_bytes() + b"a phone's video")
    assert check_image(Image(path)).size == (20, 40)


@pytest.mark.parametrize("side", [12_500, 100_000])
@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_too_many_pixels_are_refused_from_the_header(side, tmp_path):
    content = write_image(tmp_path / "a.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + content[24:29]
    (tmp_path / "a.png").write_bytes(content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:])
    with pytest.raises(DataError, match="over the limit of 150,000,000 pixels"):
        check_image(Image(tmp_path / "a.png"))
