import json
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from rana_ros.cli import common
from rana_ros.core.errors import RanaError
from sim_bridge.cli import options
from sim_bridge.names import RobotName

if TYPE_CHECKING:
    from sim_bridge.benchmark.runs import Job, Ledger, Run

app = typer.Typer()
_EPISODES = 20


@app.command("eval")
def evaluate(
    scene: options.Scenes = None,
    dataset: options.Dataset = None,
    scene_dir: options.SceneDir = None,
    episodes: Annotated[
        int | None, typer.Option(min=1, help=f"In all, shared among the scenes. Default: {_EPISODES}, or a dataset's.")
    ] = None,
    seed: options.Seed = 0,
    preset: options.Preset = None,
    task: Annotated[
        Literal["image", "instance", "object", "demand"] | None, typer.Option(help="Default: image.")
    ] = None,
    demands: Annotated[Literal["test", "tuning"] | None, typer.Option(help="Default: test.")] = None,
    sim: options.Sim = None,
    protocol: Annotated[
        Literal["ours", "paper"] | None, typer.Option(help="paper: the bare agent, with RGB only. Default: ours.")
    ] = None,
    oracle: Annotated[
        Literal["panorama", "path", "pose_graph"] | None, typer.Option(help="The paper's contexts from true poses.")
    ] = None,
    policy: Annotated[Literal["agent", "follower"] | None, typer.Option(help="As the setting mission.policy.")] = None,
    context: Annotated[
        Literal["linked", "static", "dynamic", "random", "none"] | None, typer.Option(help="As context.kind.")
    ] = None,
    robot: options.Robot = None,
    store_robot: Annotated[RobotName | None, typer.Option(help="Another robot records the store.")] = None,
    views: Annotated[int | None, typer.Option(help="The store's size. Default: 1,000.")] = None,
    tour: Annotated[bool | None, typer.Option("--tour", help="The store is one unbroken drive.")] = None,
    bare: Annotated[bool | None, typer.Option("--bare", help="The store has no odometry and no order.")] = None,
    changed: Annotated[bool | None, typer.Option("--changed", help="Light and furniture change afterwards.")] = None,
    exposed: Annotated[bool | None, typer.Option("--exposed", help="Goal photos have another exposure.")] = None,
    absent: Annotated[bool | None, typer.Option("--absent", help="Ask for objects that the scene lacks.")] = None,
    distance: Annotated[
        tuple[float, float] | None, typer.Option(help="Nearest and farthest goal, in metres. Default: 1.5 10.")
    ] = None,
    max_steps: Annotated[int | None, typer.Option(help="Default: 500.")] = None,
    success_m: Annotated[float | None, typer.Option(help="Default: 1, or 0.1 from a thing's view points.")] = None,
    sweep: Annotated[
        str | None, typer.Option(metavar="NAME=A,B", help="A run for each value of `views`, or of a setting.")
    ] = None,
    jobs: options.Jobs = 1,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write each episode, and draw failures.")] = None,
    video: Annotated[bool, typer.Option("--video", help="Also write a video of each episode there.")] = False,
    against: Annotated[Path | None, typer.Option(metavar="DIR", help="Compare with that earlier --out.")] = None,
    as_json: common.JsonOption = False,
    config: common.ConfigOption = None,
    assignments: common.SetOption = None,
) -> None:
    """Measure navigation in a simulator. After a kill, the same command resumes."""
    from rana_ros.core.settings import make_settings
    from sim_bridge.benchmark.comparison import read_run
    from sim_bridge.benchmark.conditions import load_conditions
    from sim_bridge.benchmark.runs import Ledger, Run, share_out
    from sim_bridge.simulators.robots import ROBOTS

    if video and not out:
        raise RanaError("--video needs --out")
    given = {
        "sim": sim,
        "protocol": protocol,
        "task": task,
        "robot": robot,
        "store_robot": store_robot,
        "absent": absent,
        "demands": demands,
    }
    given_too = {"views": views, "tour": tour, "bare": bare, "changed": changed, "exposed": exposed, "oracle": oracle}
    chosen = {**given, **given_too, "distance": distance, "max_steps": max_steps, "success_m": success_m}
    scenes, found = options.find_scenes(scene, dataset, scene_dir, load_conditions(preset, chosen))
    count = episodes or (None if dataset else _EPISODES)
    work = share_out([(name, listed or [None] * (count or 0)) for name, listed in scenes], count)
    values, others, runs = common.read_values(config, assignments), read_run(against) if against else None, []
    for swept in _sweep(sweep):
        conditions = load_conditions(preset, chosen | {"task": found.task, "views": swept.get("views", views)})
        defaults = {"context.kind": context, "mission.policy": policy, "mission.max_steps": conditions.max_steps}
        changes = {name: value for name, value in swept.items() if name != "views"}
        settings = make_settings(ROBOTS[conditions.robot].settings() | defaults | values | changes)
        folder = out and out / "".join(f"{name}={value}".replace("/", "_") for name, value in swept.items())
        runs.append((swept, Run(conditions, settings, seed, folder, video)))
        _check(runs[-1][1], swept)
    with ExitStack() as stack:
        ledgers = [Ledger(run, work, stack) for _, run in runs]
        for (swept, run), ledger in zip(runs, ledgers, strict=True):
            summary = ({"sweep": swept} if swept else {}) | _measure(ledger, work, jobs, others)
            if run.out:
                (run.out / "summary.json").write_text(json.dumps(summary, indent=1))
            typer.echo(json.dumps(summary) if as_json else _table(summary, bool(dataset or preset or protocol)))
        for ledger in ledgers:
            ledger.finish()


