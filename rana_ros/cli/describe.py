from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rana_ros.cli import common
from rana_ros.core.errors import RanaError

if TYPE_CHECKING:
    from rana_ros.core.settings import Settings
    from rana_ros.language.navrag.describer import Describer
    from rana_ros.language.navrag.survey import Survey
    from rana_ros.language.navrag.tree import Tree

app = typer.Typer()
DryRunOption = Annotated[bool, typer.Option("--dry-run", help="Only estimate the calls and tokens.")]


@app.command()
def describe(
    store: common.StoreOption,
    connectivity: Annotated[
        Path | None, typer.Option(metavar="FILE", help="First make the store from this Matterport scan.")
    ] = None,
    scans: Annotated[Path | None, typer.Option(metavar="DIR", help="Holds SCAN/matterport_skybox_images.")] = None,
    dry_run: DryRunOption = False,
    as_json: common.JsonOption = False,
    config: common.ConfigOption = None,
    assignments: common.SetOption = None,
) -> None:
    """Build a store's scene tree, or extend it. After a kill, the same command resumes."""
    from rana_ros.language.navrag.scans import import_scan
    from rana_ros.language.navrag.tree import TREE

    if bool(connectivity) != bool(scans):
        raise RanaError("give both --connectivity and --scans, or neither")
    settings = common.load_settings(config, assignments)
    if connectivity and scans:
        with common.progress() as stage:
            import_scan(store, connectivity, scans, stage("reading the scan"))
    describer = open_describer(store, settings)
    survey = describer.survey()
    announce(settings, survey, 0, dry_run)
    if dry_run:
        return
    with common.progress() as stage, describer.counting(common.tell):
        tree = describer.update(survey, stage)
    if as_json:
        typer.echo(TREE.dump_json(tree))
        return
    typer.echo(tree.scene.summary)
    for zone in tree.scene.children:
        doors = ", ".join(tree.doors[zone.id]) or "none"
        typer.echo(f"  {zone.id} ({len(zone.children)} viewpoints; leads to {doors})  {zone.summary}")


def open_describer(store: Path, settings: "Settings") -> "Describer":
    from rana_ros.language.navrag.describer import Describer
    from rana_ros.language.navrag.scans import scan_file
    from rana_ros.retrieval.retriever import Retriever
    from rana_ros.store.store import Store

    library = common.open_library(store, settings, link=not scan_file(Store(store)))
    return Describer.of(Retriever(library), settings)


def current_tree(describer: "Describer") -> "Tree":
    if describer.tree and not describer.behind:
        return describer.tree
    with common.progress() as stage:
        return describer.update(describer.survey(), stage)


def announce(settings: "Settings", survey: "Survey", instructions: int, dry_run: bool) -> None:
    viewpoints, views = len(survey.rows), sum(map(len, survey.rows))
    line = f"{survey.graph.name}: {viewpoints} viewpoints, with {views} views. "
    if settings.language.url:
        from rana_ros.language.navrag.served import estimate

        guess = "Less the replies that are kept, about {calls:,} calls, {tokens_in:,} tokens in and {tokens_out:,} out"
        line += f"{guess.format(**estimate(viewpoints, views, instructions))}, to {settings.language.url}"
    else:
        line += "The embedded model calls no server."
    typer.echo(line, err=not dry_run)
