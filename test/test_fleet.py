"""Stores that share a site, on a real PostgreSQL."""

import itertools
import json
import shutil
import threading
import uuid
from contextlib import closing

import psycopg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rana_ros.core.camera import Camera
from rana_ros.core.errors import RanaError
from rana_ros.core.values import View
from rana_ros.store.derived import Derived, Encoded
from rana_ros.store.postgres import Postgres, connection_options
from rana_ros.store.records import Changes, QuotaError, Records, Row
from rana_ros.store.site import Site, make_site
from rana_ros.store.store import VIEW, Store
from rana_ros.store.sync import Sync
from sim_bridge.fleet import faults

CAMERA = Camera.from_hfov(64, 48, 70, 0.3)
NAMES = (f"s{number}" for number in itertools.count())


@pytest.fixture
def url(server):
    return server.add_site(next(NAMES))


@pytest.fixture
def stores(tmp_path):
    return [Store(tmp_path / name, create=True) for name in "abc"]


def fresh():
    return View(uuid.uuid4().hex, "o'neil %s ?", "trail", 0, 0.0, CAMERA), uuid.uuid4().bytes * 500


def see(store, count=1):
    views = [fresh() for _ in range(count)]
    store.add_views(views)
    return [view.id for view, _ in views]


def sync(url, *stores, model=None):
    for store in stores:
        with closing(Sync(store, url, model)) as link:
            while link.step():
                pass
    return link


def ids(store):
    return sorted(view.id for view in store.views().values())


def holds(store, data):
    return any(data in path.read_bytes() for path in store.folder.rglob("*") if path.is_file())


def test_views_and_places_reach_every_robot_once(url, stores):
    a, b, c = stores
    seen = see(a, 30) + see(b, 2)
    a.add_place("Café", seen[0])
    sync(url, a, b, c, a)
    assert ids(a) == ids(b) == ids(c) == sorted(seen)
    assert (c.place("café"), c.image(seen[0]), c.views()[1]) == (seen[0], a.image(seen[0]), a.views()[1])
    again = sync(url, a, b, c)
    assert again.sent.total() == again.received.total() == 0
    c.remove_place("café")
    sync(url, c, a)
    assert a.places() == {}


def test_features_are_shared_for_the_same_model_alone(url, stores):
    a, b, c = stores
    rows = [Encoded(key, b"summary", b"features") for key in sorted(see(a, 70))]
    Derived(a.folder, "one").add_encoded(rows)
    sync(url, a, b, model="one")
    sync(url, c, model="other")
    assert sorted(Derived(b.folder, "one").encoded(ids(a))) == rows
    assert (ids(c), Derived(c.folder, "other").encoded(ids(a))) == (ids(a), [])


def test_a_transaction_that_began_first_and_commits_last_is_not_missed(url, stores):
    a, b, _ = stores
    view, jpeg = fresh()
    slow, begun, go_on = Site(url), threading.Event(), threading.Event()
    take_turn = slow._database.take_turn
    slow._database.take_turn = lambda session: (begun.set(), go_on.wait(), take_turn(session))
    writer = threading.Thread(target=slow.apply, args=[Changes([Row.of(view.id, VIEW.dump_json(view), jpeg)])])
    writer.start()
    begun.wait()
    quick = see(a)
    sync(url, a, b)
    assert ids(b) == quick
    go_on.set()
    writer.join()
    sync(url, b)
    assert ids(b) == sorted([*quick, view.id])


def test_a_restored_server_gets_back_what_it_lost_and_revives_nothing(server, url, stores):
    a, b, c = stores
    kept, secret = see(a, 2)
    sync(url, a)
    server.back_up()
    later = see(a, 5)
    a.forget([secret])
    sync(url, a, b)
    server.restore()
    newest = see(c, 20)  # The server's log grows past where the others had read to.
    sync(url, c, b, c)
    assert ids(b) == ids(c) == sorted([kept, *later, *newest])


def test_forgetting_erases_every_byte_and_beats_offline_robots_and_backups(url, stores, tmp_path):
    a, b, offline = stores
    secret, kept = see(a, 2)
    picture, features = a.image(secret)[:64], uuid.uuid4().bytes * 4
    Derived(a.folder, "one").add_encoded([Encoded(secret, features, features * 200)])
    a.add_place("desk", secret)
    sync(url, a, b, offline, model="one")
    Derived(b.folder, "old").add_links([secret], [(kept, secret, 0, 0, 0, 0, 0, 0)])
    backup = Store(shutil.copytree(a.folder, tmp_path / "backup"))
    assert all(holds(store, picture) and holds(store, features) for store in (a, b, offline, backup))
    a.forget([secret])
    offline.add_place("chair", secret)
    sync(url, a, b, offline, backup, a, b, model="one")
    for store in (a, b, offline, backup):
        assert (ids(store), store.places()) == ([kept], {})
        assert not holds(store, picture) and not holds(store, features)
    assert not Derived(b.folder, "old").links([secret]) and not Derived(b.folder, "old").linked()
    with closing(Site(url)) as site:
        assert (site.rows([secret]), site.encoded("one", [secret])) == ([], [])


