"""Cropping, scaling and packing of pictures in planar 4:2:0, as encoders and video devices take them."""

from typing import cast

import cv2
import numpy as np

from whotalks.base.arrays import Pixels
from whotalks.base.scaling_kernel import bilinear
from whotalks.base.signals import Box

Planes = tuple[Pixels, Pixels, Pixels]


def packed(planes: Planes) -> Pixels:
    """I420 in one array. An odd last row or column is left out."""
    height, width = (side // 2 for side in planes[0].shape)
    whole = np.empty((3 * height, 2 * width), np.uint8)
    whole[: 2 * height] = planes[0][: 2 * height, : 2 * width]
    for half, plane in zip(whole[2 * height :].reshape(2, height, width), planes[1:], strict=True):
        half[:] = plane[:height, :width]
    return whole


def scaled(planes: Planes, crop: Box, size: tuple[int, int]) -> Planes:
    """A crop at `size`, which is even. It may start between pixels, so that a slow move does not step."""
    half = Box(crop.x / 2, crop.y / 2, crop.width / 2, crop.height / 2), (size[0] // 2, size[1] // 2)
    return _scaled(planes[0], crop, size), _scaled(planes[1], *half), _scaled(planes[2], *half)


def _scaled(plane: Pixels, crop: Box, size: tuple[int, int]) -> Pixels:
    x, y, width, height = crop.x, crop.y, crop.width, crop.height
    whole = x % 1 == y % 1 == width % 1 == height % 1 == 0
    if whole:
        plane, x, y = plane[int(y) : int(y + height), int(x) : int(x + width)], 0, 0
    while width >= 2 * size[0] and min(plane.shape) >= 4:  # Else fine detail would alias.
        even = plane[: plane.shape[0] // 2 * 2, : plane.shape[1] // 2 * 2]
        plane = cast(Pixels, cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
        x, y, width, height = x / 2, y / 2, width / 2, height / 2
    if whole:
        return plane if plane.shape == size[::-1] else cast(Pixels, cv2.resize(plane, size))
    return bilinear(plane, Box(x, y, width, height), size)
