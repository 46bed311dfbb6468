"""Gathers all that is sensed between two decisions into one observation."""

from collections.abc import Callable, Sequence

from whotalks.base.signals import Pose
from whotalks.calibration.calibrator import Calibrator
from whotalks.cues.lip_readings import LipReader
from whotalks.cues.observation import Located, Observation
from whotalks.hearing.audio_front_end import AudioFeatures
from whotalks.hearing.localizer import Localizer, News
from whotalks.hearing.rig_estimate import RigEstimate
from whotalks.people.speech import VoiceScores
from whotalks.pipeline.audio_input import AudioInput
from whotalks.pipeline.vision_jobs import VisionJobs


class Observer:
    def __init__(
        self,
        audio: AudioInput,
        vision: VisionJobs,
        lips: LipReader,
        calibrator: Calibrator,
        microphone_pose: Callable[[float], Pose],
    ) -> None:
        self._audio, self._vision, self._lips, self._calibrator = audio, vision, lips, calibrator
        self._microphone_pose, self._localizer = microphone_pose, Localizer()
        self.blocks: list[AudioFeatures] = []
        self._located: list[Located] = []

    def add(self, audio: AudioFeatures) -> News:
        """Takes a block, and says how much there is to decide on."""
        self.blocks.append(audio)
        if audio.votes is None or not (rig := self._rig()):
            return News.SOME if self._vision.results else News.NONE
        votes, pan_deg = self._calibrator.equalized(audio.votes), self._microphone_pose(audio.t_s).pan_deg
        spectrum, news = self._localizer.update(votes, rig.geometry, pan_deg)
        self._located.append(Located(audio.t_s, votes, spectrum))
        return news

    def _rig(self) -> RigEstimate | None:
        front_end = self._audio.front_end
        if not (front_end and front_end.finds_direction) or self.blocks[-1].by_lips:
            return None
        self._calibrator.set_working(tuple(front_end.working))
        return self._calibrator.estimate

    def observation(self, voice_scores: Sequence[VoiceScores]) -> Observation:
        vision, lag, rig, t_s = self._vision, self._calibrator.lag, self._rig(), self.blocks[-1].t_s
        candidates = vision.candidates(t_s, directed=bool(rig and rig.gives_bearings))
        observation = Observation(
            self.blocks,
            candidates,
            microphone_pose=self._microphone_pose(t_s),
            rig=rig,
            located=self._located,
            zones=vision.zones,
            frames=vision.frames,
            results=vision.results,
            lips=self._lips.update(self.blocks, vision.results),
            picture_lag_s=lag.lag_s,
            lag_weights=lag.weights,
            voice_scores=voice_scores,
        )
        self.blocks, self._located, vision.frames, vision.results = [], [], [], []
        return observation
