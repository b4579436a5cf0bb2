"""Two runs over the same episodes, compared episode by episode."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from natsort import natsorted
from scipy import stats

from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import within
from sim_bridge.benchmark.metrics import Record
from sim_bridge.simulators.world import SETTLE_M

_MEASURES = "success", "spl", "collisions", "steps"
_SAME = (SETTLE_M, 1e-3)
"""Each simulator moves a pose onto its own ground."""


def read_run(folder: Path) -> list[dict[str, Any]]:
    """The episodes that `--out` wrote."""
    try:
        episodes = [json.loads(path.read_bytes()) for path in natsorted(folder.glob("episode_*.json"))]
        episodes = [{**episode, "steps": len(episode["path"]) - 1} for episode in episodes]
    except (ValueError, KeyError, TypeError):
        episodes = []
    if not episodes:
        raise RanaError(f"{folder} holds no whole episodes: it must be the --out of an earlier run")
    return episodes


def require_same(record: Record, index: int, others: list[dict[str, Any]]) -> None:
    pairs = index < len(others) and ((others[index]["goal"], record.goal), (others[index]["path"][0], record.path[0]))
    if not (pairs and all(within(theirs, ours, _SAME) for theirs, ours in pairs)):
        raise RanaError("the run to compare with had other episodes: give the same scenes, robot, count and seed")


def differences(records: list[Record], others: list[dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """This run less the other, with Student's paired 95% interval."""
    found = {}
    for name in _MEASURES:
        gains = np.array(
            [float(getattr(record, name)) - other[name] for record, other in zip(records, others, strict=False)]
        )
        margin = stats.t.ppf(0.975, len(gains) - 1) * stats.sem(gains) if len(gains) > 1 else None
        interval = None if margin is None else [gains.mean() - margin, gains.mean() + margin]
        found[name] = {"mean": gains.mean(), "interval": interval}
    return found
