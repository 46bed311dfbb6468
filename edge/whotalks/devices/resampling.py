"""Brings sound of any rate and sample format to the core's, and cuts it into the core's blocks."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from whotalks.base.arrays import Floats
from whotalks.base.signals import RATE_HZ, Sound
from whotalks.devices.polyphase_kernel import Polyphase

BLOCK = 512
RATES_HZ = range(4000, 768000 + 1)
MAX_CHANNELS = 64
GAP_S = 0.04


class Resampler:
    """Every channel stays as it came. The format may change from one call to the next."""

    def __init__(self, to_hz: int = RATE_HZ, live: bool = False) -> None:
        """The filter holds a millisecond back. If `live`, silence makes up for that at the start.

        A source's buffers then end where the core's blocks do, and no block waits for the next buffer.
        """
        self._to_hz, self._live = to_hz, live
        self._form: tuple[int, int] | None = None
        self._filter: Polyphase | None = None
        self.held_s = 0.0
        """How much has gone in and not yet come out."""

    def convert(self, samples: Floats, rate_hz: int) -> Floats:
        """Takes float32 that is shaped (samples, channels), and already between -1 and 1."""
        if (form := (rate_hz, samples.shape[1])) != self._form:
            self._form, self._filter, self.held_s = form, None, 0.0
            if rate_hz != self._to_hz:
                self._filter = Polyphase(rate_hz, self._to_hz, samples.shape[1], self._live)
        converted = self._filter.convert(samples) if self._filter else samples
        self.held_s += len(samples) / rate_hz - len(converted) / self._to_hz
        return converted

    def flush(self) -> Floats | None:
        held, self._form, self._filter = self._filter, None, None
        return held.flush() if held else None


def as_floats(samples: NDArray[Any]) -> Floats:
    """A copy of integer or float samples, between -1 and 1."""
    if samples.dtype.kind == "f":
        with np.errstate(over="ignore"):
            return bounded(samples.astype(np.float32, order="C"))
    scaled: Floats = samples.astype(np.float32, order="C")
    scaled *= 2.0 ** (1 - 8 * samples.itemsize)
    return scaled - 1 if samples.dtype.kind == "u" else scaled


def bounded(samples: Floats) -> Floats:
    """Makes them finite and between -1 and 1, in place."""
    if samples.size and not np.abs(samples).max() <= 1:
        np.nan_to_num(samples, copy=False).clip(-1, 1, out=samples)
    return samples


class Blocks:
    """Whole blocks however the sound came, so that nothing is woken for less. A gap cuts one in two."""

    def __init__(self, least_channels: int = 1, rate_hz: int = RATE_HZ) -> None:
        """Channels that the config names and the sound lacks are silent, as `health` then says."""
        self._least_channels, self._rate_hz = least_channels, rate_hz
        self._waiting: Floats = np.empty((0, 0), np.float32)
        self._due = BLOCK
        self.end_s = -math.inf
        self.gaps = 0

    def add(self, samples: Floats, end_s: float) -> list[Sound]:
        """Sound that ends no later than what came before it is left out."""
        if not len(samples) or end_s <= self.end_s:
            return []
        if (missing := self._least_channels - samples.shape[1]) > 0:
            samples = np.pad(samples, ((0, 0), (0, missing)))
        sample_s, blocks = 1 / self._rate_hz, []
        spare_s = end_s - len(samples) * sample_s - self.end_s
        if samples.shape[1] != self._waiting.shape[1]:
            blocks = self.flush(anew=True)
        elif spare_s > GAP_S:
            blocks, self.gaps = self.flush(), self.gaps + 1
        sample_s += min(spare_s, 0) / len(samples)
        waiting = np.concatenate([self._waiting, samples]) if len(self._waiting) else samples
        while len(waiting) >= self._due:
            block, waiting, self._due = waiting[: self._due], waiting[self._due :], BLOCK
            blocks.append(Sound(end_s - len(waiting) * sample_s, block))
        self._waiting, self.end_s = waiting, end_s
        return blocks

    def flush(self, anew: bool = False) -> list[Sound]:
        """The next block makes up for this one's shortness, unless the core is to start `anew`."""
        waiting, self._waiting = self._waiting, self._waiting[:0]
        self._due = BLOCK if anew else self._due - len(waiting)
        return [Sound(self.end_s, waiting)] if len(waiting) else []
