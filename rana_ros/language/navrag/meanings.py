"""Which kinds of thing and room a sentence asks for, by its words and by its embedding."""

import re
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from rana_ros.core.geometry import Array
from rana_ros.core.household import Kind, household
from rana_ros.language.vocabulary import NOT_DETECTED
from rana_ros.perception.text import Sentences

NAMED = 1.0
"""Added to the cosine of a kind that the sentence names."""
_RUNNER_UP = 0.25
_ASIDE = 0.15
"""A thing that is named, but fits so much worse than another, is only mentioned: "where can I set up my laptop?"."""
_BESIDE = re.compile(r"\b(?:near|beside|next to|close to)\b")


@dataclass(frozen=True)
class Meaning:
    """`scores` are by kind, with their `phrases`. `elsewhere` is that of all that a building of rooms cannot offer.

    `landmarks` are kinds that are named only to tell where.
    """

    embedding: Array
    scores: dict[str, float]
    phrases: dict[str, str]
    elsewhere: float
    colours: list[str]
    landmarks: list[str]


class Meanings:
    def __init__(self, sentences: Sentences) -> None:
        known, self._sentences = household(), sentences
        kinds = known.things | known.rooms
        kinds[""] = Kind(names=(*known.elsewhere, *NOT_DETECTED), cues=known.idle)
        self._names = {
            name: label for label, kind in kinds.items() for name in (label, *kind.looks, *kind.names) if name
        }
        self._named = re.compile(rf"\b({'|'.join(map(re.escape, sorted(self._names, key=len)[::-1]))})(?:e?s)?\b")
        self._phrases = {
            label: [*filter(None, [label]), *kind.names, *kind.uses, *kind.cues] for label, kind in kinds.items()
        }
        self._embeddings = {label: sentences(phrases) for label, phrases in self._phrases.items()}
        self.of = lru_cache(16)(self._read)

    def _read(self, text: str) -> Meaning:
        embedding, text, scores, phrases = self._sentences([text])[0], text.casefold(), {}, {}
        for label, embeddings in self._embeddings.items():
            cosines = embeddings @ embedding
            best = np.sort(cosines)[-2:]
            scores[label] = float((1 - _RUNNER_UP) * best[-1] + _RUNNER_UP * best[0])
            phrases[label] = f"the nearest meaning is {self._phrases[label][cosines.argmax()]!r}"
        asked, *where = _BESIDE.split(text, 1)
        if not self._named.search(asked):
            asked, where = text, []
        least = max(scores.values()) - _ASIDE
        for label, name in {self._names[name]: name for name in self._named.findall(asked)}.items():
            if scores[label] > least or label in household().rooms:
                scores[label], phrases[label] = NAMED + scores[label], f"{name!r} was named"
        elsewhere, colours = scores.pop(""), [one for one in household().colours if re.search(rf"\b{one}\b", asked)]
        landmarks = [self._names[name] for name in self._named.findall("".join(where))]
        return Meaning(embedding, scores, phrases, elsewhere, colours, landmarks)
