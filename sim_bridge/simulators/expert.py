"""Driving by the true map, as a person with a joystick would. It records stores; the navigator never sees it."""

from collections.abc import Iterator

import numpy as np

from rana_ros.core.values import Action
from sim_bridge.simulators.simulator import Simulator
from sim_bridge.simulators.world import Spot

TOUR_SPACING_M = 2.5
_ROOMY_M = 0.3
_PATIENCE = 100
"""Pieces of a path that may pass without coming nearer. Habitat's follower can circle for ever."""


def drive(simulator: Simulator, goal: Spot) -> Iterator[Action]:
    """The actions of the shortest path; the caller carries out each before asking for the next."""
    nearest_m, idle = np.inf, 0
    while idle < _PATIENCE and (actions := simulator.world.follow(simulator.spot, goal)):
        yield from actions
        left_m = simulator.distance_to(goal)
        nearest_m, idle = (left_m, 0) if left_m < nearest_m - 0.01 else (nearest_m, idle + 1)


def tour(simulator: Simulator) -> Iterator[tuple[Action, float]]:
    """Drive to the nearest unvisited ground and look round, until none is left. Also gives the share done."""
    world, (points, room_m) = simulator.world, simulator.world.survey()
    costs = world.geodesics(simulator.spot, points)
    unseen, reachable = np.isfinite(costs), np.isfinite(costs).sum()
    while (candidates := unseen & (room_m > _ROOMY_M) & np.isfinite(costs)).any():
        # Far enough into the unvisited part for the stop to cover new ground.
        stop = Spot.at(points[np.where(candidates, np.abs(costs - costs[candidates].min() - 1.0), np.inf).argmin()])
        done, costs = 1 - unseen.sum() / reachable, world.geodesics(stop, points)
        unseen &= costs > TOUR_SPACING_M
        yield from ((action, float(done)) for action in drive(simulator, stop))
        yield from [(Action.LEFT, float(done))] * 32
