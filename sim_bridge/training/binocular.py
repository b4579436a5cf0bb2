"""`rana train binocular`: render, train the two parts of the head, and export. Every stage resumes."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import numpy as np

from rana_ros.core.geometry import Array
from rana_ros.core.settings import ModelSettings
from rana_ros.networks.export import export_head
from rana_ros.perception.encoder import Encoder
from sim_bridge.training.examples import group_examples, mission_examples
from sim_bridge.training.judge import train_judge
from sim_bridge.training.lift import train_lift
from sim_bridge.training.recipe import Recipe
from sim_bridge.training.views import GROUP, Studio, grouped_views

Report = Callable[[str, int, int, dict[str, float]], None]


def train_binocular(recipe: Recipe, models: ModelSettings, work: Path, out: Path, report: Report) -> None:
    encoder, count = Encoder(models), recipe.buildings + recipe.judge_buildings
    folder = work / f"views-{encoder.checksum[:8]}-{recipe.groups}"
    run = f"{recipe.buildings}-{recipe.steps}-{recipe.seed}"
    folder.mkdir(parents=True, exist_ok=True)

    def for_each(seeds: range, name: str, make: Callable[[int], Array], stage: str) -> list[Path]:
        """Make the files that are missing."""
        paths = [folder / f"{name}{seed}.npy" for seed in seeds]
        for done, (seed, path) in enumerate(zip(seeds, paths, strict=True), 1):
            if not path.exists():
                np.save(path.with_suffix(".part.npy"), make(seed))
                path.with_suffix(".part.npy").rename(path)
            report(stage, done, len(seeds), {})
        return paths

    def steps_of(stage: str, total: int) -> Callable[[int, dict[str, float]], None]:
        return lambda step, figures: report(stage, step, total, figures)

    views = for_each(range(count), "", lambda seed: grouped_views(Studio(seed, encoder), recipe.groups), "rendering")
    lift = train_lift(
        views[: recipe.buildings], folder / f"lift-{run}.pt", recipe.steps, recipe.seed, steps_of("lift", recipe.steps)
    )

    def solve(seed: int) -> Array:
        missions = mission_examples(lift, Studio(seed, encoder), recipe.groups * GROUP * 3 // 4)
        return np.concatenate([group_examples(lift, np.load(views[seed])), missions])

    solved = for_each(range(recipe.buildings, count), f"pairs-{run}-", solve, "solving pairs")
    examples = np.concatenate([np.load(path, mmap_mode="r") for path in solved])
    judge = train_judge(examples, recipe.judge_steps, recipe.seed, steps_of("judge", recipe.judge_steps))
    training = {
        "command": "rana train binocular",
        "recipe": asdict(recipe),
        "data": f"Generated houses and offices, seeds 0 to {count - 1}",
        "encoder_sha256": encoder.checksum,
    }
    export_head(lift, judge, out, training)
