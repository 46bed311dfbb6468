"""Tells a living head from a picture of one: it moves against the room, or its eyes and lips move."""

import math
from collections.abc import Sequence
from typing import cast

import cv2
import numpy as np

from whotalks.base.arrays import Floats, Pixels
from whotalks.base.products import solve_positive
from whotalks.base.signals import Box
from whotalks.seeing.anatomy import trunk, with_hair
from whotalks.seeing.patch_kernel import detail, likeness, sample
from whotalks.seeing.template import HELD_LIKENESS, Template

SIDE, SAMPLES_PER_HEAD = 48, 30
FACE = np.s_[12:-10, 12:-12]
# The least shift of a head that is a sign of life.
# Raising them finds still listeners later, and fewer posters.
LEAST_SHIFT_PX = 0.2
LEAST_SHIFT_HEADS = 0.003
# The shift that grain as strong as the face's own detail would fake.
GRAIN_SHIFT_HEADS = 0.045
# How many times the grain a part of the face must change by.
# Raising it misses blinks, and forgives compression.
LEAST_CHANGE = 4
# The change that resampling and light cause, as a share of the face's contrast.
CONTRAST_ERROR = 0.04
# Near things shift more than far ones when the camera moves.
# Raising it needs larger moves from a person then.
PARALLAX = 0.2
# Pictures that differ more in brightness, or in age, are not compared.
LIGHT_JUMP_LEVELS = 6
REFERENCE_S = 10
# The first sign of life is trusted for so long, and each further one GROWTH times longer, up to LONGEST_S.
# Raising them keeps very still people, and photos that were put down.
FIRST_S = 8
GROWTH = 4
LONGEST_S = 120
# With no sign of life for so long, a new head is taken for a picture.
# Raising it keeps the frame rate up longer.
DECIDED_S = 1.5
# A known picture needs two signs, since someone who passes can disturb it once.
# Raising it admits more posters.
KNOWN_S = 4
# A still head is checked after this share of the time that it has been still.
# Raising it saves CPU, for delay.
CHECK_SHARE = 0.1
# The room is followed by so many corners, which are found in a thumbnail of this width.
ROOM_CORNERS = 10
THUMBNAIL_WIDTH = 96


class Liveness:
    def __init__(self, t_s: float) -> None:
        self._trusted_s = 0.0
        self._disturbed_s = self._checked_s = self._t_s = t_s
        self._watched_s = 0.0
        """For how long the head has been in plain view since its last sign of life."""
        self._reference: _Reference | None = None

    @property
    def untried(self) -> bool:
        """Whether it has not yet had its time to give a first sign of life."""
        return not self._trusted_s and self._watched_s < DECIDED_S / 2

    @property
    def alive(self) -> bool:
        return self._watched_s < self._trusted_s

    @property
    def still(self) -> bool:
        return self._watched_s > self._trusted_s / 2 + DECIDED_S

    def watch(self, t_s: float, gray: Pixels, head: Box, heads: Sequence[Box], turning: bool) -> None:
        """Call whenever the head is in plain view. `heads` are all those in the picture."""
        self._watched_s += min(t_s - self._t_s, 1) * (not (turning and self.alive))
        self._t_s, old = t_s, self._reference
        pause_s = min(CHECK_SHARE * self._watched_s, 1)
        if self._watched_s < self._trusted_s / GROWTH or t_s - self._checked_s < pause_s:
            return
        self._checked_s = t_s
        if old and old.is_comparable(t_s, gray):
            if old.shows_life(gray, head, turning):
                self._take_sign(t_s)
            elif not (turning or old.turning):
                return  # The older the reference, the slower the movement that shows against it.
        self._reference = (
            _Reference(t_s, gray, head, None if turning else heads)
            if self._watched_s or not self.alive
            else None
        )

    def _take_sign(self, t_s: float) -> None:
        if not self.alive and self._watched_s > KNOWN_S and t_s - self._disturbed_s > DECIDED_S:
            self._disturbed_s = t_s
            return
        self._trusted_s = min(GROWTH * self._trusted_s, LONGEST_S) if self.alive else FIRST_S
        self._watched_s = 0


