import json
from pathlib import Path
from typing import Annotated, Any

import typer

from rana_ros.cli import common
from rana_ros.core.errors import RanaError
from sim_bridge.speed.names import BENCHMARKS, FLEET

app = typer.Typer()
_ALL = [*BENCHMARKS, *FLEET]


@app.command()
def bench(
    names: Annotated[list[str] | None, typer.Argument(metavar="[NAME]...", help=f"Of {', '.join(_ALL)}.")] = None,
    scene: Annotated[str, typer.Option(help="A mesh file, house:SEED or office:SEED.")] = "house:10000",
    views: Annotated[
        list[int] | None, typer.Option(min=10, max=100_000, help="The store's size; repeatable. Default: 1,000.")
    ] = None,
    missions: Annotated[int, typer.Option(min=1, help="Whose steps are timed.")] = 6,
    small_disk: Annotated[Path | None, typer.Option(metavar="DIR", help="One that fleet.full_disk may fill.")] = None,
    as_json: common.JsonOption = False,
    config: common.ConfigOption = None,
    assignments: common.SetOption = None,
) -> None:
    """Time features against their baselines: by default, all but the fleet's.

    The first word of some names, such as `fleet`, stands for all of them. A large store is kept in the user's cache,
    at 80 kB a view."""
    if unknown := {*(names or ())} - {*_ALL, *(name.partition(".")[0] for name in _ALL)}:
        raise RanaError(f"there is no benchmark {min(unknown)!r}: choose from {', '.join(_ALL)}")
    chosen = {name for name in _ALL if {name, name.partition(".")[0]} & {*names}} if names else {*BENCHMARKS}
    from rana_ros.nodes.start import require_ros
    from sim_bridge.simulators.robots import ROBOTS

    values = {**ROBOTS["paper"].settings(), "mission.max_steps": 500, **common.read_values(config, assignments)}
    if any(name in FLEET or BENCHMARKS[name].startswith("services") for name in chosen):
        require_ros()
    failed = False
    with common.progress() as stage:
        if chosen - {*FLEET}:
            from sim_bridge.speed.bench import run_speed

            for result in run_speed(chosen, scene, views or [1000], missions, values, stage):
                typer.echo(json.dumps(result) if as_json else _speed_line(**result))
        if chosen & {*FLEET}:
            from sim_bridge.fleet.bench import run_fleet

            for result in run_fleet([name for name in FLEET if name in chosen], small_disk, stage):
                typer.echo(json.dumps(result) if as_json else _fleet_line(**result))
                failed |= not result["passed"]
    raise typer.Exit(failed)


def _listed(figures: dict[str, Any]) -> str:
    return ", ".join(f"{key.replace('_', ' ')} {value}" for key, value in figures.items())


def _speed_line(name: str, views: int, ms: float, baseline_ms: float, baseline: str, **figures: float) -> str:
    rounded = {key: value if isinstance(value, int) else f"{value:.3g}" for key, value in figures.items()}
    return f"{name:17}{views:7,} views{ms:9.1f} ms, against {baseline_ms:.1f} ms ({baseline}); {_listed(rounded)}"


def _fleet_line(name: str, ms: float, baseline_ms: None, passed: bool, **figures: Any) -> str:
    return f"{name:17}{'passed' if passed else 'FAILED'} in {ms / 1000:.0f} s: {_listed(figures)}"
