"""Nearest views by descriptor, in FAISS indexes that grow as views arrive."""

import threading

import faiss
import numpy as np

from rana_ros.core.geometry import Array
from rana_ros.core.shapes import DESCRIPTOR

faiss.omp_set_num_threads(1)


class Index:
    """Cosine similarity between rows, which are numbered as they are added. Safe to share between threads."""

    def __init__(self, dimensions: int = DESCRIPTOR) -> None:
        self._faiss: faiss.Index = faiss.IndexFlatIP(dimensions)
        if faiss.get_num_gpus():
            self._faiss = faiss.index_cpu_to_all_gpus(self._faiss, ngpu=1)
        self._lock = threading.RLock()

    def __len__(self) -> int:
        return int(self._faiss.ntotal)

    def add(self, descriptors: Array) -> None:
        with self._lock:
            self._faiss.add(self._prepare(descriptors))

    def vectors(self, rows: Array) -> Array:
        with self._lock:
            return np.asarray(self._faiss.reconstruct_batch(rows))

    def search(self, descriptors: Array, count: int) -> tuple[Array, Array]:
        """Similarities and rows, best first: (count,) for one descriptor, (N, count) for several."""
        with self._lock:
            similarities, rows = self._faiss.search(self._prepare(np.atleast_2d(descriptors)), min(count, len(self)))
        return (similarities[0], rows[0]) if descriptors.ndim == 1 else (similarities, rows)

    def _prepare(self, descriptors: Array) -> Array:
        return np.asarray(descriptors / (np.linalg.norm(descriptors, axis=1, keepdims=True) + 1e-12), np.float32)


class CentredIndex(Index):
    """Subtracts the mean descriptor, which says only what the building is like. The mean is renewed as rows double."""

    def __init__(self, dimensions: int) -> None:
        super().__init__(dimensions)
        self._added: list[Array] = []
        self._mean, self._built = np.zeros(dimensions, np.float32), 0

    def add(self, descriptors: Array) -> None:
        with self._lock:
            self._added.append(descriptors)
            if len(self) + len(descriptors) >= 2 * self._built:
                descriptors = np.concatenate(self._added)
                # A few views say little about a building, and one view less its own mean is nothing.
                self._mean, self._built = descriptors.sum(0) / (len(descriptors) + 10), len(descriptors)
                self._faiss.reset()
            super().add(descriptors)

    def _prepare(self, descriptors: Array) -> Array:
        return super()._prepare(descriptors - self._mean)
