import math
import signal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rana_ros.cli import common

if TYPE_CHECKING:
    from rana_ros.nodes.client import Client, Result

app = typer.Typer()


@app.command()
def go(
    photo: Annotated[Path | None, typer.Option(metavar="FILE", help="A photo taken where the robot should go.")] = None,
    instance: Annotated[bool, typer.Option("--instance", help="The photo shows a thing to stop beside.")] = False,
    thing: Annotated[str, typer.Option("--object", metavar="NAME", help="The nearest such thing.")] = "",
    say: Annotated[str, typer.Option(metavar="TEXT", help="A demand, such as: I'm thirsty.")] = "",
    place: Annotated[str, typer.Option(metavar="NAME", help="A place that `rana place add` named.")] = "",
    view: Annotated[str, typer.Option(metavar="ID", help="A stored view's id, or the start of it.")] = "",
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the match and the route, and do not move.")] = False,
    hfov: common.HfovOption = None,
    namespace: common.NamespaceOption = "",
) -> None:
    """Send a running robot to a photo, an object, a demand, a place or a view. Ctrl-C cancels.

    Exit codes: 0 arrived, 3 goal not found, 4 lost, 5 blocked, 6 sensor stale, 7 cancelled, 8 timed out.
    """
    from rana_ros.core.values import Outcome

    if sum(map(bool, (photo, thing, say, place, view))) != 1 or (instance and not photo):
        raise typer.BadParameter(
            "give one of --photo, --object, --say, --place and --view; --instance goes with --photo"
        )
    goal: dict[str, Any] = {"photo": photo, "hfov_deg": hfov, "place": common.text(place), "view": common.text(view)}
    goal |= {"object": common.text(thing), "instance": instance, "say": common.text(say)}
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with common.connect(namespace) as client:
        if dry_run:
            _show(preview := client.preview(**goal))
            outcome = Outcome(preview.outcome) if preview.outcome else None
        else:
            result = watch_mission(client, **goal)
            typer.echo(describe(result))
            outcome = result.outcome
    raise typer.Exit(2 + list(Outcome).index(outcome) if outcome and outcome is not Outcome.ARRIVED else 0)


def _show(preview: Any) -> None:
    if preview.choice:
        typer.echo(f"going to: {preview.choice}")
    for match, share in zip(preview.matches, preview.shares, strict=True):
        typer.echo(f"match: {math.hypot(match.x, match.y):.1f} m from view {match.view} ({share:.0%} of the evidence)")
    typer.echo(f"no route: {preview.no_route}" if preview.no_route else f"route: {preview.route_m:.1f} m")
    for one in preview.waypoints:
        typer.echo(f"  view {one.view}  {one.distance_m:4.1f} m  {math.degrees(one.bearing_rad):+4.0f}°")


def watch_mission(client: "Client", **goal: Any) -> "Result":
    with common.progress() as stage:
        longest_m, choice = 0.1, ""

        def show(feedback: Any) -> None:
            nonlocal longest_m, choice
            if feedback.choice not in ("", choice):
                common.tell(f"going to: {(choice := feedback.choice)}")
            if math.isnan(feedback.remaining_m):
                stage(f"{feedback.state}, step {feedback.steps}")(0, 1)
            else:
                longest_m = max(longest_m, feedback.remaining_m)
                name = f"{feedback.state}, step {feedback.steps}, {feedback.remaining_m:.1f} m to go"
                stage(name)(longest_m - feedback.remaining_m, longest_m)

        return client.go(on_progress=show, **goal)


def describe(result: "Result") -> str:
    reason = f": {result.reason}" if result.reason else ""
    return f"{result.outcome.value}{reason} ({result.steps} steps, {result.travelled_m:.1f} m)"
