"""Heads found from any side by their outline: a person segmenter, and the round tops of its mask."""

import math

import cv2
import numpy as np

from whotalks.base.arrays import Pixels
from whotalks.base.signals import Box, Frame
from whotalks.models.folder import Models
from whotalks.seeing.crop import Crop
from whotalks.seeing.measurement import SILHOUETTE, Measurement
from whotalks.seeing.patch_kernel import sample

SIDE_PX = 128
LEVELS = np.linspace(0, 1, 256, dtype=np.float32)
# Raising it finds more heads in a crowd, and takes longer.
MOST_TOPS = 6
# Lowering it brightens dark pictures more, and their grain.
LEAST_GAMMA = 0.4
# A head that the top of the picture cuts off must fill this share of the square. Raising it loses such heads.
CROPPED_SHARE = 0.3
# The width of a head's box, in radii of the circle that fits in its outline.
HEAD_RADII = 1.6
# What the mask should hold round that circle, in cells of a third of its radius: the head (H), nothing above
# it (a) as there is above a back, nothing left (l) or right (r) as there is beside a shoulder, and a body
# (B), which may lean to either side.
CELLS_PER_RADIUS = 3
SHAPE = np.array(
    [
        list(row)
        for row in (
            "...aaaaaaaa...",
            "...aaaaaaaa...",
            ".lll......rrr.",
            ".lll......rrr.",
            ".lll.HHHH.rrr.",
            ".lll.HHHH.rrr.",
            ".....HHHH.....",
            ".....HHHH.....",
            *[".............."] * 4,
            *["BBBBBBBBBBBBBB"] * 6,
        )
    ]
)
HEAD, ABOVE, LEFT, RIGHT, BODY = (part == SHAPE for part in "HalrB")
BODY_CELLS = 7
# A body's mean in the mask, out of 255, that counts as whole.
# Raising it loses thin people, and finds fewer arms.
FILLED_LEVEL = 210
# How far below the outline a circle's centre may lie. Raising it finds tall hair, and more shoulders.
MOST_DEPTH_RADII = 1.25


class Silhouettes:
    def __init__(self, models: Models) -> None:
        self._network = models.network("bodies")

    def heads(self, frame: Frame, square: Box) -> list[Measurement]:
        """The square should be 3 to 8 heads wide. It is moved into the frame, since margins blind it."""
        width, height = frame.size
        side = min(square.width, width, height)
        left = min(max(square.centre[0] - side / 2, 0), width - side)
        top = min(max(square.y, 0), height - side)
        crop = Crop(Box(left, top, side, side), SIDE_PX).rgb(frame)
        # The model knows well-lit people, so the middle tones are brought to mid grey.
        level = (sum(cv2.mean(crop)) / 3 + 1) / 257
        lit = cv2.LUT(crop, LEVELS ** max(-1 / math.log2(level), LEAST_GAMMA))
        mask = (255 * self._network.run(lit[None])[0][0, :, :, 0]).astype(np.uint8)
        step = side / len(mask)
        return [
            Measurement(
                Box.around(left + x * step, top + (y + r / 3) * step, *[HEAD_RADII * r * step] * 2),
                SILHOUETTE,
                score,
            )
            for x, y, r, score in (_cropped_top(mask) if top < step else []) or _round_tops(mask, top < step)
        ]


def _cropped_top(mask: Pixels) -> list[tuple[float, float, float, float]]:
    """A head so near that the top of the picture cuts it off, as one circle of `_round_tops`."""
    columns = np.flatnonzero(mask[1] > 127)
    if len(columns) < CROPPED_SHARE * len(mask) or np.diff(columns).max() > 2:
        return []
    r = len(columns) / 2
    return [(columns[0] + r, 0, r, float(mask[: round(3 * r), columns].mean()) / FILLED_LEVEL)]


def _round_tops(mask: Pixels, at_the_top: bool) -> list[tuple[float, float, float, float]]:
    """Circles that fit just under the outline: x, y, radius, and how like a head on shoulders each is."""
    mask[0] = 0
    inside = (mask > 127).astype(np.uint8)
    if not inside.any():
        return []
    radii = cv2.distanceTransform(inside, cv2.DIST_L2, 5)
    rows = np.arange(len(mask), dtype=np.float32)[:, None]
    depths = rows - np.maximum.accumulate(rows * (1 - inside), axis=0)
    radii[depths > MOST_DEPTH_RADII * radii] = 0
    mask[:, 0] = mask[:, -1] = 0  # Beyond its edges, a sample repeats them.
    tops: list[tuple[float, float, float, float]] = []
    for _ in range(MOST_TOPS):
        _, r, _, (x, y) = cv2.minMaxLoc(radii)
        if r < CELLS_PER_RADIUS:  # Too small to have a shape.
            break
        cv2.circle(radii, (x, y), math.ceil(r) + 1, [0], cv2.FILLED)
        # Where the square cuts through a body, the cut is no head.
        if r / 3 < x < len(mask) - 1 - r / 3 and (at_the_top or y > r + 1):
            tops.append((x, y, r, _head_score(mask, x, y, r)))
    return tops


def _head_score(mask: Pixels, x: float, y: float, r: float) -> float:
    cells = sample(mask, x, y + r, r / CELLS_PER_RADIUS, SHAPE.shape[1], SHAPE.shape[0])
    head, above, left, right = (float(cells[part].mean()) / 255 for part in (HEAD, ABOVE, LEFT, RIGHT))
    columns = cells[BODY].reshape(-1, SHAPE.shape[1]).mean(axis=0)
    body = float(np.convolve(columns, np.ones(BODY_CELLS), "valid").max()) / BODY_CELLS
    return head * min(body / FILLED_LEVEL, 1) * (1 - max(left, right, 3 * above))
