"""Everything live around the pipeline, under one config: input comes in, and messages go out."""

import asyncio
import logging
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from whotalks.api.live_engine import LiveEngine
from whotalks.api.live_roster import LiveRoster
from whotalks.api.rig_notes import NotePlayer, NoteTaker
from whotalks.api.saved_geometry import SavedGeometry
from whotalks.base.addresses import is_stream
from whotalks.base.messages import Message, People, Speaker
from whotalks.base.signals import Frame, Sound
from whotalks.base.sink import Sink
from whotalks.base.threads import off_loop
from whotalks.config.schema import Config
from whotalks.devices.clock import InputClock
from whotalks.devices.live import Devices
from whotalks.devices.paced_recording import Playback
from whotalks.enrolment.store import Store
from whotalks.models.folder import Models
from whotalks.outputs.home_assistant import HomeAssistant
from whotalks.outputs.mqtt import Link, Publisher
from whotalks.outputs.mqtt_client import Login, topic_prefix
from whotalks.outputs.outbox import Outbox
from whotalks.service import commands, control, systemd
from whotalks.service.health import Health
from whotalks.service.page_backend import LivePage
from whotalks.service.switch import Switch
from whotalks.steering.live_framer import LiveFramer
from whotalks.steering.steerer import Steerer
from whotalks.steering.virtual_webcam import VirtualWebcam

if TYPE_CHECKING:
    from whotalks.outputs.recorder import Recorder

log = logging.getLogger(__name__)

TICK_S, RESTING_TICK_S, REPORT_S, SAVE_S = 0.095, 0.24, 0.5, 60.0
WEDGED_S = 60.0
BROKER_WITHIN_S = 4.0


