import json
from typing import Annotated

import typer

from rana_ros.cli import common
from rana_ros.core.errors import RanaError

app = typer.Typer()
NAMES = "step.agent", "step.rana_t"


@app.command()
def bench(
    names: Annotated[list[str] | None, typer.Argument(metavar="[NAME]...", help=f"Of {', '.join(NAMES)}.")] = None,
    scene: Annotated[str, typer.Option(help="A mesh file, house:SEED or office:SEED.")] = "house:10000",
    views: Annotated[int, typer.Option(min=10, help="The store's size.")] = 1000,
    missions: Annotated[int, typer.Option(min=1, help="Whose steps are timed.")] = 6,
    as_json: common.JsonOption = False,
    config: common.ConfigOption = None,
    assignments: common.SetOption = None,
) -> None:
    """Time a navigation step against RANa-t as the paper writes it."""
    if unknown := set(names or ()) - set(NAMES):
        raise RanaError(f"there is no benchmark {min(unknown)!r}: choose from {', '.join(NAMES)}")
    from sim_bridge.simulators.robots import ROBOTS
    from sim_bridge.speed.steps import time_steps

    settings = common.load_settings(config, assignments, {**ROBOTS["paper"].settings(), "mission.max_steps": 500})
    with common.progress() as stage:
        results = time_steps(scene, views, missions, settings, stage)
    for result in (one for one in results if one["name"] in (names or NAMES)):
        name, ms, baseline_ms = result["name"], result["ms"], result["baseline_ms"]
        line = f"{name:14}{ms:7.1f} ms, against {baseline_ms:.0f} ms: {baseline_ms / ms:.1f} times faster"
        typer.echo(json.dumps(result) if as_json else line)
