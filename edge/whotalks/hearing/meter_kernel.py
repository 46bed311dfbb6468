"""The first pass over a block: it picks the channels, takes off their offsets, and measures them."""

from collections.abc import Sequence

import cython
import numpy as np
from cython.cimports.whotalks.base.views import Double1, Double2, Float2, Int1, Samples2

from whotalks.base.arrays import Floats

# I2S microphones carry a large constant offset. More blocks follow it more slowly, and bend the bass less.
OFFSET_BLOCKS = cython.declare(cython.const[cython.int], 10)
CLIPPED_ABOVE = cython.declare(cython.const[cython.float], 0.99)
# No sound is this loud. Such samples, or NaN, would stay in every running mean for ever.
ABSURD_ENERGY = cython.declare(cython.const[cython.double], 1e14)


@cython.final
@cython.cclass
class ChannelMeter:
    _used: Int1
    _offsets: Double1
    _sums: Double1
    _products: Double2
    _clipped: Int1
    _started: cython.bint
    samples = cython.declare(cython.long, visibility="readonly")  # Since `take_moments`.

    def __init__(self, used: Sequence[int]) -> None:
        self._used, self._offsets = np.array(used, np.intc), np.zeros(len(used))
        self._sums, self._clipped = np.zeros(len(used)), np.zeros(len(used), np.intc)
        self._products = np.zeros((len(used), len(used)))

    def read(self, captured: Samples2) -> Floats:
        """From (samples, the device's channels) to a new array of (used channels, samples)."""
        channels, length = len(self._used), captured.shape[0]
        result = np.empty((channels, length), np.float32)
        block: Float2 = result
        energy: cython.double = 0
        for channel in range(channels):
            source = self._used[channel]
            if not 0 <= source < captured.shape[1]:
                raise ValueError("the sound lacks a channel")
            for at in range(length):
                block[channel, at] = captured[at, source]
            energy += _dot(block, channel, channel)
        if not energy < ABSURD_ENERGY:
            block[:, :] = 0
        for channel in range(channels):
            self._centre(block, channel)
        self._started = True
        self.samples += length
        return result

    @cython.cfunc
    def _centre(self, block: Float2, channel: cython.Py_ssize_t) -> cython.void:
        """The moments are of the samples as they came, so the later channels must still be uncentred."""
        total: cython.double = 0
        clipped: cython.int = 0
        for at in range(block.shape[1]):
            total += block[channel, at]
            clipped += abs(block[channel, at]) > CLIPPED_ABOVE
        self._sums[channel] += total
        self._clipped[channel] += clipped
        for other in range(channel, block.shape[0]):
            self._products[channel, other] += _dot(block, channel, other)
            self._products[other, channel] = self._products[channel, other]
        blocks = OFFSET_BLOCKS if self._started else 1
        self._offsets[channel] += (total / block.shape[1] - self._offsets[channel]) / blocks
        offset: cython.float = self._offsets[channel]
        for at in range(block.shape[1]):
            block[channel, at] -= offset

    def take_moments(self) -> tuple[list[list[float]], list[float]]:
        """Since the last call: the channels' covariance, and the share of each one's samples that clipped."""
        channels = len(self._used)
        count: cython.double = max(self.samples, 1)
        covariance = [
            [(self._products[i, j] - self._sums[i] * self._sums[j] / count) / count for j in range(channels)]
            for i in range(channels)
        ]
        clipped = [self._clipped[i] / count for i in range(channels)]
        self._products[:, :] = 0
        self._sums[:] = 0
        self._clipped[:] = 0
        self.samples = 0
        return covariance, clipped


@cython.cfunc
@cython.exceptval(check=False)
def _dot(block: Float2, one: cython.Py_ssize_t, other: cython.Py_ssize_t) -> cython.double:
    total: cython.double = 0
    for at in range(block.shape[1]):
        total += cython.cast(cython.double, block[one, at]) * block[other, at]
    return total


def slope_powers(block: Samples2) -> list[float]:
    """Each row's mean squared step from sample to sample: a level in which rumble counts for little."""
    powers = []
    for row in range(block.shape[0]):
        total: cython.float = 0
        for at in range(1, block.shape[1]):
            total += (block[row, at] - block[row, at - 1]) * (block[row, at] - block[row, at - 1])
        powers.append(total / max(block.shape[1] - 1, 1))
    return powers
