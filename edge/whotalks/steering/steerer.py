"""Steering as the service sees it: messages and commands in, `target` and camera moves out."""

import logging
import math
import zlib
from collections.abc import Callable
from dataclasses import replace

from whotalks.base.messages import Event, Message, People, Speaker, Target
from whotalks.base.signals import Pose
from whotalks.base.sink import Sink
from whotalks.config.schema import Config
from whotalks.people.person import Enrolled
from whotalks.steering.director import Director
from whotalks.steering.greetings import Greetings
from whotalks.steering.requests import Override, ReportedPose, parse, parse_follow
from whotalks.steering.shots import Subject

REPEAT_S = 1.0
"""`target` is not retained, so a controller that starts late needs it said again."""

log = logging.getLogger(__name__)


class Steerer(Sink):
    COMMANDS = ("pose", "override", "follow")

    def __init__(self, config: Config, publish: Callable[[Message], None]) -> None:
        self._publish = publish
        self.director = Director(config)
        self._greetings = Greetings(config.steering.greet_after_s)
        self._faces: dict[str, int] = {}
        """A checksum for each enrolled person, which changes when they are added to."""
        self._driver = None
        if config.ptz:
            from whotalks.steering.ptz.driver import Driver

            self._driver = Driver(config.ptz)
        self._announced: Target | None = None
        self._announced_s = -math.inf
        self._rides = config.steering.camera_rides or config.steering.microphones_ride
        self.starved = False
        """Set while the CPU is too short to time poses. A head that carries the sensors then holds still."""
        self.late_s = 0.0
        """How long after their own time the messages come."""

    @property
    def target(self) -> Target | None:
        """The last one published."""
        return self._announced and replace(self._announced, t=self._announced_s)

    @property
    def ptz(self) -> str | None:
        """For `health`: "ok", or what is wrong with the PTZ camera. None without one."""
        return self._driver.state if self._driver else None

    async def run(self) -> None:
        """Drive the PTZ camera, if there is one, until cancelled."""
        import asyncio  # A replay has no event loop.

        await (self._driver.run() if self._driver else asyncio.Event().wait())

    def take(self, message: Message) -> None:
        if isinstance(message, Event) and message.was:
            self.director.chooser.identify(message)
        if not isinstance(message, Speaker | People):
            return
        if not (self.starved and self._rides):
            self.director.take(message, self.late_s)
        self._announce(message.t)
        if self.director.profile_name == "robot":
            for who in self._greetings.due(message):
                self._publish(Event(message.t, "greeting", who.track, who.person, who.name))

    def set_enrolled(self, enrolled: Enrolled) -> None:
        """A target on someone out of sight must not keep a name that has been changed or forgotten."""
        faces = {person.id: zlib.crc32(person.faceprints.tobytes()) for person in enrolled.people}
        self._greetings.enrolled(person for person in faces if faces[person] != self._faces.get(person))
        self._faces, names = faces, {person.id: person.name for person in enrolled.people}

        def relabelled(subject: Subject) -> Subject:
            if subject.person in names:
                return replace(subject, name=names[subject.person])
            return replace(subject, person=None, name=None) if subject.name else subject

        self.director.chooser.floor.relabel(relabelled)

    def command(self, name: str, payload: object, t_s: float) -> None:
        """Obey `set/<name>`, which arrived at `t_s` by the input's clock. ValueError if it is invalid."""
        director = self.director
        if name == "pose":
            pose = parse(ReportedPose, payload)
            angles = director.mount.flip(pose.pan_deg, pose.tilt_deg)
            director.poses.report(*angles, pose.t, t_s)
        elif name == "override":
            released = payload is False or payload is None
            director.override(None if released else parse(Override, {} if payload is True else payload), t_s)
            self._announce(t_s)
        elif name == "follow":
            director.pinned.who = who = parse_follow(payload)
            if who and not any(map(director.pinned.is_, director.chooser.floor.in_view)):
                log.warning("%r is not in view. The camera follows the conversation until they are.", who)
        else:
            raise ValueError(f"no command {name!r}")

    def pose_at(self, t_s: float) -> Pose:
        return self.director.poses.at(t_s)

    def _announce(self, t_s: float) -> None:
        target, manual = self.director.target, self.director.manual
        if self._driver:
            self._driver.follow(None if manual and manual.hands_off else target)
        if target and (target != self._announced or t_s - self._announced_s >= REPEAT_S):
            self._announced, self._announced_s = target, t_s
            self._publish(replace(target, t=t_s))
