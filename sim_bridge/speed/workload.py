"""A store of one size, and what the benchmarks ask of it."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from rana_ros.core.geometry import Array
from rana_ros.core.settings import Settings, make_settings
from rana_ros.core.values import Frame
from rana_ros.retrieval.library import Library
from sim_bridge.benchmark.evaluation import Trial
from sim_bridge.simulators.expert import tour
from sim_bridge.speed.stores import grown_library

_FRAMES = 200


@dataclass(frozen=True)
class Workload:
    """`values` are the settings, by name. `folder` is for whatever is written."""

    trial: Trial
    views: int
    missions: int
    values: dict[str, Any]
    folder: Path

    @property
    def settings(self) -> Settings:
        return make_settings(self.values)

    def library(self) -> Library:
        return grown_library(self.trial, self.views)

    @cached_property
    def store(self) -> Path:
        return self.library().store.folder

    @property
    def frames(self) -> list[Frame]:
        return _new_drive(self.trial)

    @property
    def keyframes(self) -> list[Frame]:
        return self.frames[::8]

    @property
    def descriptors(self) -> list[Array]:
        return _descriptors(self.trial)


@lru_cache(1)
def _new_drive(trial: Trial) -> list[Frame]:
    simulator, rng, frames = trial.simulator, np.random.default_rng(0), []
    simulator.place(simulator.world.random_spot(rng), rng)
    for action, _ in islice(tour(simulator), _FRAMES):
        simulator.act(action)
        frames.append(simulator.frame())
    return frames


@lru_cache(1)
def _descriptors(trial: Trial) -> list[Array]:
    return [trial.vision.encode(frame.image, frame.camera).descriptor for frame in _new_drive(trial)]
