"""Small, steady pictures of one upper body."""

import math
from dataclasses import replace
from functools import cache
from typing import cast

import cv2
import numpy as np

from whotalks.base.arrays import Floats, Pixels
from whotalks.base.signals import Box

STRAY = 0.1
"""How far the tracker's box may wander, in its own widths, before the patch goes after it."""
SWEPT_LEVELS = 5.0
"""The mean change of brightness that suggests the whole patch has moved."""


def cut(gray: Pixels, box: Box, size: tuple[int, int]) -> Pixels:
    """Past the frame's edge, the edge is repeated."""
    height, width = gray.shape
    left, top = round(box.x), round(box.y)
    right, bottom = left + max(round(box.width), 1), top + max(round(box.height), 1)
    inside = gray[max(top, 0) : max(bottom, 0), max(left, 0) : max(right, 0)]
    if not inside.size:
        return np.zeros(size[::-1], np.uint8)
    if inside.shape != (bottom - top, right - left):
        margins = (max(margin, 0) for margin in (-top, bottom - height, -left, right - width))
        above, below, before, after = margins
        inside = cast(Pixels, cv2.copyMakeBorder(inside, above, below, before, after, cv2.BORDER_REPLICATE))
    # Averaging is quick only by whole factors: this is a tenth of the cost of averaging in one step.
    doubled = cv2.resize(inside, (2 * size[0], 2 * size[1]))
    return cast(Pixels, cv2.resize(doubled, size, interpolation=cv2.INTER_AREA))


@cache
def _taper(size: tuple[int, int]) -> Floats:
    return cast(Floats, cv2.createHanningWindow(size, cv2.CV_32F))


class Patches:
    """Pairs of successive patches. Both of a pair are cut alike, so the tracker's jitter never shows."""

    def __init__(self, gray: Pixels, box: Box, size: tuple[int, int]) -> None:
        self._box, self._size = box, size
        self._last = cut(gray, box, size)

    def next_pair(self, gray: Pixels, box: Box) -> tuple[Pixels, Pixels]:
        before, after = self._last, cut(gray, self._box, self._size)
        if cv2.norm(before, after, cv2.NORM_L1) > SWEPT_LEVELS * before.size:
            after = self._followed(gray, before, after)
        self._last = after
        strayed = max(math.dist(box.centre, self._box.centre), abs(box.width - self._box.width) / 2)
        if strayed > STRAY * box.width:
            self._box, self._last = box, cut(gray, box, self._size)
        return before, after

    def _followed(self, gray: Pixels, before: Pixels, after: Pixels) -> Pixels:
        """Move with a turning camera or a walker, which is too fast for the flow to measure."""
        first, second = ((patch - patch.mean()).astype(np.float32) for patch in (before, after))
        (across, down), sharpness = cv2.phaseCorrelate(first, second, _taper(self._size))
        if sharpness < 0.2:
            return after
        box = self._box
        self._box = replace(
            box, x=box.x + across * box.width / self._size[0], y=box.y + down * box.height / self._size[1]
        )
        return cut(gray, self._box, self._size)
