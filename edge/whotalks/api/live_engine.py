"""The engine in real time, on an event loop. `Session` and the service both run this."""

import logging
import secrets
from collections.abc import Callable

from whotalks.api.engine import Engine, Result
from whotalks.api.failures import Failures
from whotalks.api.intake import Intake
from whotalks.api.rig_notes import NotePlayer
from whotalks.api.workers import Workers
from whotalks.base.errors import UserError
from whotalks.base.messages import Message, Speaker
from whotalks.base.signals import Frame, Pose, Sound
from whotalks.config.schema import Config
from whotalks.devices.clock import InputClock
from whotalks.models.folder import Models
from whotalks.pipeline.pipeline import Pipeline

log = logging.getLogger(__name__)

STALE_S = 0.6


class LiveEngine(Engine):
    """Input is put into `intake` from any thread. All else is called on the loop."""

    def __init__(
        self,
        config: Config,
        models: Models,
        clock: InputClock,
        geometry: bytes | None,
        pushed: bool = False,
        notes: NotePlayer | None = None,
    ) -> None:
        """`notes` are those of a recording that is played in place of the devices."""
        super().__init__(config, 0.0 if pushed else clock.now_s())
        self.clock, self._pushed, self._notes = clock, pushed, notes
        self.intake = Intake(clock, self.feed, pushed)
        self.failures = Failures()
        self.workers = Workers(self.intake.behind, self.failures, self.intake.nudge)
        self.intake.before_taking = self.workers.deliver
        self.pipeline = Pipeline(
            config,
            models,
            jobs=self.workers,
            seed=secrets.randbits(32),
            geometry=notes.geometry() if notes else geometry,
            pose_at=self.pose_at,
        )
        self.stale_messages, self.may_rest = 0, pushed

    def pose_at(self, t_s: float) -> Pose:
        """A recording's sensors pointed where they did, whatever a head does now."""
        return (self._notes if self._notes and self._notes.has_poses else self.steerer).pose_at(t_s)

    def feed(self, signal: Sound | Frame) -> None:
        if self._notes:
            try:
                self._notes.play(self, signal.t_s)
            except UserError as error:
                log.warning("Going on, although %s.", error)
        self.steerer.starved, self.steerer.late_s = self.intake.starved(), self.intake.late_s
        super().feed(signal)
        self.intake.steady_until_s = self.pipeline.steady_until_s
        self.intake.resting = self.may_rest and self.pipeline.resting

    def tick(self) -> None:
        """Lets time pass, so that a turn ends even if the input stops."""
        self.intake.drain()
        self._publish_all(self._call("timekeeping", self.pipeline.tick, self.clock.now_s()))

    def publish(self, message: Message) -> None:
        # The process may have stood still in the middle of a step.
        speech = isinstance(message, Speaker) and message.speaking
        if speech and not self._pushed and self.clock.now_s() - message.t > STALE_S:
            self.stale_messages += 1
        else:
            super().publish(message)

    def _call(self, part: str, call: Callable[..., Result], *arguments: object) -> Result | None:
        try:
            result = call(*arguments)
        except Exception as error:
            self.failures.failed(part, error)
            return None
        self.failures.worked(part)
        return result
