"""The microphone and the camera together, on one clock."""

import heapq
import itertools
import logging
import queue
import threading
import time
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future
from functools import partial
from typing import TYPE_CHECKING, cast

from whotalks.base.addresses import STANDARD_INPUT, is_stream
from whotalks.base.errors import UserError
from whotalks.base.signals import MOST_WAITING, Frame, Sound
from whotalks.base.token_bucket import TokenBucket
from whotalks.config.rig import Camera, Microphones
from whotalks.config.schema import Config
from whotalks.devices.clock import InputClock
from whotalks.devices.microphone import Microphone
from whotalks.devices.orientation import Orientation
from whotalks.devices.pi_camera import PiCamera, pi_camera_number
from whotalks.devices.resting import RestingCamera
from whotalks.devices.source import DeviceError, Reading, Source
from whotalks.devices.supervisor import Supervisor
from whotalks.devices.timeline import Kind
from whotalks.devices.usb_camera import UsbCamera

if TYPE_CHECKING:
    from whotalks.devices.receiver import Receiver
    from whotalks.devices.stream import Connection

log = logging.getLogger(__name__)

STOP_WITHIN_S = 4.0
# Frames arrive later than the sound of the same moment, by less than this.
REORDER_S = 0.3
NO_FACTS = dict.fromkeys(
    (
        "microphone_name",
        "rate_hz",
        "true_rate_hz",
        "overflows",
        "camera_name",
        "fov_deg",
        "stamps_mended",
        "clocks_drift",
    )
)


class Devices:
    """`deliver` is called on the devices' threads, with sound and upright frames as they arrive."""

    def __init__(self, config: Config, clock: InputClock, deliver: Callable[[Sound | Frame], None]) -> None:
        self._deliver, self._delay_s = deliver, config.camera.delay_s
        self._orientation = Orientation.of(config.camera.rotation_deg, config.camera.mirror)
        microphones, camera = config.microphones, config.camera
        self._awake = awake = threading.Event()
        awake.set()
        self._empty = False
        self.microphone = Supervisor("microphone", lambda: Microphone(microphones, clock), self._pass_on)
        self.camera = Supervisor(
            "camera",
            lambda: RestingCamera(open_camera(camera, clock, lambda: self._empty), clock, awake),
            self._pass_on,
        )
        sections: dict[Kind, Microphones | Camera] = {"audio": microphones, "video": camera}
        addresses = {kind: section.device for kind, section in sections.items() if section.enabled}
        self._connections: list[Connection] = []
        for address in filter(is_stream, set(addresses.values())):
            from whotalks.devices import stream  # FFmpeg takes 17 MB.

            # One connection serves both senses, which keeps them in step.
            kinds = frozenset(kind for kind in addresses if addresses[kind] == address)
            name = "stream" if len(kinds) > 1 else "microphone" if "audio" in kinds else "camera"
            certificate = next(filter(None, (sections[kind].certificate for kind in sorted(kinds))), None)
            connection = stream.Connection(str(address), certificate, kinds, microphones)
            self._connections.append(connection)
            supervisor = Supervisor(name, partial(stream.Stream, connection, clock), self._pass_on)
            self.microphone = supervisor if "audio" in kinds else self.microphone
            self.camera = supervisor if "video" in kinds else self.camera
        self._piped = STANDARD_INPUT in addresses.values()
        self._only_piped = set(addresses.values()) == {STANDARD_INPUT}
        self._reopenings = TokenBucket(per_s=1 / 60, most=1)
        self.used = [*dict.fromkeys([self.microphone] * microphones.enabled + [self.camera] * camera.enabled)]
        if not self.used:
            raise UserError("the config turns off both the microphones and the camera")

    @property
    def ended(self) -> Future[None] | None:
        """Only standard input can end for good."""
        return _standard_input().ended if self._only_piped else None

    def _pass_on(self, reading: Reading) -> None:
        if isinstance(reading.item, Sound):
            self._deliver(reading.item)
        # A stuck picture would keep people in view who have left.
        elif reading.item and reading.changed:
            self._deliver(self._orientation.apply(reading.item, self._delay_s))

    def start(self, since_s: float | None = None) -> None:
        """After the privacy switch was off, `since_s` is when that ended, by the monotonic clock."""
        for connection in self._connections:
            connection.since_s, connection.lost = since_s, {}
        for supervisor in self.used:
            supervisor.start()

    def stop(self, may_resume: bool = False) -> None:
        """Waits until both are closed. If a reload `may_resume`, a file that is piped in waits for it."""
        for supervisor in self.used:
            supervisor.stop()
        if self._piped and not (may_resume and _standard_input().paced):
            _standard_input().want(frozenset())
        for supervisor in self.used:
            supervisor.join(STOP_WITHIN_S)

    def rest(self, resting: bool, empty: bool = False) -> None:
        """While they rest, fewer frames are delivered. If the room is `empty` too, a Pi camera slows down."""
        self._empty = resting and empty
        if resting == self._awake.is_set():
            (self._awake.clear if resting else self._awake.set)()

    def look_after(self, noisy: bool = False) -> None:
        """Call it a few times a second. A channel that has turned to noise often comes back on reopening."""
        for supervisor in self.used:
            supervisor.watch()
        if noisy and self._reopenings.left(time.monotonic()) >= 1:
            self._reopenings.spend(1, time.monotonic())
            self.microphone.reopen()

    @property
    def fov_deg(self) -> float | None:
        """The upright picture's true view, from a camera that knows it."""
        return cast(float | None, self.camera.facts.get("fov_deg"))

    def problems(self) -> list[str]:
        found = [problem for supervisor in self.used if (problem := supervisor.problem)]
        return found + [f"The {name} is not working: {cause}." for name, cause in self._lost().items()]

    def _lost(self) -> dict[str, str]:
        """Why a sense is missing from a stream that otherwise works."""
        senses = {"audio": ("microphone", self.microphone), "video": ("camera", self.camera)}
        lost = (each for connection in self._connections for each in connection.lost.items())
        return {senses[kind][0]: cause for kind, cause in lost if senses[kind][1].state == "ok"}

    def health(self) -> dict[str, object]:
        facts = {**NO_FACTS, **self.microphone.facts, **self.camera.facts}
        states = {"microphone": self.microphone.state, "camera": self.camera.state}
        # A stream may carry only one of the two.
        lacking = {name: "off" for name in states if states[name] == "ok" and not facts[f"{name}_name"]}
        return {**states, **lacking, **dict.fromkeys(self._lost(), "frozen"), **facts}


