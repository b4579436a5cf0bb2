"""What the paper's zero-shot agent is told to go to (its section 5.2)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rana_ros.navigation.views_goal import covisibilities
from rana_ros.perception.features import Picture
from rana_ros.retrieval.library import Library


@dataclass(frozen=True)
class Aim:
    """`context` takes the place of a retrieved one, if there is any."""

    photo: Picture | None
    context: tuple[str, ...] = ()


Aiming = Callable[[Picture], Aim]
"""From the robot's frame."""


def nearest_view(library: Library, photo: Picture) -> Picture:
    return library.picture(library.views[library.descriptors.search(photo.features.descriptor, 1)[1][0]].id)


def most_in_sight(library: Library, views: list[str]) -> Aiming:
    pictures = [library.picture(view) for view in views]

    def aim(frame: Picture) -> Aim:
        best = int(np.argmax(covisibilities(library.vision, frame, pictures)))
        return Aim(pictures[best], (*views[:best], *views[best + 1 :]))

    return aim
