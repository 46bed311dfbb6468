"""Changes to who is enrolled, made while the service runs and in effect at once."""

import asyncio
import logging
import queue
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from whotalks.base.errors import UserError
from whotalks.base.signals import MOST_WAITING, Frame, Sound
from whotalks.base.threads import off_loop
from whotalks.enrolment import roster
from whotalks.enrolment.names import checked_name, name_key
from whotalks.enrolment.records import Stored
from whotalks.enrolment.store import Store
from whotalks.models.folder import Models
from whotalks.people.person import Enrolled, Person
from whotalks.pipeline.pipeline import Pipeline

log = logging.getLogger(__name__)

Result = TypeVar("Result")
Take = queue.SimpleQueue[Sound | Frame | None]

LONGEST_ENROLMENT_S = 60


class LiveRoster:
    def __init__(self, store: Store, models: Models, pipeline: Pipeline) -> None:
        self._store, self._models, self._pipeline = store, models, pipeline
        self._read_at = self._changed_at()
        self.enrolled = store.enrolled(models)
        self._followers: list[Callable[[Enrolled], None]] = []
        self.follow(pipeline.set_enrolled)
        self._changing = asyncio.Lock()
        self._take: Take | None = None
        self._interrupted = asyncio.Event()
        self.announce: Callable[[], None] = lambda: None
        """Tells other programs of a change made here. It is called on another thread."""

    def follow(self, follower: Callable[[Enrolled], None]) -> None:
        """It is called now, and after each change."""
        self._followers.append(follower)
        follower(self.enrolled)

    async def catch_up(self) -> None:
        """With a change that another program made, and could not tell of."""
        if (changed_at := self._changed_at()) != self._read_at:
            self._read_at = changed_at
            await self.reread()

    async def reread(self) -> None:
        await self._change(lambda _: None, announced=False)

    async def rename(self, person_id: str, name: str) -> None:
        await self._change(lambda store: roster.rename(store, person_id, name))

    async def forget(self, person_id: str) -> None:
        await self._change(lambda store: roster.forget(store, self._models, person_id))

    async def name_guest(self, person_id: str, name: str, confirmed: bool = False) -> Stored:
        if (guest := self._pipeline.guest(person_id)) is None:
            raise UserError("too little is known of this guest yet; let them face the camera for a moment")
        name, in_view = checked_name(name), self._pipeline.view().people
        namesakes = (each.name for each in in_view if each.name and name_key(each.name) == name_key(name))
        if (namesake := next(namesakes, None)) and any(each.person == person_id for each in in_view):
            raise UserError(f"{namesake} is in view too, so this guest is someone else. Choose another name")
        stored = Stored.of(await self._admit(replace(guest, name=name), confirmed))
        if not stored.voice:
            log.warning(
                "No voice was stored for %s, since too little speech was surely theirs.", stored.person
            )
        return stored

    async def enroll(self, name: str, seconds: float, confirmed: bool = False) -> Person:
        """From what `offer` is given in the next `seconds`. Cancelled meanwhile, it enrols nobody."""
        name = checked_name(name)
        if not 1 <= seconds <= LONGEST_ENROLMENT_S:
            raise UserError(f"a live enrolment lasts from 1 to {LONGEST_ENROLMENT_S} seconds")
        if self._take:
            raise UserError("someone else is being enrolled just now")
        take = self._take = Take()
        self._interrupted.clear()
        learning = asyncio.ensure_future(off_loop(lambda: self._learn(name, take)))
        interruption = asyncio.ensure_future(self._interrupted.wait())
        try:
            await asyncio.wait([learning, interruption], timeout=seconds, return_when="FIRST_COMPLETED")
            self._take = None
            if interruption.done():
                raise UserError("the service stopped listening, so nobody was enrolled")
            take.put(None)
            return await self._admit(await learning, confirmed)
        finally:
            self._take = None if self._take is take else self._take
            take.put(None)
            learning.cancel()
            interruption.cancel()

    @property
    def enrolling(self) -> bool:
        return bool(self._take)

    def offer(self, item: Sound | Frame) -> None:
        if self._take and (isinstance(item, Sound) or self._take.qsize() < MOST_WAITING):
            self._take.put(item)

    def interrupt(self) -> None:
        self._interrupted.set()

    def _changed_at(self) -> int | None:
        try:
            return self._store.path.stat().st_mtime_ns
        except OSError:
            return None

    def _learn(self, name: str, take: Take) -> Person:
        from whotalks.enrolment.enrolment import Enrolment

        enrolment = Enrolment(self._models)
        while item := take.get():
            enrolment.add(item)
        return enrolment.person(name)

    async def _admit(self, person: Person, confirmed: bool) -> Person:
        return await self._change(lambda store: roster.enroll(store, self._models, person, confirmed))

    async def _change(self, change: Callable[[Store], Result], announced: bool = True) -> Result:
        cancelled = threading.Event()

        async def apply() -> Result:
            async with self._changing:
                result = await off_loop(lambda: change(Store(self._store.path.parent, cancelled)))
                self.enrolled = await off_loop(lambda: self._store.enrolled(self._models))
                for follower in self._followers:
                    follower(self.enrolled)
            if announced:
                await off_loop(self.announce)
            return result

        applying = asyncio.ensure_future(apply())
        try:
            # Cancelling undoes the change if it can, but what reaches the store must reach the pipeline too.
            return await asyncio.shield(applying)
        except asyncio.CancelledError:
            cancelled.set()
            applying.add_done_callback(lambda done: done.cancelled() or done.exception())
            raise
