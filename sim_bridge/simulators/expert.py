"""Driving by the true map, as a person with a joystick would. It records stores; the navigator never sees it."""

from collections.abc import Iterator

import numpy as np

from rana_ros.core.geometry import Pose2, compose, length
from rana_ros.core.values import STEP_M, TURN_RAD, Action
from sim_bridge.simulators.embedded import Simulator

TOUR_SPACING_M = 2.5
_TURNS = np.arange(-17, 19)


def drive(simulator: Simulator, goal: Pose2) -> Iterator[Action]:
    """The actions of the shortest path; the caller carries out each before asking for the next."""
    floor, paths = simulator.floor, simulator.floor.drivable_paths(goal)
    while length(np.subtract(simulator.pose, goal)) > STEP_M:
        pose = simulator.pose
        headings = compose(pose, np.column_stack([0 * _TURNS, 0 * _TURNS, _TURNS * TURN_RAD]))
        # Looking one step on, with a price on turning, avoids the zigzag of a path on a grid.
        costs = floor.lattice.read(paths.costs, compose(headings, (STEP_M, 0, 0))) + 0.012 * np.abs(_TURNS)
        gains = (i for i in np.argsort(costs) if costs[i] - 0.012 * abs(_TURNS[i]) < paths.cost(pose))
        best = next((i for i in gains if floor.advance(Pose2.of(headings[i]), STEP_M) == STEP_M), None)
        if best is None:
            return
        yield from [Action.LEFT if _TURNS[best] > 0 else Action.RIGHT] * abs(_TURNS[best])
        yield Action.FORWARD


def tour(simulator: Simulator) -> Iterator[tuple[Action, float]]:
    """Drive to the nearest unvisited ground and look round, until none is left. Also gives the share done."""
    floor = simulator.floor
    unseen, stop = floor.free.ravel().copy(), simulator.pose
    while (candidates := unseen & floor.roomy.ravel()).any():
        costs = floor.geodesics(stop).costs
        # Far enough into the unvisited part for the stop to cover new ground.
        cell = np.where(candidates, np.abs(costs - costs[candidates].min() - 1.0), np.inf).argmin()
        stop = floor.pose_at(int(cell))
        done = 1 - unseen.sum() / floor.free.sum()
        unseen &= floor.geodesics(stop).costs > TOUR_SPACING_M
        yield from ((action, float(done)) for action in drive(simulator, stop))
        yield from [(Action.LEFT, float(done))] * 32
