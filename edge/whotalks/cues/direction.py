"""The angular spectrum, and where in it each candidate's voice would be, however the rig is explained."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from whotalks.base.arrays import Floats
from whotalks.config.behaviour import IgnoreZone
from whotalks.cues.cue import Context, Cue
from whotalks.cues.evidence import DirectionEvidence, Expected
from whotalks.cues.observation import UNSEEN, ZONE, Candidates, Observation, heading
from whotalks.hearing.array_geometry import BEARINGS_DEG, CELL_DEG, ArrayGeometry, off_deg
from whotalks.hearing.localizer import FLAT
from whotalks.hearing.rig_estimate import RigEstimate

# How likely a voice with no face is, by direction, against one from the side. More of any of them gives
# speech to an unseen talker more readily, and to a visible one less.
BEHIND = 0.08
IN_PICTURE = 0.15
AT_A_FACE = 0.2
RULED_OUT = 1e-4
STRAY_SHARE = 0.01
"""That a voice is heard nowhere near its owner. More lets the lips overrule the direction sooner."""
SERVO_DEG_S = 30
REDRAWN = 0.15
"""A geometry that has changed by this share of its span draws the spectrum elsewhere."""


@dataclass(frozen=True, slots=True)
class _Layout:
    """All that decides where voices are expected."""

    candidates: Candidates
    zones: tuple[IgnoreZone, ...]
    pan_deg: float
    rig: RigEstimate

    def much_like(self, other: "_Layout") -> bool:
        if self.rig is not other.rig or self.zones != other.zones or abs(self.pan_deg - other.pan_deg) > 0.5:
            return False
        if self.candidates is other.candidates:
            return True
        views = [
            each and (each.lens, round(each.pan_deg))
            for each in (self.candidates.viewpoint, other.candidates.viewpoint)
        ]
        tracks, before = self.candidates.by_key, other.candidates.by_key
        return (
            views[0] == views[1]
            and tracks.keys() == before.keys()
            and all(
                abs(track.room_bearing_deg - before[key].room_bearing_deg)
                + abs(track.sd_deg - before[key].sd_deg)
                < 1
                for key, track in tracks.items()
            )
        )


@dataclass(slots=True)
class _Outcome:
    """What was finally learned of the rig, before it was next changed."""

    rig: RigEstimate


class DirectionCue(Cue):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._made: tuple[_Layout, Expected, _Outcome] | None = None

    def weigh(self, observation: Observation) -> list[DirectionEvidence]:
        rig, pose = observation.rig, observation.microphone_pose
        if rig is None or not observation.located:
            return []
        expected, afresh = self._expect(
            _Layout(observation.candidates, tuple(observation.zones), pose.pan_deg, rig)
        )
        # The servos are louder and nearer than any talker. Only microphones that ride gain by listening on.
        drowned = abs(pose.speed_deg_s) > SERVO_DEG_S and not self._context.config.steering.microphones_ride
        evidence = []
        for each in observation.located:
            spectrum = FLAT if drowned else each.spectrum
            if pose.speed_deg_s:
                spectrum = spectrum / np.float32(1 + abs(pose.speed_deg_s) / SERVO_DEG_S)
            evidence.append(DirectionEvidence(each.t_s, spectrum, expected, afresh))
            afresh = False
        return evidence

    def _expect(self, layout: _Layout) -> tuple[Expected, bool]:
        """Also whether the bearings so far have lost their meaning."""
        rig, afresh, outcome = layout.rig, False, _Outcome(layout.rig)
        if self._made:
            before, expected, so_far = self._made
            if layout.much_like(before):
                return expected, False
            geometry = before.rig.geometry
            redrawn = geometry is not rig.geometry and geometry.differs_by(rig.geometry) > REDRAWN
            afresh = redrawn or before.zones != layout.zones
            if not (redrawn and before.rig.proven):
                outcome, so_far.rig = so_far, rig
        expected = self._expected(layout, outcome)
        self._made = layout, expected, outcome
        return expected, afresh

    def _expected(self, layout: _Layout, outcome: _Outcome) -> Expected:
        """The spectrum stays as the layout's own geometry drew it, whatever is learned later."""
        tracks, geometry = layout.candidates.tracks, layout.rig.geometry
        where = np.empty((2 + len(tracks), len(BEARINGS_DEG)), np.float32)
        unseen, zones = _unseen_prior(layout), _in_zones(layout.zones)
        if tracks:
            faces = self._at_faces(layout, outcome.rig)
            unseen[(faces > 0.05 * faces.max(axis=1, keepdims=True)).any(axis=0)] *= (
                AT_A_FACE**layout.rig.trust
            )
            where[2:] = faces / faces.sum(axis=1, keepdims=True) + STRAY_SHARE / len(BEARINGS_DEG)
        if layout.zones:
            unseen[(zones > 0) | _mirrored_behind(zones, geometry, layout.pan_deg)] = RULED_OUT
        where[0], where[1] = unseen, zones + RULED_OUT
        where /= where.sum(axis=1, keepdims=True)
        revised = None if layout.rig.proven else partial(self._expected, layout, outcome)
        return Expected((UNSEEN, ZONE, *(track.id for track in tracks)), where, outcome.rig.trust, revised)

    def _at_faces(self, layout: _Layout, rig: RigEstimate) -> Floats:
        """A Student's t round the place where each explanation of the rig would put each face's voice."""
        tracks, viewpoint, geometry = (
            layout.candidates.tracks,
            layout.candidates.viewpoint,
            layout.rig.geometry,
        )
        centre_m = self._context.config.microphones.centre_m
        headings = np.array([heading(track, layout.pan_deg, centre_m) for track in tracks])
        delays_s, sd_s = rig.explanations.predict(headings)
        peaks_deg = geometry.peaks_at_deg(delays_s, headings)
        # An unknown field of view is the calibration's to allow for; a lost track's drift is not.
        own_sd_deg = [1 if viewpoint and viewpoint.lens.assumed else track.sd_deg for track in tracks]
        sd_deg = np.hypot(geometry.sd_deg(peaks_deg, sd_s), own_sd_deg)[..., None].astype(np.float32)
        off = (
            off_deg(peaks_deg[..., None] + round(layout.pan_deg / CELL_DEG) * CELL_DEG).astype(np.float32)
            / sd_deg
        )
        student = 1 / (1 + off * off / 5)
        densities = student * student * student / sd_deg
        return np.asarray(np.einsum("e,etb->tb", rig.explanations.probabilities, densities) + 1e-12)


