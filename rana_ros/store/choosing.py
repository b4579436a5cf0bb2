"""Picking views by id, trail, robot and time."""

import math
from collections.abc import Sequence
from datetime import datetime

from rana_ros.core.errors import RanaError
from rana_ros.core.values import View
from rana_ros.store.store import Store


def choose_views(
    store: Store,
    ids: Sequence[str],
    trails: Sequence[str],
    robots: Sequence[str],
    after: str | None,
    before: str | None,
) -> list[View]:
    """Those that fit each criterion that is given. An empty one is refused: a shell may have lost its value."""
    given = [*ids, *trails, *robots, *(time for time in (after, before) if time is not None)]
    if not given or not all(map(str.strip, given)):
        raise RanaError("say which views: give --view, --trail, --robot, --after or --before, each with a value")
    views = list(store.views().values())
    if unknown := set(robots) - (known := {view.robot for view in views}):
        raise RanaError(f"no view is by {min(unknown)!r}: the robots are {', '.join(sorted(known)[:20]) or 'none'}")
    keys, drives = {store.view_id(key) for key in ids}, {_trail(views, start) for start in trails}
    first_s, last_s = _seconds(after, -math.inf), _seconds(before, math.inf)
    return [
        view
        for view in views
        if (not keys or view.id in keys)
        and (not drives or view.trail in drives)
        and (not robots or view.robot in robots)
        and first_s <= view.time_s < last_s
    ]


def _trail(views: list[View], start: str) -> str:
    start = start.strip().lower()
    found = {view.trail for view in views if view.trail.startswith(start) or view.id.startswith(start)}
    if len(found) != 1:
        raise RanaError(f"the store has {'several trails that fit' if found else 'no trail'} {start[:40]!r}")
    return found.pop()


def _seconds(time: str | None, otherwise: float) -> float:
    try:
        return otherwise if time is None else datetime.fromisoformat(time.strip().replace("Z", "+00:00")).timestamp()
    except (ValueError, OverflowError):
        raise RanaError(
            f"{time[:40] if time else ''!r} is not a time such as 2027-01-31 or 2027-01-31T14:00+01:00"
        ) from None
