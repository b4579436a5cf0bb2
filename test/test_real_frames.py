"""Two real laps of an office corridor, from RTAB-Map's samples. `pytest -s` prints the figures."""

import json
from pathlib import Path

import numpy as np
import pytest

from rana_ros.retrieval.atlas import Atlas
from rana_ros.retrieval.library import LEAST_CONFIDENCE, Library
from rana_ros.store.store import Store

HFOV_DEG = 60
"""A guess: the frames come with no calibration."""


def number(path):
    return int(Path(path).stem)


@pytest.fixture(scope="module")
def revisits(shared):
    listed = json.loads((shared / "frames" / "corridor_laps_revisits.json").read_text())
    return {number(frame): np.array([number(one) for one in earlier]) for frame, earlier in listed.items()}


@pytest.fixture(scope="module")
def library(shared, rana, vision, tmp_path_factory):
    store = tmp_path_factory.mktemp("laps")
    assert rana("ingest", "--store", store, "--hfov", HFOV_DEG, shared / "frames" / "corridor_laps").returncode == 0
    opened = Library(Store(store), vision)
    opened.index_new()
    opened.link_new()
    return opened


def test_a_true_revisit_ranks_first(shared, rana, revisits, tmp_path):
    frames = [shared / "frames" / "corridor_laps" / f"{n}.jpg" for n in range(1, 85)]
    rana("ingest", "--store", tmp_path, *frames[:40])
    answers = map(json.loads, rana("query", "--store", tmp_path, "--json", *frames[40:]).stdout.splitlines())
    right = sum(number(answer["matches"][0]["source"]) in revisits[number(answer["query"])] for answer in answers)
    print(f"a true revisit first: {right} of 44")
    assert right >= 41


@pytest.mark.parametrize("direction", [1, -1])
def test_forward_motion_is_seen_as_forward_and_swapped_as_backward(library, direction):
    features = [library.features(row) for row in range(84)][::direction]
    found = library.vision.compare(features[:-1], features[1:])
    right = [direction * one.pose.x > 0 for one in found if one.confidence >= LEAST_CONFIDENCE]
    print(f"direction {direction}: {len(right)} of 83 accepted, {sum(right)} right")
    assert len(right) >= 60
    assert np.mean(right) >= 0.95


def test_the_second_lap_is_linked_to_the_first(library, revisits):
    links = Atlas(library).layout.links
    across = [(a + 1, b + 1) for a, b in np.sort([links.a, links.b], axis=0).T if a < 40 <= b]
    right = [np.abs(revisits[second] - first).min() <= 2 for first, second in across]
    print(f"{len({b for _, b in across})} frames linked by {len(across)} links, {sum(right)} near a true revisit")
    assert len({second for _, second in across}) >= 35
    assert np.mean(right) >= 0.95
