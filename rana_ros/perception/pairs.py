"""From two views' patches and keypoints to their relative pose, and the clues by which that pose is judged."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from rana_ros.core.geometry import Array, invert, length, transform
from rana_ros.core.shapes import CELLS, CODES, COLOUR, DEPTH_SIGMA, GRID, LOG_DEPTH, MATCHES, UNMATCHED, WINDOWS
from rana_ros.perception import keypoints
from rana_ros.perception.alignment import Alignment, Matches, align
from rana_ros.perception.features import Features, blend

Matcher = Callable[..., Sequence[Array]]
PATCH_SIGMA, KEYPOINT_SIGMA = 0.22, 0.04
"""How well a match is placed, in patches."""
KEYPOINT_WEIGHT = 1.5


@dataclass(frozen=True)
class Solved:
    alignment: Alignment
    patch_clues: Array
    pair_clues: Array


def solve_pairs(firsts: Sequence[Features], seconds: Sequence[Features], match: Matcher) -> Solved:
    batch = _Batch(firsts, seconds, match)
    matches = batch.matches()
    alignment = align(matches)
    return Solved(alignment, batch.patch_clues(alignment), batch.pair_clues(matches, alignment))


class _Batch:
    """Each pair is matched in both directions. Arrays hold the firsts, then the seconds; `other` swaps the two."""

    def __init__(self, firsts: Sequence[Features], seconds: Sequence[Features], match: Matcher) -> None:
        self.views = views = [*firsts, *seconds]
        self.own = np.arange(len(views))[:, None]
        self.other = np.roll(self.own, len(firsts))
        self.patches = np.stack([view.patches for view in views])
        self.sights = np.stack([view.sights for view in views])
        self.keypoints = np.stack([view.keypoints for view in views])
        self.keypoint_sights, self.keypoint_sigmas = map(
            np.stack, zip(*(view.lifted_keypoints for view in views), strict=True)
        )
        self.heights = np.array([view.camera.mount_height_m for view in views], np.float32)
        self.partners, self.best, self.windows = match(source=self.patches, target=self.patches[self.other[:, 0]])
        self.belief = self.windows.sum(2)

    def matches(self) -> Matches:
        """The surest patches of each side with their partners, then the keypoints."""
        own, pairs = self.own, len(self.views) // 2
        kept = np.argpartition(-self.belief, MATCHES, axis=1)[:, :MATCHES]
        around, belief = (self.other[..., None], WINDOWS[self.partners[own, kept]]), self.belief[own, kept]
        rays = np.stack([view.grid.rays() for view in self.views])[around]
        shares = (self.windows[own, kept] + 1e-12) / (belief[..., None] + 9e-12)
        partner_sights, partner_sigmas = blend(shares, rays, self.patches[..., LOG_DEPTH : DEPTH_SIGMA + 1][around])
        *points, weights = keypoints.match(*np.split(self.keypoints, 2))
        at_points = own, np.vstack(points)

        def by_view(at_source: Array, at_target: Array, at_keypoint: Array) -> Array:
            (a_source, b_source), (b_target, a_target) = np.split(at_source, 2), np.split(at_target, 2)
            a_keypoint, b_keypoint = np.split(at_keypoint, 2)
            return np.stack([np.hstack([a_source, a_target, a_keypoint]), np.hstack([b_target, b_source, b_keypoint])])

        patch_rad = np.array([(view.grid.fx * view.grid.fy) ** -0.5 for view in self.views], np.float32)
        in_patches = np.repeat(np.array([PATCH_SIGMA, KEYPOINT_SIGMA], np.float32), [2 * MATCHES, keypoints.KEPT])
        return Matches(
            sights=by_view(self.sights[own, kept], partner_sights, self.keypoint_sights[at_points]),
            depth_sigmas=by_view(self.patches[own, kept, DEPTH_SIGMA], partner_sigmas, self.keypoint_sigmas[at_points]),
            bearing_sigmas=patch_rad.reshape(2, -1, 1).mean(0) * in_patches,
            weights=np.hstack([*np.split(belief**2, 2), KEYPOINT_WEIGHT * weights]),
            rise=self.heights[pairs:] - self.heights[:pairs],
        )

    def _project(self, sights: Array, poses: Array) -> tuple[Array, Array, Array]:
        """Where the pose puts each view's points in the other: cells, depths, and whether they are inside."""
        points = transform(np.concatenate([invert(poses), poses])[:, None], sights)
        points[..., 2] += self.heights[:, None]
        projections = np.stack([view.grid.projection for view in self.views])[self.other[:, 0]]
        image = points @ projections[..., :3].transpose(0, 2, 1) + projections[:, None, :, 3]
        depth = np.maximum(image[..., 2], 0.05)
        cells = image[..., :2] / depth[..., None]
        return cells, depth, (np.abs(cells - (GRID - 1) / 2) < GRID / 2).all(2) & (depth > 0.05)

    def patch_clues(self, alignment: Alignment) -> Array:
        """(P, 2, PATCHES, PATCH_CLUES): does the other view show this patch where the pose says that it should?"""
        patches, (cells, depth, inside) = self.patches, self._project(self.sights, alignment.poses)
        found = patches[self.other, np.clip(np.rint(cells), 0, GRID - 1).astype(np.intp).dot([1, GRID])]
        behind, sigmas = np.clip(np.log(depth) - found[..., LOG_DEPTH], -1, 1), patches[..., DEPTH_SIGMA]
        within = [
            np.ones_like(behind),
            2 * behind,
            1 / (1 + (behind / (sigmas + found[..., DEPTH_SIGMA])) ** 2),
            2 * np.einsum("pnc,pnc->pn", patches[..., CODES], found[..., CODES]) - 1,
            self.belief / (1 + ((CELLS[self.partners] - cells) ** 2).sum(2) / 2),
            np.sqrt(np.abs(patches[..., COLOUR] - found[..., COLOUR]).mean(2)),
            np.log(depth) / 2,
        ]
        anywhere = [
            3 * self.best - 2,
            self.belief,
            3 * patches[..., UNMATCHED] - 2,
            patches[..., LOG_DEPTH] / 2,
            3 * sigmas,
        ]
        return np.stack(np.split(np.stack([clue * inside for clue in within] + anywhere, 2, dtype=np.float32), 2), 1)

    def pair_clues(self, matches: Matches, alignment: Alignment) -> Array:
        """(P, PAIR_CLUES)."""
        variances = np.abs(np.einsum("pii->pi", alignment.covariances)) + 1e-8
        sections = [0, 2 * MATCHES]
        offered, agreeing = (np.add.reduceat(part, sections, axis=1).T for part in (matches.weights, alignment.inliers))
        detected = self.keypoints["code"].any(2)
        in_sight = (self._project(self.keypoint_sights, alignment.poses)[2] & detected).sum(1).reshape(2, -1)
        descriptors = np.split(np.stack([view.descriptor for view in self.views]), 2)
        clues = [
            np.log1p(length(alignment.poses)),
            np.cos(alignment.poses[:, 2]),
            np.log(variances[:, :2].sum(1)) / 4 + 1,
            np.log(variances[:, 2]) / 4 + 1.5,
            *np.log1p(agreeing) / 2,
            *agreeing / (offered + 0.1),
            *np.log1p(np.sort(in_sight, axis=0)) / 3,
            *np.minimum(np.abs(alignment.nuisances.T) * 20, 4),
            np.abs(matches.rise),
            2 * np.einsum("pi,pi->p", *descriptors) - 1,
        ]
        return np.stack(clues, 1, dtype=np.float32)
