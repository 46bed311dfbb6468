"""Where a thumbnail of the picture changes, away from the people who are known."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from whotalks.base.arrays import Floats, Pixels
from whotalks.base.signals import Box
from whotalks.seeing.anatomy import trunk, with_hair
from whotalks.seeing.patch_kernel import likeness, sample
from whotalks.seeing.template import HELD_LIKENESS

CELLS_ACROSS = 64
# A cell has changed if it differs by GRAINS times the mean, within these limits. Raising them misses dim
# walkers, and searches less.
GRAINS = 4.5
CHANGE_LEVELS = (8, 20)
# How many cells must change. Raising it misses far people who move little, and searches less.
LEAST_CELLS = 4
# The share of the cells that a cut changes. Lowering it takes someone who leaves a bare wall for a cut.
CUT_SHARE = 0.25
# A cell that changed for more than USUAL_SHARE of the last HABIT_S is a curtain or a screen. Raising them
# searches there more.
HABIT_S = 5
USUAL_SHARE = 0.2
# How long a change counts as part of a moving body. Raising it finds slow bodies, in wider squares.
TRAIL_S = 0.3


class ChangeMap:
    def __init__(self, size: tuple[int, int]) -> None:
        self._size, self._cell_px = size, max(size) / CELLS_ACROSS
        self._cells = max(1, round(size[0] / self._cell_px)), max(1, round(size[1] / self._cell_px))
        self._thumbnail: Floats | None = None
        self.t_s = -math.inf
        self._habit = np.zeros(self._cells[::-1], np.float32)
        """The share of recent time in which each cell was changing."""
        self._novel_s = np.full(self._cells[::-1], -math.inf)
        self._changed = self._novel = self._habit > 0
        self.stirring = False
        """Whether something moves that is neither a known person nor usual there."""

    def update(self, t_s: float, gray: Pixels, heads: Sequence[Box]) -> bool:
        """True if this is another picture altogether."""
        thumbnail = sample(gray, self._size[0] / 2, self._size[1] / 2, self._cell_px, *self._cells)
        thumbnail -= cv2.mean(thumbnail)[0]
        previous = thumbnail if self._thumbnail is None else self._thumbnail
        share = min(abs(t_s - self.t_s), 1) / HABIT_S
        self._thumbnail, self.t_s = thumbnail, t_s
        difference = cv2.absdiff(thumbnail, previous)
        usual = cv2.mean(difference)[0]
        self._changed = difference > min(max(GRAINS * usual, CHANGE_LEVELS[0]), CHANGE_LEVELS[1])
        for head in heads:
            self._changed[self._under(with_hair(head))] = False
        self._habit += share * (self._changed - self._habit)
        self._novel = self._changed & (self._habit < USUAL_SHARE)
        for head in heads:
            self._novel[self._under(trunk(head))] = False
        self._novel_s[self._novel] = t_s
        self.stirring = np.count_nonzero(self._novel) >= LEAST_CELLS
        widespread = usual > CHANGE_LEVELS[0] and np.mean(difference > CHANGE_LEVELS[1]) > CUT_SHARE
        return bool(widespread) and likeness(thumbnail, previous) < HELD_LIKENESS

    def changed_in(self, square: Box) -> bool:
        return np.count_nonzero(self._changed[self._under(square)]) >= LEAST_CELLS

    def stirring_in(self, square: Box) -> bool:
        return self.stirring and np.count_nonzero(self._novel[self._under(square)]) >= LEAST_CELLS

    def moving_square(self) -> Box | None:
        """Round the top of the largest thing that stirs, if that is large enough to be a body."""
        trail = (self._novel_s > self.t_s - TRAIL_S).astype(np.uint8)
        if not self.stirring or np.count_nonzero(trail) < 2 * LEAST_CELLS:
            return None
        blobs, _ = cv2.findContours(
            cv2.dilate(trail, np.ones((3, 3), np.uint8)), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
        )
        left, top, width, height = (
            each * self._cell_px for each in cv2.boundingRect(max(blobs, key=cv2.contourArea))
        )
        side = min(max(width, height, max(self._size) / 4), min(self._size))
        square = Box(left + (width - side) / 2, top - side / 6, side, side)
        self._novel_s[self._under(square)] = -math.inf  # So that whatever else moves comes next.
        return square

    def _under(self, box: Box) -> tuple[slice, slice]:
        edges = (box.x, box.y, box.x + box.width, box.y + box.height)
        left, top, right, bottom = (max(0, round(edge / self._cell_px)) for edge in edges)
        return slice(top, bottom), slice(left, right)
