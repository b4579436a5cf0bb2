"""Encoding images, and comparing them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from rana_ros.core.bundle import Bundle, sha256
from rana_ros.core.camera import Camera
from rana_ros.core.geometry import Array, Pose2, compose, invert
from rana_ros.core.settings import ModelSettings
from rana_ros.perception.encoder import Encoder, encoder_graph
from rana_ros.perception.features import Features
from rana_ros.perception.keypoints import detect
from rana_ros.perception.lens import describe_lens
from rana_ros.perception.pairs import solve_pairs
from rana_ros.perception.runtime import Network

_REMEDY = "set models.head to a folder that `rana train binocular` wrote"
_PAIRS_AT_ONCE = 12
_BLANK = 0.28
"""Blank pictures all agree perfectly. Their match may suggest a place, but never makes a link, a fix or an arrival."""


@dataclass(frozen=True)
class Comparison:
    """The second base's `pose` as seen from the first, its expected error, and the probability that it is right."""

    pose: Pose2
    sigma_m: float
    sigma_rad: float
    confidence: float
    covisibility: float


def vision_checksum(settings: ModelSettings) -> str:
    """Features can be shared where this is equal. No network is loaded."""
    head, (encoder, graph) = Bundle(settings.head, _REMEDY), encoder_graph(settings)
    return sha256(f"{encoder.checksum(graph)}{head.checksum('lift.onnx')}{head.checksum('judge.onnx')}".encode())[:16]


class Vision:
    def __init__(self, settings: ModelSettings) -> None:
        head = Bundle(settings.head, _REMEDY)
        self._lift, self._match, self._judge = (
            Network(head, f"{n}.onnx", settings) for n in ("lift", "match", "judge")
        )
        self._encoder = Encoder(settings)
        self.provider = self._lift.provider
        self.checksum = vision_checksum(settings)

    def encode(self, image: Array, camera: Camera) -> Features:
        descriptor, tokens = self._encoder(image)
        patches, scan = self._lift(tokens=tokens[None], lens=describe_lens(camera)[None])
        return Features(camera, descriptor, patches[0], scan[0], detect(image))

    def compare(self, firsts: Sequence[Features], seconds: Sequence[Features]) -> list[Comparison]:
        comparisons = []
        for start in range(0, len(firsts), _PAIRS_AT_ONCE):
            batch = slice(start, start + _PAIRS_AT_ONCE)
            solved = solve_pairs(firsts[batch], seconds[batch], self._match)
            (verdicts,) = self._judge(patch_clues=solved.patch_clues, pair_clues=solved.pair_clues)
            sigmas, chances = np.exp(verdicts[:, 1:3]), expit(verdicts[:, ::3])
            chances[[a.blank or b.blank for a, b in zip(firsts[batch], seconds[batch], strict=True)], 0] *= _BLANK
            mounts = np.array([[one.camera.mount for one in side[batch]] for side in (firsts, seconds)])
            poses = compose(mounts[0], compose(solved.alignment.poses, invert(mounts[1])))
            for pose, sigma, chance in zip(poses, sigmas.tolist(), chances.tolist(), strict=True):
                comparisons.append(Comparison(Pose2.of(pose), *sigma, *chance))
        return comparisons
