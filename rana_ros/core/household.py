"""What is known of things and rooms before any picture is seen."""

from functools import cache
from pathlib import Path

from rana_ros.core.files import read_yaml
from rana_ros.core.settings import Section


class Kind(Section):
    """Of thing or of room. `household.yaml` explains the fields."""

    looks: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    uses: tuple[str, ...] = ()
    cues: tuple[str, ...] = ()
    holds: tuple[str, ...] = ()
    width_m: tuple[float, float] | None = None
    mimicked: bool = False
    screen: bool = False


class Household(Section):
    things: dict[str, Kind]
    background: list[str]
    rooms: dict[str, Kind]
    colours: list[str]
    elsewhere: tuple[str, ...]
    idle: tuple[str, ...]


@cache
def household() -> Household:
    return Household.model_validate(read_yaml(Path(__file__).with_suffix(".yaml")))
