"""The live engine on a computer that is short of CPU, in simulated time. The head moves on regardless."""

import asyncio
from types import SimpleNamespace
from unittest.mock import patch

from whotalks.api.live_engine import LiveEngine
from whotalks.api.workers import Workers
from whotalks.base.messages import Target
from whotalks.base.payloads import plain
from whotalks.base.signals import Sound
from whotalks.config.schema import Config


class SlowWorkers(Workers):
    """Each job takes `job_s` of simulated time."""

    def __init__(self, clock, job_s, *arguments):
        super().__init__(*arguments)
        self._clock, self._job_s, self._running = clock, job_s, {}

    def submit(self, lane, work, done):
        self._busy_since_s[lane] = self._clock.now_s()
        self._running[lane] = done, work()

    def deliver(self):
        for lane, since_s in list(self._busy_since_s.items()):
            if self._clock.now_s() >= since_s + self._job_s:
                self._finish(lane, *self._running.pop(lane))


def run_starved(scene, models, seconds, *, stalled, job_s=0.02, poses="stamped", usual_lag_s=0.0):
    """At the times for which `stalled` is true, nothing runs. Sound, frames and poses wait.

    `poses` is "stamped", "unstamped" or None. `usual_lag_s` is how late sound has been before this began.
    """
    head = scene.head
    clock = SimpleNamespace(now_s=lambda: head.path[-1][0])
    with (
        patch("whotalks.api.live_engine.Workers", lambda *rest: SlowWorkers(clock, job_s, *rest)),
        patch("secrets.randbits", return_value=0),
    ):
        engine = LiveEngine(Config(**scene.settings), models, clock, None)
    engine.intake._worst_lags_s.extend([usual_lag_s] * 20)
    publish = engine.steerer._publish

    def obey(message):
        publish(message)
        if isinstance(message, Target):
            head.obey(plain(message), clock.now_s())

    engine.steerer._publish = obey

    async def play():
        waiting = []
        engine.intake.open()
        for signal in scene.signals(seconds):
            engine.intake.put(signal)
            if poses and isinstance(signal, Sound):
                waiting.append(head.report() | ({} if poses == "stamped" else {"t": None}))
            if not stalled(clock.now_s()):
                engine.intake.drain()  # Poses come the longer way.
                while waiting:
                    engine.steerer.command("pose", waiting.pop(0), clock.now_s() - 0.0003 * len(waiting))
        engine.intake.close()

    asyncio.run(play())
    return head
