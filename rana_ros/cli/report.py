from pathlib import Path
from typing import Annotated

import typer

from rana_ros.cli import common

app = typer.Typer()


@app.command()
def report(
    store: common.StoreOption,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The page to write.")] = Path("report.html"),
    config: common.ConfigOption = None,
    assignments: common.SetOption = None,
) -> None:
    """Write one HTML page with a store's layout, pictures and missions."""
    from rana_ros.report.page import render

    page = render(common.open_library(store, common.load_settings(config, assignments), link=True))
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(page, "utf-8")
    typer.echo(f"Wrote {out}")
