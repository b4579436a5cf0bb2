"""The planar pose between two views, from matched points whose bearings are sharp and whose depths are rough."""

from dataclasses import dataclass

import numpy as np

from rana_ros.core.geometry import Array, transform

_SAMPLES = 48
_ROUNDS = (3.0, 1.5, 1.0, 0.8)
"""Gauss-Newton steps, each with the width of its robust kernel."""
_PRIORS = np.diag([1e-2, 1e-2, 1e-2, 1 / 0.03**2, 1 / 0.012**2]).astype(np.float32)
"""On x, y, yaw, half the ratio of the two views' depth scales, and the difference of their pitch."""


@dataclass(frozen=True)
class Matches:
    """M matches for each of P pairs. The first axis of `sights` and `depth_sigmas` is the side: view A, then view B.

    `sights` (2, P, M, 3) go from each lens to the point, in that robot's frame. `depth_sigmas` (2, P, M) are relative,
    `bearing_sigmas` (P, M) in radians. `rise` (P,) is the height of B's lens over A's.
    """

    sights: Array
    depth_sigmas: Array
    bearing_sigmas: Array
    weights: Array
    rise: Array


@dataclass(frozen=True)
class Alignment:
    """B's `poses` (P, 3) as seen from A, their formal `covariances` (P, 3, 3), and each match's share in them."""

    poses: Array
    covariances: Array
    inliers: Array
    nuisances: Array


def align(matches: Matches) -> Alignment:
    return refine(matches, _consensus(matches))


def _consensus(matches: Matches) -> Array:
    """Try poses from pairs of matches, then solve the Procrustes problem on those that agree with the best."""
    a, b = matches.sights[..., 0] + 1j * matches.sights[..., 1]
    slack = (
        0.02 + (np.abs(a) * (0.04 + matches.depth_sigmas[0])) ** 2 + (np.abs(b) * (0.04 + matches.depth_sigmas[1])) ** 2
    )
    climb = (matches.sights[0, ..., 2] - matches.sights[1, ..., 2] - matches.rise[:, None]) ** 2
    weights = matches.weights * np.exp(-climb / slack) + 1e-9

    def agreement(turn: Array, shift: Array) -> Array:
        miss = a[:, None] - turn[..., None] * b[:, None] - shift[..., None]
        return np.asarray(weights[:, None] / (1 + (miss.real**2 + miss.imag**2) / slack[:, None]) ** 2)

    ranks = (np.random.default_rng(0).random((2, _SAMPLES)) ** 1.5 * a.shape[1]).astype(int)
    first, second = np.argsort(-weights, axis=1)[:, ranks].transpose(1, 0, 2)
    pair = np.arange(len(a))[:, None]
    turn = _unit((a[pair, first] - a[pair, second]) * np.conj(b[pair, first] - b[pair, second]))
    support = agreement(turn, (a[pair, first] + a[pair, second] - turn * (b[pair, first] + b[pair, second])) / 2)
    support = support[pair, support.sum(2).argmax(1)[:, None]]
    for _ in range(2):
        share = support[:, 0] / np.sqrt(slack)
        share /= share.sum(1, keepdims=True)
        middle_a, middle_b = (share * a).sum(1, keepdims=True), (share * b).sum(1, keepdims=True)
        turn = _unit((share * (a - middle_a) * np.conj(b - middle_b)).sum(1, keepdims=True))
        shift = middle_a - turn * middle_b
        support = agreement(turn, shift)
    return np.column_stack([shift.real, shift.imag, np.angle(turn)])


def _unit(z: Array) -> Array:
    return np.asarray((z + 1e-9) / np.abs(z + 1e-9))


def refine(matches: Matches, poses: Array) -> Alignment:
    """Robust least squares, in which each point may slide along its two lines of sight."""
    a = matches.sights[0]
    pairs, count = matches.weights.shape
    across = np.sqrt(matches.bearing_sigmas**2 * (matches.sights**2).sum((0, 3)) + 0.004**2)[..., None]
    state = np.column_stack([poses, np.zeros((pairs, 2))]).astype(np.float32)
    # The noise of a match is across² (I + ppᵀ + qqᵀ), whose inverse is (I - uuᵀ - vvᵀ) / across².
    p = a * matches.depth_sigmas[0, ..., None] / across
    u = p / np.sqrt(1 + _dot(p, p))
    system = np.zeros((pairs, count, 3, 6), np.float32)
    system[..., 0, 0] = system[..., 1, 1] = -1
    system[..., 0, 4], system[..., 2, 4] = a[..., 2], -a[..., 0]
    for width in _ROUNDS:
        b = transform(state[:, None, :3] * np.array([0, 0, 1], np.float32), matches.sights[1])
        q = b * matches.depth_sigmas[1, ..., None] / across
        v = q - u * _dot(u, q)
        v /= np.sqrt(1 + _dot(q, v))
        system[..., 0, 2], system[..., 1, 2], system[..., 3] = b[..., 1], -b[..., 0], a + b
        shift = np.column_stack([state[:, :2], matches.rise])[:, None]
        miss = a - b - shift + state[:, None, 3:4] * system[..., 3] + state[:, None, 4:] * system[..., 4]
        system[..., 5] = miss
        squared = (_dot(miss, miss) - _dot(miss, u) ** 2 - _dot(miss, v) ** 2) / across**2
        inliers = matches.weights[..., None] / (1 + squared / (6 * width**2)) ** 2
        weighted = system * (np.sqrt(inliers) / across)[..., None]
        whole, along = weighted.reshape(pairs, -1, 6), (np.stack([u, v], 2) @ weighted).reshape(pairs, -1, 6)
        normal = whole.transpose(0, 2, 1) @ whole - along.transpose(0, 2, 1) @ along
        # Neighbouring patches err together, so the matches count for fewer than their number.
        covariances = np.linalg.inv(normal[:, :5, :5].astype(float) / 4 + _PRIORS)
        state -= (covariances @ (normal[:, :5, 5:] / 4 + _PRIORS[:, 3:] @ state[:, 3:, None]))[..., 0]
    return Alignment(state[:, :3], covariances[:, :3, :3], inliers[..., 0], state[:, 3:])


def _dot(a: Array, b: Array) -> Array:
    return np.asarray(np.einsum("...i,...i->...", a, b)[..., None])
