"""The fleet's benchmarks, by name."""

import os
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from rana_ros.core.settings import ModelSettings
from rana_ros.perception.vision import Vision
from sim_bridge.benchmark.conditions import Conditions
from sim_bridge.benchmark.drill import drill
from sim_bridge.benchmark.evaluation import Stage, Trial
from sim_bridge.fleet import faults, laps, rates
from sim_bridge.fleet.server import Server
from sim_bridge.processes import private_network
from sim_bridge.simulators.robots import ROBOTS

_SCENE, _MISSIONS = "house:10000", 3


def run_fleet(names: Sequence[str], small_disk: Path | None, stage: Stage) -> Iterator[dict[str, Any]]:
    os.environ.update(private_network())
    for name in names:
        with tempfile.TemporaryDirectory() as folder, Server() as server:
            started_s = time.monotonic()
            figures = _benchmarks(Path(folder), server, small_disk, stage, stage(name))[name]()
            yield {"name": name, "ms": round(1000 * (time.monotonic() - started_s)), "baseline_ms": None, **figures}


def _benchmarks(
    folder: Path, server: Server, small_disk: Path | None, stage: Stage, progress: Any
) -> dict[str, Callable[[], dict[str, Any]]]:
    return {
        "fleet.turmoil": lambda: faults.turmoil(folder, server, 20, 20_000, progress),
        "fleet.kills": lambda: faults.kills(folder, 200, progress),
        "fleet.full_disk": lambda: faults.full_disk(folder, small_disk),
        "fleet.damage": lambda: faults.damage(folder, server),
        "fleet.delay": lambda: rates.delay(folder, server, 100, progress),
        "fleet.copy": lambda: rates.copy(folder, server, Vision(ModelSettings()), 10_000, progress),
        "fleet.idle": lambda: rates.idle(folder, server),
        "fleet.laps": lambda: laps.growth(folder, _SCENE, Vision(ModelSettings()), stage),
        "fleet.offline": lambda: _offline(server, stage),
    }


def _offline(server: Server, stage: Stage) -> dict[str, Any]:
    values = {**ROBOTS["paper"].settings(), "fleet.url": server.add_site("offline")}
    server.stop()
    store = Trial(_SCENE, 0, Conditions(), Vision(ModelSettings()), stage).retriever.library.store
    runs = list(drill(store.folder, _MISSIONS, {"scene": _SCENE, "speed": 2.0}, values, people=False))
    return {
        "passed": all(run.success for run in runs),
        "missions": len(runs),
        "arrived": sum(run.success for run in runs),
    }
