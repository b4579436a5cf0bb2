"""The embedded model's instructions: a use of something in the scene, put into one of a few sentences."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from rana_ros.core.geometry import Array
from rana_ros.language.navrag.model import Request
from rana_ros.language.navrag.tree import Level, Node

_WISHES = "I want to {}.", "I'd like to {}.", "It's time to {}.", "I need to {}.", "Let's {}.", "I'm going to {}."
_ORDERS = "Go to {}.", "Take me to {}.", "Meet me at {}.", "Please head for {}.", "Wait by {}.", "Can you find {}?"
_TASTE, _REPEATED = 8.0, 3.0


def listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def offers(scene: Node) -> list[tuple[int, str]]:
    """Each zone's number, with each use that it has."""
    uses = [(zone, *zone.at(Level.INSTANCE)) for zone in scene.children]
    return sorted({(number, use) for number, nodes in enumerate(uses) for node in nodes for use in node.uses})


def rough(offered: list[tuple[int, str]], likings: Array, earlier: Sequence[Request], time: str, seed: int) -> Request:
    """`likings` are the cosines between the role's life and each use."""
    rng, repeats = np.random.default_rng(seed), [sum(use in one.text for one in earlier) for _, use in offered]
    zone, use = offered[
        rng.choice(len(offered), p=softmax(_TASTE * likings.astype(float) - _REPEATED * np.array(repeats)))
    ]
    return Request(time, zone, _WISHES[rng.integers(len(_WISHES))].format(use))


def refined(request: Request, path: Sequence[Node], seed: int) -> str:
    zone, viewpoint, _, *instance = path
    others = [one for one in viewpoint.at(Level.INSTANCE) if one.kind not in [target.kind for target in instance]]
    place = " in the ".join([*(one.summary for one in instance), zone.kind])
    place += f", near the {others[0].kind}" if others else ""
    return f"{request.text} {_ORDERS[np.random.default_rng(seed).integers(len(_ORDERS))].format('the ' + place)}"
