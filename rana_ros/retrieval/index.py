"""Nearest views by descriptor, in FAISS indexes that grow as views arrive."""

import threading
from typing import Any

import faiss
import numpy as np

from rana_ros.core.geometry import Array
from rana_ros.core.shapes import DESCRIPTOR

faiss.omp_set_num_threads(1)
EXACT_ROWS = 5000
"""Beyond so many, short codes are scanned, and the best of those are compared exactly."""
_TRAINING_ROWS, _REFINED = 2000, 600


class Index:
    """Cosine similarity between rows, which are numbered as they are added. Safe to share between threads."""

    def __init__(self, dimensions: int = DESCRIPTOR) -> None:
        self._faiss: Any = faiss.IndexFlatIP(dimensions)
        self._codes: faiss.Index | None = None
        if faiss.get_num_gpus():
            self._faiss = faiss.index_cpu_to_all_gpus(self._faiss, ngpu=1)
        self._lock, self._waiting, self._count = threading.RLock(), list[Array](), 0
        self._mean = np.zeros(dimensions, np.float32)

    def __len__(self) -> int:
        return self._count

    def add(self, descriptors: Array) -> None:
        """They are taken in when the index is next used, which a command may never do."""
        with self._lock:
            self._waiting.append(descriptors)
            self._count += len(descriptors)

    def _take_in(self) -> None:
        if len(self._waiting) > 1 and not faiss.get_num_gpus():
            self._faiss.codes.resize(len(self) * self._faiss.code_size)  # Or it would be copied each time that it grew.
        for batch in self._waiting:
            self._faiss.add(self._prepare(batch))
        self._waiting = []

    def vectors(self, rows: Array) -> Array:
        with self._lock:
            self._take_in()
            return np.asarray(self._faiss.reconstruct_batch(rows))

    def search(self, descriptors: Array, count: int, exact: bool = False) -> tuple[Array, Array]:
        """Similarities and rows, best first: (count,) for one descriptor, (N, count) for several."""
        with self._lock:
            self._take_in()
            index, count = self._faiss, min(count, len(self))
            if self._codes and not exact:
                if self._codes.ntotal < len(self):
                    self._codes.add(self.vectors(np.arange(self._codes.ntotal, len(self))))
                index = faiss.IndexRefine(self._codes, self._faiss)
                index.k_factor = min(2 + _REFINED / count, len(self) / count)
            similarities, rows = index.search(self._prepare(np.atleast_2d(descriptors)), count)
        return (similarities[0], rows[0]) if descriptors.ndim == 1 else (similarities, rows)

    def quicken(self) -> None:
        """Worth its second or two to one who will search a large index often. Only the thread that adds may call it."""
        if self._codes is None and len(self) > EXACT_ROWS and not faiss.get_num_gpus():
            codes = faiss.IndexPQFastScan(self._faiss.d, self._faiss.d // 2, 4, faiss.METRIC_INNER_PRODUCT)
            codes.train(self.vectors(np.linspace(0, len(self) - 1, _TRAINING_ROWS).astype(int)))
            for rows in np.array_split(np.arange(len(self)), len(self) // 5000):
                codes.add(self.vectors(rows))
            self._codes = codes

    def _prepare(self, descriptors: Array) -> Array:
        rows = np.subtract(descriptors, self._mean, dtype=np.float32, order="C")
        faiss.normalize_L2(rows)
        return rows


class CentredIndex(Index):
    """Subtracts the mean descriptor, which says only what the building is like. The mean is renewed as rows double."""

    def __init__(self, dimensions: int) -> None:
        super().__init__(dimensions)
        self._taken, self._built = list[Array](), 0

    def _take_in(self) -> None:
        self._taken += self._waiting
        if self._waiting and len(self) >= 2 * self._built:
            self._waiting, self._built, self._codes = self._taken, len(self), None
            # A few views say little about a building, and one view less its own mean is nothing.
            self._mean = np.sum([batch.sum(0) for batch in self._taken], axis=0) / (self._built + 10)
            self._faiss.reset()
        super()._take_in()
