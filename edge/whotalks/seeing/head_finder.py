"""The three models that find heads, from the most exact to the least, and what they cost."""

import math
from dataclasses import replace

from whotalks.base.signals import Box, Frame
from whotalks.models.folder import Models
from whotalks.seeing.crop import halved, shows
from whotalks.seeing.detectors import LEAST_SCORE, Detector, close_face_detector, face_detector
from whotalks.seeing.measurement import CLEAR_SCORE, Measurement, same_head
from whotalks.seeing.mesh import FaceMesh
from whotalks.seeing.silhouettes import Silhouettes

# One run with its crop, on a desktop core: of the full detector, and of any of the others.
DETECTOR_MS, SMALL_MODEL_MS = 3, 1
# The detector finds a face that leans by up to this much, so a crop is only turned for more.
LEANING_RAD = math.radians(25)
# A face that is turned farther is not given to Face Mesh. Raising it costs CPU, and seldom gives a mesh.
MESHLESS_DEG = 88


class HeadFinder:
    def __init__(self, models: Models) -> None:
        self._mesh, self._silhouettes = FaceMesh(models), Silhouettes(models)
        self._detector, self._close_detector = face_detector(models), close_face_detector(models)
        self.cost_ms = 0.0
        """Of all that has run so far."""

    def mesh(self, frame: Frame, head: Box, roll_rad: float) -> Measurement | None:
        self.cost_ms += SMALL_MODEL_MS
        mesh = self._mesh.read(frame, head, roll_rad)
        return Measurement.of_mesh(mesh) if mesh.presence > LEAST_SCORE else None

    def faces(self, frame: Frame, square: Box, roll_rad: float = 0) -> list[Measurement]:
        """Those that are at least a twelfth of the square."""
        self.cost_ms += DETECTOR_MS
        on_the_edge = not 0 < square.centre[0] < frame.size[0]
        return _faces(self._detector, frame, square, roll_rad, mirrored=on_the_edge)

    def large_faces(
        self, frame: Frame, square: Box, roll_rad: float = 0, mirrored: bool = False
    ) -> list[Measurement]:
        self.cost_ms += SMALL_MODEL_MS
        return _faces(self._close_detector, frame, square, roll_rad, mirrored=mirrored)

    def outlines(self, frame: Frame, square: Box) -> list[Measurement]:
        self.cost_ms += SMALL_MODEL_MS
        return [each for each in self._silhouettes.heads(frame, square) if each.score > LEAST_SCORE]

    def faces_near(self, frame: Frame, head: Box, roll_rad: float) -> list[Measurement]:
        # Round a very near face, a wide square would be mostly beyond the picture.
        side = min(4 * head.width, max(2 * head.width, max(frame.size)))
        mirrored = halved(frame, head)
        roll_rad *= abs(math.remainder(roll_rad, math.tau)) > LEANING_RAD and not mirrored
        return self.large_faces(frame, Box.around(*head.centre, side, side), roll_rad, mirrored)

    def way_up_rad(self, frame: Frame, head: Box) -> float:
        """The roll at which a face is found best. The models can take an inverted face for upright."""
        tries = (each for quarter in range(4) for each in self.faces_near(frame, head, quarter * math.pi / 2))
        best = max(
            (each for each in tries if same_head(each.head, head)), key=lambda each: each.score, default=None
        )
        return best.face.roll_rad if best and best.face else 0

    def inspect(self, frame: Frame, head: Box, roll_rad: float, meshing: bool) -> list[Measurement]:
        """The heads at and round a place. Each model runs only if those before it leave doubt."""
        faces = self.faces_near(frame, head, roll_rad)
        near = (each for each in faces if each.head.overlap(head) > 0)
        found = min(near, key=lambda each: math.dist(each.head.centre, head.centre), default=None)
        if meshing and found and found.face and abs(found.face.yaw_deg) < MESHLESS_DEG:
            meshed = self.mesh(frame, found.head, found.face.roll_rad)
            if meshed and meshed.clear:
                return [replace(meshed, detector_score=found.score), *faces]
        if found and found.clear:
            return faces
        outlines = self._outlines_near(frame, head)
        return [*(_borne_out(each, outlines) for each in faces), *outlines]

    def _outlines_near(self, frame: Frame, head: Box) -> list[Measurement]:
        (x, y), side = head.centre, head.width
        top = y - 2 * side
        # At the foot of the picture, the square shrinks to keep the head near its top.
        side = min(7 * side, max(frame.size[1] - top, 3 * side))
        return self.outlines(frame, Box(x - side / 2, top, side, side))


def _faces(
    detector: Detector, frame: Frame, square: Box, roll_rad: float, mirrored: bool
) -> list[Measurement]:
    found = detector.detect(frame, square, roll_rad=roll_rad, mirrored=mirrored)
    return [each for each in map(Measurement.of_detection, found) if shows(each.head, frame.size)]


def _borne_out(found: Measurement, outlines: list[Measurement]) -> Measurement:
    """A faint face in the outline of a head is a clear head."""
    if found.clear or not any(same_head(each.head, found.head) for each in outlines):
        return found
    return replace(found, score=CLEAR_SCORE, face=found.face if found.shows_face else None)