class _Reference:
    """A head and patches of the room round it, at one moment."""

    def __init__(self, t_s: float, gray: Pixels, head: Box, heads: Sequence[Box] | None) -> None:
        """Without `heads`, the camera is turning, and only the eyes and lips can tell."""
        self.turning = heads is None
        self._t_s, self._head, self._brightness = t_s, head, _brightness(gray)
        (x, y), (height, width) = head.centre, gray.shape
        # Of a head at the picture's edge, the part that shows.
        margin = min(head.width, height, width) / 3
        self._centre = complex(min(max(x, margin), width - margin), min(max(y, margin), height - margin))
        self._patch = self._cut(gray, 0j)
        self._basis = np.array([self._patch, *np.gradient(self._patch)[::-1]])
        templates = [(box, Template(gray, box)) for box in (_corners(gray, heads) if heads else ())]
        # Where each matches its own picture, which takes the peak's small bias out of later shifts.
        self._room = [(box, template, template.search(gray, box)[0]) for box, template in templates]

    def is_comparable(self, t_s: float, gray: Pixels) -> bool:
        return t_s - self._t_s < REFERENCE_S and abs(_brightness(gray) - self._brightness) < LIGHT_JUMP_LEVELS

    def shows_life(self, gray: Pixels, head: Box, turning: bool) -> bool:
        turning |= self.turning
        shift_px, patch, residual = self._aligned(gray, complex(*head.centre) - complex(*self._head.centre))
        if likeness(patch[FACE].copy(), self._patch[FACE].copy()) < HELD_LIKENESS:
            return not turning
        change = np.sqrt(np.abs(cv2.blur(residual * residual, (4, 4))))
        grain, contrast = float(np.median(change[::2, ::2])), float(patch[FACE].std())
        within = float(change[FACE].max())
        change[FACE] = 0
        if within > max(LEAST_CHANGE * (grain + CONTRAST_ERROR * contrast), float(change.max())):
            return True
        least_px = max(
            LEAST_SHIFT_PX, head.width * max(LEAST_SHIFT_HEADS, GRAIN_SHIFT_HEADS * grain / contrast)
        )
        return (
            abs(shift_px) > least_px and not turning and self._beyond_the_room_px(gray, shift_px) > least_px
        )

    def _cut(self, gray: Pixels, shift_px: complex) -> Floats:
        at, step_px = self._centre + shift_px, self._head.width / SAMPLES_PER_HEAD
        patch = detail(gray, at.real, at.imag, step_px, SIDE)
        return cast(Floats, cv2.GaussianBlur(patch, (0, 0), 0.8 / min(step_px, 1)))

    def _aligned(self, gray: Pixels, shift_px: complex) -> tuple[complex, Floats, Floats]:
        """Lucas-Kanade from a first guess: the face's shift, the patch there, and what no shift explains."""
        basis = self._basis[:, *FACE].reshape(3, -1)
        solver = solve_positive(np.einsum("ap,bp->ab", basis, basis) + np.eye(3), np.eye(3))
        for _ in range(2):
            patch = self._cut(gray, shift_px)
            fit = solver @ np.einsum("ap,p->a", basis, patch[FACE].ravel())
            step = complex(fit[1], fit[2]) / max(fit[0], HELD_LIKENESS)
            shift_px -= step * self._head.width / SAMPLES_PER_HEAD
        return shift_px, patch, patch - np.einsum("a,ayx->yx", fit, self._basis)

    def _beyond_the_room_px(self, gray: Pixels, shift_px: complex) -> float:
        """How much of a shift the camera's own motion cannot explain. Before a bare wall, that is all."""
        matches = [(was, *template.search(gray, box)) for box, template, was in self._room]
        shifts = [complex(now.x - was.x, now.y - was.y) for was, now, like in matches if like > HELD_LIKENESS]
        # Some corners are on hands and screens, so the calmer ones speak for the camera.
        room_px = sorted(shifts, key=abs)[len(shifts) // 3] if len(shifts) > 2 else 0
        return abs(shift_px - room_px) - PARALLAX * abs(room_px)


def _corners(gray: Pixels, heads: Sequence[Box]) -> list[Box]:
    """Places in the room that can be followed in both directions, away from the people."""
    height, width = gray.shape
    step_px = width / THUMBNAIL_WIDTH
    thumbnail = sample(gray, width / 2, height / 2, step_px, THUMBNAIL_WIDTH, math.ceil(height / step_px))
    free = np.ones(thumbnail.shape, np.uint8)
    for box in (part(head) for head in heads for part in (with_hair, trunk)):
        cells = [round(each / step_px) for each in (box.x, box.y, box.width, box.height)]
        cv2.rectangle(free, cells, [0], cv2.FILLED)
    corners = cv2.goodFeaturesToTrack(thumbnail, ROOM_CORNERS, 0.02, THUMBNAIL_WIDTH / 12, mask=free)
    places = [] if corners is None else (corners.reshape(-1, 2) * step_px).tolist()
    return [Box.around(x, y, 3 * step_px, 3 * step_px) for x, y in places]


def _brightness(gray: Pixels) -> float:
    height, width = gray.shape
    return float(sample(gray, width / 2, height / 2, min(width, height) / 8, 8, 8).mean())
