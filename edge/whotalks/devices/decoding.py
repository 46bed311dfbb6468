"""From a file's or a stream's packets to the timeline's pieces, and from those to blocks and frames.

Sound is decoded before it is placed, which gives its length. Pictures stay compressed until they are due.
"""

import math
import struct
import threading
from collections import deque
from typing import Any, cast

import av
import numpy as np
from av.sidedata.sidedata import SideDataContainer

from whotalks.base.arrays import Floats
from whotalks.base.frames import MAX_PIXELS, size_fault
from whotalks.base.signals import RATE_HZ, Frame, Sound
from whotalks.config.rig import Microphones
from whotalks.devices.decoded_frame import DecodedFrame
from whotalks.devices.orientation import Orientation
from whotalks.devices.resampling import MAX_CHANNELS, RATES_HZ, Blocks, Resampler, as_floats
from whotalks.devices.timeline import STEP_S, Kind, Piece, Placed

TICKS_PER_S = 1_000_000
SAMPLE_TYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "s64": "i8", "flt": "f4", "dbl": "f8"}
LOSSLESS = ("pcm_", "flac", "wavpack", "alac")
"""The codecs that an array may have been recorded with."""
DIALOGUE_RATIO, DIALOGUE_S = 4.0, 0.2
"""No microphone of an array has this many times the power of two others for this long."""
NEIGHBOUR_S = 0.043
"""A frame may be spared if others are this near on both sides, which leaves a dozen a second."""


class Track:
    """The sound or the picture of a file or a stream."""

    def __init__(self, stream: Any) -> None:
        self.kind: Kind = stream.type
        self.codec, self._time_base = stream.codec_context, stream.time_base
        self.codec.thread_count = 1
        self._tick_s = float(stream.time_base)
        if self.kind == "video":
            self.codec.options = {"max_pixels": str(MAX_PIXELS)}
            self.frame_s = 1 / float(stream.guessed_rate or 25)
            self._aspects = stream.sample_aspect_ratio, self.codec.sample_aspect_ratio
        # AVI stores no presentation times: its frames are shown in the order that they leave the decoder.
        self._has_pts = stream.container.format.name != "avi"
        self._decoding = threading.Lock()  # Standard input's decoder passes from one thread to the next.
        self._stamp_s: float | None = None
        self._sparing = self._began = self.damaged = self.ends_badly = False

    def fault(self) -> str | None:
        """Why it cannot be played at all, going by its header."""
        codec = self.codec
        if self.kind == "video":
            wide = round(codec.width * self.pixel_aspect)
            return size_fault(codec.width, codec.height) or size_fault(wide, codec.height)
        return _sound_fault(codec.layout.nb_channels, codec.sample_rate) if codec.sample_rate else None

    @property
    def pixel_aspect(self) -> float:
        """The container's word wins, until the pictures themselves change."""
        (stated, at_first), now = self._aspects, self.codec.sample_aspect_ratio
        return float((stated if now == at_first or not at_first else now) or now or 1)

    def pieces(self, packet: Any, arrived_s: float = 0.0) -> list[Piece]:
        """None is the end."""
        if packet is not None and self.kind == "video":
            return [self._picture_piece(packet, arrived_s)]
        pieces = []
        for frame in self.decoded(packet) if self.kind == "audio" else ():
            if _sound_fault(frame.layout.nb_channels, frame.sample_rate):
                self.damaged = True
            else:
                stamp_s = None if frame.pts is None else frame.pts * self._tick_s
                pieces.append(Piece("audio", stamp_s, frame.samples / frame.sample_rate, frame, arrived_s))
        return pieces

    def decoded(self, packet: Any, optional: bool = False) -> list[Any]:
        """An `optional` picture is decoded only if others are built on it."""
        if packet is None:
            packet = av.Packet()
            packet.time_base = self._time_base
        else:
            # Some formats start in mid-stream, which is no damage.
            self.damaged |= self.ends_badly and self._began
            self.ends_badly = packet.is_corrupt
        try:
            with self._decoding:
                if optional != self._sparing:
                    self.codec.skip_frame, self._sparing = "NONREF" if optional else "DEFAULT", optional
                frames: list[Any] = self.codec.decode(packet)
        except av.FFmpegError:
            self.ends_badly = True
            return []
        for frame in frames:
            self.ends_badly |= frame.is_corrupt
            self._began = True
        return frames

    def _picture_piece(self, packet: Any, arrived_s: float) -> Piece:
        """It is stamped with its decoding time, since packets do not come in the order they are shown."""
        shown_s = packet.pts * self._tick_s if self._has_pts and packet.pts is not None else None
        if packet.dts is not None:
            self._stamp_s = packet.dts * self._tick_s
        elif shown_s is None:
            self._stamp_s = 0.0 if self._stamp_s is None else self._stamp_s + self.frame_s
        elif self._stamp_s is None or not self.codec.has_b_frames:
            self._stamp_s = shown_s
        lead_s = None if shown_s is None else shown_s - self._stamp_s
        return Piece("video", self._stamp_s, 0.0, (packet, lead_s), arrived_s)


def _sound_fault(channels: int, rate_hz: int) -> str | None:
    if rate_hz in RATES_HZ and channels <= MAX_CHANNELS:
        return None
    return (
        f"its sound has {channels} channels at {rate_hz} Hz; the limits are "
        f"{MAX_CHANNELS} channels and {RATES_HZ[0]} to {RATES_HZ[-1]} Hz"
    )