@settings(max_examples=6)
@given(
    st.lists(
        st.tuples(st.sampled_from(["see", "sync", "sync", "forget", "name", "clone"]), st.integers(0, 2)),
        min_size=12,
        max_size=25,
    )
)
def test_whatever_the_order_all_copies_end_alike(server, tmp_path_factory, steps):
    url, folder = server.add_site(next(NAMES)), tmp_path_factory.mktemp("fleet")
    robots, seen, forgotten = [Store(folder / name, create=True) for name in "abc"], set(), set()
    for verb, number in steps:
        store = robots[number - len(robots) % 3]
        if verb == "see" or not ids(store):
            seen.update(see(store))
        elif verb == "sync":
            sync(url, store)
        elif verb == "clone":
            robots.append(Store(shutil.copytree(store.folder, folder / str(len(robots)))))
        elif verb == "forget":
            forgotten.add(key := next(iter(store.views().values())).id)
            store.forget([key])
        elif store.places():
            store.remove_place("hall")
        else:
            store.add_place("hall", [*store.views().values()][-1].id)
    sync(url, *robots, *robots)
    assert all(ids(store) == sorted(seen - forgotten) and store.places() == robots[0].places() for store in robots)


def test_a_role_reaches_its_own_site_alone(server, url, stores):
    other = server.add_site("other")
    see(stores[0])
    sync(other, stores[0])
    sync(url, stores[1])
    assert ids(stores[1]) == []
    with psycopg.connect(url, autocommit=True) as connection:
        own = f"site_{stores[1].note('site')}"
        for statement in (
            "SELECT * FROM site_other.images",
            f"DELETE FROM {own}.tombstones",
            f"DELETE FROM {own}.notes",
        ):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                connection.execute(statement)
    with pytest.raises(RanaError, match="belongs to the site other"):
        sync(url, stores[0])
    with pytest.raises(RanaError, match="sites"):
        sync(server.url(), stores[2])


def test_a_site_of_a_newer_release_is_refused_untouched(server, url, stores):
    with closing(Site(url)) as site:
        server.execute(f"UPDATE site_{site.name}.notes SET value = '99' WHERE key = 'format'")
        see(stores[0])
        with pytest.raises(RanaError, match="upgrade"):
            sync(url, stores[0])
        assert (site.count(), stores[0].note("site")) == (0, None)


def test_the_sites_quota_stops_recording_but_loses_nothing_acknowledged(server, stores):
    a, b, _ = stores
    url, seen = server.add_site("small", quota=3), see(a, 2) + see(b, 2)
    sync(url, a, b, a)
    assert ids(a) == sorted(seen)
    with pytest.raises(QuotaError, match="quota of 3"):
        a.add_views([fresh()], a.quota(100))
    make_site(server.url(), "small", 5)
    sync(url, a)
    assert a.add_views([fresh()], a.quota(100)) == 1


@pytest.mark.parametrize(
    ("address", "environment", "sslmode"),
    [
        ("postgresql://r@db.invalid/rana", {}, "require"),
        ("host=localhost,192.0.2.1", {}, "require"),
        ("host=localhost hostaddr=192.0.2.1 sslmode=prefer", {}, "require"),
        ("dbname=rana", {"PGHOST": "db.invalid"}, "require"),
        ("service=far", {}, "require"),
        ("service=checked", {}, None),
        ("postgresql://db.invalid/rana", {"PGSSLMODE": "verify-full"}, None),
        ("postgresql://db.invalid/rana?sslmode=disable", {}, "disable"),
        ("postgresql://[::1]/rana", {}, None),
        ("postgresql:///rana?host=/run/postgresql", {}, None),
    ],
)
def test_tls_is_required_beyond_loopback(monkeypatch, tmp_path, address, environment, sslmode):
    (tmp_path / "services").write_text("[far]\nhost=db.invalid\n[checked]\nhost=db.invalid\nsslmode=verify-full\n")
    for name, value in {"PGSERVICEFILE": str(tmp_path / "services"), **environment}.items():
        monkeypatch.setenv(name, value)
    assert connection_options(address).get("sslmode") == sslmode


def test_a_server_without_tls_is_refused_unless_it_is_on_loopback(url):
    with pytest.raises(RanaError, match="SSL"):
        Records(Postgres(url.replace("127.0.0.1", "0.0.0.0")))  # Still this machine, but not known to be.


@pytest.mark.parametrize(
    "address",
    [
        "postgresql://r:hun/ter2@127.0.0.1/x",
        "host=127.0.0.1 password = hunter2",
        "postgresql:///x?%70assword=hunter2",
        "hunter2",
    ],
)
def test_a_password_is_refused_and_never_repeated(rana, tmp_path, address):
    result = rana("store", "sync", "--store", tmp_path, "--fleet", address)
    assert result.returncode == 1
    assert "ter2" not in result.stdout + result.stderr


def test_the_commands_make_a_site_and_join_it(rana, server, stores, tmp_path):
    assert "member of site_lab" in rana("store", "site", "lab", "--fleet", server.url()).stdout
    address = server.url() + "?options=-csearch_path%3Dsite_lab"
    see(stores[0], 3)
    assert "sent 3" in rana("store", "sync", "--store", stores[0].folder, "--fleet", address).stdout
    result = rana("store", "sync", "--store", tmp_path / "new", "--set", f"fleet.url={address}", "--json")
    assert json.loads(result.stdout) == {"site": "lab", "received": 3, "sent": 0, "unlinked": 3}


def test_crashes_cuts_and_kills_lose_nothing(server, tmp_path):
    result = faults.turmoil(tmp_path, server, 3, 180, lambda *_: None)
    assert (result["passed"], result["acknowledged"]) == (True, 180), result


def test_a_full_disk_and_a_damaged_file_lose_nothing(server, tmp_path):
    for result in (faults.full_disk(tmp_path, None), faults.damage(tmp_path, server)):
        assert result["passed"], result
