"""`rana train binocular`: render, train the two parts of the head, and export. Every stage resumes."""

from dataclasses import asdict
from pathlib import Path

import numpy as np

from rana_ros.core.bundle import sha256
from rana_ros.core.geometry import Array
from rana_ros.core.settings import ModelSettings
from rana_ros.networks.export import export_head
from rana_ros.perception.encoder import Encoder
from sim_bridge.training.examples import group_examples, mission_examples
from sim_bridge.training.judge import train_judge
from sim_bridge.training.lift import train_lift
from sim_bridge.training.recipe import Recipe
from sim_bridge.training.run import Report, make_files, team
from sim_bridge.training.views import GROUP, Buildings, Studio, grouped_views


def train_binocular(
    recipe: Recipe, buildings: Buildings, models: ModelSettings, work: Path, out: Path, report: Report
) -> None:
    encoder, count = Encoder(models), recipe.buildings + recipe.judge_buildings
    source = "" if buildings == Buildings() else f"-{sha256(ascii(buildings).encode())[:8]}"
    folder = work / f"views-{encoder.checksum[:8]}-{recipe.groups}{source}"
    run = f"{recipe.buildings}-{recipe.steps}-{recipe.seed}"
    views = [folder / f"{seed}.npy" for seed in range(count)]
    make_files(views, lambda seed: grouped_views(Studio(seed, buildings, encoder), recipe.groups), "rendering", report)
    lift = train_lift(views[: recipe.buildings], folder / f"lift-{run}", recipe.steps, recipe.seed, report)

    def solve(seed: int) -> Array:
        missions = mission_examples(lift, Studio(seed, buildings, encoder), recipe.groups * GROUP * 3 // 4)
        return np.concatenate([group_examples(lift, np.load(views[seed])), missions])

    solved = [folder / f"lift-{run}" / f"pairs-{seed}.npy" for seed in range(recipe.buildings, count)]
    make_files(solved, lambda index: solve(recipe.buildings + index), "solving pairs", report)
    examples = np.concatenate([np.load(path, mmap_mode="r") for path in solved])
    judge_work = folder / f"judge-{run}-{recipe.judge_buildings}-{recipe.judge_steps}"
    judge = train_judge(examples, judge_work, recipe.judge_steps, recipe.seed, report)
    training = {
        "command": "rana train binocular",
        "recipe": asdict(recipe),
        "data": ", ".join(Path(name).name for name in buildings.scenes) or f"Generated buildings 0 to {count - 1}",
        "sim": buildings.sim,
        "encoder_sha256": encoder.checksum,
    }
    if not team().rank:
        export_head(lift, judge, out, training)
