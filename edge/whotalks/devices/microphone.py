"""A microphone array, through PyAudio."""

import json
import os
import select
import subprocess
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from whotalks.base.signals import Sound
from whotalks.config.rig import Microphones
from whotalks.devices import portaudio
from whotalks.devices.clock import InputClock, SampleClock
from whotalks.devices.resampling import Resampler, bounded
from whotalks.devices.source import DeviceError, Reading

OPEN_WITHIN_S, BLOCK_WITHIN_S = 10.0, 1.5
SAMPLE_BYTES, PIPE_BYTES = 4, 2**16


class Microphone:
    def __init__(self, config: Microphones, clock: InputClock) -> None:
        self._clock = clock
        request = {
            "device": config.device,
            "rate_hz": config.rate_hz,
            "channels": max(max(config.used_channels) + 1, config.required_channels),
            "required_channels": config.required_channels,
        }
        self._helper = _Helper(request)
        self._opened = self._helper.answer
        self._samples = SampleClock(self._opened["rate_hz"])
        self._resampler = Resampler(live=True)
        self._first = True

    def read(self) -> Reading:
        header = self._helper.read(portaudio.HEADER.size, BLOCK_WITHIN_S * (2 if self._first else 1))
        arrived_s, count, overflowed = portaudio.HEADER.unpack(header)
        raw = self._helper.read(count * self._opened["channels"] * SAMPLE_BYTES, BLOCK_WITHIN_S)
        t_s = self._samples.stamp(count, self._clock.at(arrived_s), overflowed)
        captured, self._first = bounded(np.frombuffer(raw, np.float32).reshape(count, -1).copy()), False
        samples = self._resampler.convert(captured, self._opened["rate_hz"])
        return Reading(Sound(t_s, samples), changed=raw != raw[: len(raw) // count] * count)

    def facts(self) -> Mapping[str, object]:
        true_rate_hz = self._samples.true_rate_hz
        return {
            "microphone_name": self._opened["name"],
            "rate_hz": self._opened["rate_hz"],
            "true_rate_hz": true_rate_hz and round(true_rate_hz),
            "overflows": self._samples.gaps,
        }

    def close(self) -> None:
        self._helper.close()


def input_names() -> list[str]:
    """The input devices that are free just now. Raises DeviceError."""
    helper = _Helper({})
    helper.close()
    return list(helper.answer["names"])


class _Helper:
    """The process that runs `portaudio`."""

    def __init__(self, request: Mapping[str, object]) -> None:
        self._process = subprocess.Popen(
            # -P: nothing is imported from the current folder.
            [sys.executable, "-P", "-m", portaudio.__name__, json.dumps(request)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # ALSA prints dozens of lines on every start.
            process_group=0,  # Ctrl-C is for the parent to handle.
        )
        assert self._process.stdout
        self._pipe, self._unread = self._process.stdout.fileno(), b""
        try:
            line = b""
            while not line.endswith(b"\n"):
                line += self.read(1, OPEN_WITHIN_S)
            self.answer: dict[str, Any] = json.loads(line)
            if "error" in self.answer:
                raise DeviceError(self.answer["error"])
        except DeviceError:
            self.close()
            raise

    def read(self, size: int, within_s: float) -> bytes:
        while len(self._unread) < size:
            if not select.select([self._pipe], [], [], within_s)[0]:
                raise DeviceError(f"it delivered nothing for {within_s:g} s")
            if not (more := os.read(self._pipe, PIPE_BYTES)):
                raise DeviceError("the sound system stopped its stream")
            self._unread += more
        data, self._unread = self._unread[:size], self._unread[size:]
        return data

    def close(self) -> None:
        with self._process:
            self._process.kill()
