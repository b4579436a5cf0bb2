from typing import Annotated, Literal

import typer

from rana_ros.cli import common

app = typer.Typer()


@app.command()
def record(state: Annotated[Literal["on", "off"], typer.Argument()], namespace: common.NamespaceOption = "") -> None:
    """Start or stop storing what the robot sees."""
    with common.connect(namespace) as client:
        client.record(state == "on")
    typer.echo(f"Recording is {state}.")
