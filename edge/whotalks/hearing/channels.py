"""Notices a microphone that is silent, clipping, a copy of another, or only noise.

Most moments prove nothing: in a pause a dead microphone hisses like a live one, and too much gain does not
clip. So a fault begins on evidence for it, and ends only on evidence against it.
"""

import math
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from whotalks.base.arrays import Floats
from whotalks.base.messages import ChannelState
from whotalks.base.signals import RATE_HZ
from whotalks.hearing.meter_kernel import ChannelMeter, slope_powers

# The channels are judged this often. Less often is cheaper, but blurs syllables into steady noise.
WINDOW_SAMPLES = RATE_HZ // 4
# A channel's floor is its lowest level in this many windows. More outlast a long sentence, but lag a fan.
FLOOR_WINDOWS = 12
# The windows of evidence that begin a fault, and the most that are needed to end it. More are slower and
# surer.
BEGINS_WINDOWS, ENDS_WINDOWS = 2, 6
NO_SIGNAL_DBFS = -100
# Microphones on one device hear nearly the same level; this far from the others, one is broken.
# One that shares their sound may only have another gain, until it is so faint that it must be crosstalk.
APART_DB, CROSSTALK_DB = 22, 40
# A level that is this far above its floor has picked something up, and one within STEADY_DB has not.
EXCITED_DB, STEADY_DB = 8, 1
LOUD_DBFS = -30
# Real microphones differ by their own hiss at least, even for a voice straight ahead.
COPY_COHERENCE, UNRELATED_COHERENCE = 1 - 1e-5, 0.02
CLIPPED_SHARE = 0.01
# When lips have talked for this many windows and no channel has picked anything up, all give only noise.
# Fewer blame the microphones for someone who mouths words in a silent room.
UNANSWERED_WINDOWS = 32


@dataclass(slots=True)
class _Fault:
    present: bool = False
    evidence: float = 0

    def weigh(self, windows: float, seen: bool, refuted: bool) -> None:
        if seen:
            self.evidence = min(self.evidence + windows, ENDS_WINDOWS)
        elif self.evidence and (refuted or not self.present):
            self.evidence = max(self.evidence - windows, 0)
        self.present = self.evidence > 0 if self.present else self.evidence >= BEGINS_WINDOWS


class _Channel:
    def __init__(self, index: int) -> None:
        self._index = index
        self._levels_dbfs: deque[float] = deque(maxlen=FLOOR_WINDOWS)
        self.level_dbfs = self.floor_dbfs = -120.0
        self.steady = True
        self.live = self.excited = self.unrelated = self.copied = self.clipped = False
        self.no_signal, self.deaf, self.noise, self.copy, self.clipping = (_Fault() for _ in range(5))

    @property
    def state(self) -> ChannelState:
        if self.noise.present:
            return "noise"
        if self.no_signal.present or self.deaf.present:
            return "silent"
        return "duplicated" if self.copy.present else "clipping" if self.clipping.present else "ok"

    def measure(self, power: float, coherences: list[float], clipped_share: float) -> None:
        level_dbfs = decibels(power)
        self.steady = not self._levels_dbfs or abs(level_dbfs - self.level_dbfs) < STEADY_DB
        self._levels_dbfs.append(level_dbfs)
        self.level_dbfs, self.floor_dbfs = level_dbfs, min(self._levels_dbfs)
        self.live = level_dbfs > NO_SIGNAL_DBFS
        self.excited = self.live and level_dbfs > self.floor_dbfs + EXCITED_DB
        self.unrelated = sum(coherences) < 1 + UNRELATED_COHERENCE
        self.copied = self.live and max(coherences[: self._index], default=0) > COPY_COHERENCE
        self.clipped = clipped_share > CLIPPED_SHARE

    def hisses(self, channels: list["_Channel"], any_excited: bool) -> bool:
        """Steady, unlike the others, and far above their floor."""
        if not (self.unrelated and self.steady):
            return False
        others = (each for each in channels if each is not self)
        floors_dbfs = [each.floor_dbfs for each in others if each.live and not each.deaf.present]
        return self.level_dbfs > min(floors_dbfs, default=math.inf) + APART_DB and (
            self.level_dbfs > LOUD_DBFS or (any_excited and not self.excited)
        )

    def weigh(self, windows: int, hissing: bool, loudest_dbfs: float, any_excited: bool) -> None:
        self.no_signal.weigh(ENDS_WINDOWS if self.live else windows, not self.live, self.live)
        faint = self.level_dbfs < loudest_dbfs - (APART_DB if self.unrelated else CROSSTALK_DB)
        unmoved = any_excited and self.level_dbfs < self.floor_dbfs + STEADY_DB
        self.deaf.weigh(windows, self.live and (faint or unmoved), self.excited)
        self.noise.weigh(1, hissing, not self.steady)
        self.copy.weigh(windows, self.copied, self.live)
        # Only the loudest syllables clip, so the rest say little.
        self.clipping.weigh(windows if self.clipped else windows / 4, self.clipped, self.excited)


