"""Image files to RGB arrays, and back."""

import io
import math
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError
from pillow_heif import register_heif_opener

from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import Array

SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff", ".ppm", ".pgm", ".heic", ".heif", ".avif"}
LONGEST_SIDE_PX = 640
"""Larger pictures are scaled down to this."""
MOST_PIXELS = 64_000_000
_FULL_FRAME_DIAGONAL_MM = 43.27

register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)


@dataclass(frozen=True)
class Photo:
    """Upright RGB bytes, not yet rectified. `hfov_deg` is what the file says of its lens."""

    image: Array
    name: str
    hfov_deg: float | None = None


def read_photo(path: Path) -> Photo:
    return _decode(path, str(path))


def decode_photo(data: bytes, name: str) -> Photo:
    return _decode(io.BytesIO(data), name)


def _decode(file: Path | io.BytesIO, name: str) -> Photo:
    try:
        with Image.open(file) as opened:
            if opened.width * opened.height > MOST_PIXELS:
                raise RanaError(f"{name} has {opened.width} by {opened.height} pixels: the limit is 64 megapixels")
            focal_mm = opened.getexif().get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.FocalLengthIn35mmFilm)
            opened.draft(None, (LONGEST_SIDE_PX, LONGEST_SIDE_PX))
            picture = ImageOps.exif_transpose(opened)
        if picture.mode.startswith("I"):
            picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
        picture = picture.convert("RGB")
    except UnidentifiedImageError:
        raise RanaError(f"cannot read {name}: it is not a JPEG, PNG, HEIC, WebP, TIFF or BMP image") from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, Image.DecompressionBombError) as error:
        raise RanaError(f"cannot read {name}: {getattr(error, 'strerror', None) or error}") from None
    picture.thumbnail((LONGEST_SIDE_PX, LONGEST_SIDE_PX))
    if not focal_mm:
        return Photo(np.asarray(picture), name)
    width_mm = _FULL_FRAME_DIAGONAL_MM * picture.width / math.hypot(*picture.size)
    return Photo(np.asarray(picture), name, math.degrees(2 * math.atan(width_mm / 2 / focal_mm)))


def to_jpeg(image: Array, longest_side_px: int = LONGEST_SIDE_PX, quality: int = 92) -> bytes:
    picture, encoded = Image.fromarray(image), io.BytesIO()
    picture.thumbnail((longest_side_px, longest_side_px))
    picture.save(encoded, "JPEG", quality=quality)
    return encoded.getvalue()


def square(image: Array, side_px: int) -> Array:
    """Squeezed, as a batch of one for a network."""
    return np.asarray(cv2.resize(image, (side_px, side_px), interpolation=cv2.INTER_AREA))[None]
