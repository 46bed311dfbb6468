"""The one budget for all optional work: models, training and searching."""

# What a second of input may cost in the long run, and how much may be spent ahead, in milliseconds of one
# desktop core. Raising them buys accuracy in crowds and with one microphone, for CPU.
MS_PER_S, BURST_MS = 28, 500


class Budget:
    """A token bucket on the input's clock, so that a replay does the same work on any machine.

    Work has a worth from 0 to 1. The emptier the bucket, the more it must be worth.
    """

    def __init__(self, ms_per_s: float = MS_PER_S, burst_ms: float = BURST_MS) -> None:
        self._ms_per_s, self._burst_ms = ms_per_s, burst_ms
        self._spent_ms = self._t_s = 0.0

    @property
    def least_worth(self) -> float:
        """What work must be worth just now."""
        return min(self._spent_ms / self._burst_ms, 1.0)

    def advance(self, t_s: float) -> None:
        if t_s > self._t_s:
            self._spent_ms = max(self._spent_ms - (t_s - self._t_s) * self._ms_per_s, 0.0)
            self._t_s = t_s

    def spend(self, cost_ms: float) -> None:
        self._spent_ms = min(self._spent_ms + cost_ms, 1.25 * self._burst_ms)

    def grants(self, cost_ms: float, worth: float) -> bool:
        """Whether to do this work. If so, it has been paid for."""
        if granted := worth > 0 and worth >= self.least_worth:
            self.spend(cost_ms)
        return granted
