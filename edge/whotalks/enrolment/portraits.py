"""Finding the faces in a picture to enrol from, and making them look as they will across a room."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np

from whotalks.base.arrays import Pixels
from whotalks.base.frames import BgrFrame, warp
from whotalks.base.signals import Box, Frame
from whotalks.models.folder import Models
from whotalks.seeing.detectors import LEAST_SCORE, Detection, face_detector
from whotalks.seeing.mesh import FaceMesh, Mesh

MIN_WIDTH_PX = 30
KEPT_HEAD_PX = 128
PORTRAIT_HEADS = 2.2
CLOSER_HEADS = 3.5
SAME_HEAD = 0.3
SEARCH_SIDE_PX = 384
MAX_SEARCH_PX = 4096
FINDS_DOWN_TO = 1 / 16
"""The smallest face that the detector is sure to find, as a share of the square that it looks at."""
BYSTANDER = 0.4
"""A face this much smaller than the largest is in the background."""
FAR_WIDTHS_PX = (28, 110)


@dataclass(frozen=True)
class Portrait:
    frame: BgrFrame
    mesh: Mesh
    head: Box
    """Where it was in the whole picture."""


class Portraits:
    def __init__(self, models: Models) -> None:
        self._detector = face_detector(models)
        self.mesh = FaceMesh(models)

    def foreground(self, frame: Frame) -> list[Portrait]:
        """The largest face and its rivals. Ever smaller squares are searched until none can be missed."""
        pixels = frame.bgr()
        found: list[Portrait] = []
        side = float(max(frame.size))
        while True:
            for glimpse in self._search(pixels, side):
                closer = self._look_closer(pixels, glimpse.head) if _is_new(glimpse.head, found) else None
                if closer and _is_new(closer.head, found) and (portrait := self._cut(pixels, closer)):
                    found.append(portrait)
            smallest = BYSTANDER * max((each.head.width for each in found), default=0)
            if side * FINDS_DOWN_TO <= max(
                smallest, MIN_WIDTH_PX, max(frame.size) / MAX_SEARCH_PX * MIN_WIDTH_PX
            ):
                return [each for each in found if each.head.width >= smallest]
            side /= 2

    def from_afar(self, portrait: Portrait, rng: np.random.Generator) -> Portrait:
        """Smaller, dimmer, blurred, grainy, compressed and a little off centre."""
        width_px = math.exp(rng.uniform(*np.log(FAR_WIDTHS_PX)))
        scale = min(width_px / portrait.mesh.width_px, 1.0)
        small = cv2.GaussianBlur(_scaled(portrait.frame.pixels, scale), (0, 0), rng.uniform(0.2, 0.8))
        lit = small * rng.uniform(0.45, 1.1) * rng.uniform(0.94, 1.06, 3) + rng.normal(0, 1.5, small.shape)
        _, jpeg = cv2.imencode(".jpg", lit.clip(0, 255).astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, 80])
        frame = BgrFrame(0.0, cast(Pixels, cv2.imdecode(jpeg, cv2.IMREAD_COLOR)))
        side = portrait.mesh.head.width * scale * rng.uniform(0.92, 1.08)
        x, y = (np.array(portrait.mesh.head.centre) * scale + rng.normal(0, 0.03 * side, 2)).tolist()
        roll_rad = portrait.mesh.roll_rad + rng.normal(0, 0.04)
        return Portrait(frame, self.mesh.read(frame, Box.around(x, y, side, side), roll_rad), portrait.head)

    def _search(self, pixels: Pixels, side: float) -> Iterator[Detection]:
        # Shrunk by averaging first: the detector's own sampling would turn a large photo into noise.
        scale = min(SEARCH_SIDE_PX / side, 1.0)
        frame, side = BgrFrame(0.0, _scaled(pixels, scale)), side * scale
        for y in _starts(frame.size[1], side):
            for x in _starts(frame.size[0], side):
                for seen in self._detector.detect(frame, Box(x, y, side, side)):
                    yield _uncropped(seen, scale, (0, 0))

    def _look_closer(self, pixels: Pixels, head: Box) -> Detection | None:
        """A face that was tiny in its square, or cut by its edge, is badly placed."""
        frame, scale, corner = _crop(pixels, head, CLOSER_HEADS)
        seen = (_uncropped(each, scale, corner) for each in self._detector.detect(frame))
        return next((each for each in seen if each.head.overlap(head) >= SAME_HEAD), None)

    def _cut(self, pixels: Pixels, detection: Detection) -> Portrait | None:
        """None unless Face Mesh agrees that it is a face."""
        frame, scale, _ = _crop(pixels, detection.head, PORTRAIT_HEADS)
        middle, width = frame.size[0] / 2, detection.head.width * scale
        rough = self.mesh.read(frame, Box.around(middle, middle, width, width), detection.roll_rad)
        mesh = self.mesh.read(frame, rough.head, rough.roll_rad)
        is_face = min(rough.presence, mesh.presence) >= LEAST_SCORE
        return Portrait(frame, mesh, detection.head) if is_face else None


def _is_new(head: Box, found: list[Portrait]) -> bool:
    return head.width >= 1 and all(head.overlap(other.head) < SAME_HEAD for other in found)


def _crop(pixels: Pixels, head: Box, heads: float) -> tuple[BgrFrame, float, tuple[int, int]]:
    """A square round the head, how much it was shrunk, and where its corner was."""
    side, scale = round(head.width * heads), min(KEPT_HEAD_PX / head.width, 1.0)
    left, top = (round(middle - side / 2) for middle in head.centre)
    square = warp(pixels, np.array([[1.0, 0, -left], [0, 1.0, -top]]), (side, side))
    return BgrFrame(0.0, _scaled(square, scale)), scale, (left, top)


def _uncropped(seen: Detection, scale: float, corner: tuple[int, int]) -> Detection:
    head, (left, top) = seen.head, corner
    box = Box(left + head.x / scale, top + head.y / scale, head.width / scale, head.height / scale)
    return Detection(box, seen.score, seen.points / scale + corner)


def _scaled(pixels: Pixels, scale: float) -> Pixels:
    size = [max(round(side * scale), 1) for side in pixels.shape[1::-1]]
    return cast(Pixels, cv2.resize(pixels, size, interpolation=cv2.INTER_AREA))


def _starts(length: int, side: float) -> list[float]:
    """Where squares begin so that they cover a length and overlap by a fifth."""
    if length <= side + 1:
        return [(length - side) / 2]
    return [
        float(start) for start in np.linspace(0, length - side, math.ceil((length - side) / (0.8 * side)) + 1)
    ]
