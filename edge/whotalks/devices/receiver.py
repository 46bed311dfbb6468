"""Reads a live stream on a thread of its own, through the timeline and into the jitter buffer."""

import itertools
import math
import threading
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import av

from whotalks.base.addresses import STANDARD_INPUT, shown
from whotalks.base.errors import UserError
from whotalks.base.frames import MAX_PIXELS
from whotalks.base.threads import on_thread
from whotalks.devices.clock import SoundStamps
from whotalks.devices.containers import chosen_streams, wander_s
from whotalks.devices.decoding import Track
from whotalks.devices.playout import MOST_AHEAD_S, SETTLING_S, Playout
from whotalks.devices.source import DeviceError
from whotalks.devices.timeline import Kind, Piece, Placed, Timeline
from whotalks.devices.tls import refusal, tls_options

OPEN_WITHIN_S, STALLED_S, WAIT_S = 6.0, 2.0, 0.25
STALLED = f"has delivered nothing for {STALLED_S:g} s"
UNTIMED_FORMATS = ("mpjpeg", "mjpeg", "jpeg_pipe", "h264", "hevc")
FILE_PACKETS = 100
"""No camera sends this many pictures while a stream settles."""
# No playlist is among these, so a stream cannot lead on to another address or to a file.
FORMATS = "rtsp,matroska,mpegts,mpeg,nut,flv,mov,avi,asf,ogg,wav,w64,au,flac,mp3,aac,yuv4mpegpipe"
OPTIONS = {
    "format_whitelist": ",".join((FORMATS, *UNTIMED_FORMATS)),
    "rtsp_transport": "tcp",  # It loses no packets, and passes firewalls.
    "analyzeduration": "500000",
    "fpsprobesize": "0",
    "max_pixels": str(MAX_PIXELS),
}


