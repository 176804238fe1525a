"""Finding, checking and decoding image files."""

import io
import os
import unicodedata
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath

import cv2
import numpy as np
import PIL.Image
import PIL.ImageOps

from quant.arrays import Array
from quant.data.dataset import Image
from quant.errors import DataError, some
from quant.files import MIB, read_limited, sha256
from quant.progress import track
from quant.runtime import in_parallel

MAX_BYTES = 256 * MIB
MAX_PIXELS = 150_000_000
SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".webp", ".tif", ".tiff", ".ppm", ".pgm", ".avif", ".gif"}
    | {".heic", ".heif"}  # Phones' photos cannot be decoded, but must not be passed over in silence.
)
_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF", "PPM", "AVIF", "GIF")
_ENDINGS = (b"\xff\xd9", b"IEND\xaeB`\x82")
_ORIENTATION, _TURNED = 0x0112, (5, 6, 7, 8)

warnings.filterwarnings("ignore", category=PIL.Image.DecompressionBombWarning, module="PIL")


def list_images(folder: Path) -> list[Path]:
    """List the images in and below a folder, without the hidden files that operating systems leave there."""
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX", "@eaDir"))]
        paths = (Path(parent, name) for name in names if not name.startswith("."))
        found += [path for path in paths if path.suffix.lower() in SUFFIXES]
    return sorted(found)


def find_image(name: str, folders: Sequence[Path]) -> Path:
    """Find a listed file under one of `folders`, or say where it should be.

    Tools prefix names with folders of the machine that they ran on, and macOS stores accents apart from their letters.
    """
    name = name.replace("\\", "/")
    parts = [part for part in PurePosixPath(name).parts if part not in ("/", "..")]
    tails = (name, *("/".join(parts[start:]) for start in range(len(parts))))
    options = (
        folder / spelling
        for tail in tails
        for spelling in dict.fromkeys((tail, unicodedata.normalize("NFC", tail), unicodedata.normalize("NFD", tail)))
        for folder in folders
    )
    return next(filter(os.path.isfile, options), folders[0].joinpath(*parts))


def read_bgr(image: Image) -> Array:
    """Decode to (height, width, 3) uint8, whatever the file's depth and channels."""
    flags = cv2.IMREAD_COLOR | (0 if image.follow_exif else cv2.IMREAD_IGNORE_ORIENTATION)
    content = read_limited(image.path, MAX_BYTES, "an image", DataError)
    if content[4:11] == b"ftypavi":  # OpenCV ignores AVIF's orientation.
        with suppress(OSError, SyntaxError, RuntimeError), PIL.Image.open(io.BytesIO(content)) as opened:
            shown = PIL.ImageOps.exif_transpose(opened) if image.follow_exif else opened
            return cv2.cvtColor(np.asarray(shown.convert("RGB")), cv2.COLOR_RGB2BGR)
    pixels = cv2.imdecode(np.frombuffer(content, np.uint8), flags) if content else None
    if pixels is None:
        raise DataError(f"{image.path}: the image is damaged and cannot be decoded.")
    return pixels


def check_image(image: Image) -> Image:
    """Make sure that the file is whole and matches its labels. Fills in its size, orientation and hash."""
    content = read_limited(image.path, MAX_BYTES, "an image", DataError)
    too_large = DataError(f"{image.path}: the image is over the limit of {MAX_PIXELS:,} pixels.")
    try:
        with PIL.Image.open(io.BytesIO(content), formats=_FORMATS) as opened:
            stored = (opened.height, opened.width)
            if opened.height * opened.width > MAX_PIXELS:
                raise too_large
            # Both libraries always turn a TIFF upright as they open it.
            turned = opened.format != "TIFF" and opened.getexif().get(_ORIENTATION) in _TURNED
            upright = stored[::-1] if turned else stored
            if not content.endswith(_ENDINGS):  # A file that ends properly was not cut off.
                opened.load()
    except PIL.Image.DecompressionBombError as error:
        raise too_large from error
    except PIL.UnidentifiedImageError as error:
        raise DataError(f"{image.path}: this is not an image in a known format. Save it as JPEG or PNG.") from error
    except (OSError, SyntaxError, ValueError, RuntimeError) as error:
        raise DataError(f"{image.path}: the image is cut off or damaged ({error}).") from error
    if image.size not in (None, upright, stored):
        labelled = " x ".join(map(str, (image.size or ())[::-1]))
        raise DataError(f"{image.path}: the image is {upright[1]} x {upright[0]}, but its labels are for {labelled}.")
    size = image.size or upright
    return replace(image, size=size, follow_exif=size == upright, digest=sha256(content))


def check_images(images: Sequence[Image]) -> list[Image]:
    """Check every image that has not been checked, and name all that fail."""

    def attempt(image: Image) -> Image | DataError:
        try:
            return image if image.digest else check_image(image)
        except DataError as error:
            return error

    results = list(track(in_parallel(attempt, images), "Checking images", len(images)))
    if faults := [result for result in results if isinstance(result, DataError)]:
        raise DataError(f"{len(faults)} of {len(images)} images cannot be used:\n" + some(faults, 10, "\n"))
    return [result for result in results if isinstance(result, Image)]
