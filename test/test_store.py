import sqlite3
from contextlib import closing

import pytest

from rana_ros.core.camera import Camera
from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import Pose2
from rana_ros.core.values import View
from rana_ros.store.store import Store
from sim_bridge.fleet.faults import kills

CAMERA = Camera.from_hfov(640, 480, 70, 0.3)


def view(key):
    return View(
        key, "o'neil\"; DROP TABLE views; --", "trail", 3, 12.5, CAMERA, Pose2(1, 2, 0.5), "é.jpg"
    ), key.encode()


def execute(store, statement):
    with closing(sqlite3.connect(store.folder / "store.db")) as database, database:
        database.execute(statement)


@pytest.fixture
def store(tmp_path):
    made = Store(tmp_path / "a store?#%", create=True)
    made.add_views([view("a"), view("b")])
    return made


def test_views_come_back_as_they_went_in_and_only_once(store):
    assert store.add_views([view("b"), view("c")]) == 1
    again = Store(store.folder)
    assert list(again.views().values()) == [view(key)[0] for key in "abc"]
    assert [view_id for _, view_id, _ in again.arrivals(after=2)] == ["c"]
    assert again.image("b") == b"b"


def test_format_1_opens_unchanged_and_is_migrated_at_its_first_change(tmp_path):
    """The bytes of a released format are spelled out here, so that a change to the code cannot change them."""
    facts = (
        '{"id":"a","robot":"r","trail":"t","position":0,"time_s":1.0,"camera":{"width":4,"height":3,"fx":2.0,"fy":2.0,'
        '"cx":1.5,"cy":1.0,"mount_height_m":0.3,"mount_pitch_deg":0.0},"odom":[1.0,2.0,0.5],"source":null,'
        '"lens_known":true}'
    )
    with closing(sqlite3.connect(tmp_path / "store.db")) as database:
        database.executescript(f"""
            PRAGMA application_id = 1380011585; PRAGMA user_version = 1;
            CREATE TABLE views (arrival INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT UNIQUE, facts TEXT);
            INSERT INTO views VALUES (1, 'a', '{facts}');
        """)
    views = {1: View("a", "r", "t", 0, 1.0, Camera(4, 3, 2, 2, 1.5, 1, 0.3), Pose2(1, 2, 0.5))}
    before, store = (tmp_path / "store.db").read_bytes(), Store(tmp_path)
    assert (store.views(), store.places(), store.format) == (views, {}, 1)
    assert (tmp_path / "store.db").read_bytes() == before
    store.add_place("hall", "a")
    assert (store.views(), store.places(), Store(tmp_path).format) == (views, {"hall": "a"}, 3)


def test_format_2_keeps_its_places_and_offers_all_that_it_holds_to_a_fleet(tmp_path, store):
    with closing(sqlite3.connect(tmp_path / "store.db", uri=True)) as database:
        database.executescript(f"""
            PRAGMA application_id = 1380011585; PRAGMA user_version = 2; ATTACH '{store.path.as_uri()}' AS new;
            CREATE TABLE views (arrival INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, facts TEXT);
            CREATE TABLE missions (arrival INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, facts TEXT);
            CREATE TABLE images (id TEXT PRIMARY KEY, sha256 TEXT NOT NULL, jpeg BLOB NOT NULL);
            CREATE TABLE places (key TEXT PRIMARY KEY, name TEXT NOT NULL, view TEXT NOT NULL);
            INSERT INTO main.views SELECT * FROM new.views; INSERT INTO main.images SELECT * FROM new.images;
            INSERT INTO main.places VALUES ('hall', 'Hall', 'b');
        """)
    before, old = (tmp_path / "store.db").read_bytes(), Store(tmp_path)
    assert (old.views(), old.places(), list(old.problems())) == (store.views(), {"Hall": "b"}, [])
    assert old.path.read_bytes() == before
    old.add_views([view("c")])
    assert [entry.key for entry in old.entries(None, 10)] == ["a", "b", "hall", "c"]
    assert (old.places(), old.image("a"), Store(tmp_path).format) == ({"Hall": "b"}, b"a", 3)


def test_a_place_is_found_however_its_name_is_typed_and_is_never_overwritten(store):
    store.add_place(" Café  d'été; --", "a")
    assert store.place("CAFE\u0301 D'ÉTÉ; --") == "a"
    for name, key, cause in (
        ("café d'été; --", "b", "already"),
        ("x", "c", "no view"),
        ("x", "", "several"),
        (" ", "a", "name"),
    ):
        with pytest.raises(RanaError, match=cause):
            store.add_place(name, key)
    assert store.places() == {"Café d'été; --": "a"}
    store.remove_place("café d'été; --")
    assert (store.places(), store.count()) == ({}, 2)


def test_writers_that_are_killed_lose_nothing_acknowledged(tmp_path):
    result = kills(tmp_path, 4, lambda *_: None)
    assert result["passed"] and result["acknowledged"] >= 4, result


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE images SET jpeg = x'00' WHERE id = 'b'",
        "DELETE FROM images WHERE id = 'b'",
        "UPDATE views SET facts = replace(facts, '12.5', '13.5') WHERE id = 'b'",
    ],
)
def test_check_finds_the_damaged_view(store, damage):
    execute(store, damage)
    assert list(store.problems()) == ["view b does not match its checksum"]


def test_a_newer_format_is_refused_untouched(store):
    execute(store, "PRAGMA user_version = 4")
    before = (store.folder / "store.db").read_bytes()
    with pytest.raises(RanaError, match="upgrade"):
        Store(store.folder, create=True)
    assert (store.folder / "store.db").read_bytes() == before


@pytest.mark.parametrize(("name", "cause"), [("notes.txt", "not a store"), ("store.db", "damaged")])
def test_someone_elses_folder_is_left_alone(tmp_path, name, cause):
    (tmp_path / name).write_text("mine " * 100)
    with pytest.raises(RanaError, match=cause):
        Store(tmp_path, create=True)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "mine " * 100)]