class Receiver:
    """It reads whether or not anybody takes the pieces."""

    def __init__(self, address: str, certificate: Path | None = None) -> None:
        self._address, self.name, self._piped = address, shown(address), address == STANDARD_INPUT
        self._tls = {} if self._piped else tls_options(address, certificate, OPEN_WITHIN_S)
        self.tracks: dict[Kind, Track] = {}
        self._wanted: frozenset[Kind] | None = None
        self._since_s: float | None = None
        self._is_file = self._closing = self._probing_again = False
        self._wander_s, self._failure = 0.0, ""
        self._sound_stamps = SoundStamps()
        self._news = threading.Condition()
        self._restart()
        self.ended = on_thread(self._receive)

    def want(self, kinds: frozenset[Kind], since_s: float | None = None) -> None:
        """Until the first call, packets wait. Those of other kinds are read and thrown away.

        `since_s` is when the privacy switch last went on, if it has been off.
        """
        with self._news:
            if (kinds, since_s) != (self._wanted, self._since_s):
                self._wanted, self._since_s = kinds, since_s
                self._restart()
            self._playout.resume(time.monotonic())
            self._news.notify_all()

    def probe_again(self) -> None:
        """Standard input cannot be connected to again, but a transport stream says what it carries anew."""
        self._probing_again = True

    @property
    def paced(self) -> bool:
        return self._playout.paced

    @property
    def buffered_s(self) -> float:
        return self._playout.buffered_s

    def wait_to_open(self) -> None:
        with self._news:
            self._news.wait_for(lambda: self.tracks or self._failure, OPEN_WITHIN_S)
            if self._failure or not self.tracks:
                raise DeviceError(self._failure or f"{self.name} does not answer")

    def next(self, within_s: float) -> tuple[Track, Placed, float] | None:
        """Waits until a piece is due. Gives it with its track, and what makes its times monotonic.

        None if one is waiting that is not due within `within_s`, as in a file with a gap.
        """
        waited_s = 0.0
        with self._news:
            while True:
                due, wait_s = self._playout.take(began_s := time.monotonic())
                if due is not None:
                    self._news.notify_all()
                    return *due, self._playout.offset_s or 0.0
                if waited_s > within_s and len(self._playout):
                    return None
                if self._failure or waited_s > STALLED_S:
                    raise DeviceError(self._failure or f"{self.name} {STALLED}")
                self._news.wait(min(wait_s, WAIT_S))
                # Time for which this process itself stood still is not held against the stream.
                waited_s += min(time.monotonic() - began_s, WAIT_S)

    def close(self) -> None:
        with self._news:
            self._closing = True
            self._news.notify_all()

    def _restart(self) -> None:
        # After the privacy switch was off, a backlog is what was captured meanwhile.
        may_be_a_file = self._is_file or (self._since_s is None and not self._address.startswith("rtsp"))
        self._playout: Playout[tuple[Track, Placed]] = Playout(may_be_a_file)
        self.timeline = Timeline(wander_s=self._wander_s)
        self._due_s = {"audio": -math.inf, "video": -math.inf}

    def _receive(self) -> None:
        cause = None
        options = OPTIONS | self._tls
        options["protocol_whitelist"] = "pipe" if self._piped else "http,https,tcp,tls,httpproxy"
        try:
            while self._read(options):
                pass
        except Exception as error:
            cause = _cause(error, bool(self.tracks))
            if self._tls and not self.tracks and isinstance(error, OSError):
                cause = refusal(self._address, self._tls, STALLED_S) or cause
        with self._news:
            if "audio" in self.tracks and "audio" in (self._wanted or ()):
                self._place(self.tracks["audio"], None)
            self._queue(self.timeline.flush())
            self._playout.no_more_to_wait_for(time.monotonic())
            self._news.notify_all()
            while len(self._playout) and not self._closing and self._news.wait(MOST_AHEAD_S):
                pass
            self._failure = f"{self.name} {cause or 'has ended'}"
            self._news.notify_all()
        if cause:
            raise UserError(self._failure)

    def _read(self, options: dict[str, str]) -> bool:
        """Whether to open it again."""
        source, timeout_s = ("pipe:0", None) if self._piped else (self._address, (OPEN_WITHIN_S, STALLED_S))
        with av.open(source, options=options, timeout=timeout_s, metadata_errors="ignore") as container:
            streams = {kind: each for kind, each in chosen_streams(container).items() if each.codec_context}
            self._begin(container, {kind: Track(stream) for kind, stream in streams.items()})
            packets = (packet for packet in container.demux(*streams.values()) if packet.size)
            untimed = container.format.name in UNTIMED_FORMATS
            for packet in self._stamped(packets) if untimed else packets:
                with self._news:
                    if self._closing:
                        break
                    if (track := self.tracks[packet.stream.type]).kind in (self._wanted or ()):
                        self._place(track, packet)
                    while self._playout.full and not self._closing:
                        self._news.wait()
                if self._probing_again and container.format.name == "mpegts":
                    return True
        return False

    def _begin(self, container: Any, tracks: dict[Kind, Track]) -> None:
        if not tracks:
            raise ValueError
        for track in tracks.values():
            # Until its first key frame, a stream's size is not known.
            if (track.kind == "audio" or track.codec.width) and (fault := track.fault()):
                raise DeviceError(f"cannot be used: {fault}")
        with self._news:
            first, self.tracks, self._probing_again = not self.tracks, tracks, False
            self._news.notify_all()
            self._news.wait_for(lambda: self._wanted is not None)
            if first:
                self._is_file, self._wander_s = (container.size or 0) > 0, wander_s(container)
                self._restart()

    def _stamped(self, packets: Iterator[Any]) -> Iterator[Any]:
        """Bare pictures carry no times. A camera's are stamped as they arrive, and a file's are counted."""
        began_s, opening, is_file = time.monotonic(), [], True
        arrivals = ((time.monotonic(), packet) for packet in packets)
        for arrival in itertools.islice(arrivals, FILE_PACKETS):
            opening.append(arrival)
            if arrival[0] > began_s + SETTLING_S:
                is_file = False
                break
        for arrived_s, packet in itertools.chain(opening, arrivals):
            counted = is_file and not self._playout.live
            packet.pts, packet.dts = None, None if counted else round(arrived_s / packet.time_base)
            yield packet

    def _place(self, track: Track, packet: Any) -> None:
        # A live sender's gap is seen to pass. A file's is waited out only if it is short.
        self.timeline.longest_gap_s = 0.0 if self._playout.live else MOST_AHEAD_S / 2
        arrived_s = time.monotonic() if self._playout.live else 0.0
        for piece in track.pieces(packet, arrived_s):
            self._queue(self.timeline.put(piece) if piece.kind == "video" else self._put_sound(piece))

    def _put_sound(self, piece: Piece) -> list[Placed]:
        believed = not self._sound_stamps.replaced
        t_s = self._sound_stamps.mended_s(piece.t_s, piece.length_s)
        if believed and self._sound_stamps.replaced:
            self._restart()
        return self.timeline.put(piece._replace(t_s=t_s))

    def _queue(self, pieces: list[Placed]) -> None:
        for placed in pieces:
            # Sound is due once all of it has been captured, and pictures must stay in their order.
            self._due_s[placed.kind] = due_s = max(self._due_s[placed.kind], placed.end_s)
            if track := self.tracks.get(placed.kind):
                self._playout.put((track, placed), due_s, time.monotonic())
                self._news.notify_all()


def _cause(error: Exception, opened: bool) -> str:
    """Never FFmpeg's own text, which holds the whole address."""
    if isinstance(error, DeviceError):
        return str(error)
    if isinstance(error, av.ExitError):
        return STALLED if opened else "does not answer"
    if isinstance(error, av.HTTPUnauthorizedError | av.HTTPForbiddenError):
        return "refuses the user name or the password"
    if isinstance(error, ValueError) and not opened:
        return "holds no sound or picture in a format that can be streamed (a playlist is never followed)"
    reason = getattr(error, "strerror", None) or type(error).__name__
    return f"{'has broken off' if opened else 'cannot be opened'} ({reason})"


_opening, _opened_once = threading.Lock(), cache(Receiver)


def standard_input() -> Receiver:
    """It cannot be opened twice, so it lasts through reloads and the privacy switch."""
    with _opening:
        return _opened_once(STANDARD_INPUT)
