"""The service as a process: signals, reloads, systemd and the control socket."""

import asyncio
import ctypes
import gc
import logging
import signal
import sys
import time
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from whotalks.base.errors import UserError
from whotalks.base.threads import off_loop
from whotalks.config.schema import Config
from whotalks.devices.clock import InputClock
from whotalks.devices.paced_recording import Playback
from whotalks.models.folder import open_models
from whotalks.outputs.broker import ensure_broker
from whotalks.outputs.outbox import Outbox
from whotalks.service import control, systemd
from whotalks.service.late_models import fetch_until_complete
from whotalks.service.logs import RateLimit
from whotalks.service.service import Service
from whotalks.service.switch import Switch

if TYPE_CHECKING:
    from whotalks.devices.media import Recording
    from whotalks.outputs.recorder import Recorder

log = logging.getLogger(__name__)

# At Python's 5 ms, the loop would wait that long for a worker each time that NumPy lets go of the GIL.
GIL_SWITCH_S = 0.0005
NEW_MODELS = -1
"""Among the signals: a model has arrived that the running service lacks."""
OLD_JOBS_END_S = (1.0, 10.0)
"""When a replaced service's last jobs have usually ended, and when they have on a busy machine."""


class Process:
    def __init__(
        self,
        read_config: Callable[[], Config],
        state_dir: Path,
        page_opened: Callable[[str], None],
        recording: "Recording | None" = None,
        recorder: "Recorder | None" = None,
    ) -> None:
        """The `recorder` lasts through reloads. Whoever made it closes it."""
        self._recorder, self._outbox = recorder, Outbox()
        self._read_config, self._state_dir = read_config, state_dir
        self._page_opened = page_opened
        self._clock, self._switch = InputClock(), Switch(None if recording else state_dir)
        self._signals: asyncio.Queue[int] = asyncio.Queue()
        self._playback = Playback(recording, self._clock) if recording else None
        _set_log_level(config := read_config())
        self._service = self._build(config)
        self._previous_config: Config | None = None

    def run(self) -> None:
        """Until SIGTERM or Ctrl-C, or until the recording ends."""
        for handler in logging.getLogger().handlers:
            handler.addFilter(RateLimit())
        sys.setswitchinterval(GIL_SWITCH_S)
        try:
            asyncio.run(self._serve())
        finally:
            if self._playback:
                self._playback.close()

    def _build(self, config: Config) -> Service:
        models = open_models(ask_again=False)
        return Service(
            config,
            models,
            self._state_dir,
            self._clock,
            self._switch,
            self._playback,
            self._outbox,
            self._recorder,
        )

    async def _serve(self) -> None:
        loop = asyncio.get_running_loop()
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            loop.add_signal_handler(number, self._signals.put_nowait, number)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGHUP])  # Blocked since the program began.
        async with AsyncExitStack() as stack:
            try:
                serving = control.serving(self._state_dir, self._answer, must_be_first=not self._playback)
                await stack.enter_async_context(serving)
            except OSError as error:
                log.warning("Commands cannot reach this service in %s: %s", self._state_dir, error.strerror)
            ensure_broker(self._service.config.mqtt)
            fetching = asyncio.create_task(fetch_until_complete(lambda: self._signals.put_nowait(NEW_MODELS)))
            stack.callback(fetching.cancel)
            while successor := await self._run_service():
                self._service = successor
                for after_s in OLD_JOBS_END_S:
                    loop.call_later(after_s, _release_memory)

    async def _run_service(self) -> Service | None:
        """Gives the service that is to take over, after a reload."""
        gc.freeze()  # A full collection of all that is loaded would hold up the hearing.
        service = self._service
        _set_log_level(service.config)
        running = asyncio.create_task(service.run(self._page_opened))
        running.add_done_callback(
            lambda task: None if task.cancelled() else self._signals.put_nowait(signal.SIGTERM)
        )
        log.info("Publishing under %s on %s.", service.link.prefix, service.link.login)
        successor = None
        systemd.notify("READY=1")
        while not successor and (news := await self._signals.get()) in (signal.SIGHUP, NEW_MODELS):
            systemd.notify("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")
            # The file may be half edited while nobody has asked for it to be read.
            read_config = self._read_config if news == signal.SIGHUP else lambda: service.config
            if not (successor := await self._reloaded(read_config)):
                systemd.notify("READY=1")
        if (
            running.done()
            and (error := running.exception())
            and self._previous_config
            and not isinstance(error, UserError)
        ):
            # A config that passes every check may still fail once it is in use.
            successor, self._previous_config = (
                await off_loop(partial(self._build, self._previous_config)),
                None,
            )
            _refuse(successor, error)
            return successor
        if not successor:
            systemd.notify("STOPPING=1")
        running.cancel()
        with suppress(asyncio.CancelledError):
            await running
        return successor

    async def _reloaded(self, read_config: Callable[[], Config]) -> Service | None:
        try:
            await self._service.save_bearings()
            successor = await off_loop(lambda: self._build(read_config()))
            if successor.config.mqtt != self._service.config.mqtt:
                await off_loop(lambda: ensure_broker(successor.config.mqtt))
        except Exception as error:
            _refuse(self._service, error)
            return None
        self._previous_config = self._service.config
        log.info("The config has been reloaded.")
        return successor

    async def _answer(self, command: str, arguments: dict[str, Any]) -> dict[str, Any]:
        service = self._service
        match command, arguments:
            case "status", _:
                return service.health.payload()
            case "people_changed", _:
                await service.roster.reread()
                return {}
            case "enroll", {"name": str(name), "seconds": int(seconds) | float(seconds)}:
                if not service.listening:
                    raise UserError(
                        "the camera and the microphones are switched off; set/enabled turns them on"
                    )
                inputs = service.inputs.health()
                if {inputs["microphone"], inputs["camera"]}.isdisjoint({"ok", "starting"}):
                    raise UserError(" ".join(service.inputs.problems()))
                person = await service.roster.enroll(name, seconds, arguments.get("confirmed") is True)
                return {"id": person.id, "name": person.name}
            case "reset_bearings", _:
                service.engine.reset_geometry()
                if service.bearings:
                    await service.bearings.save(None)
                    if service.bearings.problem:
                        raise UserError(service.bearings.problem)
                return {}
        raise UserError(f"{command[:40]!r} is not a command, or its arguments are missing")


def _set_log_level(config: Config) -> None:
    logging.getLogger("whotalks").setLevel(config.log_level.upper())


def _release_memory() -> None:
    """Frees the service that a reload replaced. glibc would keep its memory in the ended threads' arenas."""
    gc.unfreeze()
    gc.collect()
    gc.freeze()
    ctypes.CDLL(None).malloc_trim(0)


def _refuse(service: Service, error: BaseException) -> None:
    cause = str(error) if isinstance(error, UserError) else type(error).__name__
    service.refused_reload = f"The changed config was refused, so the previous one is still in use: {cause}"
    if not isinstance(error, UserError):
        log.error("The changed config caused an error.", exc_info=error)
    elif service.refused_reload in service.health.logged:
        log.warning(service.refused_reload)
