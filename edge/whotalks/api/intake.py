"""The bounded queue from the devices' threads to the event loop, and what is shed there."""

import asyncio
import math
import os
import threading
import time
from collections import deque
from collections.abc import Callable

from whotalks.base.signals import RATE_HZ, Frame, Sound, start_s
from whotalks.devices.clock import InputClock
from whotalks.devices.resting import QuietGatherer

MOST_SOUNDS, MOST_FRAMES = 64, 3
BEHIND_S, REST_S = 0.06, 0.15
"""Sound that has waited this long stops all work on pictures, names and learning, for that long."""
STARVED_S, RECOVERY_S = 0.15, 0.5
"""Sound that has waited this long shows that poses and commands are mistimed too, for that long."""
BURST_S = 0.2
"""A device that delivers in bursts is not held against the CPU, up to this length."""
GLANCE_S = 0.3
"""Even then a frame is offered this often, so that nobody's track is lost."""
STALE_S = 0.3
"""Sound that has waited this long is dropped: a late bearing is worse than none."""
MOST_PUSHED_SOUNDS, PUSHED_STALE_S = 1024, 2.0
"""A program may push in bursts, and may want every word for its recogniser."""
RIDES_WITHIN_S = 0.25
"""While sound has come this lately, all else waits for its next block rather than wake the loop itself."""


class Intake:
    def __init__(
        self, clock: InputClock, take: Callable[[Sound | Frame], None], pushed: bool = False
    ) -> None:
        """What is `pushed` has a clock of its own, so its lateness counts from when it is put here."""
        self._clock, self._take, self._pushed = clock, take, pushed
        self._most_sounds, self._stale_s = (
            (MOST_PUSHED_SOUNDS, PUSHED_STALE_S) if pushed else (MOST_SOUNDS, STALE_S)
        )
        self._sounds: deque[tuple[float, Sound]] = deque()
        self._frames: deque[Frame] = deque()
        self._lock = threading.Lock()
        self._behind_until_s = self._starved_until_s = self._offered_s = 0.0
        self._pipe: tuple[int, int] | None = None
        """It wakes the loop, for half of what `call_soon_threadsafe` costs."""
        self._glancing, self._since_s = False, -math.inf
        self._gatherer, self._woken, self._sound_put_s = QuietGatherer(), False, -math.inf
        self.resting = False
        """Set while the room is quiet and still. Steady noise then wakes the loop less often."""
        self.steady_until_s = -math.inf
        """Sound that ends before this time wakes nothing, and is taken with what follows."""
        self.watched = False
        """Set while frames are shown to somebody, so that none of them waits for the sound."""
        self.before_taking: Callable[[], None] = lambda: None
        self._worst_lags_s, self._span_end_s = deque([0.0], maxlen=20), 0.0
        self.frames = self.frames_dropped = 0
        self.sound_dropped_s = self.late_s = 0.0

    def open(self, since_s: float | None = None) -> None:
        """Whatever began before `since_s`, by the monotonic clock, is never taken."""
        self._since_s = -math.inf if since_s is None else self._clock.at(since_s)
        if not self._pipe:
            self._woken, self._pipe = False, os.pipe()
            asyncio.get_running_loop().add_reader(self._pipe[0], self._wake, self._pipe[0])

    def close(self) -> None:
        """What waits is dropped, and so is what comes until the next `open`."""
        with self._lock:
            pipe, self._pipe, self._gatherer = self._pipe, None, QuietGatherer()
            self._sounds.clear()
            self._frames.clear()
        if pipe:
            asyncio.get_running_loop().remove_reader(pipe[0])
            for end in pipe:
                os.close(end)

    def behind(self) -> bool:
        return self._clock.now_s() < self._behind_until_s and not self._glancing

    def starved(self) -> bool:
        return self._clock.now_s() < self._starved_until_s

    def takes_frame(self, t_s: float) -> bool:
        """False if it would be shed, or is of no more use than the one that waits."""
        if self._frames and (self.resting or t_s < self.steady_until_s):
            return False
        return not self.behind() or (not self._frames and t_s - self._offered_s >= GLANCE_S)

    def put(self, item: Sound | Frame) -> None:
        """From any thread."""
        with self._lock:
            if not self._pipe or start_s(item) < self._since_s:
                return
            if isinstance(item, Sound):
                self._sound_put_s = time.monotonic()
                for sound in self._gatherer.add(item, self.resting):
                    self._sounds.append(
                        (self._clock.at(self._sound_put_s) if self._pushed else sound.t_s, sound)
                    )
                    if len(self._sounds) > self._most_sounds:
                        self._drop(self._sounds.popleft()[1])
                if not self._sounds:
                    return
                at_once = item.t_s >= self.steady_until_s
            else:
                self._frames.append(item)
                self.frames += 1
                if len(self._frames) > MOST_FRAMES:
                    self._drop(self._frames.popleft())
                at_once = self.watched or len(self._frames) == MOST_FRAMES
        self.nudge(at_once)

    def nudge(self, at_once: bool = False) -> None:
        """From any thread: has `drain` called, with the next block of sound if there is going to be one."""
        due = at_once or time.monotonic() - self._sound_put_s > RIDES_WITHIN_S
        with self._lock:
            if due and self._pipe and not self._woken:
                self._woken = True
                os.write(self._pipe[1], b"!")

    def _wake(self, pipe: int) -> None:
        os.read(pipe, 1)
        self._woken = False
        self.drain()

    def drain(self) -> None:
        self.before_taking()
        with self._lock:
            waiting: list[tuple[float, Sound | Frame]] = [
                *self._sounds,
                *((0.0, each) for each in self._frames),
            ]
            oldest_s = next((due_s for due_s, each in self._sounds if each.t_s >= self.steady_until_s), None)
            self._sounds.clear()
            self._frames.clear()
        if oldest_s is not None:
            self._note_lag(self._clock.now_s() - oldest_s)
        for due_s, item in sorted(waiting, key=lambda each: each[1].t_s):
            if not isinstance(item, Sound):
                self._offer(item)
            elif (late_s := self._clock.now_s() - due_s) > self._stale_s:
                self._drop(item)
            else:
                self.late_s = late_s
                self._take(item)

    def _note_lag(self, lag_s: float) -> None:
        # A bursty device is late in every half second; a short CPU leaves some good ones once it sheds.
        now_s = self._clock.now_s()
        if now_s >= self._span_end_s:
            self._span_end_s = now_s + 0.5
            self._worst_lags_s.append(0.0)
        self._worst_lags_s[-1] = max(self._worst_lags_s[-1], lag_s)
        if lag_s > BEHIND_S + min(BURST_S, *self._worst_lags_s):
            self._behind_until_s = now_s + REST_S
        if lag_s > STARVED_S + min(BURST_S, *self._worst_lags_s):
            self._starved_until_s = now_s + RECOVERY_S

    def _offer(self, frame: Frame) -> None:
        if self.behind() and frame.t_s - self._offered_s < GLANCE_S:
            self._drop(frame)
            return
        self._offered_s, self._glancing = frame.t_s, True
        try:
            self._take(frame)
        finally:
            self._glancing = False

    def _drop(self, item: Sound | Frame) -> None:
        if isinstance(item, Sound):
            self.sound_dropped_s += len(item.samples) / RATE_HZ
        else:
            self.frames_dropped += 1