def _unseen_prior(layout: _Layout) -> Floats:
    prior = np.where(np.roll(layout.rig.geometry.in_front, round(layout.pan_deg / CELL_DEG)), 1, BEHIND)
    if not layout.rig.gives_bearings:
        prior *= np.roll(layout.rig.within_reach(), round(layout.pan_deg / CELL_DEG))
    if viewpoint := layout.candidates.viewpoint:
        in_picture = np.abs(off_deg(viewpoint.pan_deg)) < viewpoint.lens.fov_deg / 2 - CELL_DEG
        prior[in_picture] *= IN_PICTURE**layout.rig.trust
    return prior


def _in_zones(zones: Sequence[IgnoreZone]) -> Floats:
    if not zones:
        return FLAT
    return np.array([any(zone.holds(each) for zone in zones) for each in BEARINGS_DEG.tolist()], np.float32)


def _mirrored_behind(zones: Floats, geometry: ArrayGeometry, pan_deg: float) -> "np.typing.NDArray[np.bool_]":
    """Or a zone's own voice would be told as coming from its mirror image behind a line of microphones."""
    if geometry.line_deg is None:
        return zones > 0
    mirrored = np.roll(zones[::-1], round(2 * (geometry.line_deg + pan_deg) / CELL_DEG) + 1)
    return np.asarray((mirrored > 0) & ~np.roll(geometry.in_front, round(pan_deg / CELL_DEG)))


CUE = DirectionCue
