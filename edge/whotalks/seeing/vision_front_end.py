"""One frame: predict the tracks, measure those that are due, search for newcomers, and update the tracks."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

from whotalks.base.arrays import Floats
from whotalks.base.signals import Frame
from whotalks.base.viewpoint import Viewpoint
from whotalks.models.folder import Models
from whotalks.seeing.change_map import CUT_SHARE
from whotalks.seeing.head_finder import HeadFinder
from whotalks.seeing.lip_flow import LipStep
from whotalks.seeing.measurement import SURE_FACE_SCORE, Measurement, distinct, same_head
from whotalks.seeing.mesh import Mesh
from whotalks.seeing.motion.body_motion import BodyMotion
from whotalks.seeing.orientation import Orientation
from whotalks.seeing.reflections import Reflections
from whotalks.seeing.search import Search
from whotalks.seeing.template import HELD_LIKENESS, SURE_LIKENESS
from whotalks.seeing.track import LOST_AFTER_S, Stage, Track, Tracked
from whotalks.seeing.tracker import Tracker

# How often the models run on a head that its template holds well, and up to twice as long when the budget is
# spent. Raising them saves CPU, and notices later that a head has turned or gone.
MESHED_EVERY_S = 4
FACELESS_EVERY_S = 1
PICTURE_EVERY_S = 30
TALKER_EVERY_S = 1
LIPS_EVERY_S = 2
# A head that the models miss is tried again after this share of that time. Raising it finds it later.
RETRY_SHARE = 0.3


@dataclass(frozen=True, slots=True)
class VisionRequest:
    """What the core wants from a frame."""

    viewpoint: Viewpoint
    turning: bool = False
    faces: frozenset[int] = frozenset()
    """The tracks whose mesh is wanted."""
    lips: frozenset[int] = frozenset()
    bodies: frozenset[int] = frozenset()
    voice_room_bearing_deg: float | None = None
    """A voice that belongs to nobody in the picture."""
    talker: int | None = None
    """The track whose eyes are wanted, to tell whom they talk to."""
    everything: bool = False
    least_worth: float = 0.0
    """What optional work must be worth just now, from 0 to 1. The meshes in `faces` are always made."""


@dataclass(frozen=True, slots=True)
class VisionResult:
    t_s: float
    tracks: tuple[Tracked, ...] = ()
    """Living people, and clear faces that are still new. Any other head must show that it is no picture."""
    meshes: Mapping[int, Mesh] = field(default_factory=dict)
    lips: Mapping[int, LipStep] = field(default_factory=dict)
    motions: Mapping[int, Floats] = field(default_factory=dict)
    doubted: frozenset[int] = frozenset()
    """Tracks whose face changed abruptly, or that crossed another or were lost: recognise them again."""
    originals: Mapping[int, int] = field(default_factory=dict)
    """For each track that has proved to be a reflection, and is left out, the track that it shows."""
    lively: bool = False
    """Whether something moves, so that the next frame should come soon."""
    rotation_deg: int = 0
    """How far to turn the picture clockwise, if faces show that the camera is on its side or upside down."""
    cost_ms: float = 0.0
    """The nominal cost of the models that ran, for the budget."""


class VisionFrontEnd:
    def __init__(self, models: Models) -> None:
        self._finder, self._tracker = HeadFinder(models), Tracker()
        self._search = Search(self._finder, (1, 1))
        self._orientation, self._reflections = Orientation(), Reflections()

    @cached_property
    def _motion(self) -> BodyMotion:
        return BodyMotion()

    def process(self, frame: Frame, request: VisionRequest) -> VisionResult:
        tracker, self._finder.cost_ms = self._tracker, 0
        if frame.size != self._search.size:
            self._start_scene(frame)
        tracker.predict(frame.t_s, request.viewpoint)
        found = [each for track in tracker.in_view() for each in self._measure(track, frame, request)]
        if self._is_cut(frame, request):
            self._start_scene(frame)
            found = []
        found += self._find_newcomers(frame, request, found)
        tracker.update(frame, distinct(found), request.turning)
        self._watch_for_life(frame, request.turning)
        return self._result(frame, request)

    def _start_scene(self, frame: Frame) -> None:
        """In another picture altogether, nobody is where they were."""
        self._search = Search(self._finder, frame.size)
        self._tracker.tracks = []

    def _measure(self, track: Track, frame: Frame, request: VisionRequest) -> list[Measurement]:
        """Follow a track by its template, and run the models on it if they are due."""
        t_s, wanted = frame.t_s, request.everything or track.id in request.faces
        # A hand or a blur passes in a moment, and the lips are needed again at once.
        read_now = wanted and (bool(track.mesh) or t_s - track.meshed_s < LOST_AFTER_S)
        if not self._tracker.is_hidden(track):
            track.follow(frame.gray())
        if not read_now and t_s - track.inspected_s < self._interval_s(track, t_s, request):
            return []
        track.inspected_s = t_s
        return (
            self._remesh(track, frame, wanted)
            if track.mesh or read_now
            else self._inspect(track, frame, wanted)
        )

    def _remesh(self, track: Track, frame: Frame, wanted: bool) -> list[Measurement]:
        """From a wrong box a mesh settles on a wrong fit, and stays. So in doubt the detector is first."""
        in_place = partial(self._finder.mesh, frame, track.head, track.roll_rad)
        if track.likeness > SURE_LIKENESS:
            return [meshed] if (meshed := in_place()) else self._inspect(track, frame, wanted)
        found = self._inspect(track, frame, wanted)
        seen = any(each.face and each.head.overlap(track.head) for each in found)
        meshed = None if seen or self._tracker.is_hidden(track) else in_place()
        return [meshed, *found] if meshed else found

    def _inspect(self, track: Track, frame: Frame, wanted: bool) -> list[Measurement]:
        meshing = wanted or bool(track.mesh) or frame.t_s - track.mesh_tried_s > FACELESS_EVERY_S
        found = self._finder.inspect(frame, track.head, track.roll_rad, meshing)
        if meshing:
            # With no face there was nothing to try it on, and the face that comes back may be another's.
            track.mesh_tried_s = frame.t_s if any(each.face for each in found) else -math.inf
        return found

    def _interval_s(self, track: Track, t_s: float, request: VisionRequest) -> float:
        """How long the models may leave a track alone."""
        if not track.liveness.alive and track.liveness.still and track.stage != Stage.TENTATIVE:
            held_s: float = PICTURE_EVERY_S
        else:
            held_s = MESHED_EVERY_S if track.mesh else FACELESS_EVERY_S * (track.stage != Stage.TENTATIVE)
        held_s = min(held_s, LIPS_EVERY_S) if track.id in request.lips else held_s
        held_s = min(held_s, TALKER_EVERY_S) if track.id == request.talker else held_s
        held_s = LOST_AFTER_S if track.id in request.faces else held_s * (1 + request.least_worth)
        trust = min((track.likeness - HELD_LIKENESS) / (SURE_LIKENESS - HELD_LIKENESS), 1)
        retry_s = 0 if track.missed_s is None else RETRY_SHARE * (t_s - track.missed_s)
        return max(held_s * max(trust, 0) ** 2, retry_s)

    def _is_cut(self, frame: Frame, request: VisionRequest) -> bool:
        viewpoint, voice_deg = request.viewpoint, request.voice_room_bearing_deg
        voice_x_px = None if voice_deg is None else viewpoint.pixel(voice_deg, viewpoint.tilt_deg)[0]
        people = [track for track in self._tracker.tracks if track.person and track.visible]
        heads = [track.head for track in people]
        unlike = any(0 < track.likeness < HELD_LIKENESS for track in people)
        changed = self._search.watch(
            frame, heads, voice_x_px, now=unlike, missing=self._tracker.someone_missing()
        )
        # A very near face changes as much of the picture by moving as a cut does.
        filled = any(head.width * head.height > CUT_SHARE * math.prod(frame.size) for head in heads)
        return changed and not (request.turning or filled)

    def _find_newcomers(
        self, frame: Frame, request: VisionRequest, found: list[Measurement]
    ) -> list[Measurement]:
        """A closer second look at each suspect keeps hands and patterns on a wall from becoming people."""
        if request.turning:
            self._search.turn()
        elif request.everything:
            self._search.search_whole()
        more: list[Measurement] = []
        for suspect in distinct(self._search.run(frame, request.least_worth)):
            known = any(each.clear and same_head(each.head, suspect.head) for each in found + more)
            if not known and self._tracker.is_new(suspect):
                roll_rad = self._roll_rad(frame, suspect)
                more += self._finder.inspect(frame, suspect.head, roll_rad, meshing=True)
        return more

    def _roll_rad(self, frame: Frame, suspect: Measurement) -> float:
        if not suspect.face:
            return 0
        sure = suspect.score > SURE_FACE_SCORE or self._orientation.is_upright(frame.t_s)
        return suspect.face.roll_rad if sure else self._finder.way_up_rad(frame, suspect.head)

    def _watch_for_life(self, frame: Frame, turning: bool) -> None:
        shown = self._tracker.in_view()
        heads = [track.head for track in shown]
        for track in shown:
            near = self._tracker.occluders.get(track)
            covered = near and (not track.mesh or track.head.overlap(near.head) > 0)
            if track.placed_s == frame.t_s and not covered:
                track.liveness.watch(frame.t_s, frame.gray(), track.head, heads, turning)

    def _result(self, frame: Frame, request: VisionRequest) -> VisionResult:
        t_s, people = frame.t_s, self._tracker.reported()
        meshed = [track for track in people if track.meshed_s == t_s]
        _read_gaze(frame, meshed, request.talker)
        steps = self._lip_steps(frame, people, request)
        self._reflections.update(people, steps)
        self._orientation.update(t_s, [track.roll_rad for track in people if track.mesh])
        # Bearings from a turned picture would be wrong.
        upright = [] if self._orientation.rotation_deg else people
        shown = [track for track in upright if track not in self._reflections.originals]
        tracks = tuple(track.tracked() for track in shown)
        return VisionResult(
            t_s=t_s,
            tracks=tracks,
            meshes={track.id: track.mesh for track in shown if track.mesh and track in meshed},
            lips={track.id: steps[track] for track in shown if track in steps},
            motions=self._body_motions(frame, tracks, request.bodies),
            doubted=frozenset(self._tracker.doubted),
            originals=self._reflections.original_ids,
            lively=self._search.busy or any(map(_is_lively, self._tracker.in_view())),
            rotation_deg=self._orientation.rotation_deg,
            cost_ms=self._finder.cost_ms,
        )

    def _lip_steps(
        self, frame: Frame, people: Sequence[Track], request: VisionRequest
    ) -> dict[Track, LipStep]:
        """A reflection is read along with its person, to notice if it is someone else after all."""
        originals = self._reflections.originals
        wanted = (
            each for each in people if request.everything or originals.get(each, each).id in request.lips
        )
        return {track: step for track in wanted if (step := track.read_lips(frame.gray()))}

    def _body_motions(
        self, frame: Frame, tracks: Sequence[Tracked], wanted: frozenset[int]
    ) -> dict[int, Floats]:
        bodies = {track.id: track.body for track in tracks if track.id in wanted and track.in_view}
        return self._motion.update(frame.t_s, frame.gray(), bodies) if bodies else {}


def _read_gaze(frame: Frame, meshed: Sequence[Track], talker: int | None) -> None:
    for track in meshed:
        if track.id == talker and track.mesh:
            track.gaze_deg = track.eyes.gaze_deg(frame.gray(), track.mesh)


def _is_lively(track: Track) -> bool:
    undecided = not (track.person or track.liveness.still)
    return undecided or (track.stage != Stage.LOST and track.kalman.moving)
