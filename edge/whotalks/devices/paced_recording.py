"""A recording played at its own pace, in place of the devices."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TYPE_CHECKING

from whotalks.base.signals import Frame, Sound
from whotalks.base.threads import on_thread
from whotalks.devices.clock import InputClock
from whotalks.devices.live import NO_FACTS, STOP_WITHIN_S

if TYPE_CHECKING:
    from whotalks.devices.media import Recording

LATEST_S = 0.2


class Playback:
    """Has the methods of `Devices`, and lasts through reloads. While stopped, it runs on unheard."""

    fov_deg = None

    def __init__(self, recording: "Recording", clock: InputClock) -> None:
        self.recording, self._clock = recording, clock
        self.deliver: Callable[[Sound | Frame], None] = lambda _: None
        self.ended: Future[None] | None = None
        """Set by `begin`."""
        self._heard = False
        self._closing = threading.Event()

    def begin(self) -> None:
        if not self.ended:
            self._clock.set(0.0)
            self.ended = on_thread(self._play)

    def _play(self) -> None:
        for item in self.recording:
            early_s = item.t_s - self._clock.now_s()
            if early_s < -LATEST_S:
                # A machine too slow to decode plays the file slowly, and does not lose it all as stale.
                self._clock.set(item.t_s)
            if self._closing.wait(max(early_s, 0)):
                return
            if self._heard:
                self.deliver(item)

    def close(self) -> None:
        self._closing.set()
        wait([self.ended] if self.ended else [], STOP_WITHIN_S)

    def start(self, since_s: float | None = None) -> None:
        self._heard = True

    def stop(self, may_resume: bool = False) -> None:
        self._heard = False

    def problems(self) -> list[str]:
        return []

    def health(self) -> dict[str, object]:
        senses = {"microphone": self.recording.channels, "camera": self.recording.has_picture}
        return {name: "ok" if there and self._heard else "off" for name, there in senses.items()} | NO_FACTS
