"""Pictures from a folder or a video, and what every kind of source gives."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import cv2
from natsort import natsorted, ns

from rana_ros.camera.calibration import Lens
from rana_ros.camera.images import SUFFIXES, Photo, read_photo
from rana_ros.camera.keyframes import BySight
from rana_ros.core.bundle import sha256
from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import Pose2

VIDEO_SUFFIXES = {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".mts"}
Note = Callable[[str], None]
"""Takes something that the user should know."""


@dataclass(frozen=True)
class Shot:
    """`key` is the same whenever this picture is read again. `done` is the share of its source that has been read."""

    photo: Photo
    lens: Lens
    key: str
    trail: str
    position: int
    time_s: float
    source: Path
    done: float
    odom: Pose2 | None = None


def files_in(folder: Path, suffixes: set[str]) -> list[Path]:
    """In natural order, less hidden files such as macOS's `._1.jpg`."""
    files = [path for path in folder.iterdir() if path.suffix.lower() in suffixes and not path.name.startswith(".")]
    return natsorted(files, key=lambda path: path.name, alg=ns.IGNORECASE | ns.PATH)


def image_shots(source: Path, lens: Lens) -> Iterator[Shot]:
    files = files_in(source, SUFFIXES) if source.is_dir() else [source]
    if not files:
        raise RanaError(f"{source} holds no images (name videos and ROS 1 bags themselves; inner folders are not read)")
    trail = sha256(bytes(files[0].parent.resolve()))[:32]
    for position, path in enumerate(files):
        photo = read_photo(path)
        # The same picture under the same name is the same view, wherever its folder has moved.
        key = sha256(bytes(Path(path.name)) + path.read_bytes())[:32]
        yield Shot(photo, lens, key, trail, position, path.stat().st_mtime, path, (position + 1) / len(files))


def video_shots(path: Path, lens: Lens, note: Note) -> Iterator[Shot]:
    """OpenCV turns a phone's video upright."""
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(2**20):
            digest.update(block)
    video, trail = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG), digest.hexdigest()[:32]
    keyframes, frames, number = BySight(), video.get(cv2.CAP_PROP_FRAME_COUNT), 0
    positions = count()
    try:
        while video.grab():
            number, time_s = number + 1, video.get(cv2.CAP_PROP_POS_MSEC) / 1000
            if keyframes.is_due(time_s) and (image := video.retrieve()[1]) is not None:
                photo = Photo(cv2.cvtColor(image, cv2.COLOR_BGR2RGB), str(path))
                if keyframes.keeps(photo.image, time_s):
                    key, done = sha256(f"{trail} {number}".encode())[:32], number / max(frames, number)
                    yield Shot(photo, lens, key, trail, next(positions), path.stat().st_mtime + time_s, path, done)
    finally:
        video.release()
    if not number:
        raise RanaError(f"cannot read {path}: it is cut short, or is no video that FFmpeg knows")
    if number < 0.95 * frames:
        note(f"{path} is cut short or damaged: {number} of its {frames:.0f} frames could be read")
