"""One followed head. It is kept in room angles, so that a turn of the camera loses nobody."""

import math
from dataclasses import dataclass, field
from enum import Enum, auto

from whotalks.base.arrays import Floats, Pixels
from whotalks.base.signals import Box, Frame
from whotalks.base.viewpoint import FACE_WIDTH_M, Viewpoint
from whotalks.seeing.anatomy import FACE_WIDTH_HEADS, bust, upper_body
from whotalks.seeing.appearance import Appearance
from whotalks.seeing.crop import clear_of_edges, halved, shows
from whotalks.seeing.eyes import Eyes
from whotalks.seeing.kalman import Kalman
from whotalks.seeing.lip_flow import LipFlow, LipStep
from whotalks.seeing.liveness import Liveness
from whotalks.seeing.measurement import Face, Measurement
from whotalks.seeing.template import HELD_LIKENESS

# How many clear measurements confirm a head with no mesh. Raising it finds backs later, and fewer things.
CONFIRMING_HITS = 3
# How far a template may be off, or drift between two measurements.
# Raising it has the models correct the box sooner, and shakes it.
TEMPLATE_SD_HEADS = 0.15
# A head that nothing has placed for this long is lost. Raising it bridges blurs, and stops coasting later.
LOST_AFTER_S = 0.4
# How long a template and faint measurements may carry a track.
# Raising it keeps backs of heads, and furniture.
UNCLEAR_S = 10
# How long someone in plain view, or behind someone, keeps walking. Raising it overshoots those who stop.
WALKING_S = 4
# How long a face is still reported once the models no longer find it.
# Raising it bridges hands, and goes stale.
FACE_KEPT_S = 1.5
# The change of appearance that suggests another person. Raising it misses swaps, and saves faceprints.
LEAST_CHANGE = 1.5
# The detector's yaw of a smaller head means nothing.
SMALLEST_TURN_PX = 32
MOST_DRIFT_DEG = 6


@dataclass(frozen=True, slots=True)
class Tracked:
    """A track as the rest of the core sees it."""

    id: int
    room_bearing_deg: float
    room_elevation_deg: float
    sd_deg: float
    distance_m: float
    head: Box
    """The square from forehead to chin."""
    in_view: bool
    face_visible: bool
    """Whether the face has a mesh."""
    facing_deg: float | None = None
    """How far the face is turned from the camera, in any direction; None when no face is seen."""
    mouth: tuple[float, float] | None = None
    """Right of and below the head's centre, in head widths; also in profile. None when no face is seen."""
    alive: bool = True
    """False for a face that has only just been found, and may yet prove to be a picture."""
    still: bool = False
    """Whether it has stopped showing signs of life. If that lasts, it is a picture and is not reported."""
    clothes: Floats | None = field(default=None, compare=False)
    """The usual colours from hair to chest, for `appearance.clothes_distance`."""
    yaw_deg: float | None = None
    """From the line to the camera, positive with the nose to the picture's right. None like `facing_deg`."""
    pitch_deg: float | None = None
    """From the line to the camera, positive when the nose points up. None without a mesh."""
    gaze_deg: float | None = None
    """Where the eyes point, measured like `yaw_deg`. Only a talker's are read."""
    missing: bool = False
    """Lost or hidden well inside the picture, and so probably still in it."""

    @property
    def body(self) -> Box:
        return upper_body(self.head)

    @property
    def face_width_deg(self) -> float:
        return math.degrees(2 * math.atan(FACE_WIDTH_M / 2 / self.distance_m))


class Stage(Enum):
    TENTATIVE = auto()
    """Found, but not yet often enough to be sure that it is a head."""
    TRACKED = auto()
    OCCLUDED = auto()
    """Behind someone, where it goes on at its last speed."""
    LOST = auto()
    """Not found where it should be, or walked out of the picture."""
    PANNED_AWAY = auto()
    """Out of the picture because the camera has turned."""


