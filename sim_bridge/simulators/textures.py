"""Seeded textures for walls, floors, pictures and windows. Wall and floor textures tile."""

import colorsys

import cv2
import numpy as np

from rana_ros.core.geometry import Array

SIDE = 256
_Y, _X = np.indices((SIDE, SIDE), dtype=np.float32) / SIDE
Rng = np.random.Generator
Count = int | np.integer


def colour(rng: Rng, saturation: float = 0.7, darkest: float = 0.15) -> Array:
    return np.array(colorsys.hsv_to_rgb(rng.random(), rng.random() * saturation, rng.uniform(darkest, 0.95)))


def timber(rng: Rng) -> Array:
    return np.array(colorsys.hsv_to_rgb(rng.uniform(0.04, 0.11), rng.uniform(0.25, 0.7), rng.uniform(0.3, 0.85)))


def _noise(rng: Rng, across: Count, down: Count) -> Array:
    coarse = np.pad(rng.standard_normal((down, across), np.float32), 2, mode="wrap")
    return np.asarray(cv2.remap(coarse, _X * int(across) + 1.5, _Y * int(down) + 1.5, cv2.INTER_CUBIC))[..., None]


def _bytes(image: Array) -> Array:
    return np.asarray(np.clip(image * 255, 0, 255), np.uint8)


def plaster(rng: Rng, base: Array) -> Array:
    return _bytes(base * (1 + 0.004 * _noise(rng, 8, 8) + 0.006 * _noise(rng, 64, 64)))


def _blocks(rng: Rng, base: Array, across: Count, down: Count, stagger: float, joint: Array, grain: Array) -> Array:
    """Planks, tiles and bricks."""
    row = (_Y * down).astype(int)
    along = _X * across + row * stagger
    shades = rng.normal(1, rng.uniform(0.01, 0.1), (down, across, 1))[row, along.astype(int) % across]
    seam = (along % 1 < 1.5 * across / SIDE) | (_Y * down % 1 < 1.5 * down / SIDE)
    return _bytes(np.where(seam[..., None], joint, base * (shades + grain)))


def planks(rng: Rng) -> Array:
    base = timber(rng)
    return _blocks(rng, base, rng.integers(1, 3), rng.integers(6, 16), 0.37, base * 0.7, 0.05 * _noise(rng, 6, 128))


def tiles(rng: Rng) -> Array:
    count, grain = rng.integers(2, 9), rng.uniform(0, 0.05) * _noise(rng, 16, 16)
    return _blocks(rng, colour(rng, 0.35, 0.45), count, count, 0, np.full(3, rng.uniform(0.3, 0.9)), grain)


def bricks(rng: Rng) -> Array:
    base = timber(rng) * [1, 0.8, 0.8] if rng.random() < 0.6 else colour(rng, 0.15, 0.5)
    return _blocks(rng, base, 6, 18, 0.5, np.full(3, 0.7), 0.06 * _noise(rng, 64, 64))


def carpet(rng: Rng) -> Array:
    grain = rng.uniform(0, 0.08) * _noise(rng, 128, 128) + rng.uniform(0, 0.03) * _noise(rng, 12, 12)
    return _bytes(colour(rng, 0.5, 0.25) * (1 + grain))


def wallpaper(rng: Rng) -> Array:
    repeats = rng.choice([2, 4, 8, 16])
    if rng.random() < 0.35:
        motif = np.sin(2 * np.pi * repeats * _X)[..., None]
    else:
        cells = rng.integers(3, 8)
        motif = np.tile(_noise(rng, cells, cells)[::repeats, ::repeats], (repeats, repeats, 1))
    base = colour(rng, 0.4, 0.6)
    ink = np.clip(4 * (motif - rng.uniform(0, 0.7)), 0, 1) * rng.uniform(0.15, 0.7)
    return _bytes(base + ink * (colour(rng) - base))


def picture(rng: Rng) -> Array:
    """An abstract painting, a poster or a rug, in a frame."""
    blend = 1 / (1 + np.exp(-2 * _noise(rng, rng.integers(1, 6), rng.integers(2, 6))))
    image = _bytes(blend * colour(rng) + (1 - blend) * colour(rng, 0.3, 0.6) + 0.03 * _noise(rng, 32, 32))
    for _ in range(rng.integers(2, 16)):
        ink, (x, y), size = (255 * colour(rng, 1.0, 0.05)).tolist(), rng.integers(SIDE, size=2), rng.integers(8, 70)
        shape = rng.integers(4)
        if shape == 0:
            cv2.circle(image, (int(x), int(y)), int(size), ink, -1)
        elif shape == 1:
            letters = "".join(map(chr, rng.integers(65, 91, 6)))
            cv2.putText(image, letters, (int(x) // 2, int(y)), cv2.FONT_HERSHEY_SIMPLEX, size / 40, ink, 2)
        else:
            cv2.fillPoly(image, [rng.normal((x, y), size, (shape + 1, 2)).astype(np.int32)], ink)
    cv2.rectangle(image, (0, 0), (SIDE, SIDE), (255 * colour(rng, 0.3, 0.02)).tolist(), int(rng.integers(4, 40)))
    return image


def window(rng: Rng) -> Array:
    """Sky over trees, behind bars and sometimes a blind."""
    land = _Y[..., None] + 0.12 * _noise(rng, 7, 3) > rng.uniform(0.3, 0.9)
    trees = (colour(rng, 0.3, 0.3) * [0.7, 1, 0.6]) * (1 + 0.25 * _noise(rng, 24, 24))
    image = np.where(land, trees, 1.1 - rng.random() * np.array([0.45, 0.25, 0.1]))
    blind = _Y[..., None] < rng.choice([0, 0, rng.random()])
    image = _bytes(np.where(blind, colour(rng, 0.2, 0.6) * (1 + 0.12 * np.sin(150 * _Y[..., None])), image))
    frame = (255 * colour(rng, 0.15, 0.2)).tolist()
    for x in np.linspace(0, SIDE, rng.integers(2, 5)).astype(int).tolist():
        for y in np.linspace(0, SIDE, 3).astype(int).tolist():
            cv2.rectangle(image, (0, 0), (x, y), frame, 10)
    return image


def wall(rng: Rng, paint: Array) -> Array:
    """Mostly plain, as real walls are: the building's own paint, or another."""
    choice = rng.random()
    if choice < 0.6:
        return plaster(rng, paint if choice < 0.3 else colour(rng, 0.4, 0.55))
    return (wallpaper, wallpaper, wallpaper, bricks, tiles, planks)[rng.integers(6)](rng)


def flooring(rng: Rng) -> Array:
    return (planks, planks, tiles, carpet)[rng.integers(4)](rng)