class Service:
    """The constructor loads and checks, and opens nothing: a reload builds one while the old still runs."""

    def __init__(
        self,
        config: Config,
        models: Models,
        state_dir: Path,
        clock: InputClock,
        switch: Switch,
        playback: Playback | None,
        outbox: Outbox,
        recorder: "Recorder | None",
    ) -> None:
        self.config, self.clock, self.switch, self.playback = config, clock, switch, playback
        self.link = Link(Login(config.mqtt), topic_prefix(config.device), outbox)
        store = Store(state_dir)
        # A recording may come from any rig, so it neither uses nor changes what this one learned.
        self.bearings = None if playback else SavedGeometry(store, config)
        notes = NotePlayer(playback.recording.notes(), config) if playback else None
        geometry = self.bearings.map if self.bearings else None
        self.engine = engine = LiveEngine(config, models, clock, geometry, notes=notes)
        self.pipeline, self.steerer, self.intake = engine.pipeline, engine.steerer, engine.intake
        self.inputs = self.playback or Devices(config, clock, self.intake.put)
        self.roster = LiveRoster(store, models, self.pipeline)
        self.roster.announce = partial(control.announce_people_changed, state_dir)
        handlers: dict[str, Callable[[object], None]] = {
            "enabled": self._set_enabled,
            "self_speaking": self._set_self_speaking,
            **{name: partial(self._steer, name) for name in Steerer.COMMANDS},
        }
        self.commands = commands.Commands(self.link.prefix, handlers)
        self.link.subscribe(self.commands.topic_filter, self.commands.receive)
        self.roster.follow(self.steerer.set_enrolled)
        self.health = Health(
            engine=engine,
            inputs=self.inputs,
            link=self.link,
            commands=self.commands,
            recorder=recorder,
            enabled=lambda: self.listening or switch.on,
            own_problems=self._problems,
        )
        self._home_assistant = None
        if config.mqtt.home_assistant:
            self._home_assistant = HomeAssistant(config, self.link, lambda: self.roster.enrolled)
        self.framed = LiveFramer(config, self.steerer.director)
        stream = config.camera.device if is_stream(config.camera.device) else None
        self.page = LivePage(
            engine=engine,
            roster=self.roster,
            health=self.health,
            framer=self.framed,
            state_dir=state_dir,
            source=str(playback.recording.path.resolve()) if playback else stream,
        )
        self.refused_reload: str | None = None
        self.listening, self._listening_since_s = False, switch.on_since_s
        self._switched, self._tap = asyncio.Event(), _Tap(self)
        device = config.framing.device
        self._webcams = [VirtualWebcam(device, config.camera.fps, self.framed)] if device else []
        engine.sinks += [
            Publisher(self.link, clock.wall),
            self._tap,
            self.page,
            *filter(None, [self._home_assistant]),
            self.framed,
            *self._webcams,
            *([NoteTaker(engine), recorder] if recorder else []),
        ]

    def _problems(self) -> list[str | None]:
        saving = self.bearings.problem if self.bearings else None
        return [saving, self.switch.problem, self.page.drawn.problem, self.refused_reload]

    def pace_devices(self) -> None:
        """They rest while nothing happens and nobody watches."""
        self.intake.watched = any(sink.wants_frames for sink in self.engine.sinks)
        if isinstance(self.inputs, Devices):
            self.engine.may_rest = not (self.intake.watched or self.page.viewed or self.roster.enrolling)
            resting = self.engine.may_rest and self.pipeline.resting
            self.inputs.rest(resting, self._tap.empty)
            if resting:
                self.health.meters.camera_rests()

    async def run(self, page_opened: Callable[[str], None]) -> None:
        """Until it is cancelled, or the recording ends."""
        link = asyncio.create_task(self.link.run())
        chores = [self._follow_switch, self._tick, self._report, self._save, self.steerer.run]
        chores += [webcam.run for webcam in self._webcams]
        tasks: list[asyncio.Future[None]] = [asyncio.create_task(self.page.run(page_opened))]
        try:
            self.roster.follow(self.link.outbox.set_enrolled)
            await self.roster.catch_up()
            await self._broker_tried()
            if self.switch.on:
                self._start_listening()
            else:
                self.inputs.stop()
            if self.playback:
                self.playback.deliver = self.intake.put
                self.playback.begin()
            if self.inputs.ended:
                tasks.append(asyncio.wrap_future(self.inputs.ended))
            tasks += [asyncio.create_task(chore()) for chore in chores]
            ended, _ = await asyncio.wait([link, *tasks], return_when=asyncio.FIRST_COMPLETED)
            for task in ended:
                task.result()
            self.intake.drain()
        finally:
            await _cancelled(*tasks)
            await self._stop_listening(may_resume=self.switch.on)
            await self.save_bearings()
            self.engine.workers.close()
            await _cancelled(link)

    async def save_bearings(self) -> None:
        if self.bearings:
            await self.bearings.save(self.pipeline.geometry())

    def _set_enabled(self, value: object) -> None:
        if not (on := commands.enabled(value)):
            self.intake.close()
        self.switch.set(on)
        self._switched.set()

    def _set_self_speaking(self, value: object) -> None:
        self.engine.set_self_speaking(self.clock.now_s() + commands.self_speaking_s(value))

    def _steer(self, name: str, value: object) -> None:
        self.steerer.command(name, value, self.clock.now_s())

    async def _follow_switch(self) -> None:
        if not self.switch.on:
            log.info("The camera and the microphones stay off until set/enabled turns them on.")
        while True:
            self._switched.clear()
            # However briefly it was off, the devices' buffers may hold something of that time.
            if not self.switch.on or self._listening_since_s != self.switch.on_since_s:
                await self._stop_listening()
            if self.switch.on:
                self._start_listening()
            await asyncio.sleep(REPORT_S)
            await self._switched.wait()

    def _start_listening(self) -> None:
        self._listening_since_s = since_s = self.switch.on_since_s
        self.intake.open(since_s)
        if not self.listening:
            self.inputs.start(since_s)
        self.listening = True

    async def _stop_listening(self, may_resume: bool = False) -> None:
        if self.listening:
            self.intake.close()
            self.roster.interrupt()
            self.engine.finish()
            await off_loop(partial(self.inputs.stop, may_resume))
            self.listening = False

    async def _broker_tried(self) -> None:
        """The broker may hold a retained OFF, and a recording's first words should not be lost."""
        deadline_s = time.monotonic() + BROKER_WITHIN_S
        while self.link.state == "connecting" and time.monotonic() < deadline_s:
            await asyncio.sleep(0.005)

    async def _tick(self) -> None:
        while True:
            # A recording keeps its own time, as in a replay.
            if not (self.playback and self.listening):
                self.engine.tick()
                self.pace_devices()
            await asyncio.sleep(RESTING_TICK_S if self.pipeline.resting else TICK_S)

    async def _report(self) -> None:
        while True:
            if self.switch.problem:
                self.switch.save()
            health, now_s = self.health.report(), time.monotonic()
            if self._home_assistant:
                self._home_assistant.update(now_s, health, self.health.name_shared)
            if isinstance(self.inputs, Devices):
                self.inputs.look_after(noisy="noise" in health["channels"])
            if not self.engine.failures.lasting() and self.engine.workers.longest_job_s() < WEDGED_S:
                systemd.notify("WATCHDOG=1")
            await asyncio.sleep(REPORT_S)

    async def _save(self) -> None:
        while True:
            await asyncio.sleep(SAVE_S)
            await self.save_bearings()


class _Tap(Sink):
    """What the service itself needs of the input and the messages."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._fov_deg: float | None = None
        self.empty = True

    def take(self, message: Message) -> None:
        service = self._service
        if isinstance(message, People):
            self.empty = not message.people
        elif isinstance(message, Speaker):
            service.health.meters.message_sent(service.clock.now_s() - message.t)

    def sound(self, sound: Sound) -> None:
        self._service.roster.offer(sound)
        self._service.pace_devices()

    def frame(self, frame: Frame) -> None:
        self._service.roster.offer(frame)
        if (fov_deg := self._service.inputs.fov_deg) and fov_deg != self._fov_deg:
            self._fov_deg = fov_deg
            self._service.engine.set_fov(fov_deg)


async def _cancelled(*tasks: "asyncio.Future[Any]") -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
