"""Stored views for a word, by OpenCLIP (RANa's section 5.2 and appendix D)."""

from collections.abc import Callable

import numpy as np
from scipy.special import softmax

from rana_ros.core.geometry import Array
from rana_ros.core.settings import ObjectSettings
from rana_ros.perception.text import Clip

GOAL_VIEWS = 9
BACKGROUND = ("wall", "floor", "door", "window", "corridor", "cupboard", "table")
"""Our navigator also has the softmax take these in, or a bare wall would go to whichever word is least unlike it."""


def prompt(words: str, settings: ObjectSettings) -> str:
    return settings.prompt.replace("{}", words)


def shares(
    images: Array,
    words: str,
    settings: ObjectSettings,
    text: Callable[[str], Array],
    scale: float,
    more: tuple[str, ...] = (),
) -> Array:
    """ω of each image (N, width): the words' share of a softmax over them and the other categories."""
    names = [words.casefold(), *(name.strip().casefold() for name in settings.categories.split(",")), *more]
    texts = np.stack([text(prompt(name, settings)) for name in dict.fromkeys(names) if name])
    return np.asarray(softmax(scale * images.astype(np.float32) @ texts.T, axis=1)[:, 0])


def best_views(
    made: dict[int, Array],
    words: str,
    settings: ObjectSettings,
    clip: Clip,
    more: tuple[str, ...] = (),
    count: int = GOAL_VIEWS,
) -> dict[int, float]:
    """Rows with their shares, the best first."""
    if not made:
        return {}
    found, rows = shares(np.stack([*made.values()]), words, settings, clip.text, clip.scale, more), list(made)
    return {rows[number]: float(found[number]) for number in np.argsort(-found, kind="stable")[:count]}
