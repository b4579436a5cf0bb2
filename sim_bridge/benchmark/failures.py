"""Why an episode failed."""

from dataclasses import dataclass

import numpy as np

from rana_ros.core.geometry import Pose2, between, compose, length
from rana_ros.core.values import Outcome, Place
from rana_ros.retrieval.layout import Layout
from sim_bridge.benchmark.metrics import SUCCESS_M, Record
from sim_bridge.simulators.world import Spot


@dataclass(frozen=True)
class Truth:
    """Where a store's views were taken."""

    spots: dict[str, Spot]

    def of(self, place: Place | None) -> Pose2 | None:
        return None if place is None else Pose2.of(compose(self.spots[place.view].pose, place.offset))

    def layout_error_m(self, layout: Layout, a: Place, b: Place) -> float:
        """How wrong the layout is about where `b` lies from `a`."""
        (component, here), (other, there) = layout.find(a), layout.find(b)
        true = between(np.array(self.of(a)), np.array(self.of(b)))
        return float(length(between(here, there) - true)) if component == other else np.inf


def plain_cause(record: Record) -> str | None:
    """What can be said without the navigator's beliefs."""
    if not np.isfinite(record.geodesic_m):
        return "no path" if record.at_thing is None else "stopped short" if record.false_arrival else None
    return None if record.success else "stopped short" if record.false_arrival else record.outcome.value


def find_cause(record: Record, here: Place | None, goals: list[Place], layout: Layout, truth: Truth) -> str | None:
    """`here` is where the navigator ended by its own belief, and `goals` are all the places that it aimed for."""

    def right(place: Place, pose: Pose2) -> bool:
        return bool(length(between(np.array(truth.of(place)), pose)) < SUCCESS_M)

    if record.success or record.category or record.demand or not np.isfinite(record.geodesic_m):
        return plain_cause(record)
    goal = next((place for place in goals if right(place, record.goal)), None)
    if record.outcome is Outcome.LOST or (here is not None and not right(here, record.path[-1])):
        return "robot lost"
    if goal is None or here is None:
        return "goal misplaced"
    if truth.layout_error_m(layout, here, goal) > SUCCESS_M:
        return "layout wrong"
    if min(length(np.subtract(record.path, record.goal))) < SUCCESS_M and not record.false_arrival:
        return "not confirmed"
    return "stopped short" if record.false_arrival else "blocked"
