"""ROS messages to our values. Anything with the same fields will do, such as a message from a bag."""

import math
from typing import Any

import cv2
import numpy as np

from rana_ros.camera.calibration import Calibration
from rana_ros.camera.images import MOST_PIXELS, Photo, decode_photo
from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import Array, Pose2

_FRAME = "the camera's frame"
_BY_DEPTH = {
    "rgb": (3, None),
    "bgr": (3, cv2.COLOR_BGR2RGB),
    "rgba": (4, cv2.COLOR_RGBA2RGB),
    "bgra": (4, cv2.COLOR_BGRA2RGB),
    "mono": (1, cv2.COLOR_GRAY2RGB),
    "bayer_rggb": (1, cv2.COLOR_BayerRGGB2RGB),
    "bayer_bggr": (1, cv2.COLOR_BayerBGGR2RGB),
    "bayer_gbrg": (1, cv2.COLOR_BayerGBRG2RGB),
    "bayer_grbg": (1, cv2.COLOR_BayerGRBG2RGB),
}
_PLANAR = {"nv12": (1, cv2.COLOR_YUV2RGB_NV12), "nv21": (1, cv2.COLOR_YUV2RGB_NV21)}
_ENCODINGS = {
    **{f"{name}{bits}": value for name, value in _BY_DEPTH.items() for bits in (8, 16)},
    **dict.fromkeys(("yuv422", "uyvy"), (2, cv2.COLOR_YUV2RGB_UYVY)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), (2, cv2.COLOR_YUV2RGB_YUY2)),
    **_PLANAR,
    "8uc1": _BY_DEPTH["mono"],
    "8uc3": _BY_DEPTH["bgr"],
    "8uc4": _BY_DEPTH["bgra"],
}


def seconds(stamp: Any) -> float:
    return float(stamp.sec + stamp.nanosec * 1e-9)


def planar_pose(pose: Any) -> Pose2:
    q = pose.orientation
    return Pose2(pose.position.x, pose.position.y, math.atan2(2 * (q.w * q.z + q.x * q.y), 1 - 2 * (q.y**2 + q.z**2)))


def message_calibration(info: Any, image_topic: str) -> Calibration | None:
    """None if the camera is not calibrated. Pictures on a topic such as `image_rect` follow P, and not K and D."""
    rectified = "_rect" in "_" + image_topic.removesuffix("/compressed").rpartition("/")[2]
    k, d, p = (info.k, info.d, info.p) if hasattr(info, "k") else (info.K, info.D, info.P)
    if rectified and p[0] > 0:
        k, d = np.reshape(p, (3, 4))[:, :3].ravel(), ()
    return Calibration.of(info.width, info.height, k, info.distortion_model, d) if k[0] > 0 else None


def _encoding(message: Any) -> str:
    """A compressed image's `format` starts with the encoding that it had, or is only a name such as `jpg`."""
    return str(message.format if hasattr(message, "format") else message.encoding).partition(";")[0].strip().lower()


def is_depth(message: Any) -> bool:
    return _encoding(message) in ("16uc1", "32fc1") or "compresseddepth" in getattr(message, "format", "").lower()


def message_photo(message: Any) -> Photo:
    encoding = _encoding(message)
    if is_depth(message):
        raise RanaError(f"{_FRAME} is a depth image ({encoding.upper()}): name the colour or grey camera's topic")
    if hasattr(message, "format"):
        photo = decode_photo(bytes(message.data), _FRAME)
        if not encoding.startswith("bayer") or encoding not in _ENCODINGS:
            return photo
        # A mosaic is compressed as a grey picture, and must be read at its full size.
        pixels = np.asarray(cv2.imdecode(np.frombuffer(message.data, np.uint8), cv2.IMREAD_GRAYSCALE))
    elif encoding in _ENCODINGS:
        pixels = _pixels(message, encoding)
    else:
        raise RanaError(f"the camera's encoding is {message.encoding!r}: it must be one of {', '.join(_ENCODINGS)}")
    conversion = _ENCODINGS[encoding][1]
    try:
        return Photo(pixels if conversion is None else cv2.cvtColor(pixels, conversion), _FRAME)
    except cv2.error:
        raise RanaError(f"{_FRAME} has a size that {encoding} cannot have") from None


def _pixels(message: Any, encoding: str) -> Array:
    """(rows, width, channels) bytes, less the padding of each row."""
    channels, size = _ENCODINGS[encoding][0], 2 if encoding.endswith("16") else 1
    rows = message.height * 3 // 2 if encoding in _PLANAR else message.height
    data, row = np.frombuffer(message.data, np.uint8), message.width * channels * size
    if message.width * message.height > MOST_PIXELS:
        raise RanaError(f"{_FRAME} has {message.width} by {message.height} pixels: the limit is 64 megapixels")
    if not 0 < row <= message.step or not 0 < rows * message.step <= len(data):
        raise RanaError(f"{_FRAME} has {len(data)} bytes, which is not {rows} rows of {max(row, message.step)}")
    high_byte = size - 1 if size == 1 or not message.is_bigendian else 0
    pixels = data[: rows * message.step].reshape(rows, message.step)[:, high_byte:row:size]
    return pixels.reshape(rows, message.width, channels)
