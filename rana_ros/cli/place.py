from pathlib import Path
from typing import Annotated

import typer

from rana_ros.cli import common
from rana_ros.core.errors import RanaError

app = typer.Typer(name="place", help="Name places, for `rana go --place`.", no_args_is_help=True)
StoreOption = Annotated[Path | None, typer.Option(metavar="DIR", help="Use this store, and not a running robot's.")]


@app.command()
def add(
    name: str,
    view: Annotated[str, typer.Option(metavar="ID", help="Name this stored view.")] = "",
    store: StoreOption = None,
    namespace: common.NamespaceOption = "",
) -> None:
    """Name the place where the robot stands, by storing what it sees now."""
    from rana_ros.store.store import Store, place_key

    place_key(name)
    if store and not view:
        raise RanaError("--store needs --view: only a running robot knows where it stands")
    if store:
        Store(store).add_place(name, common.text(view))
    else:
        with common.connect(namespace) as client:
            client.places(add=name, view=common.text(view))
    typer.echo(f"Added {name}.")


@app.command("list")
def list_places(store: StoreOption = None, namespace: common.NamespaceOption = "") -> None:
    """Print each place's view and name."""
    from rana_ros.store.store import Store

    if store:
        places = Store(store).places()
    else:
        with common.connect(namespace) as client:
            places = client.places()
    for name, view in places.items():
        typer.echo(f"{view}  {name}")


@app.command()
def remove(name: str, store: StoreOption = None, namespace: common.NamespaceOption = "") -> None:
    """Forget a name. Its view stays in the store."""
    from rana_ros.store.store import Store, place_key

    place_key(name)
    if store:
        Store(store).remove_place(name)
    else:
        with common.connect(namespace) as client:
            client.places(remove=name)
    typer.echo(f"Removed {name}.")
