"""A robot's store and nothing else: `writer FOLDER COUNT BYTES PAUSE_S [URL]` prints each id that is acknowledged.

It then goes on synchronising until its standard input closes.
"""

import os
import sys
import time
import uuid
from pathlib import Path

from rana_ros.core.camera import Camera
from rana_ros.core.errors import RanaError
from rana_ros.core.values import View
from rana_ros.store.sharing import Sharing
from rana_ros.store.store import Store

_CAMERA = Camera.from_hfov(640, 480, 70, 0.3)


def write(folder: str, count: str, size: str, pause_s: str, url: str | None = None) -> None:
    store, trail = Store(Path(folder), create=True), uuid.uuid4().hex
    if url:
        Sharing(store, url, None, lambda: None, lambda _: None)
    for position in range(int(count)):
        view = View(uuid.uuid4().hex, "writer", trail, position, 0.0, _CAMERA)
        store.add_views([(view, os.urandom(int(size)))])
        os.write(1, f"{view.id}\n".encode())
        time.sleep(float(pause_s))
    sys.stdin.read()


if __name__ == "__main__":
    try:
        write(*sys.argv[1:])
    except RanaError as error:
        sys.exit(str(error))
