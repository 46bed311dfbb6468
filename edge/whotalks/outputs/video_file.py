"""An H.264 video with the recording's own timing, and its sound."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np

from whotalks.base.arrays import Floats
from whotalks.base.planes import Planes, packed
from whotalks.base.signals import Frame, Sound
from whotalks.base.sink import Sink

TICK_S = Fraction(1, 90_000)
Soundtrack = Callable[[int], Iterator[Sound]]
"""Gives the sound at a sample rate."""


class Quality(NamedTuple):
    preset: str
    crf: str
    rate_hz: int


DRAFT, FINE = Quality("ultrafast", "25", 16000), Quality("superfast", "21", 48000)


class VideoFile(Sink):
    """Each frame is written as `draw` gives it, which must always be at one size."""

    def __init__(
        self,
        path: Path,
        suffix: str,
        draw: Callable[[Frame], Planes],
        soundtrack: Soundtrack,
        quality: Quality = FINE,
    ) -> None:
        """`suffix` is that of the name which the user gave."""
        self._draw, self._rate_hz = draw, quality.rate_hz
        self._file = av.open(f"file:{path}", "w", "matroska" if suffix.lower() == ".mkv" else "mp4")
        self._video = self._file.add_stream(
            "libx264", rate=25, options={"preset": quality.preset, "crf": quality.crf}
        )
        self._video.codec_context.time_base = TICK_S
        self._video.codec_context.thread_type = "FRAME"
        self._sounds = soundtrack(self._rate_hz)
        self._next_sound = next(self._sounds, None)
        self._audio: av.AudioStream | None = None
        if self._next_sound:
            layout = "stereo" if self._next_sound.samples.shape[1] == 2 else "mono"
            self._audio = self._file.add_stream(
                "aac", rate=self._rate_hz, layout=layout, options={"aac_coder": "fast"}
            )
        self._samples = 0
        self._last_tick = -1

    @property
    def wants_frames(self) -> bool:
        return True

    def frame(self, frame: Frame) -> None:
        self.write(frame.t_s, self._draw(frame))

    def write(self, t_s: float, planes: Planes) -> None:
        if self._last_tick < 0:
            self._video.height, self._video.width = planes[0].shape
        picture = av.VideoFrame.from_numpy_buffer(packed(planes), "yuv420p")
        picture.pts = self._last_tick = max(
            round(t_s / TICK_S), self._last_tick + 90 * (self._last_tick >= 0), 0
        )
        picture.time_base = TICK_S
        self._file.mux(self._video.encode(picture))
        self._write_sound(t_s)

    def finish(self) -> None:
        self._write_sound(math.inf)
        self._file.mux(self._video.encode(None))
        if self._audio:
            self._file.mux(self._audio.encode(None))
        self._file.close()

    def close(self) -> None:
        with suppress(OSError, av.FFmpegError):  # The run has already failed.
            self._file.close()

    def _write_sound(self, until_s: float) -> None:
        while (sound := self._next_sound) and sound.t_s <= until_s:
            rate_hz, (count, channels) = self._rate_hz, sound.samples.shape
            lost = round(sound.t_s * rate_hz) - count - self._samples
            for start in range(0, lost if lost > rate_hz // 100 else 0, rate_hz):
                self._encode(np.zeros((min(rate_hz, lost - start), channels)))
            self._encode(sound.samples)
            self._next_sound = next(self._sounds, None)

    def _encode(self, samples: Floats) -> None:
        assert self._audio
        block = av.AudioFrame.from_ndarray(
            np.ascontiguousarray(samples.T, np.float32), "fltp", self._audio.layout
        )
        block.sample_rate, block.time_base, block.pts = (
            self._rate_hz,
            Fraction(1, self._rate_hz),
            self._samples,
        )
        self._samples += len(samples)
        self._file.mux(self._audio.encode(block))
