"""The `health` topic: how each part is doing, and in plain sentences what is wrong."""

import json
import logging
import math
import secrets
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from whotalks.api.engine_health import engine_health
from whotalks.api.live_engine import LiveEngine
from whotalks.base.payloads import heading, plain
from whotalks.devices.live import Devices
from whotalks.devices.paced_recording import Playback
from whotalks.outputs.mqtt import Link
from whotalks.service.commands import Commands
from whotalks.service.meters import Meters

if TYPE_CHECKING:
    from whotalks.outputs.recorder import Recorder

log = logging.getLogger(__name__)

EVERY_S, SOONEST_S = 5.0, 0.5
STATES = (
    "problems",
    "notices",
    "enabled",
    "microphone",
    "camera",
    "channels",
    "direction",
    "ptz",
    "recording",
)
"""A change in one of these is published at once."""


class Health:
    def __init__(
        self,
        *,
        engine: LiveEngine,
        inputs: Devices | Playback,
        link: Link,
        commands: Commands,
        recorder: "Recorder | None",
        enabled: Callable[[], bool],
        own_problems: Callable[[], Iterable[str | None]],
    ) -> None:
        """`own_problems` gives those of the service's parts that are neither an input nor an output."""
        self._engine, self._inputs, self._link, self._commands = engine, inputs, link, commands
        self._recorder, self._enabled, self._own_problems = recorder, enabled, own_problems
        self.meters = Meters()
        self._run = secrets.token_hex(4)
        self._said: dict[str, Any] = {}
        self._said_s = self._namesake_s = -math.inf
        self.logged: list[str] = []
        self._noticed: set[str] = set()
        link.on_connect.append(self._said.clear)
        link.subscribe(f"{link.prefix}health", self._listen_for_namesake)

    @property
    def name_shared(self) -> bool:
        """Whether another device on the broker has lately published under this one's name."""
        return self._engine.clock.now_s() - self._namesake_s < 3 * EVERY_S

    def payload(self) -> dict[str, Any]:
        engine = self._engine
        now_s = engine.clock.now_s()
        fields = {
            "run": self._run,
            "enabled": self._enabled(),
            "input": "file" if isinstance(self._inputs, Playback) else "devices",
            **engine_health(engine, self._inputs.health(), self._problems()),
            "broker": self._link.state,
            "ptz": engine.steerer.ptz,
            "recording": self._recorder.state if self._recorder else None,
            **self.meters.read(engine.intake.frames),
            "messages_dropped": self._link.dropped + engine.stale_messages,
            "commands_refused": self._commands.refused,
        }
        body: dict[str, Any] = plain(fields)
        return heading(now_s, engine.clock.wall(now_s)) | body

    def report(self) -> dict[str, Any]:
        """Logs and publishes what is due. Call it a few times a second."""
        health = self.payload()
        for problem in health["problems"]:
            if problem not in self.logged:
                log.warning(problem)
        for notice in set(health["notices"]) - self._noticed:
            self._noticed.add(notice)
            log.warning(notice)
        if self.logged and health["ok"] and health["enabled"]:
            log.info("Everything is working again.")
        self.logged = health["problems"]
        changed = any(health[key] != self._said.get(key) for key in STATES)
        due = health["t"] - self._said_s >= (SOONEST_S if changed else EVERY_S)
        if due and self._link.publish("health", health, retain=True):
            self._said.update(health)
            self._said_s = health["t"]
        return health

    def _problems(self) -> Iterator[str | None]:
        engine = self._engine
        yield from self._inputs.problems()
        yield self._link.problem
        yield from (sink.problem for sink in engine.sinks)
        if engine.steerer.ptz in ("refusing", "unreachable"):
            yield f"The PTZ camera is {engine.steerer.ptz}."
        yield from self._own_problems()
        if self.name_shared:
            yield "Another device on this broker has the same name. Give each its own `device` in the config."

    def _listen_for_namesake(self, _topic: str, payload: bytes, retained: bool) -> None:
        with suppress(ValueError, TypeError, LookupError, RecursionError):
            if not retained and json.loads(payload[:4096])["run"] != self._run:
                self._namesake_s = self._engine.clock.now_s()
