"""A store of any size, with the structure of real ones, made in a minute where recording it would take hours."""

import shutil
from dataclasses import replace

import numpy as np
from filelock import FileLock
from platformdirs import user_cache_path

from rana_ros.core.bundle import sha256
from rana_ros.core.settings import Settings
from rana_ros.core.shapes import DESCRIPTOR, GIST
from rana_ros.perception.vision import Vision
from rana_ros.retrieval.library import Library, Progress
from rana_ros.store.derived import Derived
from rana_ros.store.store import Store
from sim_bridge.benchmark.conditions import Conditions
from sim_bridge.benchmark.evaluation import Stage, Trial

_FILLER = "house:9000"


def small_trial(scene: str, views: int, settings: Settings, stage: Stage) -> Trial:
    """Its store is recorded in full. Any more views are to be grown."""
    return Trial(scene, 0, Conditions(views=min(views, Conditions().views)), Vision(settings.models), stage)


def grown_library(trial: Trial, views: int) -> Library:
    """As the retrieval node holds it."""
    filler = Trial(_FILLER, 0, Conditions(), trial.vision, trial.stage).retriever.library
    library = Library(_grown_store(trial.retriever.library, filler, views, trial.stage("growing")), trial.vision)
    library.index_new()
    library.link_new()
    library.quicken()
    return library


def _grown_store(base: Library, filler: Library, views: int, progress: Progress) -> Store:
    """`base`, and copies of `filler` with its drives, pictures and links, each like another floor of the building.

    A copy's descriptors are shuffled about their mean, so its views are as alike as before, and unlike the rest.
    """
    key = sha256(f"{base.views[0].id} {filler.views[0].id} {views} {base.vision.checksum}".encode())[:16]
    folder = user_cache_path("rana_ros") / "stores" / f"grown-{key}"
    with FileLock(f"{folder}.lock"):
        if not (folder / "whole").exists():
            shutil.rmtree(folder, ignore_errors=True)
            store = Store(shutil.copytree(base.store.folder, folder))
            for copy, first in enumerate(range(len(base.views), views, len(filler.views))):
                _add_copy(store, filler, copy, min(len(filler.views), views - first))
                progress(first, views)
            (folder / "whole").touch()
    return Store(folder)


def _add_copy(store: Store, filler: Library, copy: int, count: int) -> None:
    rng, views, model = np.random.default_rng(copy), filler.views[:count], filler.vision.checksum
    ids = {view.id: sha256(f"{copy} {view.id}".encode())[:32] for view in views}
    known = filler.derived.summaries([*ids])
    summaries = np.stack([np.frombuffer(known[key], "<f4") for key in ids])
    for part in (summaries[:, :DESCRIPTOR], summaries[:, DESCRIPTOR:GIST]):
        part[:] = part.mean(0) + rng.permutation(part - part.mean(0), axis=1) * rng.choice([-1, 1], part.shape[1])
    jpegs = (row.jpeg for row in filler.store.rows([*ids]))
    store.add_views((replace(v, id=ids[v.id], trail=f"{copy}-{v.trail}"), j) for v, j in zip(views, jpegs, strict=True))
    derived = Derived(store.folder, model)
    with derived.open() as database:
        database.executemany(
            "INSERT INTO summaries VALUES (?, ?)", zip(ids.values(), map(bytes, summaries), strict=True)
        )
    links = [(ids[link[0]], ids[link[1]], *link[2:]) for link in filler.links if link[0] in ids and link[1] in ids]
    derived.add_links([*ids.values()], links)
