"""How far a mouth has opened since the last frame, by optical flow. It costs a fiftieth of a mesh."""

import cmath
import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from whotalks.base.arrays import Floats, Pixels
from whotalks.seeing.flow_kernel import flow
from whotalks.seeing.patch_kernel import sample

SAMPLES_PER_HEAD, SIDE = 50, 40
HALF_WINDOW = 6, 3
# In samples right of and below the mouth: the lips, the mouth's corners, and the chin with the nose.
_POINTS = np.array([4j, -3j, 7, -7, 10j, -9j])
# The step is the sum of each point's movement along its own vector here.
_OPENING = np.array([3j, -3j, 2, -2, 2j, -2j]) / 2
INWARD = 5
"""In profile the windows move this many samples from the face's outline, which moves with every nod."""
# Frames that are nearer show too little. Between frames that are farther apart, lips turn back.
SHORTEST_STEP_S, LONGEST_STEP_S = 0.05, 0.42
RESCALED = 0.1
"""The patch keeps its scale until the head's has changed by this share: a new scale looks like motion."""


class LipStep(NamedTuple):
    since_s: float
    opened_heads: float
    """Negative when it closes."""


@lru_cache(maxsize=32)
def _posed(roll_rad: float, yaw_rad: float) -> tuple[Floats, Floats]:
    """The points and their vectors, as rows of x and y. A pose holds from one mesh to the next."""
    turn, width = cmath.rect(1, roll_rad), max(math.cos(yaw_rad), 0)
    points, opening = (width * each.real + 1j * each.imag for each in (_POINTS, _OPENING))
    points = (points - INWARD * math.sin(yaw_rad)) * turn + complex(SIDE, SIDE) / 2
    rows = np.array([points, opening * turn], np.complex64).view(np.float32).reshape(2, -1, 2)
    return rows[0], rows[1]


class LipFlow:
    def __init__(self) -> None:
        self._t_s, self._step_px = -math.inf, 0.0
        self._patch: Floats | None = None

    def step(
        self, t_s: float, gray: Pixels, mouth_px: complex, head_px: float, *, roll_rad: float, yaw_rad: float
    ) -> LipStep | None:
        since_s, step_px, step = self._t_s, head_px / SAMPLES_PER_HEAD, None
        if t_s - since_s < SHORTEST_STEP_S:
            return None
        if going_on := t_s - since_s < LONGEST_STEP_S:
            patch = sample(gray, mouth_px.real, mouth_px.imag, self._step_px, SIDE, SIDE)
            points, opening = _posed(roll_rad, yaw_rad)
            opened = np.vdot(opening, flow(self._patch, patch, points, *HALF_WINDOW))
            step = LipStep(since_s, float(opened) / SAMPLES_PER_HEAD)
        if not going_on or abs(step_px - self._step_px) > RESCALED * step_px:
            patch, self._step_px = sample(gray, mouth_px.real, mouth_px.imag, step_px, SIDE, SIDE), step_px
        self._t_s, self._patch = t_s, patch
        return step
