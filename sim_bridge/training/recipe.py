"""How the binocular head is trained."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    """The defaults made the shipped weights. Buildings take their seeds from 0 up."""

    buildings: int = 240
    judge_buildings: int = 30
    groups: int = 20
    steps: int = 12_000
    judge_steps: int = 5_000
    seed: int = 0
