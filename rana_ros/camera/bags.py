"""One camera's keyframes from a bag, with the bag's own calibration and odometry."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from rana_ros.camera.bag_files import Bag
from rana_ros.camera.calibration import Lens
from rana_ros.camera.keyframes import ByOdometry, BySight, odom_at
from rana_ros.camera.messages import is_depth, message_calibration, message_photo, planar_pose, seconds
from rana_ros.camera.shots import Note, Shot
from rana_ros.core.bundle import sha256
from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import Array
from rana_ros.core.settings import IngestSettings

_IMAGES = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
_INFO, _ODOMETRY = "sensor_msgs/msg/CameraInfo", "nav_msgs/msg/Odometry"
NO_ODOMETRY = "none"


class _Contents:
    """A first pass through the bag, which decodes only the first image of each topic."""

    def __init__(self, bag: Bag) -> None:
        self._path, self.frames = bag.path, Counter[str]()
        self._depth: dict[str, bool] = {}
        self._infos: dict[str, Any] = {}
        self._odometry: dict[str, list[tuple[float, ...]]] = defaultdict(list)

        def wanted(topic: str, kind: str) -> bool:
            self.frames[topic] += kind in _IMAGES
            return kind == _ODOMETRY or (kind in (*_IMAGES, _INFO) and topic not in self._depth | self._infos)

        for topic, kind, message in bag.messages(wanted):
            if message is None:
                continue
            if kind == _ODOMETRY:
                self._odometry[topic].append((seconds(message.header.stamp), *planar_pose(message.pose.pose)))
            elif kind == _INFO:
                self._infos[topic] = message
            else:
                self._depth[topic] = is_depth(message)

    def camera(self, named: str | None) -> str:
        """A camera that was recorded both raw and compressed counts once."""
        cameras = [topic for topic, depth in self._depth.items() if not depth]
        if named and (topic := _find(named, list(self._depth))):
            if self._depth[topic]:
                raise RanaError(f"{topic} holds depth images, not a camera's")
            return topic
        cameras = sorted(one for one in cameras if not (one.endswith("/compressed") and one[:-11] in cameras))
        if not cameras:
            depth = f" ({', '.join(self._depth)} holds depth)" if self._depth else ""
            raise RanaError(f"{self._path} has no camera images that can be read{depth}")
        if named or len(cameras) > 1:
            trouble = f"no camera {named}" if named else "several cameras"
            raise RanaError(f"{self._path} has {trouble}: give --topic one of {', '.join(cameras)}")
        return cameras[0]

    def lens(self, camera: str, given: Lens) -> Lens:
        folder = posixpath.dirname(camera.removesuffix("/compressed"))
        info = self._infos.get(posixpath.join(folder, "camera_info"))
        if given.calibration or info is None:
            return given
        return replace(given, calibration=message_calibration(info, camera))

    def odometry(self, named: str | None) -> Array | None:
        """(N, 4): stamp and pose, in order of time."""
        topics = sorted(self._odometry)
        if named == NO_ODOMETRY or not (topics or named):
            return None
        usual = [topic for topic in topics if posixpath.basename(topic) == "odom"]
        chosen = [_find(named, topics)] if named else usual or topics
        if len(chosen) > 1 or chosen[0] is None:
            trouble = f"no odometry on {named}" if named else "odometry on several topics"
            raise RanaError(f"{self._path} has {trouble}: give --odom-topic one of {', '.join([*topics, NO_ODOMETRY])}")
        rows = np.array(self._odometry[chosen[0]])
        rows = rows[np.isfinite(rows).all(1)]
        return np.asarray(rows[np.argsort(rows[:, 0], kind="stable")])


def _find(name: str, topics: list[str]) -> str | None:
    return next((topic for topic in topics if topic.lstrip("/") == name.lstrip("/")), None)


def bag_shots(
    path: Path, given: Lens, settings: IngestSettings, topic: str | None, odom_topic: str | None, note: Note
) -> Iterator[Shot]:
    """A frame that cannot be decoded, or has no odometry of its own time in a bag with odometry, is dropped."""
    bag = Bag(path)
    contents = _Contents(bag)
    camera = contents.camera(topic)
    lens, odometry = contents.lens(camera, given), contents.odometry(odom_topic)
    by_odometry, by_sight, dropped, trail = ByOdometry(settings), BySight(), Counter[str](), ""
    position = 0
    for number, (_, _, message) in enumerate(bag.messages(lambda name, kind: name == camera and kind in _IMAGES)):
        try:
            if message is None:
                raise RanaError("the message is garbled")
            time_s = seconds(message.header.stamp)
            odom = None if odometry is None else odom_at(odometry[:, 0], odometry[:, 1:], time_s)
            if odometry is not None and odom is None:
                raise RanaError(f"no odometry has the same stamp (--odom-topic {NO_ODOMETRY} does without)")
            # A driver that stamps nothing must not look like a camera that stands still.
            if not (by_odometry.wants(odom) if odom else not time_s or by_sight.is_due(time_s)):
                continue
            photo = message_photo(message)
        except RanaError as error:
            dropped[str(error)] += 1
            continue
        if odom or by_sight.keeps(photo.image, time_s):
            key = sha256(repr(time_s).encode() + bytes(message.data))[:32]
            if not trail or (odom and by_odometry.kept is None):
                trail, position = key, 0
            by_odometry.kept = odom
            yield Shot(photo, lens, key, trail, position, time_s, path, (number + 1) / contents.frames[camera], odom)
            position += 1
    if not trail:
        raise RanaError(f"no frame of {camera} in {path} can be used: {dropped.most_common(1)[0][0]}")
    if dropped:
        note(f"{dropped.total()} frames of {camera} were dropped, most because {dropped.most_common(1)[0][0]}")
    for file in sorted(bag.cut_short):
        note(f"{file} is cut short or damaged, and was read as far as it goes")
