import json
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

import typer

from rana_ros.cli import common
from rana_ros.cli.describe import DryRunOption, announce, current_tree, open_describer
from rana_ros.core.errors import RanaError

app = typer.Typer()


@app.command()
def instructions(
    stores: Annotated[list[Path], typer.Option("--store", metavar="DIR", help="One scene's store; repeatable.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="For the files.")],
    profiles: Annotated[Path | None, typer.Option(metavar="FILE", help="Roles, in place of the 20 shipped.")] = None,
    each: Annotated[int, typer.Option(min=1, max=1000, help="Requests in each role's day.")] = 50,
    split: Literal["train", "val_seen", "val_unseen", "test"] = "train",
    checked: Annotated[bool, typer.Option("--checked", help="Keep only those that led back to their target.")] = False,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    dry_run: DryRunOption = False,
    config: common.ConfigOption = None,
    assignments: common.SetOption = None,
) -> None:
    """Generate instructions and trajectories, as the files that DUET and HAMT read."""
    import numpy as np

    from rana_ros.language.navrag import matterport, r2r
    from rana_ros.language.navrag.instructions import PROFILES, generate, read_profiles
    from rana_ros.perception.text import Sentences

    settings, roles = common.load_settings(config, assignments), read_profiles(profiles or PROFILES)
    tokens, records, episodes, graphs = Sentences(settings.models).bert_tokens, [], list[r2r.Episode](), {}
    for store in stores:
        describer = open_describer(store, settings)
        survey, rng = describer.survey(), np.random.default_rng(seed)
        if (graph := survey.graph).name in graphs:
            raise RanaError(f"two stores are of a scene called {graph.name}: rename a folder")
        graphs[graph.name] = graph, [survey.library.views[rows[0]].camera.mount_height_m for rows in survey.rows]
        announce(settings, survey, each * len(roles), dry_run)
        if dry_run:
            continue
        with common.progress() as stage, describer.counting(common.tell):
            tree = describer.update(survey, stage)
            for done, day in enumerate(generate(tree, graph, describer.model, roles, each, seed), 1):
                records += [{"scan": graph.name, **asdict(one)} for one in day]
                for one in (one for one in day if one.led_back or not checked):
                    episodes += r2r.episodes_for(graph, one.viewpoint, one.text, tokens(one.text), len(episodes), rng)
                stage("roles")(done, len(roles))
    if dry_run:
        return
    for graph, heights_m in graphs.values():
        matterport.write_connectivity(out / "connectivity", graph, heights_m)
    (out / f"instructions_{split}.json").write_text(json.dumps(records, indent=1))
    r2r.write_episodes(path := out / f"NAVRAG_{split}_enc.json", episodes)
    typer.echo(
        f"{len(records)} instructions, of which {sum(one['led_back'] for one in records)} led back to their target."
    )
    typer.echo(f"Wrote {len(episodes)} trajectories to {path}")


@app.command()
def score(
    file: Annotated[Path, typer.Argument(help="Instructions, such as NAVRAG_val_unseen_enc.json.")],
    predictions: Annotated[Path | None, typer.Option(metavar="FILE", help="Another agent's trajectories.")] = None,
    stores: Annotated[
        list[Path] | None, typer.Option("--store", metavar="DIR", help="Or resolve each in these stores; repeatable.")
    ] = None,
    connectivity: Annotated[Path | None, typer.Option(metavar="DIR", help="Default: that beside the file.")] = None,
    as_json: common.JsonOption = False,
    config: common.ConfigOption = None,
    assignments: common.SetOption = None,
) -> None:
    """Give NE, OSR, SR and SPL on a file of instructions."""
    from rana_ros.language.navrag import matterport, r2r
    from rana_ros.language.navrag.resolving import walk_to

    if bool(predictions) == bool(stores):
        raise RanaError("give either --predictions or --store")
    settings, episodes = common.load_settings(config, assignments), r2r.read_episodes(file)
    folder = connectivity or file.parent / "connectivity"
    walks = r2r.read_predictions(predictions) if predictions else {}
    graph_of = cache(lambda scan: matterport.read_connectivity(folder / f"{scan}{matterport.SUFFIX}")[0])
    for store in stores or ():
        with (describer := open_describer(store, settings)).counting(common.tell):
            scene = current_tree(describer).scene
            for key, one in episodes.items():
                if one.scan == scene.id:
                    walks[key] = walk_to(scene, describer.model, graph_of(one.scan), one.instructions[0], one.path[0])
    if stores and (lacking := {one.scan for key, one in episodes.items() if key not in walks}):
        raise RanaError(f"no --store is of the scan {min(lacking)}")
    figures = r2r.score(episodes, walks, graph_of)
    line = "{instructions} instructions: NE {ne:.2f} m, OSR {osr:.1%}, SR {sr:.1%}, SPL {spl:.3f}"
    typer.echo(json.dumps(figures) if as_json else line.format(**figures))
