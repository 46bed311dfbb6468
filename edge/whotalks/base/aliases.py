"""What every output must do alike about guests: follow a change of mind, number them, and invent none."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import Protocol

from whotalks.base.messages import Event

SCRAP_S, TOUCHING_S = 1.0, 0.25
"""Speech of nobody known that is shorter than the first, and within the second of somebody's turn."""


class Spoken(Protocol):
    @property
    def start_t(self) -> float: ...
    @property
    def end_t(self) -> float: ...
    @property
    def person(self) -> str | None: ...


def is_scrap(turn: Spoken, turns: Sequence[Spoken]) -> bool:
    """Such speech is mostly the edge of that turn, or its echo, and is no sign of another person."""
    if turn.person or turn.end_t - turn.start_t >= SCRAP_S:
        return False
    from_t, to_t = turn.start_t - TOUCHING_S, turn.end_t + TOUCHING_S
    return any(each.person and each.start_t < to_t and each.end_t > from_t for each in turns)


class Aliases:
    """The ids that `person_identified` events have replaced. With `most`, only so many are remembered."""

    def __init__(self, most: int | None = None) -> None:
        self._most = most
        self.replaced: dict[str, str] = {}
        """The id in use now, by each former one, oldest first."""

    def identify(self, event: Event) -> None:
        if not (event.was and event.person):
            return
        # An id that comes back into use is no longer a former one.
        self.replaced = {
            former: event.person if now == event.was else now
            for former, now in self.replaced.items()
            if former != event.person
        } | {event.was: event.person}
        if self._most and len(self.replaced) > self._most:
            del self.replaced[next(iter(self.replaced))]

    def now(self, person: str | None) -> str | None:
        return person and self.replaced.get(person, person)


def guest_labels(taken: Iterable[str]) -> Iterator[str]:
    """Guest 1, Guest 2 and so on, without those that somebody is called already."""
    folded = {label.casefold() for label in taken}
    return (label for number in count(1) if (label := f"Guest {number}").casefold() not in folded)
