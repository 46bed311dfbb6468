"""The live page, and what it sees of the service."""

import asyncio
import logging
import math
import time
from collections.abc import AsyncGenerator, Callable, Mapping
from pathlib import Path
from typing import Any

from whotalks.api.live_engine import LiveEngine
from whotalks.api.live_roster import LiveRoster
from whotalks.base.errors import UserError
from whotalks.base.messages import Message, View
from whotalks.base.payloads import payload
from whotalks.base.signals import Frame
from whotalks.base.sink import Sink
from whotalks.enrolment.records import Stored
from whotalks.people.person import Enrolled
from whotalks.service.health import Health
from whotalks.steering.live_framer import LiveFramer
from whotalks.web.backend import Picture
from whotalks.web.drawn_zones import DrawnZones, Zones
from whotalks.web.history import TurnHistory
from whotalks.web.listening import serve_page

log = logging.getLogger(__name__)

VIEWED_S, FRAME_KEPT_S = 3.0, 2.0


class LivePage(Sink):
    def __init__(
        self,
        *,
        engine: LiveEngine,
        roster: LiveRoster,
        health: Health,
        framer: LiveFramer,
        state_dir: Path,
        source: str | None,
    ) -> None:
        """`source` names the recording or stream that is played in place of the devices."""
        self._config, self._engine, self._roster = engine.config, engine, roster
        self._health, self._framer, self._state_dir = health, framer, state_dir
        self.history = TurnHistory()
        roster.follow(self.history.set_enrolled)
        self.drawn = DrawnZones(state_dir, source, self._ignore)
        self._newest: Frame | None = None
        self._newest_s = self._viewed_s = -math.inf

    async def run(self, opened: Callable[[str], None]) -> None:
        """Until cancelled. A page that cannot be served does not stop the service."""
        self.drawn.load()
        if self._config.web.enabled:
            try:
                await serve_page(self._config, self._state_dir, self, opened)
            except UserError as error:
                log.warning("Going on without the live page: %s", error)
        await asyncio.Event().wait()

    def take(self, message: Message) -> None:
        if self._config.web.enabled:
            self.history.take(message)

    def frame(self, frame: Frame) -> None:
        self._newest, self._newest_s = frame, time.monotonic()

    def finish(self) -> None:
        self._newest = None

    def _ignore(self, drawn: Zones) -> None:
        self._engine.set_zones(self._config.ignore + drawn)
        for chooser in (self._engine.steerer.director.chooser, self._framer.chooser):
            chooser.ignore(drawn)

    def view(self) -> View:
        return self._engine.pipeline.view()

    @property
    def viewed(self) -> bool:
        return time.monotonic() - self._viewed_s < VIEWED_S

    def picture(self) -> Frame | None:
        """Asking for it keeps the camera from resting."""
        self._viewed_s = time.monotonic()
        return self._newest if self._viewed_s - self._newest_s < FRAME_KEPT_S else None

    def framed(self) -> AsyncGenerator[Picture, None]:
        return self._framer.pictures()

    def health(self) -> Mapping[str, Any]:
        return self._health.payload()

    def target(self) -> Mapping[str, Any] | None:
        target = self._engine.steerer.target
        return payload(target, self._engine.clock.wall(target.t)) if target else None

    def enrolled(self) -> Enrolled:
        return self._roster.enrolled

    async def name_guest(self, person_id: str, name: str, confirmed: bool) -> Stored:
        # The guest may have proved to be an earlier one while the name was typed.
        return await self._roster.name_guest(
            self.history.aliases.now(person_id) or person_id, name, confirmed
        )

    async def rename(self, person_id: str, name: str) -> None:
        await self._roster.rename(person_id, name)

    async def forget(self, person_id: str) -> None:
        await self._roster.forget(person_id)
