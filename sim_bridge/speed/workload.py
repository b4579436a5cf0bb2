"""A store of one size, and what the benchmarks ask of it."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from rana_ros.core.geometry import Array
from rana_ros.core.settings import Settings, make_settings
from rana_ros.core.values import Frame
from rana_ros.language.indexes import detection_index
from rana_ros.retrieval.library import Library
from sim_bridge.benchmark.evaluation import Trial
from sim_bridge.simulators.expert import tour
from sim_bridge.speed.stores import copy_id, filler_trial, grown_library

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

    def index_objects(self) -> None:
        """A copy's picture is the filler's, and so are its objects."""
        detector, library = self.trial.finder(self.settings).models.detector, self.library()
        index, progress = detection_index(library, detector), self.trial.stage("looking for objects")
        for trial in (self.trial, *[filler_trial(self.trial)] * (self.views > self.trial.conditions.views)):
            (known := detection_index(trial.library, detector)).complete(progress)
            made = dict(known.cache.select("SELECT * FROM made"))
            copies = range(self.views // len(trial.library.ids))
            rows = [*made.items(), *((copy_id(copy, view), made[view]) for copy in copies for view in made)]
            with index.cache.open() as database:
                database.executemany(
                    "INSERT OR IGNORE INTO made VALUES (?, ?)", [r for r in rows if r[0] in library.rows]
                )

    def without_captions(self) -> "Workload":
        """Each takes seconds at any size of store, and would hide all else."""
        return replace(self, values=self.values | {"models.captioner": str(self.folder / "none")})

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
