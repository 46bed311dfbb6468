"""A square of a frame as a model takes it, and the way back from the model's pixels to the frame's."""

import math
from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np

from whotalks.base.arrays import Floats, Pixels
from whotalks.base.lens import Lens
from whotalks.base.signals import Box, Frame

# A face that the picture's side cuts this near its middle is made whole by its own mirror image.
HALVED_HEADS = 0.1
SEAM_SHARE = 0.015
# A head whose centre is this far outside the picture still shows.
SHOWING_HEADS = 0.3
# A picture whose red and blue differ by less is infrared. Raising it also treats faded colours so.
GREY_LEVELS = 1.5
# How much an infrared picture is smoothed, and its contrast raised at most.
# Raising them trades detail for grain.
GRAIN_PX = 0.7
MOST_GAIN = 3
SKIN_TINT = (1.1, 0.95, 0.85)


def halved(picture: Frame | Lens, head: Box) -> bool:
    x = head.centre[0]
    return min(x, picture.size[0] - x) < HALVED_HEADS * head.width


def shows(head: Box, size: tuple[int, int]) -> bool:
    """Whether enough of a head is in a picture of this size to be followed."""
    (x, y), margin = head.centre, SHOWING_HEADS * head.width
    return -margin <= x < size[0] + margin and -margin <= y < size[1] + margin


def clear_of_edges(head: Box, size: tuple[int, int]) -> bool:
    """Whether a head is too far inside the picture to have left it by a step aside or by bending down."""
    (x, y), margin = head.centre, 2 * head.width
    return margin < x < size[0] - margin and 0 < y < size[1] - margin


def _is_grey(pixels: Pixels) -> bool:
    red, green, blue, _ = cv2.mean(pixels)
    if abs(red - blue) > GREY_LEVELS or not green:
        return False
    return bool(np.subtract(pixels[..., 0], pixels[..., 2], dtype=np.int16).std() < 4 * GREY_LEVELS)


@dataclass(frozen=True, slots=True)
class Crop:
    square: Box
    side_px: int
    roll_rad: float = 0.0
    """How far clockwise its contents lean in the frame; the crop shows them upright."""
    mirrored: bool = False
    """Whether what lies beyond the picture's sides is a mirror image, or black. Only with no roll."""

    @property
    def scale(self) -> float:
        return self.side_px / self.square.width

    def rgb(self, frame: Frame) -> Pixels:
        scale, (x, y), middle = self.scale, self.square.centre, self.side_px / 2
        cos, sin = scale * math.cos(self.roll_rad), scale * math.sin(self.roll_rad)
        to_crop = np.array([[cos, sin, middle - cos * x - sin * y], [-sin, cos, middle + sin * x - cos * y]])
        pixels = frame.rgb(to_crop, (self.side_px, self.side_px))
        if _is_grey(few := pixels[::8, ::8]):
            pixels = self._as_by_day(pixels, few[..., 1][few[..., 1] > 0])
        if not self.mirrored:
            return pixels
        left = max(math.ceil(-self.square.x * self.scale), 0)
        right = min(math.floor((frame.size[0] - 1 - self.square.x) * self.scale), self.side_px)
        if right <= left:
            return pixels
        # A seam widens the face, which is too narrow to be found when less than half of it shows.
        columns, seam = np.arange(self.side_px), round(SEAM_SHARE * self.side_px)
        beyond = np.maximum(left - columns, columns - right + 1) - 2 * seam
        inward = np.where(columns < left, left + beyond.clip(0), right - 1 - beyond.clip(0))
        return pixels.take(
            np.where((left <= columns) & (columns < right), columns, inward), axis=1, mode="clip"
        )

    def _as_by_day(self, pixels: Pixels, levels: Pixels) -> Pixels:
        """An infrared picture is grey, flat and grainy, and the models know only the other kind."""
        # GaussianBlur would wake OpenCV's threads.
        grain_px = GRAIN_PX * max(self.scale, 1)
        weights = cv2.getGaussianKernel(2 * math.ceil(2 * grain_px) + 1, grain_px)
        smooth = cv2.sepFilter2D(pixels, -1, weights, weights)
        low, high = np.percentile(levels, [2, 98])
        gain = min(max(200 / (high - low + 1), 1), MOST_GAIN)
        grey = np.array([0, gain, 0, 120 - gain * (low + high) / 2])
        return cast(Pixels, cv2.transform(smooth, np.outer(SKIN_TINT, grey)))

    def in_frame(self, points: Floats) -> Floats:
        cos, sin = math.cos(self.roll_rad) / self.scale, math.sin(self.roll_rad) / self.scale
        return np.asarray(
            (points - self.side_px / 2) @ np.array([[cos, sin], [-sin, cos]]) + self.square.centre
        )
