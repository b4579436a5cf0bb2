from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import floyd_warshall

from rana_ros.core.settings import ContextSettings
from rana_ros.retrieval.context import dynamic_context, similarity_graph, static_context, successors_towards
from rana_ros.retrieval.index import CentredIndex, Index

seeds = st.integers(0, 2**31)


def indexed(vectors):
    index = Index(vectors.shape[1])
    index.add(vectors)
    return index, vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def arc(degrees):
    return indexed(np.column_stack([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))]))[0]


def context(index, start, goal, previous=(), **settings):
    successors = successors_towards(similarity_graph(index, ContextSettings(**settings)), goal)
    return dynamic_context(successors, start, goal, previous, settings.get("size", 8), np.random.default_rng(0))


@given(seeds, st.sampled_from([0.2, 0.5, 1.0]))
def test_static_context_is_mmr_over_the_shortlist(seed, beta):
    index, vectors = indexed(np.random.default_rng(seed).normal(size=(60, 8)))
    goal = np.ones(8) / np.sqrt(8)
    left = list(np.argsort(-vectors @ goal)[:20])
    chosen = [left.pop(0)]
    while len(chosen) < 8:
        scores = [beta * vectors[r] @ goal - (1 - beta) * max(vectors[r] @ vectors[s] for s in chosen) for r in left]
        chosen.append(left.pop(np.argmax(scores)))
    assert static_context(index, goal, ContextSettings(shortlist=20, beta=beta)) == chosen


@pytest.mark.parametrize(
    ("graph", "weights"),
    [("sparse_weighted", [0.366, 0, 0]), ("sparse_binary", [1, 0, 0]), ("dense_weighted", [0.366, 0.707, 0])],
)
def test_the_three_graphs(graph, weights):
    edges = similarity_graph(arc([0, 30, 60, 90]), ContextSettings(graph=graph)).toarray()
    np.testing.assert_allclose(edges[0, 1:], weights, atol=1e-3)


def test_duplicates_stay_joined():
    assert similarity_graph(arc([10, 10]), ContextSettings())[0, 1] > 0


@given(seeds)
def test_dynamic_context_is_a_shortest_path(seed):
    index, vectors = indexed(np.random.default_rng(seed).normal(size=(40, 3)))
    similarity = vectors @ vectors.T
    weights = np.where(similarity > 0.75, np.sqrt(np.abs(1 - similarity)), np.inf)
    path = context(index, 0, 1, size=64)
    assert sum(weights[a, b] for a, b in pairwise(path)) == pytest.approx(floyd_warshall(weights)[0, 1], abs=1e-3)


def test_a_short_path_replaces_only_its_own_slots():
    assert context(arc([0, 30, 60, 180]), 0, 2, range(10, 18)) == [0, 1, 2, 13, 14, 15, 16, 17]


def test_with_no_path_only_the_two_ends_are_written():
    assert context(arc([0, 30, 60, 180]), 0, 3, range(10, 18)) == [0, 3, 12, 13, 14, 15, 16, 17]


def test_a_long_path_is_sampled_in_order_and_keeps_its_ends():
    found = context(arc(np.arange(0, 271, 30)), 0, 9, [99] * 5, size=5)
    assert (len(found), found[0], found[-1]) == (5, 0, 9)
    assert found == sorted(set(found))


def test_a_large_store_keeps_each_views_nearest_neighbours():
    index = arc(np.linspace(0, 40, 300))
    limited = similarity_graph(index, ContextSettings(), exact_up_to=10)
    assert limited[0].nnz == 101
    assert similarity_graph(index, ContextSettings())[0].nnz == 300


def test_an_index_grown_a_row_at_a_time_finds_every_row():
    vectors, index = 5 + np.random.default_rng(0).normal(size=(70, 16)), CentredIndex(16)
    for count, vector in enumerate(vectors, 1):
        index.add(vector[None])
        assert index.search(vectors[:count], 1)[1].ravel().tolist() == list(range(count))


def test_a_large_index_finds_what_exact_search_does_and_what_is_added_later(toured):
    real, rng = toured[0].library.descriptors.vectors(np.arange(200)), np.random.default_rng(0)
    vectors = np.repeat(real, 30, axis=0) + rng.normal(0, 0.01, (6000, real.shape[1]))
    index = Index()
    index.add(vectors)
    index.quicken()
    quick, exact = (index.search(real[::10], 10, exact)[1] for exact in (False, True))
    assert np.mean([np.isin(*rows).mean() for rows in zip(quick, exact, strict=True)]) >= 0.98
    index.add(-real[:1])
    assert index.search(-real[0], 1)[1].tolist() == [6000]
