"""Solved pairs and the truth about them, for the head's `Judge` to learn from."""

import numpy as np
import torch

from rana_ros.core.geometry import Array, Pose2, between, compose, invert, length
from rana_ros.core.shapes import PAIR_CLUES, PATCH_CLUES, PATCHES
from rana_ros.networks.binocular import Lift, Match
from rana_ros.perception.features import Features
from rana_ros.perception.pairs import solve_pairs
from sim_bridge.training.labels import true_matches
from sim_bridge.training.lift import lift_inputs
from sim_bridge.training.views import GROUP, Studio, to_camera

EXAMPLE = np.dtype(
    [
        ("patch_clues", np.float16, (2, PATCHES, PATCH_CLUES)),
        ("pair_clues", np.float32, PAIR_CLUES),
        ("pose", np.float32, 3),
        ("truth", np.float32, 3),
        ("weight", np.float32),
    ]
)
"""`truth` is the solved pose's error in metres and in radians, and the co-visibility."""
_ARRIVAL_WEIGHT = 4


def _match(source: Array, target: Array) -> list[Array]:
    return [part.numpy() for part in Match()(torch.from_numpy(source), torch.from_numpy(target))]


def _features(lift: Lift, views: Array) -> list[Features]:
    with torch.no_grad():
        patches, scans = (part.numpy() for part in lift(*lift_inputs(views)))
    return list(
        map(Features, map(to_camera, views["told_camera"]), views["descriptor"], patches, scans, views["keypoints"])
    )


def _solve(views: Array, features: list[Features], pairs: Array, weight: float = 1.0) -> Array:
    examples = np.zeros(len(pairs), EXAMPLE)
    for some in np.array_split(np.arange(len(pairs)), 1 + len(pairs) // 16):
        a, b = pairs[some].T
        solved = solve_pairs([features[i] for i in a], [features[i] for i in b], _match)
        examples["patch_clues"][some], examples["pair_clues"][some] = solved.patch_clues, solved.pair_clues
        examples["pose"][some] = solved.alignment.poses
    a, b = pairs.T
    true = between(views["pose"][a], views["pose"][b])
    # Either view may be the one that is being located.
    error, reverse = between(true, examples["pose"]), between(invert(true), invert(examples["pose"]))
    shared = np.minimum(true_matches(views, a, b)[1].mean(1), true_matches(views, b, a)[1].mean(1))
    examples["truth"] = np.column_stack([(length(error) + length(reverse)) / 2, np.abs(error[:, 2]), shared])
    examples["weight"] = weight
    return examples


def group_examples(lift: Lift, views: Array) -> Array:
    """Some pairs of each group, and each view's look-alikes in other groups."""
    numbers = np.arange(len(views))
    same_group = numbers[:, None] // GROUP == numbers // GROUP
    similarity = views["descriptor"] @ views["descriptor"].T
    chosen = same_group & (np.random.default_rng(0).random(same_group.shape) < 0.4)
    chosen[numbers[:, None], np.argsort(np.where(same_group, 1, -similarity), axis=1)[:, [0, 2, 6, 15]]] = True
    return _solve(views, _features(lift, views), np.argwhere(np.triu(chosen | chosen.T, 1)))


def mission_examples(lift: Lift, studio: Studio, count: int) -> Array:
    """What a mission meets: photos against the likeliest of `count` stored views, all from one camera, and against what
    the robot would see on reaching the places that those suggest, right or wrong.
    """
    rng, cameras = studio.rng, studio.cameras()
    rig = int(rng.random() < 0.45)
    floor, exposure = studio.floors[rig], rng.choice([0.0, 0.0, 0.25])
    stored = [studio.view(rig, cameras[rig], floor.random_pose(rng), 0.2, exposure) for _ in range(count)]
    if rng.random() < 0.3:
        studio.relight()

    def shoot(poses: list[Pose2]) -> list[Array]:
        return [studio.view(rig, cameras[rig], pose, 0.2, exposure) for pose in poses]

    def near(pose: Array, sigma_m: float) -> list[Pose2]:
        tries = compose(pose, rng.normal(0, [sigma_m, sigma_m, 0.15], (12, 3)))
        return [Pose2.of(one) for one in tries[floor.is_free(tries)][:1]]

    # Photos that see little are the ones that mislead, so half are the most shut in of six.
    def openness(pose: Pose2) -> float:
        return float(studio.depth(cameras[rig].resized(4, 4), pose).mean())

    spots = [min((floor.random_pose(rng) for _ in range(1 + 5 * (i % 2))), key=openness) for i in range(count // 2)]
    views = np.concatenate(stored + shoot(spots))
    features = _features(lift, views)
    gists = np.stack([one.gist for one in features])
    gists -= gists.mean(0)
    gists /= np.linalg.norm(gists, axis=1, keepdims=True)
    likeliest = np.argsort(-gists[count:] @ gists[:count].T, axis=1)[:, :10]
    pairs = np.column_stack([likeliest.ravel(), np.repeat(np.arange(count, len(views)), likeliest.shape[1])])
    searches = _solve(views, features, pairs)

    suggested = compose(views["pose"][pairs[:, 0]], searches["pose"]).reshape(len(spots), -1, 3)
    visits = []
    for photo, (spot, places) in enumerate(zip(spots, suggested, strict=True), count):
        wrong = [pose for place in places[length(places - spot) > 1.2] for pose in near(place, 0.15)][:1]
        visits += [(photo, pose) for pose in wrong + near(np.array(spot), 0.25)]
    live = np.concatenate(shoot([pose for _, pose in visits]))
    pairs = np.column_stack([len(views) + np.arange(len(visits)), [photo for photo, _ in visits]])
    arrivals = _solve(np.concatenate([views, live]), features + _features(lift, live), pairs, _ARRIVAL_WEIGHT)
    return np.concatenate([searches, arrivals])
