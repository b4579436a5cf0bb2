import json

import typer

from rana_ros.cli import common
from rana_ros.core.errors import RanaError

app = typer.Typer(name="store", help="Look after a store.", no_args_is_help=True)


@app.command()
def info(store: common.StoreOption, as_json: common.JsonOption = False) -> None:
    """Say what a store holds."""
    from rana_ros.store.store import DATABASE, Store

    opened = Store(store)
    views = opened.views().values()
    facts = {
        "format": opened.format,
        "views": len(views),
        "views_with_odometry": sum(view.odom is not None for view in views),
        "trails": len({view.trail for view in views}),
        "robots": sorted({view.robot for view in views}),
        "missions": len(opened.missions()),
        "places": len(opened.places()),
        "bytes": (store / DATABASE).stat().st_size,
    }
    typer.echo(json.dumps(facts) if as_json else "\n".join(f"{name}: {value}" for name, value in facts.items()))


@app.command()
def check(store: common.StoreOption) -> None:
    """Read every record and verify its checksum. Nothing is changed."""
    from rana_ros.store.store import Store

    opened = Store(store)
    if problems := list(opened.problems()):
        typer.echo("\n".join(problems))
        raise RanaError(f"{store} is damaged: restore it from a copy")
    typer.echo(f"{store} is sound: {opened.count()} views.")
