"""A store as plain files: a JPEG for each view, and a table of their facts and names."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from PIL import Image
from pydantic import ValidationError

from rana_ros.camera.images import read_photo, to_jpeg
from rana_ros.core.camera import Camera
from rana_ros.core.errors import RanaError
from rana_ros.core.values import View
from rana_ros.store.store import VIEW, Store

TABLE = "rana_views.csv"
_CAMERA = [field.name for field in fields(Camera)]
_ODOM = ["odom_x", "odom_y", "odom_yaw"]
_TEXTS = ["robot", "trail", "source", "places"]
_COLUMNS = ["file", "robot", "trail", "position", "time_s", *_CAMERA, *_ODOM, "source", "lens_known", "places"]
_MISREAD = re.compile(r"['=+\-@\t\r\n ]|[\d.eE]+$")
"""A spreadsheet would take such text for a formula or a number, unless it starts with an apostrophe."""


def export_store(store: Store, folder: Path, progress: Callable[[int, int], None]) -> int:
    """The table is written last, so a folder that has it is whole."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise RanaError(f"{folder} is not empty: export to a new folder")
    views, names = list(store.views().values()), dict[str, list[str]]()
    for name, key in store.places().items():
        names.setdefault(key, []).append(name)
    folder.mkdir(parents=True, exist_ok=True)
    writer = csv.DictWriter(text := io.StringIO(), _COLUMNS, extrasaction="ignore")
    writer.writeheader()
    for done, view in enumerate(views, 1):
        if not re.fullmatch(r"[\w-]+", view.id):
            raise RanaError(f"the id {view.id!r} cannot name a file")
        (folder / f"{view.id}.jpg").write_bytes(store.image(view.id))
        row = asdict(view) | asdict(view.camera) | dict(zip(_ODOM, view.odom or (), strict=False))
        row |= {"file": f"{view.id}.jpg", "places": "\n".join(names.get(view.id, ()))}
        writer.writerow(row | {name: f"'{row[name]}" for name in _TEXTS if _MISREAD.match(str(row[name] or ""))})
        progress(done, len(views))
    (folder / TABLE).write_text(text.getvalue(), "utf-8-sig", newline="")
    return len(views)


def exported_views(folder: Path) -> Iterator[tuple[View, bytes, list[str], float]]:
    """Each with its JPEG, its names, and the share of the table that has been read."""
    path = folder / TABLE
    try:
        text = path.read_bytes().decode("utf-8-sig")
        delimiter = max(",;\t", key=text.partition("\n")[0].count)
        rows = [row for row in csv.DictReader(io.StringIO(text, newline=""), delimiter=delimiter) if any(row.values())]
    except (UnicodeError, csv.Error) as error:
        raise RanaError(f"cannot read {path}, which must be CSV in UTF-8: {error}") from None
    if not rows:
        raise RanaError(f"{path} lists no views")
    for number, row in enumerate(rows, 1):
        if lacking := [name for name in _COLUMNS if row.get(name) is None]:
            raise RanaError(f"{path}, row {number}: there is no {lacking[0]}")
        row |= {name: row[name].removeprefix("'") for name in _TEXTS}
        view = _view(row, f"{path}, row {number}")
        yield view, _jpeg(folder / row["file"], view.camera), row["places"].splitlines(), number / len(rows)


def _view(row: dict[str, Any], where: str) -> View:
    if not (named := re.fullmatch(r"([0-9a-z]+)\.\w+", row["file"])):
        raise RanaError(f"{where}: a file is named by its view's id, not {row['file']!r}")
    odom = [row[name] for name in _ODOM]
    facts = row | {"id": named[1], "camera": row, "odom": odom if any(odom) else None, "source": row["source"] or None}
    try:
        # Through JSON, which has no NaN, as the store keeps it.
        return VIEW.validate_json(VIEW.dump_json(VIEW.validate_python(facts)))
    except ValidationError as error:
        first = error.errors()[0]
        raise RanaError(f"{where}: {'.'.join(map(str, first['loc']))} is {first['input']!r}: {first['msg']}") from None


def _jpeg(path: Path, camera: Camera) -> bytes:
    """A picture may have been edited, as to blur a face, but not cropped or scaled."""
    image = read_photo(path).image
    if image.shape[1::-1] != (camera.width, camera.height):
        raise RanaError(f"{path} is no longer {camera.width} by {camera.height} pixels, as its camera is")
    with Image.open(path) as opened:
        return path.read_bytes() if opened.format == "JPEG" else to_jpeg(image)
