"""Checks what a program pushes, and turns it into the pipeline's blocks and frames."""

import math
import time
from collections.abc import Callable
from numbers import Real
from typing import Any

import cv2
import numpy as np

from whotalks.base.arrays import Floats, Pixels
from whotalks.base.frames import BgrFrame, converted, size_fault
from whotalks.base.signals import Frame, Sound
from whotalks.config.schema import Config
from whotalks.devices.orientation import Orientation
from whotalks.devices.resampling import MAX_CHANNELS, RATES_HZ, Blocks, Resampler, as_floats
from whotalks.devices.timeline import Kind, Piece, Placed, Timeline

LONGEST_PUSH_S, LONGEST_PLAYBACK_S = 10, 60
OTHER_CLOCK_S, FLOWING_S = 30.0, 2.0
LOUDEST_FLOAT = 16
NUMBER = float, int, Real  # The first two are far quicker to check.


class PushedInput:
    """Use it under a lock. A call that raises ValueError has changed nothing."""

    def __init__(self, config: Config, wants_frame: Callable[[float], bool] = lambda _: True) -> None:
        self._config, self._wants_frame = config, wants_frame
        self._least_channels = config.microphones.required_channels
        self._orientation = Orientation.of(config.camera.rotation_deg, config.camera.mirror)
        self.timeline, self._resampler, self.blocks = Timeline(), Resampler(live=True), Blocks()
        self._playback_resampler = Resampler()
        self._first_s: float | None = None
        self.newest_s = 0.0
        self.rate_hz: int | None = None
        self.pushed_s: dict[Kind, float] = {"audio": -math.inf, "video": -math.inf}
        """When each kind was last pushed, by the monotonic clock."""

    @property
    def origin_s(self) -> float | None:
        return None if self._first_s is None else self._first_s - self.timeline.offset_s

    def idle_s(self) -> float:
        return time.monotonic() - max(self.pushed_s.values())

    def health(self) -> dict[str, object]:
        def state(kind: Kind) -> str:
            waited_s = time.monotonic() - self.pushed_s[kind]
            return "off" if waited_s == math.inf else "frozen" if waited_s > FLOWING_S else "ok"

        states = {"microphone": state("audio"), "camera": state("video"), "fov_deg": None}
        return {**states, "rate_hz": self.rate_hz, "overflows": self.blocks.gaps, **self.timeline.health()}

    def sound(self, samples: Any, rate_hz: int, t_s: float) -> list[Sound | Frame]:
        block = self._as_floats(samples, rate_hz, self._least_channels)
        stamp_s = self._stamp_s(t_s)
        if not (len(block) and self._config.microphones.enabled):
            return []
        return self._put("audio", stamp_s, len(block) / rate_hz, (block, int(rate_hz)))

    def frame(self, rgb: Any, t_s: float) -> list[Sound | Frame]:
        lent = _LentPicture(rgb)
        stamp_s = self._stamp_s(t_s)
        if not self._config.camera.enabled:
            return []
        signals = self._put("video", stamp_s, 0.0, lent)
        if self.timeline.holds:
            lent.copy()
        return signals

    def flush(self) -> list[Sound | Frame]:
        """What was held back for pushes that have not come."""
        return [*self._signals(self.timeline.flush()), *self.blocks.flush(anew=True)]

    def playback(self, samples: Any, rate_hz: int, t_s: float) -> tuple[Floats, float]:
        """As mono at the core's rate, and when it starts."""
        block = self._as_floats(samples, rate_hz, 1, LONGEST_PLAYBACK_S).mean(axis=1, keepdims=True)
        start_s, resampler = self.input_s("playback", t_s), self._playback_resampler
        if not len(block):
            return block[:, 0], start_s
        start_s -= resampler.held_s
        return resampler.convert(block, int(rate_hz))[:, 0], start_s

    def input_s(self, kind: str, t_s: float) -> float:
        at_s = self._stamp_s(t_s) + self.timeline.offset_s
        if self.idle_s() < FLOWING_S and abs(at_s - self.newest_s) > OTHER_CLOCK_S:
            raise ValueError(
                f"this {kind} is stamped {abs(at_s - self.newest_s):.0f} s from the sound and frames; "
                "all must be stamped in seconds on the same clock"
            )
        return at_s

    def _stamp_s(self, t_s: float) -> float:
        if not (isinstance(t_s, NUMBER) and math.isfinite(t_s)):
            raise ValueError(f"t_s must be a number of seconds, not {t_s!r}")
        if self._first_s is None:
            self._first_s = float(t_s)
        return float(t_s) - self._first_s

    def _put(self, kind: Kind, stamp_s: float, length_s: float, content: object) -> list[Sound | Frame]:
        self.pushed_s[kind] = now_s = time.monotonic()
        return self._signals(self.timeline.put(Piece(kind, stamp_s, length_s, content, now_s)))

    def _signals(self, pieces: list[Placed]) -> list[Sound | Frame]:
        signals: list[Sound | Frame] = []
        for kind, _, t_s, content in pieces:
            if kind == "audio":
                _, self.rate_hz = content
                blocks = self.blocks.add(self._resampler.convert(*content), t_s)
                signals += [block for block in blocks if block.t_s > 0]
            elif (t_s := t_s - self._config.camera.delay_s) >= 0 and self._wants_frame(t_s):
                signals.append(self._orientation.apply(BgrFrame(t_s, content.copy())))
            self.newest_s = max(self.newest_s, t_s)
        return signals

    def _as_floats(
        self, samples: Any, rate_hz: int, least_channels: int, longest_s: int = LONGEST_PUSH_S
    ) -> Floats:
        block = np.asarray(samples)
        block = block[:, None] if block.ndim == 1 else block
        if block.ndim != 2 or not least_channels <= block.shape[1] <= MAX_CHANNELS:
            raise ValueError(
                f"sound must be shaped (samples, channels), with {least_channels} to {MAX_CHANNELS} "
                f"channels for this config; this is shaped {np.shape(samples)}"
            )
        if not (isinstance(rate_hz, NUMBER) and RATES_HZ[0] <= float(rate_hz) <= RATES_HZ[-1]):
            raise ValueError(f"rate_hz must be from {RATES_HZ[0]} to {RATES_HZ[-1]}, not {rate_hz!r}")
        if len(block) > longest_s * rate_hz:
            raise ValueError(f"push at most {longest_s} s at once; whotalks.replay takes a whole file")
        kind = block.dtype.kind
        if kind == "f":
            if np.abs(block).max(initial=0) <= 1:
                return block.astype(np.float32, order="C")
            if np.abs(block[np.isfinite(block)]).max(initial=0) > LOUDEST_FLOAT:
                raise ValueError("float samples must lie between -1 and 1")
        elif kind not in "iu" or block.itemsize > 4:
            raise ValueError(f"samples must be int16, int32, uint8 or float, not {block.dtype}")
        return as_floats(block)


class _LentPicture:
    """The caller's own buffer, which is copied only if it is needed after the call."""

    def __init__(self, rgb: Any) -> None:
        self._rgb = pixels = np.asarray(rgb)
        self._bgr: Pixels | None = None
        if pixels.dtype != np.uint8 or pixels.ndim < 2 or pixels.shape[2:] not in ((), (3,)):
            raise ValueError(
                "a frame must be uint8, shaped (height, width, 3) for RGB or (height, width) for gray; "
                f"this one is {pixels.dtype}, shaped {pixels.shape}"
            )
        if fault := size_fault(pixels.shape[1], pixels.shape[0]):
            raise ValueError(f"this frame cannot be used: {fault}")

    def copy(self) -> Pixels:
        """As BGR."""
        if self._bgr is None:
            rgb = self._rgb
            if rgb.ndim == 3 and rgb.strides[2] < 0:
                self._bgr = rgb[..., ::-1].copy()  # A reversed view of BGR, which OpenCV copies very slowly.
            else:
                code = cv2.COLOR_RGB2BGR if rgb.ndim == 3 else cv2.COLOR_GRAY2BGR
                self._bgr = converted(rgb, code)
        return self._bgr
