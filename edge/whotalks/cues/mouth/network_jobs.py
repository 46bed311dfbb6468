"""Gathers mouths and sound for the lip network, and runs it as jobs."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from whotalks.base.arrays import Floats
from whotalks.base.signals import RATE_HZ
from whotalks.cues.cue import Context
from whotalks.cues.mouth.lip_network import CHUNK_S, CHUNK_SAMPLES, LipNetwork
from whotalks.cues.mouth.mouth_crops import Chunk, MouthCrops
from whotalks.cues.observation import Observation
from whotalks.hearing.silero import BLOCK_S

FACE_MS = 4
"""The nominal cost of one face's chunk."""
KEPT_S = 0.5
"""A face is followed this much longer than it is asked for. Longer costs CPU; shorter, restarts."""
FEWEST_FRAMES = 2
SOUND_KEPT_S = 2


@dataclass(frozen=True, slots=True)
class Scored:
    track: int
    span_s: tuple[float, float]
    """On the picture's clock."""
    log_odds: float
    continued: bool


class NetworkJobs:
    def __init__(self, context: Context) -> None:
        self._context, self._network, self._crops = context, LipNetwork(context.models), MouthCrops()
        self._blocks: deque[Floats] = deque(maxlen=round(SOUND_KEPT_S / BLOCK_S))
        self._wanted: dict[int, tuple[float, float]] = {}
        """By track: what it is worth, and until when."""
        self._running: frozenset[int] = frozenset()
        self._scored: list[Scored] = []

    def plan(self, t_s: float, worths: Mapping[int, float]) -> bool:
        """Takes what each face is worth now, and says whether frames are wanted."""
        least_worth = self._context.budget.least_worth
        self._wanted = {track: each for track, each in self._wanted.items() if each[1] > t_s}
        self._wanted |= {
            track: (worth, t_s + KEPT_S) for track, worth in worths.items() if worth >= least_worth
        }
        return bool(self._wanted)

    def take(self, observation: Observation) -> list[Scored]:
        """Takes the sound and the frames, and gives what has been scored since the last call."""
        self._blocks.extend([audio.block for audio in observation.blocks if audio.block is not None])
        if tracks := [track for track in observation.candidates.tracks if track.id in self._wanted]:
            for frame in observation.frames:
                if chunk := self._crops.add(frame, tracks):
                    late_s = observation.audio.t_s - frame.t_s + observation.picture_lag_s
                    self._submit(chunk, late_s)
        else:
            self._crops.stop()
        scored, self._scored = self._scored, []
        return scored

    def _submit(self, chunk: Chunk, late_s: float) -> None:
        """The chunk's own sound ended `late_s` before the newest block did."""
        jobs, running, self._running = self._context.jobs, self._running, frozenset[int]()
        if not (chunk.crops and self._blocks and chunk.frames >= FEWEST_FRAMES and jobs.idle("lips")):
            return
        self._context.budget.spend(FACE_MS * len(chunk.crops))
        samples = np.concatenate(self._blocks)
        samples = samples[: max(len(samples) - round(max(late_s - BLOCK_S, 0) * RATE_HZ), 1)]
        samples = np.resize(samples[-CHUNK_SAMPLES:], CHUNK_SAMPLES)
        running, self._running = running if chunk.continued else frozenset(), frozenset(chunk.crops)
        work = partial(self._network.score, chunk.crops, samples, bool(running))
        jobs.submit("lips", work, partial(self._keep, chunk.start_s, running))

    def _keep(self, start_s: float, running: frozenset[int], scores: dict[int, float]) -> None:
        span_s = start_s, start_s + CHUNK_S
        self._scored += [Scored(track, span_s, score, track in running) for track, score in scores.items()]
