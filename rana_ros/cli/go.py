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
    photo: Annotated[Path, typer.Option(metavar="FILE", help="A photo taken where the robot should go.")],
    hfov: common.HfovOption = None,
    namespace: common.NamespaceOption = "",
) -> None:
    """Send a running robot to a photo. Ctrl-C cancels.

    Exit codes: 0 arrived, 3 goal not found, 4 lost, 5 blocked, 6 sensor stale, 7 cancelled, 8 timed out.
    """
    from rana_ros.camera.images import read_photo, to_jpeg
    from rana_ros.core.settings import CameraSettings
    from rana_ros.core.values import Outcome

    picture, hfov = read_photo(photo), CameraSettings().with_hfov(hfov).hfov_deg
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with common.connect(namespace) as client:
        result = watch_mission(client, to_jpeg(picture.image, quality=97), hfov or picture.hfov_deg)
    typer.echo(describe(result))
    raise typer.Exit(0 if result.outcome is Outcome.ARRIVED else 2 + list(Outcome).index(result.outcome))


def watch_mission(client: "Client", jpeg: bytes, hfov_deg: float | None) -> "Result":
    with common.progress() as stage:
        longest_m = 0.1

        def show(feedback: Any) -> None:
            nonlocal longest_m
            if math.isnan(feedback.remaining_m):
                stage(f"{feedback.state}, step {feedback.steps}")(0, 1)
            else:
                longest_m = max(longest_m, feedback.remaining_m)
                name = f"{feedback.state}, step {feedback.steps}, {feedback.remaining_m:.1f} m to go"
                stage(name)(longest_m - feedback.remaining_m, longest_m)

        return client.go(jpeg, hfov_deg, show)


def describe(result: "Result") -> str:
    reason = f": {result.reason}" if result.reason else ""
    return f"{result.outcome.value}{reason} ({result.steps} steps, {result.travelled_m:.1f} m)"
