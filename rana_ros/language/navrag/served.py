"""The language model on a server: a prompt and a schema for each of NavRAG's questions."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, Field, create_model

from rana_ros.core.errors import ReplyError
from rana_ros.core.settings import LanguageSettings
from rana_ros.language.navrag.building import concurrently
from rana_ros.language.navrag.chat import Chat, plain
from rana_ros.language.navrag.model import Choice, Profile, Request
from rana_ros.language.navrag.survey import Survey
from rana_ros.language.navrag.tree import Level, Node, Tree
from rana_ros.retrieval.gallery import Progress
from rana_ros.store.replies import Replies

_MOST_INSTANCES, _MOST_OPTIONS, _RECALLED = 6, 40, 8
_WALLED = 0.15
"""Below this openness a wall parts two viewpoints, whatever they look like."""


def _fit(most: int, text: str) -> str:
    if not (text := plain(text)[:most]):
        raise ValueError("it is empty")
    return text


# A server that follows the schema stops at the length. Another's reply is cut, and not refused.
Word = Annotated[str, AfterValidator(partial(_fit, 40)), Field(json_schema_extra={"minLength": 2, "maxLength": 40})]
Phrase = Annotated[str, AfterValidator(partial(_fit, 90)), Field(json_schema_extra={"minLength": 2, "maxLength": 90})]
Prose = Annotated[str, AfterValidator(partial(_fit, 300)), Field(json_schema_extra={"minLength": 2, "maxLength": 300})]


class _Instance(BaseModel):
    name: Word
    looks: Phrase
    use: Phrase


class _Area(BaseModel):
    summary: Prose
    room: Word


class _View(_Area):
    objects: list[_Instance] = Field(json_schema_extra={"maxItems": _MOST_INSTANCES})


class _Verdict(BaseModel):
    same_room: bool


class _Instruction(BaseModel):
    instruction: Prose


def _numbered(nodes: Sequence[Node]) -> dict[int, str]:
    return {number: _told(node) for number, node in enumerate(nodes, 1)}


def _told(node: Node) -> str:
    things = dict.fromkeys(one.kind for one in node.at(Level.INSTANCE) if one is not node)
    more = f" Objects: {', '.join([*things][:20])}." if things else ""
    return f"{node.kind}: {node.summary}{more}" + "".join(f" Use: {use}." for use in node.uses)


def _one_of(name: str, numbers: range, **others: Any) -> Any:
    others[name] = Literal[tuple(numbers)], ...
    return create_model("Reply", **others)


class Served:
    """A description that never comes in its form is left out, and asked for again by the next run."""

    def __init__(self, settings: LanguageSettings, replies: Replies) -> None:
        self.chat, self.key, self.workers = Chat(settings, replies), f"served {settings.model}", settings.concurrency
        self.counts = self.chat.counts

    def describe_views(self, survey: Survey, progress: Progress) -> dict[int, Node]:
        library, rows, views = survey.library, [row for rows in survey.rows for row in rows], {}
        task = (
            "Describe the picture: what is where, any doors or stairs, and the kind of room. List the main objects, "
            "each with how it looks and what a person uses it for."
        )

        def describe(row: int) -> Node:
            key = library.ids[row]
            with suppress(ReplyError):
                said = self.chat.ask(task, "What is in this picture?", _View, [key], library.store.image(key))
                instances = tuple(
                    Node(Level.INSTANCE, f"{one.name}_{number}", one.name, f"{one.name}, {one.looks}", (one.use,))
                    for number, one in enumerate(said.objects[:_MOST_INSTANCES])
                )
                return Node(Level.VIEW, key, said.room, said.summary, (), instances)
            return Node(Level.VIEW, key)

        for row, view in zip(rows, concurrently(describe, rows, self.workers), strict=True):
            views[row] = view
            progress(len(views), len(rows))
        if not any(view.summary for view in views.values()):
            raise ReplyError("the server described no view in the form that was asked for")
        return views

    def _summarised(self, node: Node, task: str, data: Any, views: Sequence[str] = ()) -> Node:
        try:
            said = self.chat.ask(task, data, _Area, views)
        except ReplyError:
            said_before = node if node.summary else max(node.children, key=lambda child: len(child.summary))
            return replace(node, kind=said_before.kind, summary=said_before.summary)
        return replace(node, kind=said.room, summary=said.summary)

    def describe_viewpoint(self, viewpoint: Node) -> Node:
        task = "These are views from one spot. Sum up its layout and purpose, and name the kind of room that it is in."
        return self._summarised(viewpoint, task, _numbered(viewpoint.children), [one.id for one in viewpoint.children])

    def describe_zone(self, zone: Node) -> Node:
        if len(zone.children) == 1:
            return replace(zone, kind=zone.children[0].kind, summary=zone.children[0].summary)
        task = "A spot has been added to a zone. Sum up the whole zone's objects and uses, and name its kind of room."
        return self._summarised(zone, task, {"zone": f"{zone.kind}: {zone.summary}", "spot": _told(zone.children[-1])})

    def describe_scene(self, scene: Node, doors: dict[str, list[str]]) -> Node:
        zones = {zone.id: {"kind": zone.kind, "leads to": doors[zone.id]} for zone in scene.children}
        return self._summarised(scene, "Sum up this building's layout, and name its kind as the `room`.", zones)

    def belongs(self, zone: Node, viewpoint: Node, openness: float) -> bool:
        task = (
            "A spot lies next to a zone. Is it in the same room? Spots in one room share more than 30% of their floor."
        )
        data = {"zone": f"{zone.kind}: {zone.summary}", "spot": _told(viewpoint), "shared": f"{openness * 10:.0f}0%"}
        with suppress(ReplyError):
            return openness > _WALLED and self.chat.ask(task, data, _Verdict).same_room
        return False

    def choose(self, demand: str, options: Sequence[Node], may_refuse: bool) -> Choice | None:
        """Too many for one prompt are chosen among in heats."""
        if len(options) > _MOST_OPTIONS:
            heats = {at: options[at : at + _MOST_OPTIONS] for at in range(0, len(options), _MOST_OPTIONS)}
            best = [at + one.number for at, some in heats.items() if (one := self.choose(demand, some, False))]
            final = self.choose(demand, [options[number] for number in best], may_refuse)
            return final and replace(final, number=best[final.number])
        task = "Give the number of the option where the person's demand is best met, and a short reason."
        task += " If none meets it, give 0." * may_refuse
        kind = _one_of("number", range(not may_refuse, len(options) + 1), reason=(Phrase, ...))
        said = self.chat.ask(task, {"options": _numbered(options), "demand": demand}, kind)
        return Choice(said.number - 1, said.reason) if said.number else None

    def ask(self, profile: Profile, tree: Tree, earlier: Sequence[Request], time: str, seed: int) -> Request:
        task = (
            "Play this person, at home at this time. Pick a zone, and say in one short spoken sentence what you now "
            "need the robot to go there for. Ask for something new, and do not say the zone's number."
        )
        zones, asked = tree.scene.children, [f"{one.time} {one.text}" for one in earlier[-_RECALLED:]]
        data = {"building": tree.scene.summary, "zones": _numbered(zones), "person": profile.model_dump()}
        kind = _one_of("zone", range(1, len(zones) + 1), request=(Phrase, ...))
        said = self.chat.ask(task, data | {"asked earlier": asked, "time": time}, kind, seed=seed)
        return Request(time, said.zone - 1, said.request)

    def refine(self, request: Request, path: Sequence[Node], seed: int) -> str:
        task = (
            "Say the request again as one or two spoken sentences that single out this very place, by its room, its "
            "objects and how they look. Keep its purpose and its place."
        )
        data = {node.level.value: _told(node) for node in path} | {"request": request.text}
        return self.chat.ask(task, data, _Instruction, seed=seed).instruction


def estimate(viewpoints: int = 0, views: int = 0, instructions: int = 0) -> dict[str, int]:
    """Before any replies that are kept. A picture counts as 500 tokens, though servers differ widely."""
    texts = 4 * viewpoints + 9 * instructions
    return {"calls": views + texts, "tokens_in": 800 * views + 700 * texts, "tokens_out": 250 * views + 60 * texts}
