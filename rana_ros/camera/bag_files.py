"""The messages in a ROS 1 or ROS 2 bag. A ROS 2 bag that a crash cut short is read as far as it goes."""

import shutil
import sqlite3
import struct
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import zstandard
from mcap import records
from mcap.exceptions import McapError
from mcap.stream_reader import StreamReader
from rosbags import rosbag1, rosbag2
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_typestore

from rana_ros.camera.shots import files_in
from rana_ros.core.errors import RanaError
from rana_ros.core.files import read_yaml

_Record = tuple[str, str, bytes]
"""A message's topic, type and bytes."""
_DAMAGE = McapError, struct.error, zstandard.ZstdError, RuntimeError, ValueError, KeyError, sqlite3.DatabaseError


class Bag:
    def __init__(self, path: Path) -> None:
        self.path, self._ros1 = path, path.suffix.lower() in (".bag", ".active")
        self._types = get_typestore(Stores.ROS1_NOETIC if self._ros1 else Stores.ROS2_HUMBLE)
        self.cut_short: set[Path] = set()

    def messages(self, wanted: Callable[[str, str], bool]) -> Iterator[tuple[str, str, Any]]:
        """Topic, type and message, for those that are `wanted` by topic and type. One that is garbled is None."""
        decode = self._types.deserialize_ros1 if self._ros1 else self._types.deserialize_cdr
        for topic, kind, data in self._records():
            if wanted(topic, kind):
                try:
                    yield topic, kind, decode(data, kind)
                except (SerdeError, struct.error, ValueError, AssertionError):
                    yield topic, kind, None

    def _records(self) -> Iterator[_Record]:
        if self._ros1 or self._is_compressed():
            yield from self._indexed()
            return
        for file in files_in(self.path, {".mcap", ".db3"}) if self.path.is_dir() else [self.path]:
            try:
                yield from _mcap(file) if file.suffix.lower() == ".mcap" else _sqlite(file)
            except _DAMAGE:
                self.cut_short.add(file)

    def _is_compressed(self) -> bool:
        """By rosbag2 itself, which then says how in a file that only a finished bag has."""
        metadata = self.path / "metadata.yaml"
        if not metadata.is_file() or not metadata.stat().st_size:
            return False
        return bool(read_yaml(metadata).get("rosbag2_bagfile_information", {}).get("compression_format"))

    def _indexed(self) -> Iterator[_Record]:
        try:
            with rosbag1.Reader(self.path) if self._ros1 else rosbag2.Reader(self.path) as reader:
                for connection, _, data in reader.messages():
                    yield connection.topic, connection.msgtype, data
        except (rosbag1.ReaderError, rosbag2.ReaderError, *_DAMAGE) as error:
            remedy = " If it was cut short, run `rosbag reindex` on a copy." * self._ros1
            raise RanaError(f"cannot read the bag {self.path}: {error}{remedy}") from None


def _mcap(path: Path) -> Iterator[_Record]:
    """From the start, since the index is written last."""
    kinds, channels = {0: ""}, {}
    with path.open("rb") as file:
        for record in StreamReader(file, validate_crcs=True, record_size_limit=path.stat().st_size).records:
            if isinstance(record, records.Schema):
                kinds[record.id] = record.name
            elif isinstance(record, records.Channel):
                channels[record.id] = record.topic, kinds[record.schema_id]
            elif isinstance(record, records.Message):
                yield *channels[record.channel_id], record.data


def _sqlite(path: Path) -> Iterator[_Record]:
    """The bag is never written to. A log that a crash left beside it is replayed on a copy."""
    with ExitStack() as stack:
        logs = [log for end in ("-wal", "-journal") if (log := path.with_name(path.name + end)).exists()]
        if logs:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            path, *_ = (Path(shutil.copyfile(file, folder / file.name)) for file in (path, *logs))
        uri = path.absolute().as_uri() + "?immutable=1" * (not logs)
        database = stack.enter_context(closing(sqlite3.connect(uri, uri=True)))
        database.execute("PRAGMA writable_schema = ON")  # Or a file shorter than its header says would be refused.
        topics = {number: names for number, *names in database.execute("SELECT id, name, type FROM topics")}
        for number, data in database.execute("SELECT topic_id, data FROM messages ORDER BY id"):
            topic, kind = topics[number]
            yield topic, kind, data
