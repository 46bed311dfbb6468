"""The one clock that sound and frames share. It is monotonic: setting the date does not move it."""

import itertools
import time
from datetime import UTC, datetime, timedelta

# Five times a poor crystal's error, and too little to pass for lost sound.
MOST_DRIFT = 0.001
LATE_S, LATE_FOR_S = 0.05, 0.5
SETTLING_S, MEASURING_S = 0.5, 2.0
# A stream's stamps are not believed if they run this much faster than its sound in each of its first spans.
# Lowering the ratio takes more senders that lose sound at the start for ones with a wrong clock.
RUNAWAY_RATIO, SPANS, SPAN_S = 1.15, 4, 0.25


class InputClock:
    """Seconds since the input began."""

    def __init__(self) -> None:
        self._origin_s = time.monotonic()

    def set(self, t_s: float) -> None:
        """Makes it `t_s` now, for a recording that starts or has stalled."""
        self._origin_s = time.monotonic() - t_s

    def now_s(self) -> float:
        return self.at(time.monotonic())

    def at(self, monotonic_s: float) -> float:
        return monotonic_s - self._origin_s

    def wall(self, t_s: float) -> datetime:
        """By today's date, even if that was set after `t_s`."""
        return datetime.now(UTC) - timedelta(seconds=self.now_s() - t_s)


class SampleClock:
    """Gives each block of a sound card its capture time, by counting samples against their arrival.

    A block can arrive late but never early, so the count follows the earliest arrivals. That takes
    out scheduling jitter and the card's drift, and leaves a jump only where sound was lost.
    """

    def __init__(self, rate_hz: int) -> None:
        self._rate_hz = rate_hz
        self._end_s: float | None = None
        self._on_time_s = self._counting_from_s = 0.0
        self._counted = 0.0
        self.gaps = 0
        self.true_rate_hz: float | None = None
        """The card's rate by the computer's clock, once it has run for a few seconds."""

    def stamp(self, samples: float, arrived_s: float, overflowed: bool = False) -> float:
        """When the block ended."""
        length_s = samples / self._rate_hz
        if self._end_s is None or overflowed:
            self.gaps += self._end_s is not None
            self._counting_from_s, self._counted = arrived_s, -1
            earliest_s = arrived_s if self._end_s is None else self._end_s + length_s / 2
            self._end_s = self._on_time_s = max(arrived_s, earliest_s)
            return self._end_s
        self._measure(samples, arrived_s)
        counted_s = self._end_s + length_s * (1 + MOST_DRIFT)
        if arrived_s - counted_s < LATE_S:
            self._on_time_s = arrived_s
        elif counted_s - self._on_time_s > LATE_FOR_S:
            # A backlog would have caught up by now: samples went missing without a word.
            self.gaps += 1
            counted_s = self._on_time_s = arrived_s
        self._end_s = max(min(counted_s, arrived_s), self._end_s + length_s / 2)
        return self._end_s

    def _measure(self, samples: float, arrived_s: float) -> None:
        elapsed_s = arrived_s - self._counting_from_s
        if self._counted >= 0:
            self._counted += samples
            if elapsed_s >= MEASURING_S:
                self.true_rate_hz = self._counted / elapsed_s
        elif elapsed_s >= SETTLING_S:
            self._counting_from_s, self._counted = arrived_s, 0


class SoundStamps:
    """Counts a stream's samples if its stamps run far too fast, as with a wrong RTP clock rate."""

    def __init__(self) -> None:
        self._counted_s = 0.0
        self._spans: list[tuple[float, float]] = []
        """The stamp and the count at which each began."""
        self.replaced = False

    def mended_s(self, stamp_s: float | None, length_s: float) -> float | None:
        spans, counted_s = self._spans, self._counted_s
        self._counted_s += length_s
        if stamp_s is not None and len(spans) <= SPANS and (not spans or counted_s - spans[-1][1] >= SPAN_S):
            spans.append((stamp_s, counted_s))
            ratios = [(b[0] - a[0]) / (b[1] - a[1]) for a, b in itertools.pairwise(spans)]
            self.replaced = len(ratios) == SPANS and min(ratios) > RUNAWAY_RATIO
        return spans[0][0] + counted_s - spans[0][1] if self.replaced else stamp_s
