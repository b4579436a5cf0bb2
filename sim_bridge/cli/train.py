from pathlib import Path
from typing import Annotated

import typer

from rana_ros.cli import common
from sim_bridge.training.recipe import Recipe

app = typer.Typer(name="train", help="Train a network in the simulator.", no_args_is_help=True)


@app.command()
def binocular(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The bundle to write.")] = Path("out/binocular"),
    work: Annotated[Path, typer.Option(metavar="DIR", help="Views and checkpoints.")] = Path("out/training"),
    buildings: Annotated[int, typer.Option(min=1, max=4000, help="To train on.")] = Recipe.buildings,
    judge_buildings: Annotated[int, typer.Option(min=1, max=4000, help="Held out.")] = Recipe.judge_buildings,
    groups: Annotated[int, typer.Option(min=4, help="Groups of eight views in a building.")] = Recipe.groups,
    steps: Annotated[int, typer.Option(min=1)] = Recipe.steps,
    judge_steps: Annotated[int, typer.Option(min=1)] = Recipe.judge_steps,
    seed: Annotated[int, typer.Option(min=0)] = Recipe.seed,
    config: common.ConfigOption = None,
    assignments: common.SetOption = None,
) -> None:
    """Train the binocular head. Run it again to resume."""
    from sim_bridge.training.binocular import train_binocular

    recipe = Recipe(buildings, judge_buildings, groups, steps, judge_steps, seed)
    with common.progress() as stage:

        def report(name: str, done: int, total: int, figures: dict[str, float]) -> None:
            stage(", ".join([name, *(f"{key} {value:.3f}" for key, value in figures.items())]))(done, total)

        train_binocular(recipe, common.load_settings(config, assignments).models, work, out, report)
    typer.echo(f"Wrote {out}. Use it with --set models.head={out}")