def decibels(power: float) -> float:
    return 10 * math.log10(max(power, 1e-12))


class ChannelWatch:
    def __init__(self, used: Iterable[int]) -> None:
        """`used` are the device's numbers for the channels. All else here counts them from 0."""
        self._meter = ChannelMeter(used := list(used))
        self._channels = [_Channel(index) for index in range(len(used))]
        self._started = self._muted = False
        self._unanswered = 0
        self.lips_talk = False
        self.states = tuple[ChannelState, ...](["ok"] * len(used))
        self.levels_dbfs: tuple[float, ...] = (-120.0,) * len(used)
        self.working = list(range(len(used)))

    def read(self, captured: Floats) -> Floats:
        """From a block as (samples, the device's channels) to (used channels, samples), without offsets.

        The first is judged at once, and so is sound after a mute.
        """
        if self._muted:
            self._meter.take_moments()
        block = self._meter.read(np.asarray(captured, np.float32))
        if self._muted:
            self._started = decibels(max(slope_powers(block))) < NO_SIGNAL_DBFS
        if not self._started or self._meter.samples >= WINDOW_SAMPLES:
            self._measure()
            self._judge(1 if self._started else BEGINS_WINDOWS)
            self._started = True
        return block

    def update(self, captured: Floats) -> tuple[ChannelState, ...]:
        self.read(captured)
        return self.states

    def _measure(self) -> None:
        covariance, clipped = self._meter.take_moments()
        powers = [max(row[index], 0) for index, row in enumerate(covariance)]
        for channel, row, power, share in zip(self._channels, covariance, powers, clipped, strict=True):
            products = [power * other or math.inf for other in powers]
            channel.measure(power, [each**2 / both for each, both in zip(row, products, strict=True)], share)
        self.levels_dbfs = tuple(each.level_dbfs for each in self._channels)

    def _judge(self, windows: int) -> None:
        channels = self._channels
        any_excited = any(each.excited for each in channels)
        hissing = [each for each in channels if each.hisses(channels, any_excited)]
        loudest_dbfs = max((each.level_dbfs for each in channels if each not in hissing), default=-math.inf)
        for each in channels:
            each.weigh(windows, each in hissing, loudest_dbfs, any_excited)
        self._muted = all(each.no_signal.present for each in channels)
        self._unanswered = 0 if any_excited else self._unanswered + self.lips_talk
        self._sum_up()

    def _sum_up(self) -> None:
        states = [each.state for each in self._channels]
        self.working = [index for index, state in enumerate(states) if state in ("ok", "clipping")]
        # They stay in use all the same, since only they can refute it.
        if self._unanswered >= UNANSWERED_WINDOWS:
            states = ["noise" if state == "ok" else state for state in states]
        self.states = tuple(states)

    def note_speech(self) -> None:
        """A voice can be made out, even if it hardly raises the level."""
        self._unanswered = 0
