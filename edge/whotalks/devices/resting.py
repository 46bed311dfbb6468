"""Wakes the service less often in a quiet, still room, where waking up is most of what it costs."""

import threading
from collections.abc import Mapping

import numpy as np

from whotalks.base.arrays import Floats
from whotalks.base.signals import RATE_HZ, Sound, start_s
from whotalks.devices.clock import InputClock
from whotalks.devices.resampling import GAP_S
from whotalks.devices.source import Reading, Source
from whotalks.hearing.meter_kernel import slope_powers

FRAME_EVERY_S, FRESH_S, MOST_STALE_FRAMES = 0.34, 0.12, 4
GATHERED_S, RISE, LEVEL_SHARE = 0.15, 1.3, 0.1


class RestingCamera:
    """Takes a few frames a second, unless `awake` is set."""

    def __init__(self, source: Source, clock: InputClock, awake: threading.Event) -> None:
        self._source, self._clock, self._awake = source, clock, awake

    def read(self) -> Reading:
        if self._awake.is_set():
            return self._source.read()
        self._awake.wait(FRAME_EVERY_S)
        # The driver's buffers hold the frames from when the wait began.
        for _ in range(MOST_STALE_FRAMES):
            if (reading := self._source.read()).item and reading.item.t_s > self._clock.now_s() - FRESH_S:
                return reading
        return self._source.read()

    def facts(self) -> Mapping[str, object]:
        return self._source.facts()

    def close(self) -> None:
        self._source.close()


class QuietGatherer:
    """Gathers blocks of steady noise. A rise on any channel is passed on at once, with what came before."""

    def __init__(self) -> None:
        self._blocks: list[Sound] = []
        self._powers: list[float] | None = None

    def add(self, sound: Sound, resting: bool) -> list[Sound]:
        """What is to be heard now."""
        blocks = self._blocks
        if not resting and not blocks:
            self._powers = None
            return [sound]
        if blocks and (
            start_s(sound) - blocks[-1].t_s > GAP_S or sound.samples.shape[1] != blocks[-1].samples.shape[1]
        ):
            self._powers = None
            return [self._joined(), sound]
        blocks.append(sound)
        quiet = resting and not self._rises(sound.samples)
        return (
            []
            if quiet and sum(len(each.samples) for each in blocks) < GATHERED_S * RATE_HZ
            else [self._joined()]
        )

    def _joined(self) -> Sound:
        blocks, self._blocks = self._blocks, []
        return Sound(blocks[-1].t_s, np.concatenate([each.samples for each in blocks]))

    def _rises(self, samples: Floats) -> bool:
        powers = slope_powers(samples.T)
        pairs = list(zip(powers, self._powers or powers, strict=False))
        self._powers = [
            usual + LEVEL_SHARE * (min(now, RISE * usual + 1e-12) - usual) for now, usual in pairs
        ]
        return any(now > RISE * usual for now, usual in pairs)
