"""Which of the detector's labels a user's words stand for, if any."""

from collections.abc import Sequence

from rana_ros.core.errors import RanaError
from rana_ros.core.household import household
from rana_ros.perception.text import Sentences

MOST_CHARACTERS, MOST_OF_A_DEMAND = 200, 1000
_LEAST_COSINE, _MARGIN = 0.7, 0.03
_OTHER_NAMES = {
    "cell phone": ["phone", "mobile phone"],
    "bicycle": ["bike"],
    "remote": ["remote control"],
    "cup": ["mug"],
}
NOT_DETECTED = (
    *("toilet brush", "bed sheet", "tv stand", "tv cabinet", "wheelchair", "phone charger", "plant food"),
    *("fridge magnet", "oven glove", "cat food", "dog food", "dog bed", "cat bed"),
)
"""Names that hold a label's, but name something else."""
_NO_GOALS = "toilet paper", "blanket", "door", "window", "picture", "watering can"
"""Likewise no label's, though a demand may well mention them."""


def clean_words(words: str, most: int = MOST_CHARACTERS) -> str:
    words = " ".join(words.split())
    if not (0 < len(words) <= most and words.isprintable()):
        raise RanaError(f"say it in 1 to {most:,} printable characters")
    return words


class Vocabulary:
    def __init__(self, labels: Sequence[str], sentences: Sentences) -> None:
        known = household()
        names = _OTHER_NAMES | {label: [*kind.looks, *kind.names] for label, kind in known.things.items()}
        self._labels: dict[str, str | None] = dict.fromkeys([*NOT_DETECTED, *_NO_GOALS, *known.rooms])
        self._labels |= {name: label for label in labels for name in (*names.get(label, ()), label)}
        self._sentences, self._embeddings = sentences, sentences([*self._labels])

    def label(self, words: str) -> str | None:
        """The nearest name in meaning must be near, and nearer than any that stands for something else."""
        name = words.casefold().replace("_", " ").strip(" .!?\"'")
        for article in ("the ", "a ", "an ", "my ", "nearest "):
            name = name.removeprefix(article)
        if name in self._labels:
            return self._labels[name]
        cosines = self._embeddings @ self._sentences([name])[0]
        near = {
            label
            for label, cosine in zip(self._labels.values(), cosines, strict=True)
            if cosine > cosines.max() - _MARGIN
        }
        return near.pop() if cosines.max() > _LEAST_COSINE and len(near) == 1 else None
