"""`rana store export` and `forget`."""

import csv
from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest

from rana_ros.camera.calibration import Lens
from rana_ros.camera.images import to_jpeg
from rana_ros.core.camera import Camera
from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import Pose2
from rana_ros.core.settings import CameraSettings, IngestSettings
from rana_ros.core.values import Mission, Outcome, Place, View, Waypoint
from rana_ros.retrieval.ingesting import ingest_files
from rana_ros.store.choosing import choose_views
from rana_ros.store.recording import Reading
from rana_ros.store.store import Store
from rana_ros.store.table import TABLE, export_store
from sim_bridge.benchmark.evaluation import quietly

NOON = datetime(2027, 1, 31, 12).timestamp()


@pytest.fixture
def store(tmp_path):
    made, rng = Store(tmp_path / "store", create=True), np.random.default_rng(0)
    first = View("a0", '=1+1; "é"', "12e45", 0, NOON, Camera.from_hfov(64, 48, 70, 0.3, 5, 0.1), Pose2(0.1, -2, 1 / 3))
    views = [first, replace(first, id="a1", position=1, time_s=NOON + 60)]
    views.append(replace(first, id="b0", robot="two", trail="t2", odom=None, source="'x,\ny.jpg", lens_known=False))
    made.add_views((view, to_jpeg(rng.integers(256, size=(48, 64, 3), dtype=np.uint8))) for view in views)
    made.add_place("-hall", "a1")
    return made


def ingest(folder, source, vision, **settings):
    return ingest_files(
        folder, [source], Reading(Lens(CameraSettings()), IngestSettings(**settings)), "r", vision, quietly
    )


@pytest.mark.parametrize("delimiter", [None, ";", "\t"])
def test_an_export_is_read_back_whole_even_from_a_spreadsheet(store, vision, tmp_path, delimiter):
    export_store(store, tmp_path / "out", lambda *_: None)
    with (tmp_path / "out" / TABLE).open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.reader(file))
    assert not any(cell.startswith(("=", "-h")) for row in rows for cell in row)
    if delimiter:
        with (tmp_path / "out" / TABLE).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter=delimiter).writerows([*rows, [""] * len(rows[0])])
    assert [ingest(tmp_path / "new", tmp_path / "out", vision).added for _ in range(2)] == [3, 0]
    new = Store(tmp_path / "new")
    assert (new.views(), new.places(), new.image("b0")) == (store.views(), store.places(), store.image("b0"))
    with pytest.raises(RanaError, match="not empty"):
        export_store(store, tmp_path / "out", lambda *_: None)


@pytest.mark.parametrize(
    ("old", "new", "words"), [("0.3,", "high,", "row 1"), ("a1.jpg", "../a1.jpg", "row 2"), ("0.3,", "nan,", "row 1")]
)
def test_a_spoilt_table_adds_nothing(store, vision, tmp_path, old, new, words):
    export_store(store, tmp_path / "out", lambda *_: None)
    (table := tmp_path / "out" / TABLE).write_bytes(table.read_bytes().replace(old.encode(), new.encode()))
    with pytest.raises(RanaError, match=words):
        ingest(tmp_path / "new", tmp_path / "out", vision)
    assert not (tmp_path / "new").exists()


def test_images_past_the_quota_are_refused_together(store, vision, tmp_path):
    export_store(store, tmp_path / "out", lambda *_: None)
    with pytest.raises(RanaError, match="quota of 2"):
        ingest(tmp_path / "new", tmp_path / "out", vision, quota=2)
    assert Store(tmp_path / "new").count() == 0


def test_views_are_chosen_by_all_that_is_given(store):
    def chosen(ids=(), trails=(), robots=(), after=None, before=None):
        return [view.id for view in choose_views(store, ids, trails, robots, after, before)]

    assert chosen(ids=["B"]) == chosen(robots=["two"]) == chosen(trails=["t"]) == ["b0"]
    assert (chosen(trails=["a1"]), chosen(trails=["12"], after="2027-01-31 12:00:30")) == (["a0", "a1"], ["a1"])
    assert chosen(before="2027-01-31T12:01") == ["a0", "b0"]
    for wrong in ({}, {"trails": [""]}, {"after": ""}, {"robots": ["Two"]}, {"before": "31/01/27"}, {"ids": ["a"]}):
        with pytest.raises(RanaError):
            chosen(**wrong)


def test_forget_shows_a_preview_and_what_it_erased_stays_away(rana, store, tmp_path):
    passing = Mission(
        "m1", "r", 0.0, Outcome.ARRIVED, "", 1, 1.0, Place("a0"), "linked", [Waypoint("a1")], [], [Place("a1")]
    )
    store.add_mission(passing, store.image("a0"))
    store.add_mission(replace(passing, id="m2", photo_view="a1"), picture := store.image("a1"))
    assert rana("store", "export", "--store", store.folder, "--out", tmp_path / "out").returncode == 0
    preview = rana("store", "forget", "--store", store.folder, "--view", "a1").stdout
    assert all(words in preview for words in ("1 of 3", "-hall", "1 missions", "Nothing was erased")), preview
    assert store.count() == 3
    assert "Erased 1" in rana("store", "forget", "--store", store.folder, "--view", "a1", "--yes").stdout
    assert "1 were forgotten" in rana("ingest", "--store", store.folder, tmp_path / "out").stderr
    assert (store.count(), store.missions(), picture[-200:] in store.path.read_bytes()) == (2, [passing], False)
    assert rana("report", "--store", store.folder, "--out", tmp_path / "page.html").returncode == 0
