"""Changes the rate of sound with a polyphase filter. Loading FFmpeg for that would take about 15 MB."""

import math

import cython
import numpy as np
from cython.cimports.whotalks.base.views import Float2, Samples2

from whotalks.base.arrays import Floats

# A windowed sinc, as FFmpeg's is by default. Its half width is in samples of the lower rate, and its cutoff
# is a share of the highest frequency that this rate can hold.
HALF_WIDTH, CUTOFF, KAISER_BETA = 16.5, 0.97, 9.0
# For each sample of the lower rate. Usual pairs of rates need fewer, and are exact. Others are 70 dB clean.
MOST_PHASES = 4096


@cython.final
@cython.cclass
class Polyphase:
    _taps: Float2
    _waiting: Float2
    _up: cython.longlong
    _down: cython.longlong
    _position: cython.longlong
    """Of the next output's first tap in `_waiting`, in samples times `_up`."""

    def __init__(self, from_hz: int, to_hz: int, channels: int, causal: bool) -> None:
        """The filter looks a millisecond ahead. If `causal`, it delays the sound by that much instead."""
        common, kept = math.gcd(from_hz, to_hz), min(to_hz / from_hz, 1.0)
        self._up, self._down, self._position = to_hz // common, from_hz // common, 0
        half, phases = math.ceil(HALF_WIDTH / kept), min(self._up, math.ceil(MOST_PHASES * kept))
        offsets = np.arange(1 - half, half + 1) - np.arange(phases)[:, None] / phases
        taps = np.sinc(CUTOFF * kept * offsets) * np.i0(KAISER_BETA * np.sqrt(1 - (offsets / half) ** 2))
        self._taps = (taps / taps.sum(axis=1, keepdims=True)).astype(np.float32)
        self._waiting = np.zeros((channels, (2 * half if causal else half) - 1), np.float32)

    def convert(self, sound: Floats) -> Floats:
        """Both are float32, shaped (samples, channels). The result stays between -1 and 1."""
        samples: Samples2 = sound
        channels, held, width = self._waiting.shape[0], self._waiting.shape[1], self._taps.shape[1]
        if samples.shape[1] != channels:
            raise ValueError("the number of channels has changed")
        length = held + samples.shape[0]
        joined: Float2 = np.empty((channels, length), np.float32)
        joined[:, :held] = self._waiting
        for channel in range(channels):
            for at in range(held, length):
                joined[channel, at] = samples[at - held, channel]
        count = max((length - width + 1) * self._up - self._position + self._down - 1, 0) // self._down
        result = np.empty((count, channels), np.float32)
        converted: Float2 = result
        for index in range(count):
            first = self._position // self._up
            phase = self._position % self._up * self._taps.shape[0] // self._up
            for channel in range(channels):
                total: cython.float = 0
                for tap in range(width):
                    total += self._taps[phase, tap] * joined[channel, first + tap]
                converted[index, channel] = min(max(total, -1), 1)
            self._position += self._down
        used = self._position // self._up
        self._waiting, self._position = np.asarray(joined)[:, used:].copy(), self._position % self._up
        return result

    def flush(self) -> Floats:
        """What it still holds."""
        return self.convert(np.zeros((self._taps.shape[1] // 2, self._waiting.shape[0]), np.float32))
