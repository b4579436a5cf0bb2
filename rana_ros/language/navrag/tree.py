"""NavRAG's scene description tree (its section 3.2), and the file that keeps it."""

from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from rana_ros.language.interface import Thing
from rana_ros.store.derived import Cache

_SCHEMA = """
CREATE TABLE IF NOT EXISTS trees (model TEXT PRIMARY KEY, tree BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS sources (view TEXT PRIMARY KEY);
CREATE TRIGGER IF NOT EXISTS forgetting AFTER DELETE ON sources BEGIN DELETE FROM trees; END;
"""


class Level(str, Enum):
    """Each is the parent of the next."""

    SCENE = "scene"
    ZONE = "zone"
    VIEWPOINT = "viewpoint"
    VIEW = "view"
    INSTANCE = "instance"


@dataclass(frozen=True)
class Node:
    """`kind` is a room's or a thing's. The detector can say where an instance's `thing` is."""

    level: Level
    id: str
    kind: str = ""
    summary: str = ""
    uses: tuple[str, ...] = ()
    children: tuple["Node", ...] = ()
    thing: Thing | None = None

    def at(self, level: Level) -> list["Node"]:
        """Itself, or those below it."""
        return [self] if self.level is level else [one for child in self.children for one in child.at(level)]


@dataclass(frozen=True)
class Tree:
    """`doors` has each zone's neighbours. `views` is how many the store had laid out."""

    scene: Node
    doors: dict[str, list[str]] = field(default_factory=dict)
    views: int = 0


TREE = TypeAdapter(Tree)


class Trees(Cache):
    """A store's tree by each model. Forgetting any view that one speaks of erases them."""

    def __init__(self, store_folder: Path) -> None:
        super().__init__(store_folder, "trees-1", _SCHEMA)

    def save(self, model: str, tree: Tree) -> None:
        things = [one.thing for one in tree.scene.at(Level.INSTANCE) if one.thing]
        views = {one.id for one in tree.scene.at(Level.VIEW)} | {view for thing in things for view in thing.views}
        with self.open() as database:
            database.executemany("INSERT OR IGNORE INTO sources VALUES (?)", [(view,) for view in views])
            database.execute("REPLACE INTO trees VALUES (?, ?)", [model, TREE.dump_json(tree)])

    def load(self, model: str | None = None) -> Tree | None:
        """With no `model`, the newest."""
        rows = self.select("SELECT tree FROM trees WHERE model = coalesce(?, model) ORDER BY rowid DESC LIMIT 1", model)
        try:
            return TREE.validate_json(rows[0][0]) if rows else None
        except ValidationError:
            return None
