"""Two voices against one, from the harmonics in one channel. models/overlap/ fits the network."""

from collections import deque
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from whotalks.base.arrays import Floats
from whotalks.cues.cue import NO_WORK, Context, Cue, Work
from whotalks.cues.evidence import Evidence, Kind
from whotalks.cues.observation import UNSEEN, Observation
from whotalks.cues.posterior import Posterior
from whotalks.hearing.audio_front_end import AudioFeatures
from whotalks.hearing.harmonics import harmonic_planes
from whotalks.hearing.silero import BLOCK_S, BLOCK_SAMPLES
from whotalks.models.runtimes import Network

NETWORK = Path(__file__).with_name("overlap.tflite")
USUAL_SCORE = -1.5
BASELINE_QUANTILE = 0.4
BASELINE_SCORES = 150
"""About 15 s of speech. More follows a change of room later; fewer takes a long overlap for the baseline."""


class OverlapDetector:
    """It remembers the last 0.3 s of the present utterance."""

    def __init__(self) -> None:
        self._network = Network(NETWORK.read_bytes())
        self.restart()

    def restart(self) -> None:
        self._state = self._network.zero_state()
        self._before: Floats = np.zeros(BLOCK_SAMPLES, np.float32)

    def scores(self, blocks: Sequence[AudioFeatures]) -> list[tuple[float, float]]:
        """For each voiced block, when it ended, and the log-likelihood ratio of two voices against one."""
        voiced, windows = [], []
        for audio in blocks:
            if audio.block is None:
                continue
            # The device's own voice would count as a second one.
            if audio.voiced and not audio.own_voice:
                voiced.append(audio)
                windows.append((self._before, audio.block))
            self._before = audio.block
        if not voiced:
            return []
        scores = []
        for audio, planes in zip(
            voiced, harmonic_planes(np.reshape(windows, (len(voiced), -1))), strict=True
        ):
            if audio.after_pause_s is not None:
                self._state = self._network.zero_state()
            score, *self._state = self._network.run(planes.ravel(), *self._state)
            scores.append((audio.t_s, score.item()))
        return scores


class Baseline:
    """One voice scores higher in some rooms and through some microphones, and most speech is of one voice."""

    def __init__(self) -> None:
        self._recent = deque([USUAL_SCORE] * 4, maxlen=BASELINE_SCORES)

    def above(self, score: float, learn: bool = True) -> float:
        self._recent += [score] * learn
        return score - sorted(self._recent)[int(BASELINE_QUANTILE * len(self._recent))]


class OverlapCue(Cue):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._detector, self._baseline, self._needed = OverlapDetector(), Baseline(), True
        self._plainly_two = False
        """Beside a direction it listens mostly to overlaps, which must not become its baseline."""

    def plan(self, posterior: Posterior) -> Work:
        """Where the direction tells people apart, it also tells when a second one joins in."""
        needed = posterior.contested or not posterior.directed
        if needed and not self._needed:
            self._detector.restart()
        self._needed, self._plainly_two = needed, posterior.directed and posterior.mixed
        return NO_WORK

    def weigh(self, observation: Observation) -> list[Evidence]:
        # By itself it cannot establish a second talker, so it listens only while two people are there.
        listens = self._needed and len(observation.candidates.tracks) > 1
        if not (listens and (scored := self._detector.scores(observation.blocks))):
            return []
        ends_s, scores = zip(*scored, strict=True)
        # A window spans two blocks, and the network was taught to judge the first.
        start_s, end_s = ends_s[0] - 2 * BLOCK_S, ends_s[-1] - BLOCK_S
        score = self._baseline.above(sum(scores) / len(scores), learn=not self._plainly_two)
        return [Evidence("overlap", Kind.OVERLAP, start_s, end_s, {UNSEEN: score})]


CUE = OverlapCue
