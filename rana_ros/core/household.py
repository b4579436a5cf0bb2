"""What is known of things and rooms before any picture is seen."""

from functools import cache
from pathlib import Path

from rana_ros.core.settings import Section, read_yaml


class Kind(Section):
    """Of thing or of room. `household.yaml` explains the fields."""

    looks: list[str] = []
    names: list[str] = []
    uses: list[str] = []
    holds: list[str] = []


class Household(Section):
    things: dict[str, Kind]
    background: list[str]
    rooms: dict[str, Kind]
    colours: list[str]


@cache
def household() -> Household:
    return Household.model_validate(read_yaml(Path(__file__).with_suffix(".yaml")))
