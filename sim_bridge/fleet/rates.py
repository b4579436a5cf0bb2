"""How quickly views get round a fleet, and what that costs the server."""

import subprocess
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np
from rana_interfaces import srv

from rana_ros.core.values import Frame, View
from rana_ros.nodes.client import Client
from rana_ros.perception.vision import Vision
from rana_ros.retrieval.library import Library
from rana_ros.store.derived import Derived
from rana_ros.store.recording import Trail
from rana_ros.store.sharing import Sharing
from rana_ros.store.store import Store
from rana_ros.store.sync import Sync
from sim_bridge.fleet.faults import Progress
from sim_bridge.fleet.server import Server
from sim_bridge.processes import Nodes
from sim_bridge.simulators.expert import tour
from sim_bridge.simulators.robots import ROBOTS
from sim_bridge.simulators.simulator import Simulator

_DISTINCT, _BATCH = 100, 500
_IDLE_ROBOTS, _IDLE_S = 40, 10.0


def _drive(count: int) -> Iterator[tuple[View, bytes]]:
    """At the size at which a robot stores its frames."""
    robot, trail = ROBOTS["turtlebot"], Trail("bench")
    simulator = Simulator("house:10000", replace(robot, camera=robot.camera.resized(640, 480)))
    for action, _ in islice(tour(simulator), count):
        simulator.act(action)
        frame: Frame = simulator.frame()
        yield trail.view(frame, 0.0)


def delay(folder: Path, server: Server, views: int, progress: Progress) -> dict[str, Any]:
    """From one robot's acknowledgement until another's retrieval node calls the view searchable."""
    url, drive, acknowledged, found = server.add_site("delay"), list(_drive(views)), list[float](), list[float]()
    with ExitStack() as stack:
        for name in ("seeing", "asking"):
            nodes, client = stack.enter_context(Nodes(folder / f"{name}-logs", name)), stack.enter_context(Client(name))
            nodes.start("retrieval", {"store": str(folder / name), "fleet.url": url})
            nodes.wait_until_up(client)
        store, luck, due_s = Store(folder / "seeing"), np.random.default_rng(0), 0.0
        while len(found) < views:
            nodes.check()
            if time.monotonic() > due_s and len(acknowledged) < views:
                store.add_views([drive[len(acknowledged)]])
                acknowledged.append(time.monotonic())
                due_s = acknowledged[-1] + luck.uniform(0.25, 0.75)
            found += [time.monotonic()] * (client.call(srv.Status, "retrieval/status").searchable - len(found))
            progress(len(found), views)
            time.sleep(0.02)
    median_s, p95_s = np.percentile(np.subtract(found, acknowledged), [50, 95]).round(2).tolist()
    return {"passed": p95_s < 2, "views": views, "median_s": median_s, "p95_s": p95_s}


def copy(folder: Path, server: Server, vision: Vision, views: int, progress: Progress) -> dict[str, Any]:
    """A new robot's `rana store sync`, whole. The site holds a hundred frames over and over, under new ids."""
    url, seed, old = server.add_site("copy"), Store(folder / "seed", create=True), Store(folder / "old", create=True)
    seed.add_views(drive := list(_drive(_DISTINCT)))
    Library(seed, vision).index_new()
    encoded = {row.view: row for row in Derived(seed.folder, vision.checksum).encoded([view.id for view, _ in drive])}
    for first in range(0, views, _BATCH):
        some = [(uuid.uuid4().hex, view, jpeg) for view, jpeg in islice(cycle(drive), min(_BATCH, views - first))]
        old.add_views((replace(view, id=key, trail=key), jpeg) for key, view, jpeg in some)
        Derived(old.folder, vision.checksum).add_encoded([encoded[view.id]._replace(view=key) for key, view, _ in some])
        progress(first, views)
    with closing(Sync(old, url, vision.checksum)) as sync:
        started_s, cpu_s = time.monotonic(), server.cpu_s()
        while sync.step():
            pass
        upload_s, cpu_s = time.monotonic() - started_s, server.cpu_s() - cpu_s
    command = [
        str(Path(sys.executable).with_name("rana")),
        "store",
        "sync",
        "--store",
        str(folder / "new"),
        "--fleet",
        url,
    ]
    started_s = time.monotonic()
    subprocess.run(command, check=True, capture_output=True)
    copy_s, library = time.monotonic() - started_s, Library(Store(folder / "new"), vision)
    library.index_new()
    ((size,),) = server.execute(
        "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables WHERE schemaname = 'site_copy'"
    )
    return {
        "passed": len(library.views) == views and views / copy_s >= 500,
        "views": len(library.views),
        "copied_a_second": round(views / copy_s),
        "searchable_after_s": round(time.monotonic() - started_s, 1),
        "uploaded_a_second": round(views / upload_s),
        "server_ms_an_upload": round(1000 * cpu_s / views, 2),
        "server_kb_a_view": round(size / views / 1000),
    }


def idle(folder: Path, server: Server) -> dict[str, Any]:
    """The server's processor time for robots that are connected, and have nothing to send."""
    url = server.add_site("idle")
    with ExitStack() as stack:
        stores = [Store(folder / f"idle{number}", create=True) for number in range(_IDLE_ROBOTS)]
        stores[0].add_views(_drive(1))
        crew = [stack.enter_context(closing(Sharing(one, url, None, lambda: None, lambda _: None))) for one in stores]
        time.sleep(_IDLE_S / 2)
        before_s = server.cpu_s()
        time.sleep(_IDLE_S)
        well = all(one.well for one in crew)
        used_ms = 1000 * (server.cpu_s() - before_s) / _IDLE_S / _IDLE_ROBOTS
    return {
        "passed": well,
        "robots": _IDLE_ROBOTS,
        "server_ms_a_robot_second": round(used_ms, 2),
    }
