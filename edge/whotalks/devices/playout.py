"""A jitter buffer: it puts a stream's packets on our clock, as late as their arrival needs and no later."""

import heapq
import itertools
import math
from collections import deque
from typing import Generic, TypeVar

Packet = TypeVar("Packet")

SETTLING_S = 0.5
"""When packets have stopped gaining on our clock for this long, what had piled up has arrived."""
WINDOW_S = 2.5
"""A late packet adds to the delay for this long."""
LATE_S, SPARE_S = 0.1, 0.25
"""Packets may be this much later than allowed for, or all this much earlier, before the delay is changed."""
MOST_AHEAD_S = 8.0
MOST_DRIFT = 0.1
"""The delay slides at up to this rate, which follows even a very wrong clock without losing sound."""


class Playout(Generic[Packet]):
    """It reads no clock and takes no lock. A packet is due at its own time plus `offset_s`."""

    def __init__(self, may_be_a_file: bool) -> None:
        self._may_be_a_file = may_be_a_file
        self._waiting: list[tuple[float, int, Packet]] = []
        self._order = itertools.count()
        self._lateness: deque[tuple[float, float]] = deque()
        self._began_s = self._adjusted_s = self._judged_s = self._needed_s = math.inf
        self._newest_s, self._least_late_s, self._settling_late_s = -math.inf, math.inf, math.inf
        self.paced = False
        """The sender is no live source but has a whole file ready, so nothing is skipped to catch up."""
        self.offset_s: float | None = None

    @property
    def full(self) -> bool:
        """Whether a file's sender should be kept waiting."""
        return self.paced and self._ahead_s() >= MOST_AHEAD_S

    @property
    def live(self) -> bool:
        """Whether the sender is known to be a live source."""
        return not self.paced and (self.offset_s is not None or not self._may_be_a_file)

    @property
    def buffered_s(self) -> float:
        """A packet was captured at least this long before it is due."""
        return 0.0 if self.paced or self.offset_s is None else self.offset_s - self._least_late_s

    def __len__(self) -> int:
        return len(self._waiting)

    def put(self, packet: Packet, media_s: float, now_s: float) -> None:
        heapq.heappush(self._waiting, (media_s, next(self._order), packet))
        late_s = now_s - media_s
        self._newest_s, self._least_late_s = max(self._newest_s, media_s), min(self._least_late_s, late_s)
        if late_s < self._settling_late_s - LATE_S:
            self._began_s, self._settling_late_s = now_s, late_s
        self._lateness.append((now_s, late_s))
        while self._lateness[0][0] < now_s - WINDOW_S:
            self._lateness.popleft()
        if self._ahead_s() >= MOST_AHEAD_S:
            self.no_more_to_wait_for(now_s)
        while not self.paced and self._ahead_s() > MOST_AHEAD_S:
            heapq.heappop(self._waiting)
        if self.offset_s is not None and late_s > self.offset_s + LATE_S:
            self.offset_s = late_s
        self._needed_s = max(self._needed_s, late_s)

    def no_more_to_wait_for(self, now_s: float) -> None:
        """The sender has ended, or is far ahead. So early on, that is the sign of a file."""
        if self.offset_s is None and self._waiting and self._may_be_a_file:
            self.paced, self.offset_s = True, now_s - self._waiting[0][0]

    def resume(self, now_s: float) -> None:
        """A file goes on from where its reader left off."""
        if self.paced and self._waiting:
            self.offset_s = now_s - self._waiting[0][0]

    def take(self, now_s: float) -> tuple[Packet | None, float]:
        """The packet that is due, or else how long to wait."""
        if not self._waiting:
            return None, math.inf
        if self.offset_s is None and now_s < self._began_s + SETTLING_S:
            return None, self._began_s + SETTLING_S - now_s
        early_s = self._waiting[0][0] + self._adjusted_offset_s(now_s) - now_s
        return (None, early_s) if early_s > 0 else (heapq.heappop(self._waiting)[2], 0.0)

    def _adjusted_offset_s(self, now_s: float) -> float:
        if self.offset_s is None:
            # Only what has just come tells how late packets are once the backlog is over.
            newest = self._lateness.pop()
            self._lateness = deque([*(at for at in self._lateness if at[0] > now_s - SETTLING_S / 2), newest])
            self.offset_s = self._needed_s = max(late_s for _, late_s in self._lateness)
            self._adjusted_s = self._judged_s = now_s
        elif not self.paced:
            if now_s - self._judged_s > SETTLING_S:
                lates_s, self._judged_s = [late_s for _, late_s in self._lateness], now_s
                self._least_late_s, self._needed_s = min(lates_s), max(lates_s)
            change_s, drift_s = self._needed_s - self.offset_s, MOST_DRIFT * (now_s - self._adjusted_s)
            self.offset_s += change_s if change_s < -SPARE_S else min(max(change_s, -drift_s), drift_s)
            self._adjusted_s = now_s
        return self.offset_s

    def _ahead_s(self) -> float:
        return self._newest_s - self._waiting[0][0] if self._waiting else 0.0
