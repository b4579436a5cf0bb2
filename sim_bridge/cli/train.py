from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rana_ros.cli import common
from sim_bridge.cli import options
from sim_bridge.names import SimName
from sim_bridge.training.recipe import Recipe

if TYPE_CHECKING:
    from sim_bridge.training.run import Report
    from sim_bridge.training.stages import Stage

app = typer.Typer(name="train", help="Train a network in the simulator.", no_args_is_help=True)


@contextmanager
def _progress() -> Iterator["Report"]:
    with common.progress() as stage:

        def report(name: str, done: int, total: int, figures: dict[str, float]) -> None:
            stage(", ".join([name, *(f"{key} {value:.3f}" for key, value in figures.items())]))(done, total)

        yield report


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
    scene: options.Scenes = None,
    sim: options.Sim = None,
    config: common.ConfigOption = None,
    assignments: common.SetOption = None,
) -> None:
    """Train the light binocular head. Run it again to resume."""
    from sim_bridge.simulators.buildings import scene_names
    from sim_bridge.training.binocular import train_binocular
    from sim_bridge.training.views import Buildings

    source = Buildings(sim or "embedded", tuple(scene_names(scene or [])))
    recipe = Recipe(buildings, judge_buildings, groups, steps, judge_steps, seed)
    with _progress() as report:
        train_binocular(recipe, source, common.load_settings(config, assignments).models, work, out, report)
    typer.echo(f"Wrote {out}. Use it with --set models.head={out}")


def _add_stage(stage: "Stage", purpose: str) -> None:
    @app.command(stage, help=f"{purpose} Run it again to resume.")
    def train(
        out: Annotated[Path, typer.Option(metavar="DIR", help="For the checkpoint, the bundle and the curves.")],
        start: Annotated[
            Path | None, typer.Option("--from", metavar="PATH", help="An earlier --out, or a DEBiT or CroCo file.")
        ] = None,
        recipe: Annotated[Path | None, typer.Option(metavar="FILE", help="Default: config/agent.yaml.")] = None,
        changes: Annotated[
            list[str] | None, typer.Option("--change", metavar="NAME=VALUE", help="One line of the recipe; repeatable.")
        ] = None,
        sim: Annotated[SimName | None, typer.Option(help="Default: the recipe's.")] = None,
        config: common.ConfigOption = None,
        assignments: common.SetOption = None,
    ) -> None:
        from rana_ros.core.settings import PACKAGE, make_model
        from sim_bridge.simulators.habitat_link import require_habitat
        from sim_bridge.training.agent_recipe import AgentRecipe

        values = common.read_values(recipe or PACKAGE / "config" / "agent.yaml", changes)
        plan = make_model(AgentRecipe, values | ({"sim": sim} if sim else {}))
        if plan.sim == "habitat":
            require_habitat()
        settings = common.load_settings(config, assignments)
        from sim_bridge.training.stages import train_stage

        with _progress() as report:
            result = train_stage(stage, plan, start, settings, out, report)
        use = f"Drive it with --set models.agent={out}" if stage in ("imitation", "ppo") else f"Go on with --from {out}"
        typer.echo(f"Wrote {out}, under {result.licence}. {use}")


_add_stage("monocular", "Teach the agent's ResNet to see free space.")
_add_stage("croco", "Teach CroCo relative pose and visibility.")
_add_stage("imitation", "Teach the agent the shortest path, with DAgger.")
_add_stage("ppo", "Train the agent on the paper's reward.")
