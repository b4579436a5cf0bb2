"""What NavRAG asks of a language model. One is embedded, and the other is on a server."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from pydantic import ConfigDict, Field

from rana_ros.core.settings import Section
from rana_ros.language.navrag.survey import Survey
from rana_ros.language.navrag.tree import Node, Tree
from rana_ros.retrieval.gallery import Progress


class Profile(Section):
    model_config = ConfigDict(populate_by_name=True, str_max_length=2000)
    age: int = Field(alias="Age")
    gender: str = Field(default="", alias="Gender")
    marital_status: str = Field(default="", alias="Marital Status")
    occupation: str = Field(alias="Occupation")
    lifestyle: str = Field(alias="Lifestyle Description")


@dataclass(frozen=True)
class Choice:
    number: int
    reason: str


@dataclass(frozen=True)
class Request:
    """`zone` is the number of the one that the role had in mind."""

    time: str
    zone: int
    text: str


class LanguageModel(Protocol):
    @property
    def key(self) -> str:
        """Differs between models whose trees differ."""

    @property
    def workers(self) -> int:
        """Calls that may be under way at once."""

    @property
    def counts(self) -> Counter[str]:
        """Of its requests to a server, as in `Chat`."""

    def describe_views(self, survey: Survey, progress: Progress) -> dict[int, Node]:
        """By row, with their instances."""

    def describe_viewpoint(self, viewpoint: Node) -> Node:
        """The same node, with its kind and summary. So do the next two."""

    def describe_zone(self, zone: Node) -> Node:
        """Its last viewpoint is new, and its summary is of the others."""

    def describe_scene(self, scene: Node, doors: dict[str, list[str]]) -> Node: ...

    def belongs(self, zone: Node, viewpoint: Node, openness: float) -> bool: ...

    def choose(self, demand: str, options: Sequence[Node], may_refuse: bool) -> Choice | None:
        """Among the children of one node."""

    def ask(self, profile: Profile, tree: Tree, earlier: Sequence[Request], time: str, seed: int) -> Request:
        """The rough instruction."""

    def refine(self, request: Request, path: Sequence[Node], seed: int) -> str:
        """`path` is the zone, the viewpoint, the view and any instance that were retrieved for it."""
