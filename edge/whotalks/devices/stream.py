"""Sound and pictures from RTSP, HTTP or standard input, delivered as local devices would deliver them."""

import math
import time
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from whotalks.base.addresses import STANDARD_INPUT
from whotalks.base.signals import Frame, Sound, start_s
from whotalks.config.rig import Microphones
from whotalks.devices.clock import InputClock
from whotalks.devices.decoding import Pictures, SoundBlocks, Track
from whotalks.devices.receiver import WAIT_S, Receiver, standard_input
from whotalks.devices.source import DeviceError, Reading
from whotalks.devices.timeline import Kind, Placed

# One sense may pause while the other goes on. At the start, a server may wait for a key frame.
PAUSE_S, FIRST_PAUSE_S = 3.0, 15.0
DEAF_S = 8.0
"""By our own clock, since a stream's may be so wrong that nothing is ever due."""
OLDEST_S, BEHIND_FOR_S, REPORT_S = 0.3, 1.0, 1.0
SENDER_DELAY_S = 2.0
"""A sender's encoder may hold on to what it has captured for this long."""
SENSES: dict[Kind, str] = {"audio": "sound", "video": "picture"}
NAMES: dict[Kind, str] = {"audio": "microphone_name", "video": "camera_name"}


@dataclass
class Connection:
    """What to connect to, and what is remembered from one attempt to the next."""

    address: str
    certificate: Path | None
    kinds: frozenset[Kind]
    microphones: Microphones
    since_s: float | None = None
    """When the privacy switch went on, by the monotonic clock, if it has been off."""
    lost: dict[Kind, str] = field(default_factory=dict)
    """Why nothing comes of a sense that the stream should have."""


class Stream:
    """Implements `Source`."""

    def __init__(self, connection: Connection, clock: InputClock) -> None:
        self._connection, self._clock, self._piped = connection, clock, connection.address == STANDARD_INPUT
        since_s = connection.since_s
        self._since_s = -math.inf if since_s is None else clock.at(since_s) + SENDER_DELAY_S
        receiver = standard_input() if self._piped else Receiver(connection.address, connection.certificate)
        self._receiver = receiver
        # A piped file is read ahead, and a reload may want its other sense.
        receiver.want(frozenset(SENSES) if self._piped else connection.kinds, since_s)
        try:
            receiver.wait_to_open()
            self._patience_s = dict.fromkeys(connection.kinds & receiver.tracks.keys(), FIRST_PAUSE_S)
            if not self._patience_s:
                raise DeviceError(f"{receiver.name} has no {SENSES[min(connection.kinds)]}")
        except DeviceError:
            self.close()
            raise
        connection.lost = {kind: why for kind, why in connection.lost.items() if kind in self._patience_s}
        self._facts: dict[str, Any] = {NAMES[kind]: receiver.name for kind in self._patience_s}
        self._decoded: deque[Sound | Frame] = deque()
        self._sound: tuple[Track, SoundBlocks] | None = None
        self._pictures: tuple[Track, Pictures] | None = None
        self._media_s = self._frame_s = -math.inf
        self._behind_since_s, self._shedding = math.inf, False
        self._heard_s = time.monotonic()

    def read(self) -> Reading:
        until_s = time.monotonic() + REPORT_S
        self._check_heard()
        while not self._decoded:
            # The supervisor hears of it now and then, even while all is shed or held back.
            if time.monotonic() > until_s or not (due := self._receiver.next(REPORT_S)):
                return Reading(None, changed=True)
            track, placed, offset_s = due
            self._check_all_flow(placed.end_s)
            take = self._take_sound if placed.kind == "audio" else self._take_picture
            if placed.kind in self._connection.kinds:
                take(track, placed, self._clock.at(offset_s))
        # A codec or a noise gate gives true silence and still pictures, so those are no fault here.
        return Reading(self._decoded.popleft(), changed=True)

    def _check_all_flow(self, media_s: float) -> None:
        """Only what is decoded counts, since packets go on coming after a change of codec."""
        step_s, self._media_s = min(max(media_s - self._media_s, 0), WAIT_S), max(media_s, self._media_s)
        for kind in self._patience_s:
            self._patience_s[kind] -= step_s
            if self._patience_s[kind] < 0:
                fault = self._pictures[1].fault if self._pictures and kind == "video" else None
                cause = f"{self._receiver.name} has lost its {SENSES[kind]}"
                cause += f" ({fault or 'none comes, or none that can be decoded'})"
                self._connection.lost = self._connection.lost | {kind: cause}
                if not self._piped:
                    raise DeviceError(cause)
                self._patience_s[kind] = FIRST_PAUSE_S
                self._receiver.probe_again()

    def _check_heard(self) -> None:
        if "audio" in self._patience_s and time.monotonic() - self._heard_s > DEAF_S:
            cause = (
                f"{self._receiver.name} gives no sound in time (its sample rate or its clock may be wrong)"
            )
            self._connection.lost = {"audio": cause, **self._connection.lost}

    def _delivers(self, kind: Kind) -> None:
        if kind == "audio":
            self._heard_s = time.monotonic()
        if kind in (lost := self._connection.lost):
            self._connection.lost = {other: why for other, why in lost.items() if other != kind}

    def _take_sound(self, track: Track, placed: Placed, offset_s: float) -> None:
        if not self._sound or self._sound[0] is not track:
            self._sound = track, SoundBlocks(track, self._connection.microphones)
        self._patience_s["audio"] = PAUSE_S
        for block in self._sound[1].add(placed, offset_s):
            self._offer(block)
        self._facts |= {"rate_hz": placed.content.sample_rate, "overflows": self._sound[1].blocks.gaps}

    def _take_picture(self, track: Track, placed: Placed, offset_s: float) -> None:
        if not self._pictures or self._pictures[0] is not track:
            self._pictures = track, Pictures(track)
        pictures, now_s = self._pictures[1], self._clock.now_s()
        # When decoding cannot keep up, pictures are left out until a key frame is on time, to save the sound.
        behind = track.codec.codec.intra_only or now_s - self._behind_since_s > BEHIND_FOR_S
        on_time = placed.content[0].is_keyframe and placed.start_s + offset_s > now_s - OLDEST_S / 2
        self._shedding = (self._shedding or behind) and not on_time
        if self._shedding:
            self._patience_s["video"] = FIRST_PAUSE_S
            return
        for t_s, picture in pictures.decode(placed):
            if frame := pictures.frame(min(t_s + offset_s, self._clock.now_s()), picture):
                self._patience_s["video"] = PAUSE_S
                if frame.t_s > self._frame_s:  # What is skipped to catch up lies before what has been given.
                    self._frame_s = frame.t_s
                    self._offer(frame)

    def _offer(self, item: Sound | Frame) -> None:
        if item.t_s < (now_s := self._clock.now_s()) - OLDEST_S:
            self._behind_since_s = min(self._behind_since_s, now_s)
        elif start_s(item) - self._receiver.buffered_s >= self._since_s:
            self._behind_since_s = math.inf
            self._decoded.append(item)
            self._delivers("audio" if isinstance(item, Sound) else "video")

    def facts(self) -> Mapping[str, object]:
        return self._facts | self._receiver.timeline.health()

    def close(self) -> None:
        """Standard input goes on filling its buffer, until `Devices` stops."""
        if not self._piped:
            self._receiver.close()
