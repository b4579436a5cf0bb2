"""`rana train binocular`: render, train the two parts of the head, and export. Every stage resumes."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from rana_ros.core.settings import ModelSettings
from rana_ros.networks.export import export_head
from rana_ros.perception.encoder import Encoder
from sim_bridge.training.judge import examples, train_judge
from sim_bridge.training.lift import train_lift
from sim_bridge.training.recipe import Recipe
from sim_bridge.training.views import GROUP, write_views

Report = Callable[[str, int, int, dict[str, float]], None]


def train_binocular(recipe: Recipe, models: ModelSettings, work: Path, out: Path, report: Report) -> None:
    encoder, count = Encoder(models), recipe.buildings + recipe.judge_buildings
    views = work / f"views-{encoder.checksum[:8]}-{recipe.groups}"
    views.mkdir(parents=True, exist_ok=True)
    buildings = [views / f"{seed}.npy" for seed in range(count)]
    for seed, path in enumerate(buildings):
        if not path.exists():
            write_views(path, seed, recipe.groups, encoder)
        report("rendering", seed + 1, count, {})

    def steps_of(stage: str, total: int) -> Callable[[int, dict[str, float]], None]:
        return lambda step, figures: report(stage, step, total, figures)

    checkpoint = views / f"lift-{recipe.buildings}-{recipe.steps}-{recipe.seed}.pt"
    lift = train_lift(buildings[: recipe.buildings], checkpoint, recipe.steps, recipe.seed, steps_of("lift", recipe.steps))
    data = []
    for path in buildings[recipe.buildings :]:
        data.append(examples(lift, path))
        report("solving pairs", len(data), recipe.judge_buildings, {})
    judge = train_judge(data, recipe.judge_steps, recipe.seed, steps_of("judge", recipe.judge_steps))
    training = {
        "command": "rana train binocular",
        "recipe": asdict(recipe),
        "data": f"{count * recipe.groups * GROUP} views of generated houses and offices, seeds 0 to {count - 1}",
        "encoder_sha256": encoder.checksum,
    }
    export_head(lift, judge, out, training)
