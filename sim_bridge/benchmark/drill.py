"""The episodes of `rana eval`, driven through the real nodes in real time."""

import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from rana_ros.core.values import Outcome
from rana_ros.nodes.client import Client
from sim_bridge.benchmark.metrics import SUCCESS_M
from sim_bridge.client import SimClient
from sim_bridge.processes import Nodes

_PEOPLE = (None, ("person_stands", 10.0), ("person_crosses", 5.0))
_PERSON_AFTER_M, _PERSON_BEFORE_M = 0.5, 2.0


@dataclass(frozen=True)
class Run:
    """`stops` are the times that the command fell to zero before the end. `memory_mb` is each node's, afterwards."""

    number: int
    outcome: str
    reason: str
    success: bool
    false_arrival: bool
    seconds: float
    set_off_s: float
    steps: int
    decisions_hz: float
    stops: int
    person: str | None
    contacts: int
    person_contacts: int
    memory_mb: dict[str, int]


def drill(
    store: Path, episodes: int, bridge_values: Mapping[str, Any], values: Mapping[str, Any], people: bool
) -> Iterator[Run]:
    """On a copy of the store."""
    with tempfile.TemporaryDirectory() as folder:
        yield from drill_in(shutil.copytree(store, Path(folder) / "store"), episodes, bridge_values, values, people)


def drill_in(
    store: Path, episodes: int, bridge_values: Mapping[str, Any], values: Mapping[str, Any], people: bool
) -> Iterator[Run]:
    """With `people`, of every three missions one meets a person who stands, and one a person who crosses."""
    with tempfile.TemporaryDirectory() as folder, Nodes(Path(folder) / "logs") as nodes, Client(timeout_s=30) as client:
        nodes.start("habitat_bridge", bridge_values)
        for name in ("ingest", "retrieval", "policy"):
            nodes.start(name, {"objects.index": False, **values, "use_sim_time": True, "store": str(store)})
        bridge = SimClient(client)
        commands = bridge.watch_commands()
        nodes.wait_until_up(client)
        while (status := client.status())[1] < status[0]:
            time.sleep(0.5)
        for number in range(episodes):
            yield _run(nodes, client, bridge, commands, number, _PEOPLE[number % 3] if people else None)


def _run(
    nodes: Nodes, client: Client, bridge: SimClient, commands: list[Any], number: int, event: tuple[str, float] | None
) -> Run:
    photo, distance_m = bridge.photo(number)
    time.sleep(1)  # Delayed frames from the last place are still on their way.
    commands.clear()
    before, person, started_s, task = bridge.truth(), None, time.monotonic(), client.start(photo)
    while not task.done(0.1):
        nodes.check()
        if event and not person and _PERSON_BEFORE_M < bridge.truth().goal_m < distance_m - _PERSON_AFTER_M:
            bridge.event(*event)
            person = event[0]
    result, seconds, after = task.result(), time.monotonic() - started_s, bridge.truth()
    arrived = result.outcome is Outcome.ARRIVED
    return Run(
        number=number,
        outcome=result.outcome.value,
        reason=result.reason,
        success=arrived and after.goal_m < SUCCESS_M,
        false_arrival=arrived and after.goal_m >= SUCCESS_M,
        seconds=round(seconds, 1),
        set_off_s=round(commands[0][0] - started_s if commands else seconds, 3),
        steps=result.steps,
        decisions_hz=round((task.feedback.decisions if task.feedback else 0) / seconds, 1),
        stops=sum(not any(command[1:]) for command in commands[:-1]),
        person=person,
        contacts=after.contacts - before.contacts,
        person_contacts=after.person_contacts - before.person_contacts,
        memory_mb={name: psutil.Process(one.pid).memory_info().rss >> 20 for name, one in nodes.processes.items()},
    )