def _sweep(sweep: str | None) -> list[dict[str, str]]:
    if sweep is None:
        return [{}]
    ((name, values),) = common.read_values(None, [sweep]).items()
    return [{name: value} for value in dict.fromkeys(value.strip() for value in values.split(","))]


def _check(run: "Run", swept: dict[str, str]) -> None:
    """Refuse, or remark on, options that would not do what they say."""
    from sim_bridge.benchmark.paper import paper_context
    from sim_bridge.benchmark.runs import load_models

    conditions, kind, brain = run.conditions, run.settings.context.kind, load_models(run.settings)[1]
    if conditions.protocol == "paper":
        used = paper_context(run.settings, brain).kind
        if conditions.oracle and (used == "none" or (conditions.oracle == "pose_graph" and used != "dynamic")):
            raise RanaError(f"with {used} context, the oracle {conditions.oracle} would change nothing")
    elif brain and "context.size" in swept:
        raise RanaError("an agent has its own context size, except with --protocol paper")
    if brain and kind not in (None, brain.shape.context):
        typer.echo(f"This agent was trained on {brain.shape.context} context, and is given another.", err=True)
    if not brain and kind not in (None, "linked"):
        typer.echo("The follower steers by the route, so the kind of context changes only a step's time.", err=True)


def _measure(ledger: "Ledger", work: list["Job"], jobs: int, others: list[dict[str, Any]] | None) -> dict[str, Any]:
    from sim_bridge.benchmark.comparison import differences, require_same
    from sim_bridge.benchmark.metrics import summarise

    done = ledger.records
    if done:
        typer.echo(f"Resuming: {len(done)} of {len(work)} episodes are done.", err=True)
    with common.progress() as stage:
        for index, record in ledger.drive(jobs, stage):
            if others:
                require_same(record, index, others)
            arrived = sum(one.success for one in done.values())
            stage(f"episodes ({arrived} of {len(done)} arrived)")(len(done), len(work))
    records = [done[job.index] for job in work]
    return summarise(records) | ({"against": differences(records, others)} if others else {})


def _table(summary: dict[str, Any], by_difficulty: bool) -> str:
    lines = [f"\n{name} = {value}" for name, value in summary.get("sweep", {}).items()]
    lines.append(f"episodes        {summary['episodes']}")
    for name in ("success", "spl", "false_arrivals"):
        low, high = summary[f"{name}_interval"]
        lines.append(f"{name.replace('_', ' '):16}{summary[name]:.3f}  (95%: {low:.3f} to {high:.3f})")
    lines.append(f"soft spl        {summary['soft_spl']:.3f}")
    lines.append(f"collisions      {summary['collisions_per_episode']:.2f} an episode")
    lines.append(f"steps           {summary['steps_per_episode']:.0f} an episode")
    lines.append(f"overruled       {summary['overruled_per_episode']:.2f} stops an episode")
    lines.append(f"refused         {summary['refused_per_episode']:.2f} steps an episode")
    lines.append(f"step            {summary['step_ms']:.0f} ms")
    lines += [f"{name.replace('_', ' '):24}{value:.3f}" for name, value in summary.get("language", {}).items()]
    for name, part in ((summary["difficulties"] if by_difficulty else {}) | summary["categories"]).items():
        lines.append(f"{name:16}" + "success {success:.3f}, spl {spl:.3f}, {episodes} episodes".format(**part))
    lines += [
        f"{'outcome':16}{count}: {name}"
        for name, count in summary["outcomes"].items()
        if summary["categories"] or "language" in summary
    ]
    lines += [f"failed          {count}: {cause}" for cause, count in summary["causes"].items()]
    for name, gain in summary.get("against", {}).items():
        interval = "  (95%: {:+.3f} to {:+.3f})".format(*gain["interval"]) if gain["interval"] else ""
        lines.append(f"difference      {gain['mean']:+.3f} in {name}{interval}")
    return "\n".join(lines)
