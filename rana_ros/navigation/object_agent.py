"""The trained ObjectNav agent of RANa's section 6. It tilts its camera, so it drives only in the simulators."""

from collections.abc import Callable

import numpy as np

from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import Array
from rana_ros.navigation.agent import AgentPolicy, Brain
from rana_ros.navigation.policy import Situation
from rana_ros.perception.features import Picture
from rana_ros.perception.text import Clip


class ObjectPolicy(AgentPolicy):
    def __init__(
        self, brain: Brain, stored: Callable[[str], Picture], rng: np.random.Generator, clip: Clip, prompt: str
    ) -> None:
        if clip.width != brain.shape.clip_width:
            raise RanaError(
                f"the agent takes OpenCLIP features {brain.shape.clip_width} wide, and these are {clip.width}"
            )
        super().__init__(brain, stored, rng)
        self._clip, self._words = clip, clip.text(prompt)

    def _compare(self, views: list[str], situation: Situation) -> tuple[Array, Array]:
        """Appendix B: the goal is OpenCLIP's of the frame beside that of the words, and an item is g(x, view) alone."""
        goal = np.concatenate([self._clip.image(situation.picture.image), self._words])
        return goal * np.sqrt(len(self._words)), super()._compare(views, situation)[1][:, : self._brain.shape.pair]
