"""How each mouth moves from one frame to the next, and how well that follows the sound at each lag."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np

from whotalks.base.arrays import Floats
from whotalks.hearing.audio_front_end import AudioFeatures
from whotalks.hearing.envelope_kernel import Envelope
from whotalks.seeing.track import Tracked
from whotalks.seeing.vision_front_end import VisionResult

LAGS_S = np.arange(-35, 51) * 0.02
"""How late the picture may be."""
LIPS_LEAD_S = 0.05
WAIT_S = 0.15
USUAL_STEP_S = 0.08
# How far still lips seem to move between two readings, and how far a talker's do, in heads.
JITTER, TALKING_STEP = 0.005, 0.02
USUAL_S, ACTIVITY_SD = 0.7, 0.6
# With no sound to go by, lips count as speech when they open or close this many times within this time.
# More swings take fewer who laugh or chew for talkers, and notice a talker later.
TALKING_SWINGS, TALKING_S = 4, 1


@dataclass(frozen=True, slots=True)
class LipReading:
    """Each step of a mouth is told twice: its motion at once, and its agreement once the sound is in."""

    track: int
    start_s: float
    end_s: float
    """On the picture's clock."""
    legibility: float
    motion: float | None = None
    """The log of the step's size, 0 for a usual talker's."""
    syllables: Floats | None = None
    """At each of LAGS_S, the step times the rise in loudness, both in standard deviations."""
    phrases: Floats | None = None
    """The same for the mouth's activity and the sound's level."""


@dataclass
class _Mouth:
    t_s: float
    steps: deque[tuple[float, float]] = field(default_factory=deque)
    variance: float = TALKING_STEP**2
    usual_motion: float = 0.0


class LipReader:
    def __init__(self, waits_long: bool = False) -> None:
        """It waits for the sound that belongs to a frame, and cannot see a picture earlier than that wait."""
        self._wait_s, self._envelope = WAIT_S - float(LAGS_S[0]) * waits_long, Envelope()
        self._mouths: dict[int, _Mouth] = {}
        self._waiting: deque[tuple[LipReading, float, float]] = deque()

    def update(self, blocks: Sequence[AudioFeatures], results: Sequence[VisionResult]) -> list[LipReading]:
        for audio in blocks:
            if audio.bands_db is not None:
                self._envelope.add(audio.t_s, audio.bands_db)
        readings = [reading for result in results for reading in self._moved(result)]
        span, sound = None, None
        while self._waiting and self._waiting[0][0].end_s <= audio.t_s - self._wait_s:
            moved, step, activity = self._waiting.popleft()
            if span != (span := (moved.start_s, moved.end_s)):
                sound = self._envelope.between(*(t_s + LIPS_LEAD_S - LAGS_S for t_s in span))
            if sound and audio.speaking:
                readings.append(
                    LipReading(
                        moved.track, *span, moved.legibility, None, step * sound[0], activity * sound[1]
                    )
                )
        return readings

    def talking(self, t_s: float) -> float:
        """That anyone speaks, by the lips alone."""
        return max(
            (_speech_like(mouth.steps) for mouth in self._mouths.values() if t_s - mouth.t_s < 0.5),
            default=0.0,
        )

    def _moved(self, result: VisionResult) -> list[LipReading]:
        t_s, readings = result.t_s, []
        self._mouths = {track: mouth for track, mouth in self._mouths.items() if t_s - mouth.t_s < 5}
        for track in result.tracks:
            if track.id not in result.lips:
                continue
            before_s, step = result.lips[track.id]
            mouth = self._mouths.setdefault(track.id, _Mouth(before_s))
            if mouth.t_s < before_s:
                mouth.steps.clear()
            mouth.t_s = t_s
            # Lips turn back within a fifth of a second, so a slow camera sees steps that are only a little
            # larger.
            step *= (USUAL_STEP_S / (t_s - before_s)) ** 0.3
            motion = math.log((abs(step) + JITTER) / (TALKING_STEP + JITTER))
            share = min((t_s - before_s) / USUAL_S, 1)
            mouth.variance += share * (step**2 - mouth.variance)
            mouth.usual_motion += share * (motion - mouth.usual_motion)
            mouth.steps.append((t_s, step))
            # A slow camera needs longer to see as many swings.
            while t_s - mouth.steps[0][0] > TALKING_S and len(mouth.steps) > 2 * TALKING_SWINGS:
                mouth.steps.popleft()
            readings.append(reading := LipReading(track.id, before_s, t_s, _legibility(track), motion))
            activity = max(-2.5, min(2.5, (motion - mouth.usual_motion) / ACTIVITY_SD))
            self._waiting.append((reading, step / math.sqrt(mouth.variance + (2 * JITTER) ** 2), activity))
        return readings


def _legibility(track: Tracked) -> float:
    """From 1 for a near face to 0 for one that is too small to read. The flow reads a profile as well."""
    return min(max((track.head.width - 10) / 35, 0), 1)


def _speech_like(timed_steps: Sequence[tuple[float, float]]) -> float:
    """Whether the mouth has opened and closed in turn, as it does for syllables."""
    runs = groupby((step for _, step in timed_steps), key=lambda step: step > 0)
    swings = [opening for opening, run in runs if abs(sum(run)) > TALKING_STEP]
    return 0.9 if len(list(groupby(swings))) >= TALKING_SWINGS else 0.0
