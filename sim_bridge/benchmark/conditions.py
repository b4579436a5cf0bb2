"""What a benchmark measures under. The presets in `config/` are such conditions."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from rana_ros.core.errors import RanaError
from rana_ros.core.files import read_settings
from rana_ros.core.settings import PACKAGE, Section, make_model
from sim_bridge.benchmark.episodes import Task
from sim_bridge.benchmark.metrics import SUCCESS_M
from sim_bridge.names import RobotName, SimName

PRESETS = ("imagenav", "instance_imagenav", "objectnav", "objectnav_trained")
MOST_VIEWS = 100_000
_AT_VIEW_POINT_M = 0.1


class Conditions(Section):
    """The defaults are our protocol's. `rana eval --help` explains each."""

    sim: SimName = "embedded"
    protocol: Literal["ours", "paper"] = "ours"
    task: Task | None = None
    robot: RobotName = "paper"
    store_robot: RobotName | None = None
    views: int = Field(default=1000, ge=1, le=MOST_VIEWS)
    tour: bool = False
    bare: bool = False
    changed: bool = False
    exposed: bool = False
    absent: bool = False
    demands: Literal["test", "tuning"] = "test"
    distance: tuple[float, float] = (1.5, 10.0)
    max_steps: int = Field(default=500, ge=1)
    success_m: float | None = Field(default=None, gt=0)
    oracle: Literal["panorama", "path", "pose_graph"] | None = None

    @property
    def reach_m(self) -> float:
        """A stop nearer than this to the goal, or to one of a thing's view points, is a success."""
        return self.success_m or (SUCCESS_M if self.task in (None, "image") else _AT_VIEW_POINT_M)


def load_conditions(preset: str | None, options: Mapping[str, Any]) -> Conditions:
    """Options that are None leave the preset's values."""
    values = {}
    if preset:
        path = PACKAGE / "config" / f"{preset}.yaml" if preset in PRESETS else Path(preset)
        if not path.is_file():
            raise RanaError(f"there is no preset {preset}: give a YAML file, or one of {', '.join(PRESETS)}")
        values = read_settings(path)
    conditions = make_model(Conditions, values | {name: value for name, value in options.items() if value is not None})
    if conditions.oracle and conditions.protocol != "paper":
        raise RanaError("an oracle knows true poses, which our navigator is never given: add --protocol paper")
    if conditions.absent and conditions.task != "object":
        raise RanaError("--absent goes with --task object")
    if conditions.task == "demand" and conditions.protocol == "paper":
        raise RanaError("RANa's protocol has no demands: leave out --protocol paper")
    return conditions
