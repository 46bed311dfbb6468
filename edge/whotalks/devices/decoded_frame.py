"""A decoder's picture as a frame: with square pixels, and in standard dynamic range."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, cast

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, ColorTrc, VideoReformatter

from whotalks.base.arrays import Floats, Pixels
from whotalks.base.frames import BgrFrame, YuvFrame

PLANAR = re.compile("yuvj?42[02]p(?P<deep>10le)?")
# The gain and the offset from full range to video range.
LUMA_RANGE, CHROMA_RANGE = (219 / 255, 16), (224 / 255, 128 - 128 * 224 / 255)
HLG, PQ = ColorTrc.ARIB_STD_B67, ColorTrc.SMPTE2084
WHITE_NITS = 203
"""Where HDR puts a sheet of white paper (ITU-R BT.2408)."""
KNEE, GAMMA = 0.6, 2.4
# ITU-R BT.2407's matrix from the wide gamut, for blue, green and red.
TO_BT709 = np.array([[1.1187, -0.1006, -0.0182], [-0.0083, 1.1329, -0.1246], [-0.0728, -0.5876, 1.6605]])


@dataclass(frozen=True)
class DecodedFrame:
    """Costs nothing until it is looked at, and then no copy if it is in the usual format."""

    t_s: float
    size: tuple[int, int]
    source: av.VideoFrame

    def gray(self) -> Pixels:
        return self._pixels.gray()

    def planes(self) -> tuple[Pixels, Pixels, Pixels]:
        return self._pixels.planes()

    def rgb(self, to_crop: Floats, size: tuple[int, int]) -> Pixels:
        return self._pixels.rgb(to_crop, size)

    def bgr(self) -> Pixels:
        return self._pixels.bgr()

    @cached_property
    def _pixels(self) -> YuvFrame | BgrFrame:
        source = self.source
        hdr = source.color_trc in (HLG, PQ)
        planar = PLANAR.fullmatch(source.format.name)
        if (
            planar
            and not hdr
            and (source.width, source.height) == self.size
            and source.planes[0].line_size > 0
        ):
            return YuvFrame(self.t_s, *_planes(source, 10 if planar["deep"] else 8))
        bgr: Any = VideoReformatter().reformat(source, *self.size, "bgr24", threads=1).to_ndarray()
        if hdr:
            # swscale's own tone mapping takes seconds to set up. This one widens the colours after the
            # gamma and not before it, which is near enough for all but the most vivid ones.
            bgr = cv2.transform(cv2.LUT(bgr, _tone_curve(source.color_trc)), TO_BT709)
        return BgrFrame(self.t_s, bgr)


def _planes(source: av.VideoFrame, bits: int) -> Iterator[Pixels]:
    """As 4:2:0 of 8 bits in video range. That is several times quicker than a conversion to BGR."""
    kind = np.dtype("u1" if bits == 8 else "<u2")
    full_range = source.color_range == ColorRange.JPEG or source.format.name.startswith("yuvj")
    for index, plane in enumerate(cast(Any, source.planes)):
        pixels: Any = np.ndarray(
            (plane.height, plane.width), kind, plane, strides=(plane.line_size, kind.itemsize)
        )
        if index:
            pixels = pixels[:: 1 + (plane.height == source.height)]
        gain, offset = (CHROMA_RANGE if index else LUMA_RANGE) if full_range else (1, 0)
        if full_range or bits > 8:
            pixels = cv2.convertScaleAbs(pixels, alpha=gain / 2 ** (bits - 8), beta=offset)
        yield pixels


@cache
def _tone_curve(transfer: int) -> Pixels:
    """From each HDR code (ITU-R BT.2100) to a standard one. Highlights are rolled off above the knee."""
    code = np.linspace(0, 1, 256)
    if transfer == PQ:
        power = code ** (1 / 78.84375)
        nits = 10000 * (np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)) ** (1 / 0.1593018)
    else:
        scene = np.where(code <= 0.5, code**2 / 3, (np.exp((code - 0.5599107) / 0.1788328) + 0.2846689) / 12)
        nits = 1000 * scene**1.2
    light = nits / WHITE_NITS
    light = np.where(light < KNEE, light, KNEE + (1 - KNEE) * np.tanh((light - KNEE) / (1 - KNEE)))
    return cast(Pixels, np.round(255 * light ** (1 / GAMMA)).astype(np.uint8))
