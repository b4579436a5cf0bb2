import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from rana_ros.cli import common

if TYPE_CHECKING:
    from sim_bridge.benchmark.evaluation import Trial
    from sim_bridge.benchmark.metrics import Record

app = typer.Typer()
RobotName = Literal["paper", "turtlebot"]


@app.command("eval")
def evaluate(
    scene: Annotated[list[str], typer.Option(help="A mesh file, house:SEED or house:FIRST-LAST; repeatable.")],
    episodes: Annotated[int, typer.Option(min=1, help="In all, shared evenly among the scenes.")] = 20,
    seed: Annotated[int, typer.Option(min=0, help="For the store's drives, the episodes and the noise.")] = 0,
    task: Annotated[Literal["image"], typer.Option()] = "image",
    policy: Annotated[Literal["agent", "follower"] | None, typer.Option(help="As the setting mission.policy.")] = None,
    sim: Annotated[Literal["embedded"], typer.Option()] = "embedded",
    context: Annotated[
        Literal["linked", "static", "dynamic", "random", "none"] | None, typer.Option(help="As context.kind.")
    ] = None,
    robot: Annotated[RobotName, typer.Option()] = "paper",
    store_robot: Annotated[RobotName | None, typer.Option(help="Another robot records the store.")] = None,
    views: Annotated[int, typer.Option(min=1, help="The store's size.")] = 1000,
    tour: Annotated[bool, typer.Option("--tour", help="The store is one unbroken drive.")] = False,
    bare: Annotated[bool, typer.Option("--bare", help="The store has no odometry and no order.")] = False,
    changed: Annotated[bool, typer.Option("--changed", help="Light and furniture change after recording.")] = False,
    exposed: Annotated[bool, typer.Option("--exposed", help="Goal photos have another exposure.")] = False,
    distance: Annotated[tuple[float, float], typer.Option(help="Nearest and farthest goal, in metres.")] = (1.5, 10),
    max_steps: Annotated[int, typer.Option(min=1)] = 500,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write each episode, and draw failures.")] = None,
    against: Annotated[Path | None, typer.Option(metavar="DIR", help="Compare with that earlier --out.")] = None,
    as_json: common.JsonOption = False,
    config: common.ConfigOption = None,
    assignments: common.SetOption = None,
) -> None:
    """Measure navigation in the simulator."""
    from rana_ros.navigation.navigator import load_brain
    from rana_ros.perception.vision import Vision
    from sim_bridge.benchmark.comparison import differences, read_run, require_same
    from sim_bridge.benchmark.evaluation import Conditions, Trial
    from sim_bridge.benchmark.metrics import summarise
    from sim_bridge.benchmark.stores import Recording
    from sim_bridge.simulators.buildings import scene_names
    from sim_bridge.simulators.robots import ROBOTS

    defaults = {
        **ROBOTS[robot].settings(),
        "context.kind": context,
        "mission.policy": policy,
        "mission.max_steps": max_steps,
    }
    settings, names = common.load_settings(config, assignments, defaults), scene_names(scene)
    conditions, vision = (
        Conditions(robot, store_robot, Recording(views, tour, bare), distance, changed, exposed),
        Vision(settings.models),
    )
    brain = load_brain(settings, vision)
    if brain and settings.context.kind not in (None, brain.shape.context):
        typer.echo(f"This agent was trained on {brain.shape.context} context, and is given another.", err=True)
    if not brain and settings.context.kind not in (None, "linked"):
        typer.echo(
            "The follower steers by the route, so the kind of context changes only the time of a step.", err=True
        )
    records, others = [], read_run(against) if against else None
    with common.progress() as stage:
        for index, name in enumerate(names[:episodes]):
            trial = Trial(name, seed, conditions, vision, stage)
            for number in range(len(range(index, episodes, len(names)))):
                records.append(trial.run(number, settings, brain))
                if others:
                    require_same(records[-1], len(records) - 1, others)
                stage(f"episodes ({sum(one.success for one in records)} of {len(records)} arrived)")(
                    len(records), episodes
                )
                if out:
                    _write(out, len(records) - 1, records[-1], trial)
    summary = summarise(records) | ({"against": differences(records, others)} if others else {})
    if out:
        (out / "summary.json").write_text(json.dumps(summary, indent=1))
    typer.echo(json.dumps(summary) if as_json else _table(summary))


def _write(out: Path, number: int, record: "Record", trial: "Trial") -> None:
    from rana_ros.camera.images import to_jpeg
    from sim_bridge.benchmark.failures import draw

    out.mkdir(parents=True, exist_ok=True)
    if number == 0:  # An earlier run's episodes would pass for this one's.
        for earlier in (*out.glob("episode_????.json"), *out.glob("*/episode_????.jpg")):
            earlier.unlink()
    facts = {"success": record.success, "spl": record.spl, "false_arrival": record.false_arrival, **asdict(record)}
    (out / f"episode_{number:04}.json").write_text(json.dumps(facts))
    if record.cause:
        folder = out / record.cause.replace(" ", "_")
        folder.mkdir(exist_ok=True)
        (folder / f"episode_{number:04}.jpg").write_bytes(to_jpeg(draw(record, trial.simulator, trial.truth), 1000))


def _table(summary: dict[str, Any]) -> str:
    lines = [f"episodes        {summary['episodes']}"]
    for name in ("success", "spl", "false_arrivals"):
        low, high = summary[f"{name}_interval"]
        lines.append(f"{name.replace('_', ' '):16}{summary[name]:.3f}  (95%: {low:.3f} to {high:.3f})")
    lines.append(f"collisions      {summary['collisions_per_episode']:.2f} an episode")
    lines.append(f"steps           {summary['steps_per_episode']:.0f} an episode")
    lines.append(f"overruled       {summary['overruled_per_episode']:.2f} stops an episode")
    lines.append(f"refused         {summary['refused_per_episode']:.2f} steps an episode")
    lines.append(f"step            {summary['step_ms']:.0f} ms")
    lines += [f"failed          {count}: {cause}" for cause, count in summary["causes"].items()]
    for name, gain in summary.get("against", {}).items():
        interval = "  (95%: {:+.3f} to {:+.3f})".format(*gain["interval"]) if gain["interval"] else ""
        lines.append(f"difference      {gain['mean']:+.3f} in {name}{interval}")
    return "\n".join(lines)
