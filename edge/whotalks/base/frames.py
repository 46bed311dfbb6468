"""Frames in the two layouts that cameras and decoders deliver."""

import math
from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np

from whotalks.base.arrays import Floats, Pixels

MAX_PIXELS, SIDES_PX = 64_000_000, range(16, 16384 + 1)
# OpenCV converts this many pixels without waking its threads, which belong to the host program.
SERIAL_PIXELS = 65536


def size_fault(width: int, height: int) -> str | None:
    if width in SIDES_PX and height in SIDES_PX and width * height <= MAX_PIXELS:
        return None
    found = f"is {width}x{height} pixels" if width else "is damaged or too large"
    return (
        f"its picture {found}; each side must be {SIDES_PX[0]} to {SIDES_PX[-1]} pixels, "
        f"and the whole at most {MAX_PIXELS // 10**6} megapixels"
    )


def converted(pixels: Pixels, code: int) -> Pixels:
    """`cv2.cvtColor` to three colours, on this thread alone."""
    height, width = pixels.shape[:2]
    result = np.empty((height, width, 3), np.uint8)
    rows = SERIAL_PIXELS // width
    for top in range(0, height, rows):
        cv2.cvtColor(pixels[top : top + rows], code, result[top : top + rows])
    return result


def warp(image: Pixels, to_crop: Floats, size: tuple[int, int], fill: int = 0) -> Pixels:
    """Cut a crop through a 2x3 similarity."""
    border = (fill,) * 3
    return cast(Pixels, cv2.warpAffine(image, to_crop, size, borderValue=border))


@dataclass(frozen=True)
class BgrFrame:
    t_s: float
    pixels: Pixels

    @property
    def size(self) -> tuple[int, int]:
        return self.pixels.shape[1], self.pixels.shape[0]

    def gray(self) -> Pixels:
        return self.pixels[..., 1]  # Green is most of the brightness, and needs no conversion.

    def planes(self) -> tuple[Pixels, Pixels, Pixels]:
        height, width = (side // 2 * 2 for side in self.pixels.shape[:2])
        packed = cast(Pixels, cv2.cvtColor(self.pixels[:height, :width], cv2.COLOR_BGR2YUV_I420))
        u, v = packed[height:].reshape(2, height // 2, width // 2)
        return packed[:height], u, v

    def rgb(self, to_crop: Floats, size: tuple[int, int]) -> Pixels:
        return cast(Pixels, cv2.cvtColor(warp(self.pixels, to_crop, size), cv2.COLOR_BGR2RGB))

    def bgr(self) -> Pixels:
        return self.pixels.copy()


@dataclass(frozen=True)
class YuvFrame:
    """Planar 4:2:0 in video range. The planes may be views into a decoder's buffer."""

    t_s: float
    y: Pixels
    u: Pixels
    v: Pixels

    @property
    def size(self) -> tuple[int, int]:
        return self.y.shape[1], self.y.shape[0]

    def gray(self) -> Pixels:
        return self.y

    def planes(self) -> tuple[Pixels, Pixels, Pixels]:
        return self.y, self.u, self.v

    def rgb(self, to_crop: Floats, size: tuple[int, int]) -> Pixels:
        width, height = (2 * math.ceil(side / 2) for side in size)
        halved = to_crop * (1, 1, 0.5)
        planes = [
            warp(self.y, to_crop, (width, height), 16),
            warp(self.u, halved, (width // 2, height // 2), 128),
            warp(self.v, halved, (width // 2, height // 2), 128),
        ]
        packed = np.concatenate([plane.ravel() for plane in planes]).reshape(-1, width)
        return cast(Pixels, cv2.cvtColor(packed, cv2.COLOR_YUV2RGB_I420)[: size[1], : size[0]])

    def bgr(self) -> Pixels:
        return cast(Pixels, cv2.cvtColor(self.rgb(np.eye(2, 3), self.size), cv2.COLOR_RGB2BGR))
