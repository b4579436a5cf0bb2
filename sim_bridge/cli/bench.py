import json
from pathlib import Path
from typing import Annotated, Any

import typer

from rana_ros.cli import common
from rana_ros.core.errors import RanaError

app = typer.Typer()
STEPS = "step.agent", "step.rana_t"
SIZES = "start", "search", "ingest", "context.dynamic"
_OF_A_FLEET = "turmoil", "kills", "full_disk", "damage", "delay", "copy", "idle", "laps", "offline"
FLEET = [f"fleet.{name}" for name in _OF_A_FLEET]
_NAMES = ", ".join([*STEPS, *SIZES, "fleet", *FLEET])


@app.command()
def bench(
    names: Annotated[list[str] | None, typer.Argument(metavar="[NAME]...", help=f"Of {_NAMES}.")] = None,
    scene: Annotated[str, typer.Option(help="A mesh file, house:SEED or office:SEED.")] = "house:10000",
    views: Annotated[int, typer.Option(min=10, max=100_000, help="The store's size.")] = 1000,
    missions: Annotated[int, typer.Option(min=1, help="Whose steps are timed.")] = 6,
    small_disk: Annotated[Path | None, typer.Option(metavar="DIR", help="One that fleet.full_disk may fill.")] = None,
    as_json: common.JsonOption = False,
    config: common.ConfigOption = None,
    assignments: common.SetOption = None,
) -> None:
    """Time features against their baselines: by default, a step against RANa-t as the paper writes it.

    `fleet` names all the benchmarks of a fleet."""
    chosen = [one for name in names or STEPS for one in (FLEET if name == "fleet" else [name])]
    if unknown := set(chosen) - {*STEPS, *SIZES, *FLEET}:
        raise RanaError(f"there is no benchmark {min(unknown)!r}: choose from {_NAMES}")
    from sim_bridge.simulators.robots import ROBOTS

    settings = common.load_settings(config, assignments, {**ROBOTS["paper"].settings(), "mission.max_steps": 500})
    failed = False
    with common.progress() as stage:
        if set(chosen) & set(STEPS):
            from sim_bridge.speed.steps import time_steps

            for result in (one for one in time_steps(scene, views, missions, settings, stage) if one["name"] in chosen):
                typer.echo(json.dumps(result) if as_json else _step_line(**result))
        if set(chosen) - set(STEPS):
            from rana_ros.nodes.start import require_ros

            require_ros()
        if set(chosen) & set(SIZES):
            from sim_bridge.speed.sizes import time_sizes
            from sim_bridge.speed.stores import small_trial

            for result in time_sizes(chosen, small_trial(scene, views, settings, stage), views):
                if result["name"] in chosen or result["name"].partition(".")[0] in chosen:
                    typer.echo(json.dumps(result) if as_json else _size_line(**result))
        if set(chosen) & set(FLEET):
            from sim_bridge.fleet.bench import run_fleet

            for result in run_fleet([name for name in FLEET if name in chosen], small_disk, stage):
                typer.echo(json.dumps(result) if as_json else _fleet_line(**result))
                failed |= not result["passed"]
    raise typer.Exit(failed)


def _step_line(name: str, ms: float, baseline_ms: float, **_: Any) -> str:
    return f"{name:14}{ms:7.1f} ms, against {baseline_ms:.0f} ms: {baseline_ms / ms:.1f} times faster"


def _size_line(name: str, ms: float, baseline_ms: float, **figures: Any) -> str:
    listed = "".join(f", {key.replace('_', ' ')} {value:g}" for key, value in figures.items())
    return f"{name:16}{ms:7.1f} ms, against {baseline_ms:.1f} ms{listed}"


def _fleet_line(name: str, ms: float, baseline_ms: None, passed: bool, **figures: Any) -> str:
    listed = ", ".join(f"{key.replace('_', ' ')} {value}" for key, value in figures.items())
    return f"{name:16}{'passed' if passed else 'FAILED'} in {ms / 1000:.0f} s: {listed}"
