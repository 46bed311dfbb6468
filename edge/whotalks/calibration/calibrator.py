"""The one estimator of the rig. The service, `calibrate` and `doctor` all read it."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from whotalks.base.jobs import Jobs
from whotalks.base.messages import DirectionState
from whotalks.calibration.array_fit import MISPLACED_PRIOR, Prior, anything, around, explain
from whotalks.calibration.channel_response import ChannelResponse
from whotalks.calibration.picture_lag import PictureLag
from whotalks.calibration.places import Place, Segment, borne_out, corroborated, with_segment
from whotalks.calibration.stored_geometry import dumped, loaded
from whotalks.config.schema import Config
from whotalks.cues.observation import Observation
from whotalks.hearing.array_geometry import SOUND_M_S, ArrayGeometry
from whotalks.hearing.audio_front_end import AudioFeatures
from whotalks.hearing.cells import Complex
from whotalks.hearing.rig_estimate import Explanations, RigEstimate
from whotalks.hearing.silero import BLOCK_S

# Two geometries agree when no delay differs by this share of the span, and one that is less certain than that
# is vague. Higher reports fewer wrong configs, and trusts rougher fits.
AGREEING = 0.25
# A geometry this probable is proven, and a stored one less than 1 - SURE is dropped. Higher is slower at
# both.
SURE = 0.97
# That the rig is nothing like the config. Higher leaves a wrong config sooner, and doubts a right one more.
ANYTHING_PRIOR = 0.01
# A fit is stored after this many segments, and again once it has moved by this share of the span. Lower
# writes sooner and more often.
KEPT_AFTER_SEGMENTS, KEPT_CHANGE = 12, 0.05
# Any pair narrower than this is no pair of ears. It is also the narrowest stand-in for an unknown one.
HEAD_SPAN_S = 100 / 1000 / SOUND_M_S
# One face's lips can be a chance, so what they alone teach stays under the trust of a half that gives
# bearings.
ONE_FACE_TRUST = 0.45


class Calibrator:
    def __init__(self, config: Config, jobs: Jobs, saved: bytes | None, fixed_rig: bool = False) -> None:
        positions_mm = config.microphones.positions_mm or ()
        self.configured = ArrayGeometry.of(positions_mm) if len(positions_mm) > 1 else None
        self._learns = config.learning.bearings and {"direction", "mouth"} <= set(config.fusion.cues)
        self._jobs, self._microphones = jobs, len(config.microphones.used_channels)
        self._view_known, self._fixed_rig = config.camera.fov_deg is not None, fixed_rig
        self.lag = PictureLag()
        self.speech_s = 0.0
        self.estimate: RigEstimate | None = None
        self._unused = None if config.learning.bearings else saved
        self.reset(saved if config.learning.bearings else None)

    def reset(self, saved: bytes | None = None) -> None:
        kept = loaded(saved) if saved else None
        self._kept = kept if kept and len(kept.slopes_s) == self._microphones - 1 else None
        self.response = ChannelResponse(self._microphones)
        self._working: tuple[int, ...] = ()
        self._start_over()

    def _start_over(self) -> None:
        self.places: list[Place] = []
        self._unfitted, self._epoch = False, object()
        self._saved = self._kept
        self._adopt(self._epoch, explain([], self._priors())[0] if self._microphones > 1 else None)

    def _priors(self) -> list[Prior]:
        """The config is strong evidence. What an earlier run learned is as strong, and no stronger."""
        known = [each for each in (self._saved, self.configured) if each]
        free = ANYTHING_PRIOR if self.configured else MISPLACED_PRIOR if known else 1
        expected = [around(each, 1 / len(known), self._view_known) for each in known]
        return [prior for each in expected for prior in each] + anything(self._microphones, free)

    @property
    def state(self) -> DirectionState:
        if not (self.estimate and self.estimate.gives_bearings):
            return "unknown"
        geometry, configured = self.estimate.geometry, self.configured
        if configured and np.vdot(geometry.slopes_s[:, 1], configured.slopes_s[:, 1]) < 0:
            return "mirrored"
        return "configured" if configured and configured.differs_by(geometry) < AGREEING else "learned"

    def kept(self) -> bytes | None:
        """The geometry to keep across restarts: never a doubtful or a discredited one."""
        return dumped(self._kept) if self._kept else self._unused

    def set_working(self, working: tuple[int, ...]) -> None:
        some = working if 1 < len(working) < self._microphones else ()
        if some != self._working:
            self._working = some
            self.estimate = self.estimate and replace(
                self.estimate, geometry=replace(self.estimate.geometry, working=some)
            )

    def equalized(self, votes: Complex) -> Complex:
        return self.response.equalized(votes)

    def observe(self, observation: Observation, segment: Segment | None) -> None:
        """Call at each decision, with the segment that it ended, if any."""
        kinds, shadowed = self.response.kinds, self.response.shadowed
        self.lag.take(observation.lips)
        for audio in observation.blocks:
            self._take_block(audio)
        if self.response.kinds != kinds:
            self._start_over()
        elif segment and self._learns and len(segment.delays_s) == self._microphones - 1:
            before, self.places = self.places, with_segment(self.places, segment, self._fixed_rig)
            self._unfitted |= not (before and self.places[0].repeats(before))
        if self.estimate and self.response.shadowed != shadowed:
            self.estimate = self._estimate(self.estimate.explanations)
        if self._unfitted and self._jobs.idle("learning"):
            self._refit()

    def _take_block(self, audio: AudioFeatures) -> None:
        self.speech_s += BLOCK_S * (audio.voiced and not audio.by_lips)
        if audio.votes is None or audio.cells is None or audio.own_voice:
            return
        if len(audio.cells.midrange_power) == self._microphones:
            self.response.take(audio.votes, audio.cells, BLOCK_S)

    def _refit(self) -> None:
        if not corroborated(self.places):
            self._saved = self._kept  # What was kept takes over as the places that taught it fade.
        self._unfitted, places, priors = False, borne_out(self.places), self._priors()
        self._jobs.submit("learning", lambda: explain(places, priors)[0], partial(self._adopt, self._epoch))

    def _adopt(self, epoch: object, explanations: Explanations | None) -> None:
        if epoch is self._epoch:
            self.estimate = self._estimate(explanations) if explanations else None
            if self.estimate:
                self._keep(self.estimate)

    def _estimate(self, explanations: Explanations) -> RigEstimate | None:
        best, expected = explanations.geometry(0), self._saved or self.configured
        vague = math.sqrt(np.trace(explanations.covariances_s2[0])) > AGREEING * best.span_s
        if expected and expected.differs_by(best) < AGREEING:
            trust = _agreement(explanations, best)
        elif vague:
            trust = 0
        else:
            trust = min(_agreement(explanations, best), 1 if corroborated(self.places) else ONE_FACE_TRUST)
        if vague and not expected:
            if self._microphones > 2:
                return None
            best = self._stand_in()
        proven = trust > SURE and corroborated(self.places)
        ears = self._microphones == 2 and self.response.shadowed and best.span_s > HEAD_SPAN_S
        return RigEstimate(
            explanations, replace(best, working=self._working, round_a_head=ears), trust, proven
        )

    def _stand_in(self) -> ArrayGeometry:
        """A pair that is wide enough for every delay so far. It only ever doubles, so it seldom changes."""
        farthest_s, span_s = max((abs(place.delays_s[0]) for place in self.places), default=0), HEAD_SPAN_S
        while span_s < (1 + AGREEING) * farthest_s:
            span_s *= 2
        return ArrayGeometry(np.array([[0, span_s]]), np.zeros(1))

    def _keep(self, estimate: RigEstimate) -> None:
        found, kept = estimate.geometry, self._kept
        if kept and _agreement(estimate.explanations, kept) < 1 - SURE:
            self._kept = kept = None
        enough = (
            sum(min(place.segments, KEPT_AFTER_SEGMENTS / 2) for place in self.places) >= KEPT_AFTER_SEGMENTS
        )
        if estimate.proven and enough and (not kept or kept.differs_by(found) > KEPT_CHANGE):
            self._kept = ArrayGeometry(found.slopes_s, found.skews_s)


def _agreement(explanations: Explanations, geometry: ArrayGeometry) -> float:
    """The probability of all the explanations that agree with a geometry."""
    return float(explanations.probabilities[geometry.differences(explanations.means_s) < AGREEING].sum())
