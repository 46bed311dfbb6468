"""A Kalman filter of a head's direction in the room, its velocity and its size.

Errors and noises are in head widths, so that they hold at any distance. Both axes share one covariance.
"""

import math

from whotalks.base.lens import wrap_deg

# How much a head's speed may change in a second. Raising it follows sudden moves, and coasts less steadily.
ACCELERATION_SD_HEADS_S = 2
# How far a head may bob in a second without going anywhere. Raising it steadies the speed, and not the box.
BOBBING_SD_HEADS = 0.3
# How much the log of its size may change in a second. Raising it follows someone who nears, and jitters.
GROWTH_SD = 0.15
# The speed of a head that is new, or that the models miss. Raising it looks for them farther off.
UNKNOWN_SPEED_SD_HEADS_S = 2


class Kalman:
    def __init__(self, direction: tuple[float, float], width_deg: float, sd_heads: float) -> None:
        self.direction, self.width_deg = direction, width_deg
        """Bearing and elevation in the room, and the head's width, in degrees."""
        self._velocity_deg_s = 0j
        self.variance = self._size_variance = sd_heads**2
        self._covariance, self._speed_variance = 0.0, float(UNKNOWN_SPEED_SD_HEADS_S**2)

    @property
    def speed_heads_s(self) -> float:
        return abs(self._velocity_deg_s) / self.width_deg

    @property
    def moving(self) -> bool:
        """Faster than bobbing explains."""
        return self.speed_heads_s > 2 * BOBBING_SD_HEADS

    def predict(self, step_s: float, stopping_s: float) -> None:
        """The velocity dies away over `stopping_s`."""
        kept = math.exp(-step_s / stopping_s)
        moving_s, noise = stopping_s * (1 - kept), ACCELERATION_SD_HEADS_S**2 * step_s
        self._move(self._velocity_deg_s * moving_s)
        self._velocity_deg_s *= kept
        self.variance += moving_s * (2 * self._covariance + moving_s * (self._speed_variance + noise / 3))
        self.variance += BOBBING_SD_HEADS**2 * step_s
        self._covariance = kept * (self._covariance + moving_s * (self._speed_variance + noise / 2))
        self._speed_variance = kept**2 * (self._speed_variance + noise)
        self._size_variance += GROWTH_SD**2 * step_s

    def jump(self, direction: tuple[float, float]) -> None:
        """To where it was found again, which says nothing of its speed now."""
        self.direction, self._velocity_deg_s = direction, 0j
        self._covariance, self._speed_variance = 0, UNKNOWN_SPEED_SD_HEADS_S**2

    def update(self, direction: tuple[float, float], sd_heads: float) -> None:
        miss_deg = complex(wrap_deg(direction[0] - self.direction[0]), direction[1] - self.direction[1])
        total = self.variance + sd_heads**2
        gain, speed_gain = self.variance / total, self._covariance / total
        self._move(gain * miss_deg)
        self._velocity_deg_s += speed_gain * miss_deg
        self._speed_variance -= speed_gain * self._covariance
        self._covariance *= 1 - gain
        self.variance *= 1 - gain

    def update_size(self, width_deg: float, log_sd: float) -> None:
        gain = self._size_variance / (self._size_variance + log_sd**2)
        self.width_deg *= (width_deg / self.width_deg) ** gain
        self._size_variance *= 1 - gain

    def _move(self, step_deg: complex) -> None:
        self.direction = wrap_deg(self.direction[0] + step_deg.real), self.direction[1] + step_deg.imag
