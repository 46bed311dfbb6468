"""From messages to a calm target. No I/O and no clock: time is the messages' own."""

import math
from dataclasses import replace

from whotalks.base.messages import People, Speaker, Target
from whotalks.config.schema import Config
from whotalks.steering.mount import Mount
from whotalks.steering.poses import Poses
from whotalks.steering.requests import Override
from whotalks.steering.shot_chooser import Pinned, ShotChooser
from whotalks.steering.shots import clamp

ZOOM_BAND = 1.25
NEW_SHOT_BAND_DEG = 1.5
STEP_DEG, STEP_ZOOM, STEP_S = 0.3, 1.04, 0.15
"""The smallest and most frequent steps of a smooth move."""
ARRIVE_S = 0.3


class Director:
    def __init__(self, config: Config) -> None:
        self._settings = config.steering
        self.mount, self.poses, self.pinned = Mount(config.steering), Poses(config.steering), Pinned()
        self.profile_name = config.steering.profile or ("meeting" if config.ptz else "robot")
        self.chooser = ShotChooser(self.profile_name, self.mount, self.poses, self.pinned)
        self.target: Target | None = None
        self.manual: Override | None = None
        self._manual_until_s = math.inf
        self._framed: tuple[object, ...] = ()
        self._content_s = 0.0
        """When the target last showed the shot well enough."""

    def take(self, message: Speaker | People, late_s: float = 0.0) -> None:
        """A message that comes late moves the head that much later."""
        if message.t >= self._manual_until_s:
            self.override(None, message.t)
        # Bearings that rest on a guess of the pose would chase themselves: move, then look.
        if self.poses.guessed(message.t):
            return
        shot = self.chooser.take(message)
        if shot and not self.manual:
            wanted = self.mount.frame(shot, self.target.pan_deg if self.target else 0.0)
            framed = shot.why, bool(shot.aim), frozenset(subject.track for subject in shot.subjects)
            steadied = self._smoothed if shot.aim else self._calmed
            self._aim(steadied(wanted, framed != self._framed, message.t), message.t + late_s)
            self._framed = framed

    def override(self, manual: Override | None, t_s: float) -> None:
        """Hold what an operator asks for; None hands the device back."""
        self.manual, self._framed = manual, ()
        self._manual_until_s = t_s + manual.for_s if manual and manual.for_s else math.inf
        old = self.target or Target(0, 0, 0, 1, "idle")
        if manual:
            pan_deg = old.pan_deg if manual.pan_deg is None else manual.pan_deg
            tilt_deg = old.tilt_deg if manual.tilt_deg is None else manual.tilt_deg
            zoom = old.zoom if manual.zoom is None else manual.zoom
            limited = (
                clamp(pan_deg, self._settings.pan_limits_deg),
                clamp(tilt_deg, self._settings.tilt_limits_deg),
                clamp(zoom, (1, 1 if self._settings.camera_rides else self._settings.max_zoom)),
            )
            self._aim(Target(0, *limited, "manual"), t_s)
        elif old.why == "manual":
            self.target = replace(old, why="idle")

    def _smoothed(self, wanted: Target, new_shot: bool, t_s: float) -> Target:
        """Small steps, each with the speed at which it ends about when the next one comes."""
        old = self.target
        if old and not new_shot:
            off_deg = _off_deg(wanted, old)
            slight = off_deg < STEP_DEG and 1 / STEP_ZOOM < wanted.zoom / old.zoom < STEP_ZOOM
            if slight or t_s - self._content_s < STEP_S:
                return replace(old, who=wanted.who, name=wanted.name)
            wanted = replace(
                wanted, speed_deg_s=max(off_deg, STEP_DEG) / min(t_s - self._content_s, ARRIVE_S)
            )
        self._content_s = t_s
        return wanted

    def _calmed(self, wanted: Target, new_shot: bool, t_s: float) -> Target:
        """The wanted target, or its labels on the present aim if that will do."""
        if not (old := self.target):
            self._content_s = t_s
            return wanted
        band_deg = self._settings.dead_band_deg
        if band_deg is None:
            band_deg = NEW_SHOT_BAND_DEG if new_shot else self.chooser.profile.dead_band_deg
        if wanted.why == "voice":  # A bearing from sound wanders more than a face does.
            band_deg *= 2
        strayed = _off_deg(wanted, old) > band_deg or not 1 / ZOOM_BAND < wanted.zoom / old.zoom < ZOOM_BAND
        moves = strayed and (new_shot or t_s - self._content_s >= self.chooser.profile.patience_s)
        if moves or not strayed:
            self._content_s = t_s
        if moves:
            return wanted
        held = replace(wanted, pan_deg=old.pan_deg, tilt_deg=old.tilt_deg, zoom=old.zoom)
        return held if new_shot else replace(held, room_bearing_deg=old.room_bearing_deg)

    def _aim(self, target: Target, t_s: float) -> None:
        self.target = target
        self.poses.command(*self.mount.flip(target.pan_deg, target.tilt_deg), t_s)


def _off_deg(one: Target, other: Target) -> float:
    return max(abs(one.pan_deg - other.pan_deg), abs(one.tilt_deg - other.tilt_deg))
