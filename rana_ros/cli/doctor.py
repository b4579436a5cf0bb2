from collections.abc import Iterator
from typing import TYPE_CHECKING

import typer

from rana_ros.cli import common
from rana_ros.core.errors import RanaError

if TYPE_CHECKING:
    from rana_ros.core.settings import Settings

app = typer.Typer()
SLOWEST_STEP_MS = 200.0


@app.command()
def doctor(
    namespace: common.NamespaceOption = "", config: common.ConfigOption = None, assignments: common.SetOption = None
) -> None:
    """Say why a robot is not ready. Run it on the computer that runs the nodes. The exit code is 0 if it is ready."""
    settings, ready = common.load_settings(config, assignments), True
    for examine in (_machine(settings), _robot(settings, namespace)):
        for name, ok, text in examine:
            typer.echo(f"{'ok ' if ok else 'FIX'}  {name:22}{text}")
            ready &= ok
    typer.echo("Ready." if ready else "Not ready.")
    raise typer.Exit(int(not ready))


def _machine(settings: "Settings") -> Iterator[tuple[str, bool, str]]:
    from rana_ros.navigation.timing import time_a_step

    try:
        step_ms, provider = time_a_step(settings)
    except RanaError as error:
        yield "models", False, str(error)
        return
    fast = step_ms <= SLOWEST_STEP_MS
    verdict = "fast enough" if fast else f"too slow: above {SLOWEST_STEP_MS:.0f} ms, run the nodes on another computer"
    yield "speed", fast, f"a step takes {step_ms:.0f} ms on {provider}, which is {verdict}"


def _robot(settings: "Settings", namespace: str) -> Iterator[tuple[str, bool, str]]:
    try:
        with common.connect(namespace) as client:
            from rana_ros.nodes.doctor import examine

            yield from examine(client, settings)
    except RanaError as error:
        yield "ROS", False, str(error)
