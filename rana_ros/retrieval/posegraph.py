"""Relative poses between views, and the poses that fit them best."""

from dataclasses import dataclass, fields, replace

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import spsolve

from rana_ros.core.geometry import Array, between, length, wrap


@dataclass(frozen=True)
class Edges:
    """Row `b` lies at `motion` (E, 3) from row `a`."""

    a: Array
    b: Array
    motion: Array
    sigma_m: Array
    sigma_rad: Array
    confidence: Array

    @classmethod
    def of(cls, table: Array) -> "Edges":
        """From rows of a, b, x, y, yaw, the two sigmas and the confidence."""
        table = table.reshape(-1, 8)
        return cls(table[:, 0].astype(int), table[:, 1].astype(int), table[:, 2:5], *table[:, 5:].T)

    def __len__(self) -> int:
        return len(self.a)

    def __getitem__(self, chosen: Array) -> "Edges":
        return Edges(*(getattr(self, field.name)[chosen] for field in fields(self)))

    def __add__(self, other: "Edges") -> "Edges":
        return Edges(*(np.concatenate([getattr(self, f.name), getattr(other, f.name)]) for f in fields(self)))

    def errors(self, poses: Array) -> Array:
        errors = between(poses[self.a], poses[self.b]) - self.motion
        errors[:, 2] = wrap(errors[:, 2])
        return np.asarray(errors)

    def agree(self, errors: Array, slack_m: Array | float = 0.0) -> Array:
        """Whether each error (..., E, 3) is one that its edge could have, were the poses off by `slack_m`."""
        near = length(errors) < 0.25 + 3 * self.sigma_m + slack_m
        return np.asarray(near & (np.abs(wrap(errors[..., 2])) < 0.08 + 3 * self.sigma_rad + 0.15 * slack_m))

    def graph(self, count: int) -> sparse.csr_matrix:
        """Weighted by length, with some for turning."""
        weights = length(self.motion) + 0.3 * np.abs(self.motion[:, 2]) + 0.01
        return sparse.csr_matrix((weights, (self.a, self.b)), (count, count))

    def components(self, count: int) -> Array:
        return np.asarray(connected_components(self.graph(count), directed=False)[1])


def optimise(poses: Array, edges: Edges, widths: tuple[float, ...], fixed: int = 0) -> Array:
    """Gauss-Newton with a Cauchy kernel that narrows. Certain edges are exempt.

    The first `fixed` poses stay, and so does the first of each component.
    """
    edges = edges[np.maximum(edges.a, edges.b) >= fixed]
    if not len(edges):
        return poses
    rows, ends = np.unique(np.concatenate([edges.a, edges.b]), return_inverse=True)
    solved = _solve(poses[rows], replace(edges, a=ends[: len(edges)], b=ends[len(edges) :]), widths, rows < fixed)
    poses = poses.copy()
    poses[rows[rows >= fixed]] = solved[rows >= fixed]
    return poses


def _solve(poses: Array, edges: Edges, widths: tuple[float, ...], fixed: Array) -> Array:
    count = len(poses)
    damping = np.full((count, 3), 1e-6)
    damping[np.unique(edges.components(count), return_index=True)[1]] = 1e6
    damping[fixed] = 1e9
    columns = np.repeat(np.hstack([3 * edges.a[:, None] + range(3), 3 * edges.b[:, None] + range(3)]), 3, axis=0)
    whiten = 1 / np.column_stack([edges.sigma_m, edges.sigma_m, edges.sigma_rad])
    for width in widths:
        errors = edges.errors(poses)
        (x, y, _), yaw = (errors + edges.motion).T, poses[edges.a, 2]
        cos, sin, zero, one = np.cos(yaw), np.sin(yaw), np.zeros(len(x)), np.ones(len(x))
        slopes = np.array(
            [[-cos, -sin, y, cos, sin, zero], [sin, -cos, -x, -sin, cos, zero], [zero, zero, -one, zero, zero, one]]
        ).transpose(2, 0, 1)
        trust = np.where(edges.confidence < 1, 1 / (1 + ((errors * whiten) ** 2).sum(1) / width**2), 1)
        scale = whiten * np.sqrt(trust * edges.confidence)[:, None]
        values = (slopes * scale[..., None]).ravel()
        jacobian = sparse.csr_matrix(
            (values, columns.ravel(), np.arange(0, len(values) + 1, 6)), (3 * len(x), 3 * count)
        )
        normal = (jacobian.T @ jacobian + sparse.diags(damping.ravel())).tocsc()
        poses -= spsolve(normal, jacobian.T @ (errors * scale).ravel(), permc_spec="MMD_AT_PLUS_A").reshape(-1, 3)
    poses[:, 2] = wrap(poses[:, 2])
    return poses
