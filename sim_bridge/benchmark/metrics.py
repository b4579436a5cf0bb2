"""An episode's record, and the figures over many."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import stats

from rana_ros.core.geometry import Pose2
from rana_ros.core.values import Outcome

SUCCESS_M = 1.0
_DIFFICULTIES = {"easy": 3.0, "medium": 5.0, "hard": 10.0}


def difficulty_of(geodesic_m: float) -> str:
    """The ranges of the ImageNav episodes of Mezghani et al."""
    return next((name for name, most_m in _DIFFICULTIES.items() if geodesic_m < most_m), "extra")


@dataclass(frozen=True)
class Record:
    """All poses are true ones. `believed_goal` is the place that the navigator last took for the goal."""

    scene: str
    number: int
    outcome: Outcome
    geodesic_m: float
    final_m: float
    travelled_m: float
    collisions: int
    overruled: int
    refused: int
    step_ms: float
    goal: Pose2
    believed_goal: Pose2 | None
    path: list[Pose2]
    cause: str | None = None
    heights_m: list[float] = field(default_factory=list)
    success_m: float = SUCCESS_M
    episode_id: str | None = None
    difficulty: str = ""
    category: str | None = None
    at_thing: bool | None = None
    """If the scene's things are known: whether one that was asked for is within reach and in sight."""
    demand: str | None = None
    scene_figures: dict[str, float] = field(default_factory=dict)

    @property
    def steps(self) -> int:
        return len(self.path) - 1

    @property
    def success(self) -> bool:
        return self.outcome is Outcome.ARRIVED and (
            self.final_m < self.success_m if self.at_thing is None else self.at_thing
        )

    @property
    def false_arrival(self) -> bool:
        return self.outcome is Outcome.ARRIVED and not self.success

    @property
    def spl(self) -> float:
        return self.success * self._efficiency

    @property
    def soft_spl(self) -> float:
        """As in habitat-lab: progress stands for success, and no stop is needed."""
        if not 0 < self.geodesic_m < np.inf:
            return self.spl
        return max(0.0, 1 - self.final_m / self.geodesic_m) * self._efficiency

    @property
    def _efficiency(self) -> float:
        return self.geodesic_m / self.travelled_m if self.travelled_m > self.geodesic_m else 1.0


def _means(records: list[Record]) -> dict[str, Any]:
    means = {name: float(np.mean([getattr(one, name) for one in records])) for name in ("success", "spl", "soft_spl")}
    return {"episodes": len(records), **means}


def summarise(records: list[Record]) -> dict[str, Any]:
    """Intervals are 95%: Wilson's for the counts, and the normal one for SPL."""
    count, spls = len(records), np.array([record.spl for record in records])
    successes, false_arrivals = sum(r.success for r in records), sum(r.false_arrival for r in records)
    spl_margin = 1.96 * spls.std(ddof=1) / np.sqrt(count) if count > 1 else 1.0
    difficulties = dict.fromkeys(one.difficulty for one in sorted(records, key=lambda one: one.geodesic_m))
    categories = sorted({one.category for one in records if one.category})

    scenes = list({one.scene: one.scene_figures for one in records}.values())

    def wilson(hits: int) -> list[float]:
        return [float(end) for end in stats.binomtest(hits, count).proportion_ci(method="wilson")]

    return {
        **_means(records),
        **(
            {"language": {name: float(np.mean([one[name] for one in scenes])) for name in scenes[0]}}
            if scenes[0]
            else {}
        ),
        "false_arrivals": false_arrivals / count,
        "collisions_per_episode": float(np.mean([record.collisions for record in records])),
        "steps_per_episode": float(np.mean([record.steps for record in records])),
        "overruled_per_episode": float(np.mean([record.overruled for record in records])),
        "refused_per_episode": float(np.mean([record.refused for record in records])),
        "step_ms": float(np.average([r.step_ms for r in records], weights=[len(r.path) for r in records])),
        "success_interval": wilson(successes),
        "spl_interval": np.clip(spls.mean() + np.array([-1, 1]) * spl_margin, 0, 1).tolist(),
        "false_arrivals_interval": wilson(false_arrivals),
        "outcomes": dict(Counter(record.outcome.value for record in records)),
        "causes": dict(Counter(record.cause for record in records if record.cause)),
        "categories": {name: _means([one for one in records if one.category == name]) for name in categories},
        "difficulties": {name: _means([one for one in records if one.difficulty == name]) for name in difficulties},
    }
