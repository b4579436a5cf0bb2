import json
import sys
from collections import Counter
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from rana_ros.cli import common
from rana_ros.core.errors import RanaError

app = typer.Typer(name="store", help="Look after a store.", no_args_is_help=True)
FleetOption = Annotated[str | None, typer.Option("--fleet", metavar="URL", help="As the setting fleet.url.")]
_LISTED = 10


@app.command()
def info(store: common.StoreOption, as_json: common.JsonOption = False) -> None:
    """Say what a store holds."""
    from rana_ros.store.store import Store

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
        "forgotten": opened.count_forgotten(),
        "site": opened.note("site"),
        "bytes": opened.path.stat().st_size,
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


@app.command()
def export(store: common.StoreOption, out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder.")]) -> None:
    """Write every view as a JPEG, with a table that `rana ingest` reads again."""
    from rana_ros.store.store import Store
    from rana_ros.store.table import export_store

    with common.progress() as stage:
        count = export_store(Store(store), out, stage("exporting"))
    typer.echo(f"Wrote {count} views to {out}.")


@app.command()
def forget(
    store: common.StoreOption,
    view: Annotated[list[str] | None, typer.Option(metavar="ID", help="Or the start of one; repeatable.")] = None,
    trail: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Likewise. A view's id names its trail.")
    ] = None,
    robot: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Repeatable.")] = None,
    after: Annotated[str | None, typer.Option(metavar="TIME", help="Such as 2027-01-31T14:00, in local time.")] = None,
    before: Annotated[str | None, typer.Option(metavar="TIME")] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask after the preview.")] = False,
) -> None:
    """Erase the views that fit all of the options, for good, here and on every robot of the site."""
    from rana_ros.store.choosing import choose_views
    from rana_ros.store.store import Store

    opened = Store(store)
    ids, trails, robots = ([common.text(one) for one in given or ()] for given in (view, trail, robot))
    chosen = choose_views(opened, ids, trails, robots, after, before)
    keys = {one.id for one in chosen}
    typer.echo(f"{len(chosen)} of {opened.count()} views fit.")
    for (name, key), count in Counter((one.robot, one.trail) for one in chosen).most_common(_LISTED):
        times = sorted(one.time_s for one in chosen if one.trail == key)
        typer.echo(f"  {count:6} by {name!r} on trail {key[:12]!r}, {_clock(times[0])} to {_clock(times[-1])}")
    if names := [name for name, key in opened.places().items() if key in keys]:
        typer.echo(f"With them go these places: {', '.join(names)}")
    if missions := opened.missions_to(keys):
        typer.echo(f"With them go {len(missions)} missions that led there.")
    if not chosen:
        return
    if not yes and not (sys.stdin.isatty() and typer.confirm("Erase them for good?")):
        typer.echo("Nothing was erased. To erase them, add --yes.")
        return
    opened.forget([one.id for one in chosen])
    shared = " The rest of the fleet follows when this store is next synchronised." * bool(opened.note("site"))
    typer.echo(f"Erased {len(chosen)} views.{shared}")


def _clock(time_s: float) -> str:
    return datetime.fromtimestamp(min(max(time_s, 0), 1e11)).isoformat(timespec="seconds")


def _url(fleet: str | None, config: Path | None, assignments: list[str] | None) -> str:
    from rana_ros.core.settings import make_settings

    url = make_settings(common.read_values(config, assignments) | ({"fleet.url": fleet} if fleet else {})).fleet.url
    if url is None:
        raise RanaError("name the fleet's server with --fleet, or with the setting fleet.url")
    return common.text(url)


@app.command()
def sync(
    store: common.StoreOption,
    fleet: FleetOption = None,
    as_json: common.JsonOption = False,
    config: common.ConfigOption = None,
    assignments: common.SetOption = None,
) -> None:
    """Make a store and its site alike, once. The retrieval node does so all the time."""
    from rana_ros.core.bundle import MANIFEST
    from rana_ros.perception.vision import vision_checksum
    from rana_ros.store.derived import Derived
    from rana_ros.store.store import Store
    from rana_ros.store.sync import Sync

    url, models = _url(fleet, config, assignments), common.load_settings(config, assignments).models
    model = vision_checksum(models) if (models.encoder / MANIFEST).exists() else None
    opened = Store(store, create=True)
    with closing(Sync(opened, url, model)) as link, common.progress() as stage:
        offered = max(link.site.count(), opened.count(), 1)
        while link.step():
            stage("copying")(min(link.received["views"] + link.sent["views"], offered), offered)
    unlinked = opened.count() - Derived(store, model).count_linked() if model else None
    facts = {"site": link.site.name, "received": link.received["views"], "sent": link.sent["views"]}
    text = "Received {received} views from the site {site}, and sent {sent}.".format(**facts)
    text += f" {unlinked} wait to be linked, which the retrieval node does." if unlinked else ""
    typer.echo(json.dumps(facts | {"unlinked": unlinked}) if as_json else text)
    if link.damaged:
        raise RanaError(f"{len(link.damaged)} damaged views were not copied, such as {min(link.damaged)}")


@app.command()
def site(
    name: str,
    fleet: Annotated[str, typer.Option(metavar="URL", help="With a role that may make schemas and roles.")],
    quota: Annotated[int | None, typer.Option(min=1, help="Views. Default: 100,000.")] = None,
) -> None:
    """Make a site on the fleet's server, or change its quota."""
    from rana_ros.store.site import make_site

    role, views = make_site(_url(fleet, None, None), name, quota)
    typer.echo(f"The site {name} takes {views} views. Make each robot's role a member of {role}.")
