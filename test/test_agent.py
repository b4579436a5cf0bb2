"""The agent as a policy: who decides what, and what is computed only once."""

import copy
import json
from collections import Counter

import numpy as np
import pytest
from conftest import HOUSE
from hypothesis import given
from hypothesis import strategies as st
from test_navigation import open_episode

from rana_ros.core.errors import RanaError
from rana_ros.core.geometry import Pose2, length
from rana_ros.core.settings import ModelSettings, make_settings
from rana_ros.core.values import Action, Outcome
from rana_ros.navigation.agent import Brain
from rana_ros.navigation.policy import Course
from rana_ros.perception.encoder import Encoder
from rana_ros.retrieval.retriever import Retriever
from sim_bridge.simulators.robots import ROBOTS


def altered(brain, change):
    """The shipped agent, with its logits changed."""

    def core(**inputs):
        logits, *rest = brain.core(**inputs)
        return (logits + np.array(change, np.float32), *rest)

    other = copy.copy(brain)
    other.core = core
    return other


@pytest.fixture
def drive(simulator, mission):
    def run(brain, max_steps=200, **more):
        episode, motions = open_episode(simulator, 0), []
        settings = make_settings({**ROBOTS["paper"].settings(), "mission.max_steps": max_steps, **more})
        photo = simulator.photo(episode.goal)
        outcome, navigator = mission(simulator, episode.start, photo, lambda n: motions.append(n.last), settings, brain)
        return outcome, navigator, motions, simulator.distance_to(episode.goal)

    return run


def test_the_network_chooses_every_motion(drive, brain):
    outcome, _, motions, _ = drive(altered(brain, [-100, 0, 0, 100]))
    assert (outcome, set(motions)) == (Outcome.BLOCKED, {Action.RIGHT})


def test_an_agent_cannot_swing_to_and_fro_for_ever(drive, brain):
    def core(**inputs):
        logits, *rest = brain.core(**inputs)
        return (logits + 100 * (np.arange(4) == {3: 3, 4: 2}.get(int(inputs["previous"]), -1)), *rest)

    swinging = copy.copy(brain)
    swinging.core = core
    assert Action.FORWARD in drive(swinging, max_steps=60)[2]


def test_an_agent_that_always_wants_to_stop_is_overruled_until_it_has_arrived(drive, brain):
    outcome, navigator, motions, left_m = drive(altered(brain, [100, 0, 0, 0]))
    assert (outcome, navigator.journal.overruled) == (Outcome.ARRIVED, len(motions))
    assert left_m < 1


def test_an_agent_that_never_proposes_to_stop_never_arrives(drive, brain):
    assert drive(altered(brain, [-100, 0, 0, 0]), max_steps=90)[0] is not Outcome.ARRIVED


def test_an_agent_that_only_goes_forward_is_kept_off_the_walls(drive, brain, simulator):
    _, navigator, _, _ = drive(altered(brain, [0, 100, 0, 0]), max_steps=60)
    assert navigator.journal.refused
    assert simulator.collisions <= 2


def test_values_that_are_not_numbers_end_the_mission(drive, brain):
    with pytest.raises(RanaError, match="not numbers"):
        drive(altered(brain, [0, np.nan, 0, 0]))


def test_each_frame_is_encoded_once_and_each_view_fetched_once(drive, vision, monkeypatch):
    encoded, fetched, encode, picture = [], Counter(), Encoder.__call__, Retriever.picture
    monkeypatch.setattr(Encoder, "__call__", lambda self, image: encoded.append(image) or encode(self, image))
    monkeypatch.setattr(Retriever, "picture", lambda self, view: fetched.update([view]) or picture(self, view))
    _, _, motions, _ = drive(Brain(ModelSettings(), vision))
    assert len({id(image) for image in encoded}) == len(encoded) <= len(motions) + 2
    assert set(fetched.values()) == {1}


def test_the_cache_keeps_to_its_bound_and_changes_no_decision(drive, brain, vision):
    small = Brain(ModelSettings(cache_mb=1), vision)
    assert drive(small)[2] == drive(brain)[2]
    assert 2**19 < small.cache.currsize <= 2**20 < brain.cache.currsize


def test_a_bundle_that_is_no_agent_is_named(vision):
    with pytest.raises(RanaError, match="holds binocular head, which has no monocular"):
        Brain(ModelSettings(agent=ModelSettings().head), vision)


@pytest.mark.slow
def test_the_bench_finds_cached_rana_t_equal_to_the_papers(rana):
    options = "--scene", HOUSE, "--views", 60, "--missions", 1, "--set", "mission.max_steps=5"
    result = rana("bench", "step", *options, "--json")
    agent, rana_t, int8 = map(json.loads, result.stdout.splitlines())
    assert (agent["name"], rana_t["name"], agent["baseline_ms"]) == ("step.agent", "step.rana_t", rana_t["baseline_ms"])
    assert 0 < rana_t["largest_logit_difference"] < 1e-4 < int8["largest_logit_difference"] < 0.2
    assert "no benchmark 'steps'" in rana("bench", "steps").stderr


@given(st.integers(0, 1000), st.integers(2, 12))
def test_waypoints_lie_along_the_course_and_end_at_its_end(seed, size):
    points = np.cumsum(np.random.default_rng(seed).uniform([0.05, -0.1], 0.1, (40, 2)), axis=0)
    waypoints, views = Course(points, views={"near": points[0], "far": points[-1]}, confidence=0.7).waypoints(size)
    assert (np.diff(waypoints[:, 1]) > -0.1).all()
    assert waypoints[-1] == pytest.approx([np.arctan2(*points[-1, ::-1]), float(length(points[-1])), 0.7])
    assert (views[0], views[-1]) == ("near", "far")
    assert Course(points).seen_from(Pose2(*points[-1], 1)).points[-1] == pytest.approx([0, 0], abs=1e-9)
