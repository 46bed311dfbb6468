"""Bilinear scaling of a crop that starts between pixels. OpenCV's warp takes several times as long."""

from typing import Any

import cython
import numpy as np
from cython.cimports.whotalks.base.views import Byte2, Int1, Int2, Picture

from whotalks.base.arrays import Pixels
from whotalks.base.signals import Box


def _neighbours(start: float, length: float, count: int, limit: int) -> tuple[Any, Any, Any]:
    """For each new pixel, the old one before it, the one after it, and the latter's weight out of 256."""
    places = np.clip(start + (np.arange(count) + 0.5) * length / count - 0.5, 0, limit - 1)
    before = np.clip(places.astype(np.intc), 0, limit - 1)
    return before, np.minimum(before + 1, limit - 1), np.round((places - before) * 256).astype(np.intc)


def bilinear(plane: Pixels, crop: Box, size: tuple[int, int]) -> Pixels:
    """Beyond the plane, its edge is repeated."""
    source: Picture = plane
    if not plane.size:
        raise ValueError("the picture is empty")
    lefts: Int1
    rights: Int1
    across: Int1
    tops: Int1
    bottoms: Int1
    down: Int1
    lefts, rights, across = _neighbours(crop.x, crop.width, size[0], source.shape[1])
    tops, bottoms, down = _neighbours(crop.y, crop.height, size[1], source.shape[0])
    result = np.empty(size[::-1], np.uint8)
    scaled: Byte2 = result
    width = scaled.shape[1]
    # The old rows are scaled across once each, and kept by whether they are even or odd.
    rows: Int2 = np.empty((2, width), np.intc)
    kept: Int1 = np.full(2, -1, np.intc)
    with cython.nogil:
        for y in range(scaled.shape[0]):
            for row in range(tops[y], bottoms[y] + 1):
                if kept[row % 2] != row:
                    kept[row % 2], line = row, cython.address(rows[row % 2, 0])
                    for x in range(width):
                        left: cython.int = source[row, lefts[x]]
                        line[x] = left * 256 + (source[row, rights[x]] - left) * across[x]
            upper, lower = cython.address(rows[tops[y] % 2, 0]), cython.address(rows[bottoms[y] % 2, 0])
            out, weight = cython.address(scaled[y, 0]), cython.cast(cython.float, down[y]) / 256
            for x in range(width):
                level: cython.float = upper[x] + (lower[x] - upper[x]) * weight
                out[x] = cython.cast(cython.int, level + 128) >> 8
    return result
