"""The live pipeline inside another program, which pushes its own sound and frames."""

import asyncio
import atexit
import logging
import os
import threading
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self, TypeVar, overload

from numpy.typing import ArrayLike

from whotalks.api.engine_health import engine_health
from whotalks.api.live_engine import LiveEngine
from whotalks.api.live_roster import LiveRoster
from whotalks.api.pushed import FLOWING_S, PushedInput
from whotalks.api.saved_geometry import SavedGeometry
from whotalks.api.subscriber import Subscribers
from whotalks.api.utterance_sound import UtteranceSound
from whotalks.base.errors import UserError
from whotalks.base.messages import Event, Message, Target
from whotalks.base.payloads import heading, plain
from whotalks.base.signals import Frame, Sound
from whotalks.config import places
from whotalks.config.reader import read_config
from whotalks.config.schema import Config
from whotalks.devices.clock import InputClock
from whotalks.enrolment import roster
from whotalks.enrolment.records import Stored
from whotalks.enrolment.store import Store
from whotalks.models.folder import open_models
from whotalks.outputs.notices import Notices
from whotalks.steering.requests import ReportedPose, parse, parse_follow

log = logging.getLogger(__name__)

Kind = TypeVar("Kind")
Location = str | os.PathLike[str]

CHECK_S, SAVE_S = 1.0, 60.0
LONGEST_SELF_SPEAKING_S = 60
FRAME_LEAD_S, LONGEST_WAIT_S = 0.25, 1.5
"""A frame this far ahead of the sound waits for it, unless the sound is this late and so seems lost."""


