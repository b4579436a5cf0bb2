"""A store of any size, with the structure of real ones, made in minutes where recording it would take hours."""

import math
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
from filelock import FileLock
from platformdirs import user_cache_path

from rana_ros.core.bundle import sha256
from rana_ros.core.geometry import Array, Pose2, between
from rana_ros.core.shapes import DESCRIPTOR, GIST
from rana_ros.retrieval.atlas import Atlas
from rana_ros.retrieval.gallery import Progress
from rana_ros.retrieval.library import Library
from rana_ros.store.derived import Derived
from rana_ros.store.store import Store
from sim_bridge.benchmark.evaluation import Trial

_FILLER = "house:9000"
_SHARED = 0.7
"""The part of its difference from the mean that a descriptor keeps in a copy."""
_GAP_M = 3.0


def copy_id(copy: int, view: str) -> str:
    return sha256(f"{copy} {view}".encode())[:32]


def filler_trial(trial: Trial) -> Trial:
    return Trial(_FILLER, 0, trial.conditions, trial.vision, trial.stage)


def grown_library(trial: Trial, views: int) -> Library:
    """The trial's views, and more up to that number, as the retrieval node holds them."""
    base = trial.retriever.library
    key = sha256(f"site {base.ids[0]} {views} {base.vision.checksum}".encode())[:16]
    folder = user_cache_path("rana_ros") / "stores" / f"grown-{key}"
    with FileLock(f"{folder}.lock"):
        if not (folder / "whole").exists():
            shutil.rmtree(folder, ignore_errors=True)
            shutil.copytree(base.store.folder, folder)
            if views > len(base.ids):
                _grow(folder, base, filler_trial(trial).retriever.library, views, trial.stage("growing"))
            (folder / "whole").touch()
    library = Library(Store(folder), trial.vision)
    library.index_new()
    library.link_new()
    library.quicken()
    return library


def _grow(folder: Path, base: Library, filler: Library, views: int, progress: Progress) -> None:
    """Copies of `filler`, with its drives, pictures and links, stand in a square with `base`, as one layout."""
    store, derived, own, other = Store(folder), Derived(folder, base.vision.checksum), Atlas(base), Atlas(filler)
    firsts = range(len(base.ids), views, len(filler.ids))
    side, points = math.isqrt(len(firsts)) + 1, [one.layout.poses[one.layout.components == 0] for one in (own, other)]
    pitch_m = np.max([np.ptp(some[:, :2], axis=0) for some in points], axis=0) + _GAP_M
    kept = [*zip(base.ids, *own.layout.poses.T.tolist(), own.layout.components.tolist(), strict=True)]
    anchors = [int(one.layout.components.argmin()) for one in (own, other)]
    for copy, first in enumerate(firsts):
        ids = _add_copy(store, derived, filler, copy, min(len(filler.ids), views - first))
        shift = (points[0].min(0) - points[1].min(0))[:2] + pitch_m * divmod(copy + 1, side)
        poses, parts = other.layout.poses + np.append(shift, 0), other.layout.components
        kept += zip(ids, *poses.T.tolist(), np.where(parts, parts + first, 0).tolist(), strict=False)
        if anchors[1] < len(ids):
            motion = Pose2.of(between(own.layout.poses[anchors[0]], poses[anchors[1]]))
            derived.add_links([], [(base.ids[anchors[0]], ids[anchors[1]], *motion, 10.0, 0.1, 0.9)])
        progress(first, views)
    derived.keep_poses(kept)


def _add_copy(store: Store, derived: Derived, filler: Library, copy: int, count: int) -> list[str]:
    ids = {view: copy_id(copy, view) for view in filler.ids[:count]}
    views = (replace(view, id=ids[view.id], trail=f"{copy}-{view.trail}") for view in filler.views[:count])
    store.add_views(zip(views, (row.jpeg for row in filler.store.rows([*ids])), strict=True))
    encoded = sorted(filler.derived.encoded([*ids]), key=lambda one: filler.rows[one.view])
    summaries = _restyled(np.stack([np.frombuffer(one.summary, "<f4") for one in encoded]), copy)
    derived.add_encoded(
        [one._replace(view=ids[one.view], summary=bytes(new)) for one, new in zip(encoded, summaries, strict=True)]
    )
    links = [(ids[link[0]], ids[link[1]], *link[2:]) for link in filler.derived.links([*ids])]
    derived.add_links([*ids.values()], links)
    return [*ids.values()]


def _restyled(summaries: Array, copy: int) -> Array:
    """Partly shuffled about their mean, so a copy's views are as alike as before, and somewhat like the others."""
    rng = np.random.default_rng(copy)
    for part in (summaries[:, :DESCRIPTOR], summaries[:, DESCRIPTOR:GIST]):
        own = part - part.mean(0)
        new = rng.permutation(own, axis=1) * rng.choice([-1, 1], part.shape[1])
        part += (_SHARED - 1) * own + math.sqrt(1 - _SHARED**2) * new
    return summaries
