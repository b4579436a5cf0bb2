"""ROS image messages to RGB arrays. Anything with the fields of `Image` or `CompressedImage` will do."""

from typing import Any

import cv2
import numpy as np

from rana_ros.camera.images import Photo, decode_photo
from rana_ros.core.errors import RanaError

_ENCODINGS = {
    "rgb8": (3, None),
    "bgr8": (3, cv2.COLOR_BGR2RGB),
    "rgba8": (4, cv2.COLOR_RGBA2RGB),
    "bgra8": (4, cv2.COLOR_BGRA2RGB),
    "mono8": (1, cv2.COLOR_GRAY2RGB),
    "yuv422": (2, cv2.COLOR_YUV2RGB_UYVY),
    "uyvy": (2, cv2.COLOR_YUV2RGB_UYVY),
    "yuv422_yuy2": (2, cv2.COLOR_YUV2RGB_YUY2),
    "yuyv": (2, cv2.COLOR_YUV2RGB_YUY2),
}


def message_photo(message: Any) -> Photo:
    if hasattr(message, "format"):
        return decode_photo(bytes(message.data), "the camera's frame")
    if message.encoding not in _ENCODINGS:
        raise RanaError(f"the camera's encoding is {message.encoding!r}: it must be one of {', '.join(_ENCODINGS)}")
    channels, conversion = _ENCODINGS[message.encoding]
    data, row = np.frombuffer(message.data, np.uint8), message.width * channels
    if not 0 < row <= message.step or not 0 < len(data) == message.height * message.step:
        raise RanaError(
            f"the camera's frame has {len(data)} bytes, which is not {message.height} rows of {message.step}"
        )
    image = data.reshape(message.height, message.step)[:, :row].reshape(message.height, message.width, channels)
    return Photo(image if conversion is None else cv2.cvtColor(image, conversion), "the camera's frame")