class Session:
    """Finds who is speaking in the sound and frames that you push. It opens no device and publishes nothing.

    Every method may be called from any thread. Close it, or use it in a `with` block.

    Args:
        config: A TOML file or a `Config`. By default, the file that the `whotalks` command reads.
        state_dir: The folder of enrolled people. By default, the one that the command uses.
        utterance_sound: Whether each `Utterance` carries its sound, and `SpeechChunk`s come before it.

    Raises:
        UserError: The config, the state folder or the models cannot be used.
    """

    def __init__(
        self,
        config: Location | Config | None = None,
        state_dir: Location | None = None,
        *,
        utterance_sound: bool = False,
    ) -> None:
        if not isinstance(config, Config):
            config = read_config(places.config_file(Path(config) if config else None))
        models, self._store = open_models(), Store(places.state_dir(Path(state_dir) if state_dir else None))
        # What is pushed may come from other microphones than those that the service opens.
        pushed = config.microphones.model_copy(update={"device": "pushed"})
        self._geometry = SavedGeometry(self._store, config.model_copy(update={"microphones": pushed}))
        self._engine = engine = LiveEngine(config, models, InputClock(), self._geometry.map, pushed=True)
        engine.steering = config.steering.camera_rides or config.steering.microphones_ride
        self._roster = LiveRoster(self._store, models, engine.pipeline)
        self._roster.follow(engine.steerer.set_enrolled)
        self._subscribers = Subscribers()
        engine.sinks += [
            UtteranceSound(config, engine.pipeline, self._subscribers)
            if utterance_sound
            else self._subscribers,
            Notices(config, engine.pipeline.senses, config.microphones.enabled, config.camera.enabled),
        ]
        self._input, self._lock = PushedInput(config, self._wants_frame), threading.Lock()
        self._open = _WhileOpen(self._lock)
        self._pushing, self._idle = asyncio.Event(), True
        self._early_frames: deque[Frame] = deque(maxlen=30)
        self._sound_s = self._finished_s = -LONGEST_WAIT_S
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="whotalks", daemon=True)
        self._thread.start()
        self._chores = self._wait_for(self._begin())
        atexit.register(self.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @overload
    def subscribe(self, callback: Callable[[Message], object]) -> Callable[[], None]: ...
    @overload
    def subscribe(self, callback: Callable[[Kind], object], *kinds: type[Kind]) -> Callable[[], None]: ...
    def subscribe(self, callback: Callable[[Any], object], *kinds: type) -> Callable[[], None]:
        """Calls `callback` with each message, or each of these kinds, in order and on a thread of its own.

        An error in the callback is logged and stops nothing. Returns a function that ends the subscription.
        """
        if not callable(callback) or asyncio.iscoroutinefunction(callback):
            raise TypeError("a subscriber must be a plain function; for asyncio, use Session.messages")
        with self._open:
            return self._subscribers.call(callback, self._wanted(kinds))

    @overload
    def messages(self) -> AsyncIterator[Message]: ...
    @overload
    def messages(self, *kinds: type[Kind]) -> AsyncIterator[Kind]: ...
    def messages(self, *kinds: type) -> AsyncIterator[Any]:
        """For `async for`: each message from now on, or each of these kinds, until the session closes."""
        with self._open:
            return self._subscribers.iterate(self._wanted(kinds))

    def push_audio(self, samples: ArrayLike, rate_hz: int, t_s: float) -> None:
        """Takes a block of sound, without waiting for it to be processed.

        Args:
            samples: Shaped (samples, channels): int16, int32, uint8, or floats between -1 and 1.
            rate_hz: Its sample rate.
            t_s: When its first sample was captured, in seconds on any clock that all pushes share.

        Raises:
            ValueError: The block or its time is wrong. It is ignored, and the session goes on.
        """
        with self._open:
            self._pass_on(self._input.sound(samples, rate_hz, t_s))

    def push_frame(self, rgb: ArrayLike, t_s: float) -> None:
        """Takes a picture, without waiting for it to be processed. Its buffer may be used again at once.

        Args:
            rgb: uint8, shaped (height, width, 3), or (height, width) for gray.
            t_s: When it was captured.

        Raises:
            ValueError: The picture or its time is wrong. It is ignored, and the session goes on.
        """
        with self._open:
            self._pass_on(self._input.frame(rgb, t_s))

    def push_playback(self, samples: ArrayLike, rate_hz: int, t_s: float) -> None:
        """Takes what the device's loudspeaker plays, so that its echo is cancelled.

        Args:
            samples: As for `push_audio`, with any number of channels. They take the place of anything that
                was pushed for `t_s` or later, so no samples at all say that the playback stops then.
            rate_hz: Their sample rate.
            t_s: When the first goes to the loudspeaker, on the clock of the other pushes. It may lie ahead.
                The echo may come up to half a second later.

        Raises:
            ValueError: The block or its time is wrong. It is ignored, and the session goes on.
        """
        with self._open:
            self._engine.pipeline.push_playback(*self._input.playback(samples, rate_hz, t_s))

    def push_pose(self, pan_deg: float, tilt_deg: float, t_s: float) -> None:
        """Tells where the head that carries the sensors pointed at `t_s`, in the angles of `Target`."""
        pose = {"pan_deg": float(pan_deg), "tilt_deg": float(tilt_deg)}
        parse(ReportedPose, pose)
        with self._open:
            at_s = self._input.input_s("pose", t_s)
            self._loop.call_soon_threadsafe(self._engine.steerer.command, "pose", pose | {"t": at_s}, at_s)

    def set_self_speaking(self, for_s: float) -> None:
        """Tells that the device's own voice is heard for this long after the newest push. 0 ends that."""
        if not 0 <= for_s <= LONGEST_SELF_SPEAKING_S:
            raise ValueError(f"for_s must be from 0 to {LONGEST_SELF_SPEAKING_S} seconds")
        with self._open:
            self._loop.call_soon_threadsafe(
                self._engine.pipeline.set_self_speaking, self._input.newest_s + for_s
            )

    def enroll_guest(self, person: str, name: str, *, confirmed: bool = False) -> Stored:
        """Stores the face and voice of the guest whose id is `person`, so that they are named from now on.

        Returns what is now stored of them. That has no voice if too little speech was surely theirs.

        Raises:
            NeedsConfirmation: They may not be the one who has this name. Pass `confirmed` if they are.
            UserError: Too little is known of them yet, or they are plainly someone else.
        """
        return self._ask(lambda: self._roster.name_guest(person, name, confirmed))

    def people(self) -> list[Stored]:
        """Who is enrolled. Raises UserError if the state folder cannot be read."""
        self._ask(self._roster.catch_up)
        return [Stored.of(person) for person in self._roster.enrolled.people]

    def health(self) -> dict[str, Any]:
        """What the `health` topic would say, less the parts that only the service has."""
        return self._ask(self._health)

    def rename(self, who: str, name: str) -> None:
        """Gives the person with this name or id a new name. Raises UserError."""
        self._ask(lambda: self._roster.rename(who, name))

    def follow(self, who: str | None) -> None:
        """Keeps `Target` on the person with this name or id. None follows the conversation again."""
        parse_follow(who)
        with self._open:
            self._loop.call_soon_threadsafe(self._engine.steerer.command, "follow", who, self._input.newest_s)

    def forget(self, who: str) -> None:
        """Deletes all that is stored of the person with this name or id. Raises UserError."""
        self._ask(lambda: self._roster.forget(roster.find(self._store.records(), who).id))

    @property
    def origin_s(self) -> float | None:
        """Add it to a message's `t` to get the time on your own clock. It follows that, if it is reset."""
        return self._input.origin_s

    def close(self) -> None:
        """Processes what was pushed, ends the open utterance, and waits for the subscribers to get it."""
        with self._lock:
            if self._open.closed:
                return
            self._open.closed = True
        atexit.unregister(self.close)
        self._wait_for(self._end())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self._subscribers.close()

    def _wanted(self, kinds: tuple[type, ...]) -> tuple[type, ...]:
        """Steering costs CPU, so it starts with the first subscription to targets or greetings."""
        if not all(isinstance(kind, type) and issubclass(kind, Message) for kind in kinds):
            raise TypeError("the kinds must be message classes, such as whotalks.Utterance")
        self._engine.steering |= not kinds or Target in kinds or Event in kinds
        return kinds

    def _ask(self, change: Callable[[], Coroutine[Any, Any, Kind]]) -> Kind:
        with self._open:
            outcome = asyncio.run_coroutine_threadsafe(change(), self._loop)
        return outcome.result()

    def _wait_for(self, work: Coroutine[Any, Any, Kind]) -> Kind:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def _wants_frame(self, t_s: float) -> bool:
        return self._engine.pipeline.wants_frame(t_s) and self._engine.intake.takes_frame(t_s)

    def _pass_on(self, signals: list[Sound | Frame]) -> None:
        if self._idle:
            self._idle = False
            self._loop.call_soon_threadsafe(self._pushing.set)
        self._queue(signals)

    def _queue(self, signals: list[Sound | Frame]) -> None:
        for signal in signals:
            if isinstance(signal, Sound):
                self._sound_s = signal.t_s
                self._release_frames()
                self._engine.intake.put(signal)
            else:
                self._early_frames.append(signal)
                self._release_frames()

    def _release_frames(self) -> None:
        """Frames that ran far ahead of the sound would make the pipeline take the sound for lost."""
        frames = self._early_frames
        while frames and (
            frames[0].t_s <= self._sound_s + FRAME_LEAD_S
            or frames[-1].t_s >= self._sound_s + LONGEST_WAIT_S
            or len(frames) == frames.maxlen
        ):
            self._engine.intake.put(frames.popleft())

    async def _health(self) -> dict[str, Any]:
        with self._lock:
            inputs, now_s = self._input.health(), self._input.newest_s
        quiet = [name for name in ("microphone", "camera") if inputs[name] == "frozen"]
        problems = [f"The {name} has had no push for {FLOWING_S:g} s." for name in quiet]
        fields = engine_health(self._engine, inputs, [*problems, self._geometry.problem])
        body: dict[str, Any] = plain({"enabled": True, "input": "pushed", **fields})
        return heading(now_s, datetime.now(UTC)) | body

    async def _begin(self) -> "asyncio.Task[None]":
        self._engine.intake.open()
        return asyncio.create_task(self._look_after())

    async def _look_after(self) -> None:
        """It sleeps for as long as nothing is pushed."""
        dropped_s, saved_s = 0.0, time.monotonic()
        while True:
            await self._pushing.wait()
            try:
                await self._roster.catch_up()  # Such as with `whotalks enroll`.
            except UserError as error:
                log.warning("The enrolled people cannot be read again: %s", error)
            await asyncio.sleep(min(CHECK_S, FLOWING_S - self._input.idle_s()))
            with self._lock:
                self._idle = idle = self._input.idle_s() >= FLOWING_S
            if idle:
                self._pushing.clear()
                self._finish()
            if self._engine.intake.sound_dropped_s > 2 * dropped_s:
                dropped_s = self._engine.intake.sound_dropped_s
                log.warning(
                    "%.1f s of sound were dropped: it came faster than it could be processed.", dropped_s
                )
            if idle or time.monotonic() - saved_s > SAVE_S:
                saved_s = time.monotonic()
                await self._save()

    def _finish(self) -> None:
        """Time passes only with pushes, so when they stop, the utterance has to be ended for them."""
        with self._lock:
            self._queue(self._input.flush())
        self._engine.intake.drain()
        if self._input.origin_s is not None and self._finished_s < self._input.newest_s:
            self._finished_s = self._input.newest_s
            self._engine.finish()

    async def _save(self) -> None:
        await self._geometry.save(self._engine.pipeline.geometry())

    async def _end(self) -> None:
        self._chores.cancel()
        self._finish()
        self._engine.intake.close()
        self._engine.workers.close()
        await self._save()
        # An enrolment under way is completed.
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()}, return_exceptions=True)
        with suppress(TimeoutError):  # Python aborts if it exits while a thread is inside a model.
            await asyncio.wait_for(self._engine.workers.finished(), FLOWING_S)


class _WhileOpen:
    """Holds the session's lock, and refuses once that is closed."""

    def __init__(self, lock: "threading.Lock") -> None:
        self._lock, self.closed = lock, False

    def __enter__(self) -> None:
        self._lock.acquire()
        if self.closed:
            self._lock.release()
            raise RuntimeError("this Session is closed")

    def __exit__(self, *_: object) -> None:
        self._lock.release()
