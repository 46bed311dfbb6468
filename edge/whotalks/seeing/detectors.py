"""BlazeFace: the faces in one square of a frame."""

import math
from dataclasses import dataclass

import numpy as np

from whotalks.base.arrays import Floats
from whotalks.base.signals import Box, Frame
from whotalks.models.folder import Models
from whotalks.seeing.crop import Crop

# Each model scores a head from 0 to 1. This much carries a track on.
# Raising it loses faint heads, and strays less.
LEAST_SCORE = 0.5
# How far the nose stands in front of the ears, as a share of the distance between them.
NOSE_REACH = 0.75
FULL_SIDE_PX, CLOSE_SIDE_PX, ANCHOR_PX = 192, 96, 4


@dataclass(frozen=True, slots=True)
class Detection:
    head: Box
    score: float
    points: Floats
    """In frame pixels: the eyes (the picture's left first), nose, mouth and ears."""
    crop_roll_rad: float = 0.0

    @property
    def roll_rad(self) -> float:
        across, down = self.points[1] - self.points[0]
        return math.atan2(down, across)

    @property
    def yaw_deg(self) -> float:
        """Positive when the nose points to the picture's right; from where it lies between the ears."""
        across = math.cos(self.crop_roll_rad), math.sin(self.crop_roll_rad)
        _, _, nose, _, left, right = (self.points @ across).tolist()
        return math.degrees(math.atan2(nose - (left + right) / 2, NOSE_REACH * (right - left)))


class Detector:
    """A single-shot detector that looks at one square of the frame at a time."""

    def __init__(self, models: Models, side_px: int = FULL_SIDE_PX) -> None:
        variant = [] if side_px == FULL_SIDE_PX else [(side_px, side_px)]
        self._network, self._side = models.network("faces", *variant), side_px
        centres = np.arange(ANCHOR_PX / 2, self._side, ANCHOR_PX, dtype=np.float32)
        self._anchors = np.stack(np.meshgrid(centres, centres), axis=-1).reshape(-1, 2)

    def detect(
        self,
        frame: Frame,
        square: Box | None = None,
        min_score: float = LEAST_SCORE,
        roll_rad: float = 0.0,
        mirrored: bool = False,
    ) -> list[Detection]:
        """Best first. Without a square it takes in the whole frame. See `Crop` for the last two."""
        width, height = frame.size
        square = square or Box.around(width / 2, height / 2, max(frame.size), max(frame.size))
        crop = Crop(square, self._side, roll_rad, mirrored)
        levels = np.multiply(crop.rgb(frame), 1 / 127.5, dtype=np.float32)
        levels -= 1
        logits, boxes = sorted(self._network.run(levels[None]), key=np.size)
        logits = logits.ravel()
        hits = np.flatnonzero(logits > math.log(min_score / (1 - min_score)))
        if not len(hits):
            return []
        pairs = boxes[0, hits].reshape(len(hits), -1, 2)
        sizes = pairs[:, 1] / crop.scale
        pairs = crop.in_frame(pairs + self._anchors[hits, None])
        pairs[:, 1] = sizes
        return _merged(pairs, 1 / (1 + np.exp(-logits[hits])), roll_rad)


def _merged(pairs: Floats, scores: Floats, roll_rad: float) -> list[Detection]:
    """Average the heads whose centres lie within the best one: steadier than keeping only that."""
    detections = []
    while len(scores):
        best = scores.argmax()
        same = (np.abs(pairs[:, 0] - pairs[best, 0]) <= np.abs(pairs[best, 1]) / 2).all(axis=1)
        mean = np.einsum("a,apx->px", scores[same], pairs[same]) / scores[same].sum()
        detections.append(
            Detection(Box.around(*mean[:2].ravel().tolist()), float(scores[best]), mean[2:], roll_rad)
        )
        pairs, scores = pairs[~same], scores[~same]
    return detections


def face_detector(models: Models) -> Detector:
    return Detector(models)


def close_face_detector(models: Models) -> Detector:
    """A quarter of the work, for a square that is only a few heads wide."""
    return Detector(models, CLOSE_SIDE_PX)
