"""Things of one label: the detections that several views agree on, and whose size fits."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from rana_ros.core.geometry import Array, invert, length, transform
from rana_ros.core.household import Kind, household
from rana_ros.core.shapes import GRID
from rana_ros.language.interface import Thing
from rana_ros.language.things import Glimpse, Group, facing, glimpse_in, group, to_thing
from rana_ros.perception.detector import Contents, Detection
from rana_ros.perception.features import Features
from rana_ros.perception.namer import Namer
from rana_ros.retrieval.atlas import Atlas
from rana_ros.retrieval.library import Library

LEAST_SCORE = 0.35
_SURE, _DOUBTFUL = (0.72, 0.28), (0.6, 0.18)
"""A thing's least score over its best views, and over all that have it in sight."""
_LEAST_VIEWS, _BEST_VIEWS = 2, 3
_MOST_THINGS = 50
_SILLS_M, _SECOND_LOOKS = 0.7, 12
"""Pictures and windows mimic some kinds, so one that high gets a second look."""
_LEAST_OWN, _MOST_BACKGROUND = 0.5, 0.2
"""SigLIP's shares on that look: for the label, and for walls, windows and pictures."""
_PICTURES_M, _DARK, _UPRIGHT = 1.3, -0.75, 0.75
"""It takes framed pictures for screens too, so one at the height of pictures counts only if it is dark.
An upright black box is more likely a loudspeaker.
"""


def detected_glimpses(features: Features, detections: Sequence[Detection], label: str) -> list[Glimpse]:
    found = (
        glimpse_in(features, one.box, one.score) for one in detections if one.label == label and one.score > LEAST_SCORE
    )
    return [glimpse for glimpse in found if glimpse]


def detected_things(
    library: Library,
    atlas: Atlas,
    contents: Mapping[int, Contents],
    label: str,
    namer: Namer,
    glimpses: dict[int, list[Glimpse]],
) -> list[Thing]:
    """The best supported first. Doubtful ones count only where there is no other.

    A view's `glimpses` of the label never change, so they are kept there by row for the next call.
    """
    showing = [row for row, found in contents.items() if any(one.label == label for one in found.detections)]
    for row in showing:
        if row not in glimpses:
            glimpses[row] = detected_glimpses(library.features(row), contents[row].detections, label)
    seen = [(row, one) for row in showing for one in glimpses[row]]
    looked = np.array([row for row in contents if row < len(atlas.layout.views)], int)
    scored, second_looks, kind = list[tuple[float, float, Group]](), 0, household().things.get(label, Kind())
    for found in group(atlas, seen):
        score = float(np.sort(found.scores)[-_BEST_VIEWS:].mean())
        if (
            len(scored) == _MOST_THINGS
            or len(found.rows) < _LEAST_VIEWS
            or score <= _DOUBTFUL[0]
            or not _fits(found, kind)
        ):
            continue
        if kind.mimicked and found.centre[2] > _SILLS_M:
            second_looks += 1
            best = zip(found.rows[:_BEST_VIEWS].tolist(), found.glimpses, strict=False)
            boxed = ((library.image(library.ids[row]), glimpse.box) for row, glimpse in best)
            if second_looks > _SECOND_LOOKS or not bears_a_second_look(boxed, label, namer):
                continue
        able = _able_to_see(library, atlas, looked, found)
        scored.append((score, (found.scores[np.isin(found.rows, able)].sum() + score / 2) / (len(able) + 1), found))
    sure, doubtful = (
        [one for one in scored if one[0] > least[0] and one[1] > least[1]] for least in (_SURE, _DOUBTFUL)
    )
    return [to_thing(atlas, found, score) for score, _, found in sure or doubtful]


def bears_a_second_look(boxed: Iterable[tuple[Array, Array]], label: str, namer: Namer) -> bool:
    """SigLIP names the box of each image again, in a cut-out that also shows its edges, such as a frame."""
    shares = []
    for image, flat in boxed:
        box = flat.reshape(2, 2)
        corners = np.clip(box.mean(0) + np.array([[-1], [1]]) * (0.9 * np.ptp(box, axis=0).max() + 0.04), 0, 1)
        (left, top), (right, bottom) = (corners * image.shape[1::-1]).astype(int)
        inside = (box - corners[0]) / np.ptp(corners, axis=0)
        shares.append(namer(image[top:bottom, left:right], inside.reshape(1, 4)).things[0])
    own, background = np.mean(shares, axis=0)[[namer.things.index(label), namer.things.index("")]]
    return bool(own > _LEAST_OWN and background < _MOST_BACKGROUND)


def _fits(found: Group, kind: Kind) -> bool:
    width_m, brightness = np.median([(one.width_m, one.brightness) for one in found.glimpses], axis=0)
    least_m, most_m = kind.width_m or (0, np.inf)
    wide = np.percentile([one.aspect for one in found.glimpses], 75) > _UPRIGHT
    screen = wide and (found.centre[2] < _PICTURES_M or brightness < _DARK)
    return bool(least_m < width_m < most_m and (screen or not kind.screen))


def _able_to_see(library: Library, atlas: Atlas, rows: Array, found: Group) -> list[int]:
    """A false detection comes and goes, while most views that have a true thing in sight detect it."""
    able = []
    for row in facing(atlas, rows, found).tolist():
        features, point = library.features(row), transform(invert(atlas.layout.poses[row]), found.centre)
        across, down, depth = features.grid.projection @ [*point, 1]
        column, line = np.clip(np.rint(np.array([across, down]) / depth), 0, GRID - 1).astype(int)
        seen_m = length(features.sights[line * GRID + column]) * atlas.layout.scale(features.camera)
        if seen_m > length(point) - 0.3 - found.radius_m / 2:
            able.append(row)
    return able
