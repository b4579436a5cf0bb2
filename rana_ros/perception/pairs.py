"""From two views' patches to their relative pose, and the clues by which that pose is judged."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from rana_ros.core import shapes
from rana_ros.core.geometry import Array, invert, length, transform
from rana_ros.core.shapes import CELLS, CODES, COLOUR, DEPTH_SIGMA, GRID, LOG_DEPTH, MATCHES, UNMATCHED, WINDOWS
from rana_ros.perception.alignment import Alignment, Matches, align
from rana_ros.perception.features import Features

Matcher = Callable[..., Sequence[Array]]


@dataclass(frozen=True)
class Solved:
    alignment: Alignment
    patch_clues: Array
    pair_clues: Array


def solve_pairs(firsts: Sequence[Features], seconds: Sequence[Features], match: Matcher) -> Solved:
    """Each pair is matched in both directions. Arrays hold the firsts, then the seconds; `other` swaps the two."""
    views, pairs = [*firsts, *seconds], len(firsts)
    own = np.arange(2 * pairs)[:, None]
    other = np.roll(own, pairs)
    patches, sights = np.stack([view.patches for view in views]), np.stack([view.sights for view in views])
    heights = np.array([view.camera.mount_height_m for view in views], np.float32)
    partners, best, windows = match(source=patches, target=patches[other[:, 0]])
    belief = windows.sum(2)
    windows = windows / (belief[..., None] + 1e-12)

    depth_sigmas, log_depths = patches[..., DEPTH_SIGMA], patches[..., LOG_DEPTH]
    kept = np.argpartition(-belief, MATCHES, axis=1)[:, :MATCHES]
    around, shares = (other[..., None], WINDOWS[partners[own, kept]]), windows[own, kept]
    rays = np.einsum("pmw,pmwi->pmi", shares, np.stack([view.grid.rays() for view in views])[around])
    log_depth = (shares * log_depths[around]).sum(2)
    variance = (shares * (depth_sigmas[around] ** 2 + 0.5 * (log_depths[around] - log_depth[..., None]) ** 2)).sum(2)
    patch_rad = np.array([(view.grid.fx * view.grid.fy) ** -0.5 for view in views], np.float32)
    matches = Matches(
        sights=_by_side(sights[own, kept], rays * np.exp(log_depth[..., None])),
        depth_sigmas=_by_side(depth_sigmas[own, kept], np.sqrt(variance)),
        bearing_sigmas=0.08 * (patch_rad[:pairs] + patch_rad[pairs:])[:, None],
        weights=np.hstack(np.split(belief[own, kept] ** 2, 2)),
        rise=heights[pairs:] - heights[:pairs],
    )
    alignment = align(matches)

    # Put each patch where the pose says it lies in the other view, and see what is there.
    points = transform(np.concatenate([invert(alignment.poses), alignment.poses])[:, None], sights)
    points[..., 2] += heights[:, None]
    projections = np.stack([view.grid.projection for view in views])[other[:, 0]]
    image = points @ projections[..., :3].transpose(0, 2, 1) + projections[:, None, :, 3]
    depth = np.maximum(image[..., 2], 0.05)
    cells = image[..., :2] / depth[..., None]
    inside = (np.abs(cells - (GRID - 1) / 2) < GRID / 2).all(2) & (depth > 0.05)
    found = patches[other, np.clip(np.rint(cells), 0, GRID - 1).astype(np.intp) @ [1, GRID]]
    behind = np.clip(np.log(depth) - found[..., LOG_DEPTH], -1, 1)
    within = [
        np.ones_like(behind),
        2 * behind,
        1 / (1 + (behind / (depth_sigmas + found[..., DEPTH_SIGMA])) ** 2),
        2 * np.einsum("pnc,pnc->pn", patches[..., CODES], found[..., CODES]) - 1,
        belief / (1 + ((CELLS[partners] - cells) ** 2).sum(2) / 2),
        np.abs(patches[..., COLOUR] - found[..., COLOUR]).mean(2),
        np.log(depth) / 2,
    ]
    anywhere = [3 * best - 2, belief, 3 * patches[..., UNMATCHED] - 2, log_depths / 2, 3 * depth_sigmas]
    patch_clues = np.stack([clue * inside for clue in within] + anywhere, 2, dtype=np.float32)

    variances = np.abs(np.einsum("pii->pi", alignment.covariances)) + 1e-8
    pair_clues = [
        np.log1p(length(alignment.poses)),
        np.cos(alignment.poses[:, 2]),
        np.log(variances[:, :2].sum(1)) / 4 + 1,
        np.log(variances[:, 2]) / 4 + 1.5,
        np.log1p(alignment.inliers.sum(1)) / 2,
        alignment.inliers.sum(1) / (matches.weights.sum(1) + 1e-6),
        *np.minimum(np.abs(alignment.nuisances.T) * 20, 4),
        np.abs(matches.rise),
        [2 * a.descriptor @ b.descriptor - 1 for a, b in zip(firsts, seconds, strict=True)],
    ]
    assert (len(pair_clues), patch_clues.shape[2]) == (shapes.PAIR_CLUES, shapes.PATCH_CLUES)
    return Solved(alignment, np.stack(np.split(patch_clues, 2), 1), np.stack(pair_clues, 1, dtype=np.float32))


def _by_side(at_source: Array, at_target: Array) -> Array:
    """Two arrays (2P, M, ...) by direction to one (2, P, 2M, ...) by view."""
    (a_source, b_source), (b_target, a_target) = np.split(at_source, 2), np.split(at_target, 2)
    return np.stack([np.hstack([a_source, a_target]), np.hstack([b_target, b_source])])
