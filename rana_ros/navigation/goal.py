"""What every kind of goal becomes: ranked hypotheses of where to go, and a test of having arrived."""

from typing import Protocol

from rana_ros.core.geometry import Pose2
from rana_ros.core.values import Place
from rana_ros.navigation.consensus import Cluster
from rana_ros.navigation.journal import End
from rana_ros.navigation.localiser import Localiser
from rana_ros.perception.features import Picture

CONFIRMING_FRAMES = 3


class Goal(Protocol):
    @property
    def photo(self) -> Picture | None:
        """What the agent and the report are shown. None only for a goal that has no hypotheses."""

    @property
    def view(self) -> str | None:
        """The photo's id, if it is a stored view."""

    @property
    def at_photo(self) -> bool:
        """Whether the robot is to end where the photo was taken."""

    @property
    def context(self) -> list[str]:
        """Views that the goal brings with it, in place of a `static` context."""

    @property
    def reach_m(self) -> float:
        """How near to a hypothesis the robot must stand."""

    @property
    def in_sight(self) -> bool:
        """Whether every frame is now worth a look."""

    @property
    def glimpsed(self) -> bool:
        """Whether any frame has put the goal about here."""

    @property
    def turn_rad(self) -> float:
        """To face as the goal asks, once it is glimpsed."""

    @property
    def places_tried(self) -> int: ...

    def move(self, odom: Pose2) -> None: ...

    def look(self, view: Picture, odom: Pose2, localiser: Localiser) -> None: ...

    def forget_matches(self) -> None:
        """All that is kept in odometry's frame."""

    def hypotheses(self) -> list[Cluster]:
        """Where to go next, the likeliest first."""

    def is_certain(self, hypothesis: Cluster, among: list[Cluster]) -> bool:
        """If so, no other is tried when the way to it is blocked."""

    def matched(self, within_m: float = ...) -> bool:
        """Whether several frames have shown the goal from here."""

    def arrived(self) -> bool: ...

    def close_enough(self) -> bool:
        """For when the robot can get no nearer."""

    def leave(self, place: Place) -> None:
        """The robot gives up on this hypothesis."""

    def failure(self, first: End | None) -> End:
        """Once no hypothesis is left. `first` is how the likeliest one failed."""
