"""Turning pictures into views: a robot's frames as it drives, and folders, videos and bags."""

import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from rana_ros.camera.calibration import Lens
from rana_ros.camera.images import SUFFIXES, to_jpeg
from rana_ros.camera.shots import VIDEO_SUFFIXES, Note, Shot, files_in, image_shots, video_shots
from rana_ros.core.errors import RanaError
from rana_ros.core.settings import IngestSettings
from rana_ros.core.values import Frame, View
from rana_ros.store.table import TABLE, exported_views


class Trail:
    """One unbroken drive."""

    def __init__(self, robot: str) -> None:
        self._robot, self._id, self._length = robot, uuid.uuid4().hex, 0

    def view(self, frame: Frame, time_s: float) -> tuple[View, bytes]:
        view = View(uuid.uuid4().hex, self._robot, self._id, self._length, time_s, frame.camera, frame.odom)
        self._length += 1
        return view, to_jpeg(frame.image)


@dataclass(frozen=True)
class Found:
    """`done` is the share of its source that has been read. Views `from_drive` may be left out where covered."""

    view: View
    jpeg: bytes
    done: float
    from_drive: bool = False
    names: Sequence[str] = ()


@dataclass(frozen=True)
class Reading:
    """How sources are read. The topics choose among a bag's."""

    lens: Lens
    keyframes: IngestSettings = field(default_factory=IngestSettings)
    topic: str | None = None
    odom_topic: str | None = None
    note: Note = lambda _: None

    def views(self, source: Path, robot: str) -> Iterator[Found]:
        folder = source.parent if source.name == TABLE else source
        if (folder / TABLE).is_file():
            return (Found(view, jpeg, done, names=names) for view, jpeg, names, done in exported_views(folder))
        return (_found(shot, robot) for shot in self._shots(source))

    def _shots(self, source: Path) -> Iterator[Shot]:
        if not (source.is_dir() or source.is_file()):
            raise RanaError(f"{source} does not exist")
        if source.name == "metadata.yaml":
            source = source.parent
        if _is_bag(source):
            from rana_ros.camera.bags import bag_shots  # Its libraries are slow to import.

            return bag_shots(source, self.lens, self.keyframes, self.topic, self.odom_topic, self.note)
        if source.is_file() and source.suffix.lower() in VIDEO_SUFFIXES:
            return video_shots(source, self.lens, self.note)
        return image_shots(source, self.lens)


def _found(shot: Shot, robot: str) -> Found:
    image, camera = shot.lens.rectify(shot.photo)
    source, known = bytes(shot.source.absolute()).decode(errors="replace"), shot.lens.knows(shot.photo)
    view = View(shot.key, robot, shot.trail, shot.position, shot.time_s, camera, shot.odom, source, known)
    return Found(view, to_jpeg(image), shot.done, from_drive=known and shot.odom is not None)


def _is_bag(source: Path) -> bool:
    """A crash leaves a ROS 2 bag's folder without its metadata."""
    if source.is_file():
        return source.suffix.lower() in (".bag", ".active", ".mcap", ".db3")
    finished = (source / "metadata.yaml").exists()
    return bool(files_in(source, {".mcap", ".db3", ".zstd"})) and (finished or not files_in(source, SUFFIXES))
