"""Feeds the pipeline, and hands what goes in and comes out to the sinks."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from whotalks.base.messages import Message
from whotalks.base.signals import Frame, Note, Pose, Sound
from whotalks.base.sink import Sink
from whotalks.config.behaviour import IgnoreZone
from whotalks.config.schema import Config
from whotalks.pipeline.pipeline import Pipeline
from whotalks.steering.steerer import Steerer

Result = TypeVar("Result")


class Engine:
    pipeline: Pipeline

    def __init__(self, config: Config, now_s: float = 0.0) -> None:
        self.config = config
        self.sinks: list[Sink] = []
        self.steerer = Steerer(config, self.publish)
        self._fed_s = now_s
        self._zones: dict[bool, Sequence[IgnoreZone]] = {False: config.ignore}
        self.steering = True
        """Whether `Target` messages and greetings are worked out."""

    def feed(self, signal: Sound | Frame) -> None:
        self._fed_s = signal.t_s
        if isinstance(signal, Sound):
            self._publish_all(self._call("sound processing", self.pipeline.hear, signal))
            for sink in self.sinks:
                self._call(type(sink).__name__, sink.sound, signal)
        else:
            self._publish_all(self._call("picture processing", self.pipeline.see, signal))
            for sink in self.sinks:
                self._call(type(sink).__name__, sink.frame, signal)

    def finish(self) -> None:
        """Ends the open utterance, and tells the sinks that the input has stopped."""
        self._publish_all(self._call("finishing", self._last_messages))
        for sink in self.sinks:
            self._call(type(sink).__name__, sink.finish)

    def pose_at(self, t_s: float) -> Pose:
        return self.steerer.pose_at(t_s)

    def set_zones(self, zones: Sequence[IgnoreZone], recorded: bool = False) -> None:
        """Those that a recording brings apply together with the device's own."""
        self._zones[recorded] = zones
        zones = tuple(dict.fromkeys(zone for each in self._zones.values() for zone in each))
        self.pipeline.set_zones(zones)
        self.note("zones", [zone.model_dump() for zone in zones])

    def set_self_speaking(self, until_t_s: float) -> None:
        self.pipeline.set_self_speaking(until_t_s)
        self.note("self_speaking_s", until_t_s - self._fed_s)

    def set_fov(self, fov_deg: float) -> None:
        self.pipeline.set_fov(fov_deg)
        self.note("fov_deg", fov_deg)

    def reset_geometry(self) -> None:
        self.pipeline.reset_geometry()
        self.note("geometry_reset", True)

    def note(self, kind: str, value: object) -> None:
        """For a recording to keep. It holds from the newest block or frame on."""
        for sink in self.sinks:
            self._call(type(sink).__name__, sink.note, Note(self._fed_s, kind, value))

    def publish(self, message: Message) -> None:
        for sink in self.sinks:
            self._call(type(sink).__name__, sink.take, message)
        if self.steering:
            self._call("steering", self.steerer.take, message)

    def _publish_all(self, messages: Iterable[Message] | None) -> None:
        for message in messages or ():
            self.publish(message)

    def _last_messages(self) -> list[Message]:
        return self.pipeline.finish()

    def _call(self, part: str, call: Callable[..., Result], *arguments: object) -> Result | None:
        """Where a live engine keeps one failing part from stopping the others."""
        return call(*arguments)
