"""Sizes that the networks, their exports and their training data share."""

import numpy as np

IMAGE_PX = 224
"""Every image is squeezed to this square. The head is told each patch's ray, so the squeeze costs no geometry."""
DETECTOR_PX = 384
GRID = 16
PATCHES = GRID * GRID
DESCRIPTOR = 384
TOKEN = 3 * DESCRIPTOR + 12
"""Three DINOv2 layers, and the colour of the patch's four quarters."""
TOKEN_LIMIT = 6.0
LENS = 8
CODE = 64
GIST = DESCRIPTOR + CODE
BEAMS = 2 * GRID
SCAN_RANGE_M = 6.0
MATCHES = 80
"""Correspondences kept in each direction of a pair."""
PATCH_CLUES = 12
PAIR_CLUES = 14
KEYPOINTS = 192

# Columns of a view's `patches`.
CODES = slice(0, CODE)
UNMATCHED = CODE
"""The score that a partner must beat."""
LOG_DEPTH = CODE + 1
DEPTH_SIGMA = CODE + 2
COLOUR = slice(CODE + 3, CODE + 6)
PATCH = CODE + 6

_ROWS, _COLUMNS = np.indices((GRID, GRID)).reshape(2, -1)
CELLS = np.column_stack([_COLUMNS, _ROWS])
"""(PATCHES, 2): each patch's column and row."""
_AROUND = CELLS[:, None] + np.indices((3, 3)).reshape(2, -1).T - 1
WINDOWS = np.clip(_AROUND, 0, GRID - 1) @ [1, GRID]
"""(PATCHES, 9): each patch and its neighbours, of which those beyond the edge are masked by IN_WINDOW."""
IN_WINDOW = ((_AROUND >= 0) & (_AROUND < GRID)).all(2)