def _standard_input() -> "Receiver":
    from whotalks.devices.receiver import standard_input

    return standard_input()


def open_camera(config: Camera, clock: InputClock, slow: Callable[[], bool] = bool) -> Source:
    if config.backend == "usb" or (config.backend == "auto" and config.device):
        return UsbCamera(config, clock)
    try:
        number, cause = pi_camera_number(), "no Pi camera is connected"
    except ImportError:
        number, cause = None, "picamera2 is not installed: apt install python3-picamera2"
    if number is not None:
        return PiCamera(config, clock, number, slow)
    if config.backend == "picamera2":
        raise DeviceError(cause)
    return UsbCamera(config, clock)


class Listening:
    """A spell of the devices' input in order of time, for commands that hold the devices themselves.

    It goes on with a warning if only one of the two opens, and raises UserError if neither does.
    A reader who falls behind loses frames, but no sound.
    """

    def __init__(self, config: Config, seconds: float) -> None:
        self._seconds, self._clock = seconds, InputClock()
        self._arrived: queue.SimpleQueue[Sound | Frame] = queue.SimpleQueue()
        self.devices = Devices(config, self._clock, self._keep)
        self.health: dict[str, object] = {}
        """The devices' part of the `health` topic, as it was at the end."""

    def _keep(self, item: Sound | Frame) -> None:
        if isinstance(item, Sound) or self._arrived.qsize() < MOST_WAITING:
            self._arrived.put(item)

    def __iter__(self) -> Generator[Sound | Frame, None, None]:
        self.devices.start()
        try:
            yield from self._in_order(self._settled_s())
        finally:
            self.health = self.devices.health()
            self.devices.stop()

    def _next(self) -> Sound | Frame | None:
        try:
            return self._arrived.get(timeout=0.1)
        except queue.Empty:
            return None

    def _settled_s(self) -> float:
        """Waits for each device to deliver or to fail."""
        while any(
            supervisor.state == "starting" and not supervisor.facts for supervisor in self.devices.used
        ):
            self._next()
            self.devices.look_after()
        problems = self.devices.problems()
        if not any(supervisor.facts for supervisor in self.devices.used):
            raise UserError(" ".join(problems))
        for problem in problems:
            log.warning("%s Going on without it.", problem)
        return self._clock.now_s()

    def _in_order(self, start_s: float) -> Iterator[Sound | Frame]:
        waiting: list[tuple[float, int, Sound | Frame]] = []
        order, end_s, given_s, newest_s = itertools.count(), start_s + self._seconds, start_s, start_s
        while newest_s < end_s + REORDER_S:
            item = self._next()
            newest_s = max(newest_s, item.t_s if item else self._clock.now_s())
            if item and (given_s <= item.t_s or isinstance(item, Sound)) and start_s <= item.t_s <= end_s:
                heapq.heappush(waiting, (item.t_s, next(order), item))
            while waiting and waiting[0][0] <= newest_s - REORDER_S:
                given_s, _, item = heapq.heappop(waiting)
                yield item


def listen(config: Config, seconds: float) -> Iterator[Sound | Frame]:
    return iter(Listening(config, seconds))
