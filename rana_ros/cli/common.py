"""Options and output that several verbs share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rana_ros.core.errors import RanaError

if TYPE_CHECKING:
    from rana_ros.camera.calibration import Lens
    from rana_ros.core.settings import Settings
    from rana_ros.nodes.client import Client
    from rana_ros.retrieval.library import Library

StoreOption = Annotated[Path, typer.Option("--store", metavar="DIR", help="The store's folder.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
ConfigOption = Annotated[Path | None, typer.Option("--config", metavar="FILE", help="A YAML file of settings.")]
SetOption = Annotated[list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="One setting; repeatable.")]
HfovOption = Annotated[float | None, typer.Option("--hfov", metavar="DEG", help="Horizontal field of view.")]
CalibrationOption = Annotated[Path | None, typer.Option("--calibration", metavar="FILE", help="A ROS calibration.")]
NamespaceOption = Annotated[str, typer.Option("--namespace", help="The robot's ROS namespace.")]


def tell(line: str) -> None:
    typer.echo(line, err=True)


def text(argument: str) -> str:
    """ROS strings and SQLite cannot hold the bytes of a terminal that is not UTF-8."""
    if argument != argument.encode(errors="replace").decode():
        raise RanaError(f"{argument!a} is not UTF-8 text")
    return argument


def read_values(file: Path | None, assignments: list[str] | None) -> dict[str, Any]:
    from rana_ros.core.files import read_settings

    values = read_settings(file) if file else {}
    for assignment in assignments or ():
        name, equals, value = assignment.partition("=")
        if not equals:
            raise RanaError(f"expected NAME=VALUE, not {assignment.partition('://')[0]!r}")  # It may hold a password.
        values[name.strip()] = value.strip()
    return values


def load_settings(
    config: Path | None, assignments: list[str] | None, defaults: dict[str, Any] | None = None
) -> "Settings":
    from rana_ros.core.settings import make_settings

    return make_settings((defaults or {}) | read_values(config, assignments))


def load_lens(settings: "Settings", calibration: Path | None, hfov_deg: float | None) -> "Lens":
    from rana_ros.camera.calibration import Calibration, Lens

    if calibration and hfov_deg is not None:
        raise RanaError("give --calibration or --hfov, not both")
    camera = settings.camera if hfov_deg is None else settings.camera.with_hfov(hfov_deg)
    return Lens(camera, Calibration.read(calibration) if calibration else None)


def open_library(folder: Path, settings: "Settings", link: bool) -> "Library":
    """A store that is not empty, with its derived part brought up to date."""
    from rana_ros.perception.vision import Vision
    from rana_ros.retrieval.library import Library
    from rana_ros.store.store import Store

    library = Library(Store(folder), Vision(settings.models))
    with progress() as stage:
        library.index_new(stage("encoding"))
        if link:
            library.link_new(stage("linking"))
    library.require_views()
    return library


def connect(namespace: str) -> "Client":
    from rana_ros.nodes.start import require_ros

    require_ros()
    from rana_ros.nodes.client import Client

    return Client(namespace)


@contextmanager
def progress() -> Iterator[Callable[[str], Callable[[float, float], None]]]:
    """Gives a function that names a stage, and returns one that takes its `done` and `total`.

    A terminal gets a bar on standard error; a log gets a line every few seconds.
    """
    import time

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal, redirect_stdout=False
    ) as bar:
        task, printed_s = bar.add_task("starting", total=None), time.monotonic()

        def stage(name: str) -> Callable[[float, float], None]:
            bar.update(task, description=name)

            def update(done: float, total: float) -> None:
                nonlocal printed_s
                bar.update(task, completed=done, total=total)
                if not console.is_terminal and time.monotonic() - printed_s > 5:
                    printed_s = time.monotonic()
                    typer.echo(f"  {name}: {done / total:.0%}", err=True)

            return update

        yield stage
