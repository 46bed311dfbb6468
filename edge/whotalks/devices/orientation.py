"""Turns frames upright, without touching a pixel until one is asked for."""

from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np

from whotalks.base.arrays import Floats, Pixels
from whotalks.base.signals import Frame


@dataclass(frozen=True, slots=True)
class Orientation:
    """One of the eight ways to turn and flip a picture: swap its axes, then reverse either."""

    swap: bool = False
    reverse_x: bool = False
    reverse_y: bool = False

    @staticmethod
    def of(rotation_deg: int, mirror: bool = False) -> "Orientation":
        """A clockwise turn, and then a mirror from left to right."""
        quarters = rotation_deg // 90 % 4
        return Orientation(quarters % 2 == 1, (quarters in (1, 2)) != mirror, quarters in (2, 3))

    def apply(self, frame: Frame, delay_s: float = 0.0) -> Frame:
        """`delay_s` is taken off its time."""
        changes = self.swap or self.reverse_x or self.reverse_y or delay_s
        return _TurnedFrame(frame, self, delay_s) if changes else frame


@dataclass(frozen=True)
class _TurnedFrame:
    source: Frame
    turn: Orientation
    delay_s: float

    @property
    def t_s(self) -> float:
        return self.source.t_s - self.delay_s

    @property
    def size(self) -> tuple[int, int]:
        width, height = self.source.size
        return (height, width) if self.turn.swap else (width, height)

    def gray(self) -> Pixels:
        gray = self.source.gray().T if self.turn.swap else self.source.gray()
        return gray[:: -1 if self.turn.reverse_y else 1, :: -1 if self.turn.reverse_x else 1]

    def planes(self) -> tuple[Pixels, Pixels, Pixels]:
        y, u, v = map(self._turned, self.source.planes())
        return y, u, v

    def rgb(self, to_crop: Floats, size: tuple[int, int]) -> Pixels:
        width, height = self.size
        to_upright = np.eye(3)
        if self.turn.reverse_x:
            to_upright[0] = -1, 0, width - 1
        if self.turn.reverse_y:
            to_upright[1] = 0, -1, height - 1
        if self.turn.swap:
            to_upright = to_upright[:, [1, 0, 2]]
        return self.source.rgb(to_crop @ to_upright, size)

    def bgr(self) -> Pixels:
        return self._turned(self.source.bgr())

    def _turned(self, pixels: Pixels) -> Pixels:
        turned = cv2.transpose(pixels) if self.turn.swap else pixels
        if self.turn.reverse_x:
            turned = cv2.flip(turned, 1)
        return cast(Pixels, cv2.flip(turned, 0) if self.turn.reverse_y else turned)
