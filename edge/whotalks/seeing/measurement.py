"""What one model says of one head, in the same terms whichever model it was."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from whotalks.base.signals import Box
from whotalks.seeing.detectors import Detection
from whotalks.seeing.mesh import Mesh

# The detector's box sits this far toward the nose of the mesh's, in full profile.
PROFILE_SHIFT_HEADS = 0.25
# Beyond this yaw the eyes fall on one another, and the detector's score is low even for a true face.
PROFILE_DEG = 55
# How much a turn or an open mouth changes a head's box. Raising it steadies the size, and lets it lag.
POSE_LOG_SIZE_SD = 0.08
# The score that starts a track, or finds a lost one. Raising it finds people later, and fewer things.
CLEAR_SCORE = 0.7
# The detector's score that a hand, hair or the back of a head seldom gets. Raising it finds a child beside an
# adult later, and fewer hands.
SURE_FACE_SCORE = 0.8
# Boxes that share more than this are of one head.
# Raising it tells nearer neighbours apart, and doubles heads.
SAME_HEAD_OVERLAP = 0.4


@dataclass(frozen=True, slots=True)
class Source:
    """How far a model is believed."""

    sd_heads: float

    @property
    def log_size_sd(self) -> float:
        return self.sd_heads + POSE_LOG_SIZE_SD


MESH, DETECTOR, SILHOUETTE = Source(sd_heads=0.01), Source(sd_heads=0.1), Source(sd_heads=0.2)


@dataclass(frozen=True, slots=True)
class Face:
    mouth_px: tuple[float, float]
    roll_rad: float
    yaw_deg: float
    pitch_deg: float | None = None


@dataclass(frozen=True, slots=True)
class Measurement:
    head: Box
    source: Source
    score: float
    face: Face | None = None
    mesh: Mesh | None = None
    detector_score: float = 0.0
    """Where the detector had a part in it. A mesh will settle on a hand, if it is led there."""

    @property
    def clear(self) -> bool:
        return self.score >= CLEAR_SCORE

    @property
    def shows_face(self) -> bool:
        """A profile scores low, but a face from the front that scores low is the back of a head."""
        in_profile = self.face and abs(self.face.yaw_deg) > PROFILE_DEG
        return bool(self.face and (self.mesh or self.detector_score > SURE_FACE_SCORE or in_profile))

    @staticmethod
    def of_mesh(mesh: Mesh) -> "Measurement":
        yaw_deg, pitch_deg = mesh.pose_deg
        face = Face(mesh.mouth_px, mesh.roll_rad, _true_yaw_deg(yaw_deg), pitch_deg)
        return Measurement(mesh.head, MESH, mesh.presence, face, mesh)

    @staticmethod
    def of_detection(found: Detection) -> "Measurement":
        box, yaw_deg, (x, y) = found.head, found.yaw_deg, found.points[3].tolist()
        shift_px = PROFILE_SHIFT_HEADS * box.width * math.sin(math.radians(yaw_deg))
        head = Box(box.x - shift_px, box.y, box.width, box.height)
        roll_rad = found.roll_rad if abs(yaw_deg) < PROFILE_DEG else found.crop_roll_rad
        return Measurement(
            head,
            DETECTOR,
            found.score,
            Face((x, y), roll_rad, _true_yaw_deg(yaw_deg)),
            detector_score=found.score,
        )


def _true_yaw_deg(yaw_deg: float) -> float:
    """Both models are true near the front, and read a full profile as 60 to 70 degrees."""
    return max(-100, min(yaw_deg * (1 + 0.3 * min(abs(yaw_deg) / 60, 1) ** 2), 100))


def same_head(one: Box, other: Box) -> bool:
    return one.overlap(other) > SAME_HEAD_OVERLAP and max(one.width, other.width) < 2 * min(
        one.width, other.width
    )


def distinct(found: Iterable[Measurement]) -> list[Measurement]:
    """Non-maximum suppression: the best measurement of each head."""
    kept: list[Measurement] = []
    for each in sorted(
        found, key=lambda each: (not each.mesh, not each.clear, each.source.sd_heads, -each.score)
    ):
        if not any(same_head(each.head, other.head) for other in kept):
            kept.append(each)
    return kept
