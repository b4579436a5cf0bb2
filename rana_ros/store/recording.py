"""Turning pictures into views: a robot's frames as it drives, and folders of images."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from natsort import natsorted, ns

from rana_ros.camera.calibration import Lens
from rana_ros.camera.images import SUFFIXES, read_photo, to_jpeg
from rana_ros.core.bundle import sha256
from rana_ros.core.errors import RanaError
from rana_ros.core.values import Frame, View
from rana_ros.store.store import Store

_BATCH = 64


class Trail:
    """One unbroken drive."""

    def __init__(self, robot: str) -> None:
        self._robot, self._id, self._length = robot, uuid.uuid4().hex, 0

    def view(self, frame: Frame, time_s: float) -> tuple[View, bytes]:
        view = View(uuid.uuid4().hex, self._robot, self._id, self._length, time_s, frame.camera, frame.odom)
        self._length += 1
        return view, to_jpeg(frame.image)


def image_files(source: Path) -> list[Path]:
    """A folder's images in natural order, less hidden files such as macOS's `._1.jpg`; or the one file named."""
    if source.is_file():
        return [source]
    if not source.is_dir():
        raise RanaError(f"{source} does not exist")
    files = [path for path in source.iterdir() if path.suffix.lower() in SUFFIXES and not path.name.startswith(".")]
    if not files:
        raise RanaError(f"{source} holds no images (folders inside it are not searched)")
    return natsorted(files, key=lambda path: path.name, alg=ns.IGNORECASE | ns.PATH)


def ingest_files(
    folder: Path, sources: Sequence[Path], lens: Lens, robot: str, progress: Callable[[int, int], None]
) -> tuple[list[View], int]:
    """Add each source as a trail. Gives all of their views, and the number that were new.

    Everything is read once before the store is touched, so that a bad file changes nothing.
    """
    trails = [image_files(source) for source in sources]
    total, views = 2 * sum(map(len, trails)), []
    for view, _ in _file_views(trails, lens, robot):
        views.append(view)
        progress(len(views), total)
    store, added, pending = Store(folder, create=True), 0, _file_views(trails, lens, robot)
    for done in range(0, len(views), _BATCH):
        added += store.add_views(islice(pending, _BATCH))
        progress(min(total, len(views) + done + _BATCH), total)
    return views, added


def _file_views(trails: list[list[Path]], lens: Lens, robot: str) -> Iterator[tuple[View, bytes]]:
    for files in trails:
        trail = sha256(bytes(files[0].parent.resolve()))[:32]
        for position, path in enumerate(files):
            photo = read_photo(path)
            image, camera = lens.rectify(photo)
            # The same picture under the same name is the same view, wherever its folder has moved.
            key = sha256(bytes(Path(path.name)) + path.read_bytes())[:32]
            source = bytes(path.absolute()).decode(errors="replace")
            yield (
                View(key, robot, trail, position, path.stat().st_mtime, camera, None, source, lens.knows(photo)),
                to_jpeg(image),
            )
