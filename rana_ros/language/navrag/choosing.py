"""The embedded model's choice among nodes. A node scores as the best of what it holds."""

import threading
from collections.abc import Sequence

from cachetools import LRUCache

from rana_ros.core.geometry import Array
from rana_ros.core.household import household
from rana_ros.language.navrag.meanings import NAMED, Meaning, Meanings
from rana_ros.language.navrag.model import Choice
from rana_ros.language.navrag.tree import Level, Node
from rana_ros.perception.text import Sentences

_LEAST, _MARGIN = 0.29, 0.15
"""What has been seen must fit a demand this well, and nearly as well as anything at all would."""
_IN_ITS_ROOM, _TOGETHER, _DETAIL = 0.93, 0.25, 0.1
_CAPTION = 0.05
_AT_ONCE = 32


class Chooser:
    def __init__(self, sentences: Sentences) -> None:
        self._sentences, self._meanings = sentences, Meanings(sentences)
        self._embeddings: LRUCache[str, Array] = LRUCache(50_000)
        self._lock = threading.Lock()
        self._room_of = {label: room for room, kind in household().rooms.items() for label in kind.holds}

    def embed(self, texts: Sequence[str]) -> list[Array]:
        with self._lock:
            new = sorted({text for text in texts if text not in self._embeddings}, key=len)
            for some in (new[start : start + _AT_ONCE] for start in range(0, len(new), _AT_ONCE)):
                self._embeddings.update(zip(some, self._sentences(some), strict=True))
            return [self._embeddings[text] for text in texts]

    def choose(self, demand: str, options: Sequence[Node], may_refuse: bool) -> Choice | None:
        meaning = self._meanings.of(demand)
        least = max(_LEAST, max(meaning.scores.values()) - _MARGIN, meaning.elsewhere) if may_refuse else -1
        least = min(least, NAMED) if meaning.elsewhere < NAMED else least
        offers = [(self._score(one, meaning), self._fit(one, meaning), number) for number, one in enumerate(options)]
        offers = [offer for offer in offers if offer[1][0] >= least]
        if not offers:
            return None
        _, (_, reason), number = max(offers)
        return Choice(number, reason)

    def _fit(self, node: Node, meaning: Meaning) -> tuple[float, str]:
        """Of the best kind in it. A room stands in for a thing that such rooms have, though it was not seen."""
        fits = [self._fit(child, meaning) for child in node.children]
        if node.level in (Level.ZONE, Level.INSTANCE) and node.kind in meaning.scores:
            fits.append((meaning.scores[node.kind], meaning.phrases[node.kind]))
        if node.level is Level.ZONE and node.kind in household().rooms:
            for label in household().rooms[node.kind].holds:
                fits.append((_IN_ITS_ROOM * meaning.scores[label], f"a {label} is usually there"))
        return max(fits, default=(0.0, ""))

    def _score(self, node: Node, meaning: Meaning) -> float:
        if node.level is Level.INSTANCE:
            score = max(meaning.scores.get(node.kind, 0), 0.7 * meaning.scores.get(self._room_of.get(node.kind, ""), 0))
            sure = node.thing.score if node.thing else 1
            return score + _DETAIL * (sure - 1 + any(colour in node.summary for colour in meaning.colours))
        inside = max((self._score(child, meaning) for child in node.children), default=0.0)
        if node.level is Level.VIEW:
            return inside + _CAPTION * float(self.embed([node.summary])[0] @ meaning.embedding)
        room = meaning.scores.get(node.kind, 0)
        if node.level is Level.VIEWPOINT:
            return inside + _DETAIL * (room + any(one.kind in meaning.landmarks for one in node.at(Level.INSTANCE)))
        return max(self._fit(node, meaning)[0], inside) + _TOGETHER * (
            min(room, inside) + (node.kind in meaning.landmarks)
        )