class Track:
    def __init__(self, number: int, frame: Frame, first: Measurement, viewpoint: Viewpoint) -> None:
        self.id, self.head, self.in_view = number, first.head, True
        self.stage = Stage.TRACKED if first.mesh else Stage.TENTATIVE
        self.kalman = Kalman(
            viewpoint.direction(*first.head.centre),
            viewpoint.lens.span_deg(first.head.width),
            first.source.log_size_sd,
        )
        self.appearance, self.liveness = Appearance(frame, first.head), Liveness(frame.t_s)
        self.likeness = 0.0
        """How well the template matched in this frame, if it was tried."""
        self.mesh = first.mesh
        """The latest, or None if the models have since failed to make one."""
        self.inspected_s = self.measured_s = self.clear_s = self.placed_s = frame.t_s
        """When the models last ran on it; found it; found it clearly; and when they or the template did."""
        self.missed_s: float | None = None
        """Since when the models have failed to find it."""
        self.mesh_tried_s = frame.t_s
        self.roll_rad, self.meshed_s, self._face_s = 0.0, -math.inf, -math.inf
        self._face: Face | None = None
        self._mouth, self._lips, self.eyes = 0j, LipFlow(), Eyes()
        self.gaze_deg: float | None = None
        self._t_s, self._viewpoint, self._distance_m = frame.t_s, viewpoint, 1.0
        self._hits = CONFIRMING_HITS if first.mesh else 1
        self._take_face(first)

    @property
    def person(self) -> bool:
        return self.liveness.alive and self.stage != Stage.TENTATIVE

    @property
    def visible(self) -> bool:
        return self.stage in (Stage.TRACKED, Stage.TENTATIVE)

    def predict(self, t_s: float, viewpoint: Viewpoint) -> None:
        walking = self.placed_s == self._t_s or self.stage == Stage.OCCLUDED
        self.kalman.predict(max(t_s - self._t_s, 0), WALKING_S if walking else LOST_AFTER_S)
        self._t_s, self._viewpoint, self.likeness = t_s, viewpoint, 0
        self._project()

    def follow(self, gray: Pixels) -> None:
        """Correct the prediction by the template."""
        head, self.likeness = self.appearance.template.follow(gray, self.head)
        if self.likeness > HELD_LIKENESS:
            self._place(head.centre, TEMPLATE_SD_HEADS * (1 - self.likeness))
            return
        # The chest changes little when the head turns.
        expected = bust(self.head)
        found, likeness = self.appearance.bust.search(gray, expected)
        if likeness > HELD_LIKENESS:
            x, y = self.head.centre
            self._place((x + found.x - expected.x, y + found.y - expected.y), TEMPLATE_SD_HEADS)

    def _place(self, centre: tuple[float, float], sd_heads: float) -> None:
        self.kalman.update(self._viewpoint.direction(*centre), sd_heads)
        self.placed_s = self._t_s
        self._project()

    def update(self, frame: Frame, found: Measurement, alone: bool) -> bool:
        """Correct it by a model. True if the face has changed abruptly."""
        source, viewpoint = found.source, self._viewpoint
        if self.stage == Stage.LOST or not self.head.overlap(found.head):
            self.kalman.jump(viewpoint.direction(*found.head.centre))
        self.kalman.variance += TEMPLATE_SD_HEADS**2
        self.kalman.update(viewpoint.direction(*found.head.centre), source.sd_heads * (2 - found.clear))
        self.kalman.update_size(
            viewpoint.lens.span_deg(found.head.width), source.log_size_sd * (2 - found.clear)
        )
        self._project()
        self.measured_s, self.placed_s, self.missed_s = self._t_s, self._t_s, None
        if found.clear:
            self.clear_s, self._hits = self._t_s, self._hits + (CONFIRMING_HITS if found.mesh else 1)
        meshed, self.mesh = bool(self.mesh or found.mesh), found.mesh
        self._take_face(found)
        change = self.appearance.renew(frame, self.head, self.likeness, alone and found.clear)
        return meshed and change > LEAST_CHANGE

    def read_lips(self, gray: Pixels) -> LipStep | None:
        """None for the first of a run of frames, and while the mouth's place is not known."""
        if not self._face or self.placed_s < self._t_s or self.inspected_s - self._face_s > FACE_KEPT_S:
            return None
        mouth_px = complex(*self.head.centre) + self._mouth * self.head.width
        yaw_rad = math.radians(self._face.yaw_deg)
        return self._lips.step(
            self._t_s, gray, mouth_px, self.head.width, roll_rad=self.roll_rad, yaw_rad=yaw_rad
        )

    def miss(self) -> None:
        """The models ran on it, and found nothing."""
        self.mesh = None
        self.missed_s = self._t_s if self.missed_s is None else self.missed_s

    def next_stage(self, occluded: bool, turning: bool) -> Stage:
        if self._hits < CONFIRMING_HITS:
            return Stage.TENTATIVE
        if not self.in_view:
            panned = self.stage == Stage.PANNED_AWAY or (turning and self.stage != Stage.LOST)
            return Stage.PANNED_AWAY if panned else Stage.LOST
        if occluded and self.placed_s < self._t_s and self.stage != Stage.LOST:
            return Stage.OCCLUDED
        if self.stage == Stage.LOST and self.clear_s < self._t_s:
            return Stage.LOST
        held = self._t_s - self.placed_s < LOST_AFTER_S and self.inspected_s - self.clear_s < UNCLEAR_S
        return Stage.TRACKED if held else Stage.LOST

    def _project(self) -> None:
        viewpoint = self._viewpoint
        side = self.kalman.width_deg / viewpoint.lens.span_deg(1)
        self.head = Box.around(*viewpoint.pixel(*self.kalman.direction), side, side)
        self.in_view = shows(self.head, viewpoint.lens.size)

    def _take_face(self, found: Measurement) -> None:
        if not (found.face and found.shows_face):
            return
        mouth = (complex(*found.face.mouth_px) - complex(*self.head.centre)) / self.head.width
        # The detector's mouth jitters, so it is averaged with the last.
        self._mouth = (
            mouth if found.mesh or self._t_s - self._face_s > FACE_KEPT_S else (mouth + self._mouth) / 2
        )
        self._face, self._face_s, self.roll_rad = found.face, self._t_s, found.face.roll_rad
        self.gaze_deg = None
        if found.mesh:
            self.meshed_s = self._t_s

    def tracked(self) -> Tracked:
        viewpoint, head, kalman = self._viewpoint, self.head, self.kalman
        if self.in_view:
            self._distance_m = viewpoint.distance_m(*head.centre, FACE_WIDTH_HEADS * head.width)
        drift_deg = min(self._t_s - self.placed_s, MOST_DRIFT_DEG)
        meshed = self.in_view and bool(self.mesh)
        face = self._face if self.in_view and self.inspected_s - self._face_s < FACE_KEPT_S else None
        # Half a face with its mirror image seems to look at the camera, and so may a tiny one.
        posed = (
            face if (meshed or head.width > SMALLEST_TURN_PX) and not halved(viewpoint.lens, head) else None
        )
        return Tracked(
            id=self.id,
            room_bearing_deg=kalman.direction[0],
            room_elevation_deg=kalman.direction[1],
            sd_deg=math.hypot(viewpoint.lens.sd_deg(viewpoint.from_axis(*kalman.direction)[0]), drift_deg),
            distance_m=self._distance_m,
            head=head,
            in_view=self.in_view,
            face_visible=meshed,
            facing_deg=_facing_deg(posed) if posed else None,
            mouth=(self._mouth.real, self._mouth.imag) if face else None,
            alive=self.liveness.alive,
            still=self.liveness.still,
            clothes=self.appearance.clothes,
            yaw_deg=posed.yaw_deg if posed else None,
            pitch_deg=posed.pitch_deg if posed else None,
            gaze_deg=self.gaze_deg if posed else None,
            missing=not self.visible and clear_of_edges(head, viewpoint.lens.size),
        )


def _facing_deg(face: Face) -> float:
    return math.degrees(
        math.acos(math.cos(math.radians(face.yaw_deg)) * math.cos(math.radians(face.pitch_deg or 0)))
    )
