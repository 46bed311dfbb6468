"""Hands out vision as jobs, and keeps the candidates that its results give."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

from whotalks.base.jobs import Jobs
from whotalks.base.signals import Frame, Pose
from whotalks.base.viewpoint import Viewpoint
from whotalks.config.behaviour import IgnoreZone
from whotalks.config.schema import Config
from whotalks.cues.observation import ZONE, Candidates
from whotalks.models.folder import Models
from whotalks.pipeline.identifier import Identifier
from whotalks.pipeline.scheduler import Scheduler
from whotalks.seeing.vision_front_end import VisionFrontEnd, VisionRequest, VisionResult

# With no frame, and with frames that a starved CPU does not get to.
BLIND_AFTER_S, STARVED_AFTER_S = 2, 10
TURNING_DEG_S = 3
AFTER_TURN_S = 0.2


class VisionJobs:
    def __init__(
        self, config: Config, models: Models, jobs: Jobs, scheduler: Scheduler, identifier: Identifier
    ) -> None:
        self._jobs, self._models, self._scheduler, self._identifier = jobs, models, scheduler, identifier
        self.camera = config.camera
        self.zones: Sequence[IgnoreZone] = config.ignore
        self.result = VisionResult(0.0)
        self.turned_s = -math.inf
        self.frames: list[Frame] = []
        self.results: list[VisionResult] = []
        """These two are for the cues, who take them."""
        self._frame_s, self._blindings = 0.0, 0
        self._viewpoint: Viewpoint | None = None
        self._ignored = self._to_identify = frozenset[int]()
        self._made: tuple[VisionResult, object, Candidates] = self.result, None, Candidates()

    def wants_frame(self, t_s: float) -> bool:
        """Any thread may ask, so this changes nothing."""
        return self._scheduler.every_frame or self._is_due(t_s)

    def _is_due(self, t_s: float) -> bool:
        lively = bool(self.result.lively or self._to_identify)
        return self._scheduler.frame_is_due(t_s, lively, turning=t_s - self.turned_s < AFTER_TURN_S)

    def see(self, frame: Frame, pose: Pose, *, voice_deg: float | None, talker: int | None) -> None:
        """`voice_deg` is the room bearing of a voice that belongs to nobody in the picture."""
        t_s, scheduler = frame.t_s, self._scheduler
        self._frame_s = t_s
        self.frames += [frame] * scheduler.every_frame
        if abs(pose.speed_deg_s) > TURNING_DEG_S:
            self.turned_s = t_s
        if not (self._jobs.idle("vision") and self._is_due(t_s)):
            return
        request = VisionRequest(
            Viewpoint(self.camera.optics(frame.size), pose.pan_deg, pose.tilt_deg),
            turning=t_s - self.turned_s < AFTER_TURN_S,
            faces=self._identifier.faces_wanted(t_s),
            lips=scheduler.lips,
            bodies=scheduler.bodies,
            voice_room_bearing_deg=voice_deg,
            talker=talker,
            everything=not scheduler.rationed,
            least_worth=scheduler.budget.least_worth,
        )
        scheduler.used_frame(t_s)
        done = partial(self._saw, frame, request.viewpoint, self._blindings)
        self._jobs.submit("vision", lambda: self._vision.process(frame, request), done)

    @cached_property
    def _vision(self) -> VisionFrontEnd:
        """Made in the first job, so that its models cost nothing where there is no camera."""
        return VisionFrontEnd(self._models)

    def _saw(self, frame: Frame, viewpoint: Viewpoint, blindings: int, result: VisionResult) -> None:
        if blindings == self._blindings:
            self._viewpoint = viewpoint
            self._scheduler.budget.spend(result.cost_ms)
            self._take(frame, result)

    def _take(self, frame: Frame | None, result: VisionResult) -> None:
        """Who is in an ignore zone stays a candidate, but is never identified."""
        self.result = result
        self.results.append(result)
        self._ignored = ignored = frozenset(
            track.id
            for zone in self.zones
            for track in result.tracks
            if zone.holds(track.room_bearing_deg, track.room_elevation_deg)
        )
        if ignored:
            tracks = tuple(track for track in result.tracks if track.id not in ignored)
            meshes = {track: mesh for track, mesh in result.meshes.items() if track not in ignored}
            result = replace(result, tracks=tracks, meshes=meshes)
        self._identifier.see(frame, result)
        self._to_identify = self._identifier.faces_wanted(result.t_s)

    def candidates(self, t_s: float, directed: bool) -> Candidates:
        """Only the direction can put a voice in an ignore zone. With the camera gone, nobody is in view."""
        if self._viewpoint and (
            t_s - self._frame_s > BLIND_AFTER_S or t_s - self.result.t_s > STARVED_AFTER_S
        ):
            self.blind(t_s)
        zoned = directed and bool(self.zones)
        result, state, candidates = self._made
        if result is not self.result or state != (zoned, self._identifier.version):
            tracks = self.result.tracks
            identities = {
                each.id: self._identifier.of_track(each.id) for each in tracks if each.id not in self._ignored
            }
            candidates = Candidates(tracks, identities, self._viewpoint, self._ignored.union([ZONE] * zoned))
            self._made = self.result, (zoned, self._identifier.version), candidates
        return candidates

    def blind(self, t_s: float) -> None:
        self._viewpoint, self.frames = None, []
        self._blindings += 1
        self._take(None, VisionResult(t_s))