def _samples(frame: Any) -> Floats:
    """An `av.AudioFrame` as (samples, channels). Its own `to_ndarray` refuses 64-bit integers."""
    kind, channels = SAMPLE_TYPES[frame.format.name.removesuffix("p")], frame.layout.nb_channels
    if frame.format.is_planar:
        return as_floats(np.array([np.frombuffer(plane, kind, frame.samples) for plane in frame.planes]).T)
    return as_floats(np.frombuffer(frame.planes[0], kind, frame.samples * channels).reshape(-1, channels))


class SoundBlocks:
    """A track's placed sound as blocks."""

    def __init__(self, track: Track, microphones: Microphones, to_hz: int = RATE_HZ) -> None:
        self._resampler, self._to_hz = Resampler(to_hz), to_hz
        self.blocks = Blocks(microphones.required_channels, to_hz)
        self._as_it_comes = bool(
            microphones.channels or microphones.positions_mm or microphones.reference_channel
        )
        self._lossless = track.codec.name.startswith(LOSSLESS)
        self._dialogue_s = 0.0
        self._is_surround = False

    def add(self, placed: Placed, offset_s: float) -> list[Sound]:
        layout = placed.content.layout
        self._is_surround = (
            not self._as_it_comes
            and layout.nb_channels >= (5 if self._lossless else 3)
            and layout.channels[2].name == "FC"
        )
        samples = self._dialogue(
            self._resampler.convert(_samples(placed.content), placed.content.sample_rate)
        )
        return self.blocks.add(samples, placed.end_s + offset_s - self._resampler.held_s)

    def flush(self) -> list[Sound]:
        if (rest := self._resampler.flush()) is None:
            return self.blocks.flush()
        end_s = self.blocks.end_s + len(rest) / self._to_hz
        return self.blocks.add(self._dialogue(rest), end_s) + self.blocks.flush()

    def _dialogue(self, samples: Floats) -> Floats:
        """A film's is in its centre channel. A lossless file may be an array's, whatever its layout says."""
        if not self._is_surround:
            return samples
        if self._lossless and self._dialogue_s < DIALOGUE_S:
            left, right, centre = np.square(samples[:, :3]).sum(axis=0)
            self._dialogue_s += len(samples) / self._to_hz * (centre > DIALOGUE_RATIO * max(left, right))
            return samples
        mixed: Floats = samples[:, :3] @ np.array([[0.25], [0.25], [1]], np.float32)
        return mixed.clip(-1, 1)


class Pictures:
    """A track's placed packets as frames that are upright as stored, in order of time."""

    def __init__(self, track: Track) -> None:
        self._track, self._last_s = track, -math.inf
        self._decoded_s: deque[float] = deque(maxlen=8)
        self._stored_size, self._size, self._orientation = (0, 0), (0, 0), Orientation()
        self.fault: str | None = None
        """Why the last picture could not be used."""

    def decode(self, placed: Placed | None, sparing: bool = False) -> list[tuple[float, av.VideoFrame]]:
        """None is the end. While `sparing`, up to every other frame is left out, if that saves work."""
        packet, optional = None, False
        if placed:
            # The decoder hands these on to the frames, in their new order.
            packet, lead_s = placed.content
            packet.dts = round(placed.start_s * TICKS_PER_S)
            packet.pts = None if lead_s is None else round((placed.start_s + lead_s) * TICKS_PER_S)
            if lead_s is not None:
                apart_s = [each_s - placed.start_s - lead_s for each_s in self._decoded_s] if sparing else []
                optional = len({each_s > 0 for each_s in apart_s if abs(each_s) < NEIGHBOUR_S}) == 2
                self._decoded_s += [] if optional else [placed.start_s + lead_s]
        timed = []
        for picture in self._track.decoded(packet, optional):
            out_s = self._last_s + self._track.frame_s if picture.dts is None else picture.dts / TICKS_PER_S
            t_s = -math.inf if picture.pts is None else picture.pts / TICKS_PER_S
            if t_s <= self._last_s or (picture.dts is not None and t_s > out_s + STEP_S):
                t_s = 0.0 if out_s == -math.inf else out_s  # A frame is shown as it leaves the decoder.
            if t_s > self._last_s:
                self._last_s = t_s
                timed.append((t_s, picture))
        return timed

    def frame(self, t_s: float, picture: av.VideoFrame) -> Frame | None:
        """None if it is past the limits."""
        if picture.key_frame or (picture.width, picture.height) != self._stored_size:
            self._stored_size = picture.width, picture.height
            self._size = round(picture.width * self._track.pixel_aspect), picture.height
            self._orientation = _stored_orientation(picture)
            self.fault = size_fault(*self._stored_size) or size_fault(*self._size)
        return None if self.fault else self._orientation.apply(DecodedFrame(t_s, self._size, picture))


def _stored_orientation(picture: av.VideoFrame) -> Orientation:
    """A phone's rotation or a photo's EXIF orientation: FFmpeg gives both as a display matrix."""
    # Not `picture.side_data`, which would keep the picture alive until the next garbage collection.
    matrix: Any = cast(Any, SideDataContainer)(picture).get("DISPLAYMATRIX")
    if matrix is None:
        return Orientation()
    x_to_x, x_to_y, _, y_to_x, y_to_y = struct.unpack_from("5i", matrix)
    if abs(x_to_y) > abs(x_to_x):
        return Orientation(True, y_to_x < 0, x_to_y < 0)
    return Orientation(False, x_to_x < 0, y_to_y < 0)
