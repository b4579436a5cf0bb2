"""A store's scene tree, kept up to date, and demands answered from it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property

from rana_ros.core.camera import Camera
from rana_ros.core.settings import LanguageSettings, Settings
from rana_ros.language.finder import Finder
from rana_ros.language.interface import Found
from rana_ros.language.models import WordModels
from rana_ros.language.navrag.building import build_tree
from rana_ros.language.navrag.embedded import Embedded
from rana_ros.language.navrag.model import LanguageModel
from rana_ros.language.navrag.resolving import resolve
from rana_ros.language.navrag.scans import scan_file, survey_scan
from rana_ros.language.navrag.survey import Survey, survey_store
from rana_ros.language.navrag.tree import Level, Tree, Trees
from rana_ros.language.vocabulary import MOST_OF_A_DEMAND, clean_words
from rana_ros.retrieval.gallery import Progress
from rana_ros.retrieval.retriever import Retriever
from rana_ros.store.replies import Replies

_WARMING = "sit down"
_COUNTED = (
    "{requests:,} calls ({malformed:,} malformed), {tokens_in:,} tokens in and {tokens_out:,} out; "
    "{kept:,} replies reused"
)


class Describer:
    """One thread may call `update` while another asks."""

    def __init__(self, finder: Finder, settings: LanguageSettings) -> None:
        self.finder, self._settings, self._store = finder, settings, finder.retriever.library.store
        self._trees = Trees(self._store.folder)

    @classmethod
    def of(cls, retriever: Retriever, settings: Settings, models: WordModels | None = None) -> "Describer":
        return cls(Finder(retriever, models or WordModels(settings.models), settings.objects), settings.language)

    @cached_property
    def model(self) -> LanguageModel:
        if not self._settings.url:
            return Embedded(self.finder)
        from rana_ros.language.navrag.served import Served

        return Served(self._settings, Replies(self._store.folder))

    @cached_property
    def tree(self) -> Tree | None:
        return self._ready(self._trees.load(self.model.key))

    def _ready(self, tree: Tree | None) -> Tree | None:
        """So that the first demand is as quick as later ones."""
        if tree and not self._settings.url:
            resolve(tree.scene, _WARMING, self.model)
        return tree

    @property
    def behind(self) -> int:
        """Views that have been laid out since the tree was built. A scan's need no layout."""
        retriever = self.finder.retriever
        views = retriever.library.views if scan_file(self._store) else retriever.atlas.layout.views
        return len(views) - (self.tree.views if self.tree else 0)

    @contextmanager
    def counting(self, tell: Callable[[str], None]) -> Iterator[None]:
        """Says what was asked of a server, however the work ends."""
        try:
            yield
        finally:
            if counts := self.model.counts:
                tell(_COUNTED.format_map(counts))

    def survey(self) -> Survey:
        retriever, connectivity = self.finder.retriever, scan_file(self._store)
        return (
            survey_scan(retriever.library, connectivity)
            if connectivity
            else survey_store(retriever.library, retriever.atlas)
        )

    def update(self, survey: Survey, stage: Callable[[str], Progress]) -> Tree:
        """What was described before is not described again."""
        tree = build_tree(survey, self.model, stage)
        self._trees.save(self.model.key, tree)
        if self._store.count_forgotten() != survey.library.forgotten:  # While it was being described.
            self._store.erase_derived()
        self.tree = self._ready(tree)
        return tree

    def by_demand(self, demand: str, camera: Camera | None = None) -> Found:
        """Any thing that is just like the chosen one, in the same kind of room, will do as well."""
        demand = clean_words(demand, MOST_OF_A_DEMAND)
        if self.tree is None:
            return Found(indexing=True)
        resolution = resolve(self.tree.scene, demand, self.model)
        found = Found(reason=str(resolution), scale=self.finder.scale(camera))
        if not resolution.path:
            return found
        zone, _, view, *instance = resolution.path
        if not (instance and instance[0].thing):
            return replace(found, views=[view.id], scores=[1.0])
        zones = [one for one in self.tree.scene.children if one is not zone and one.kind == zone.kind]
        twins = [one for other in zones for one in other.at(Level.INSTANCE) if one.summary == instance[0].summary]
        return replace(found, label=instance[0].kind, things=[one.thing for one in (*instance, *twins) if one.thing])
