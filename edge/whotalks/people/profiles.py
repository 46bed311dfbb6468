"""What the registry keeps: traces of evidence, and profiles of the people that they are linked to."""

import bisect
import math
from dataclasses import dataclass, field
from operator import attrgetter

from whotalks.base.arrays import Floats
from whotalks.people.person import Identity, Person
from whotalks.people.prints import NO_PRINTS, Prints

START = attrgetter("start_s")
RECENT_S = 3600
"""A guest who was here this lately may still be. Raising it lets those who have left delay a new id."""


@dataclass(eq=False)
class Trace:
    """One person throughout: a track from one doubt to the next, or a segment of unseen speech."""

    profile: "Profile"
    track: int | None
    start_s: float
    end_s: float
    first_deg: float | None
    last_deg: float | None
    """Room bearings. A voice may have none."""
    unbroken: bool = False
    """It continues an earlier trace of the same track."""
    after_track: int | None = None
    """For a voice: the track that was talking until it began, with no pause, and whose face was lost."""
    missing: bool = False
    """For a track: it was last lost well inside the picture."""
    founding: bool = False
    """Its profile began with it."""
    face: Prints = NO_PRINTS
    voice: Prints = NO_PRINTS
    clothes: Floats | None = None
    witnesses: list["Trace"] = field(default_factory=list)
    """Those who sat silent in view while this voice spoke."""
    printed_s: float = -math.inf
    log_odds: float = 0.0
    """That it is its profile's person rather than a newcomer."""
    margin: float = math.inf
    """The log-odds of its link against all others."""
    sure: bool = True
    """Whether the link is firm enough to carry a name."""
    shown: bool = False
    """Whether its track has been published under an id."""
    counted: bool = False
    """Whether its prints are part of its profile's."""


@dataclass(eq=False)
class Profile:
    """Somebody, as known in this room. A name is a label on it, so a mistake never spoils an enrolment."""

    guest_id: str
    established: bool = True
    """A voice is not yet, while it is too short to tell from the others."""
    vouched: bool = True
    """Something other than the voice says whose the voice is. Otherwise it must not vote for itself."""
    published: bool = False
    person: Person | None = None
    name_log_odds: float = -math.inf
    """Of the likeliest name."""
    face: Prints = NO_PRINTS
    voice: Prints = NO_PRINTS
    traces: list[Trace] = field(default_factory=list)
    """By their start. Old ones are dropped, and their prints stay."""
    apart: set["Profile"] = field(default_factory=set)
    """Those who cannot be the same person."""

    @property
    def identity(self) -> Identity:
        return Identity(self.person.id, self.person.name) if self.person else Identity(self.guest_id)

    @property
    def company(self) -> set[str]:
        """The enrolled people whom it cannot be, since they were there beside it."""
        return {each.person.id for each in self.apart if each.person}

    @property
    def last_s(self) -> float:
        return max((trace.end_s for trace in self.traces[-2:]), default=-math.inf)

    def is_recent(self, t_s: float) -> bool:
        """Enrolled people always are, since they come back."""
        return self.person is not None or t_s - self.last_s < RECENT_S

    def add(self, trace: Trace) -> None:
        trace.profile, trace.founding = self, not self.traces
        bisect.insort(self.traces, trace, key=START)

    def count(self, trace: Trace, counted: bool) -> None:
        """Adds a trace's prints to its own, or takes them out again."""
        if counted and not trace.counted:
            self.face, self.voice = self.face + trace.face, self.voice + trace.voice
        elif trace.counted and not counted:
            self.face, self.voice = self.face - trace.face, self.voice - trace.voice
        trace.counted = counted

    def holds_only(self, trace: Trace) -> bool:
        return len(self.traces) == 1 and self.traces[0] is trace

    def last_seen(self, before: Trace) -> Trace | None:
        """The latest of its other traces that was in the picture, however much has been heard since."""
        return next((each for each in reversed(self.traces) if each.track and each is not before), None)

    def is_apart(self, other: "Profile") -> bool:
        return other in self.apart or self._spoke_beside(other) or other._spoke_beside(self)

    def _spoke_beside(self, other: "Profile") -> bool:
        """A voice is none of the profiles of someone who sat silent. A face may be beside its own photo."""
        return (
            not self.face
            and other.person not in (None, self.person)
            and other.identity.person in self.company
        )

    def set_apart(self, other: "Profile") -> None:
        if other is not self:
            self.apart.add(other)
            other.apart.add(self)

    def erase(self) -> None:
        self.face = self.voice = NO_PRINTS
        for trace in self.traces:
            trace.face = trace.voice = NO_PRINTS
            trace.clothes = None

    def absorb(self, other: "Profile") -> None:
        self.face, self.voice = self.face + other.face, self.voice + other.voice
        self.established |= other.established
        self.vouched |= other.vouched
        for trace in other.traces:
            self.add(trace)
        for each in other.apart:
            self.set_apart(each)


class Timeline:
    """The traces of one track, or of all unseen speech, in order."""

    def __init__(self) -> None:
        self.traces: list[Trace] = []

    def index_at(self, t_s: float) -> int:
        """Of the trace at that time, or else of the nearest."""
        index = max(bisect.bisect(self.traces, t_s, key=START) - 1, 0)
        later = self.traces[index + 1 : index + 2]
        return index + bool(later and later[0].start_s - t_s < t_s - self.traces[index].end_s)

    def drop_before(self, t_s: float) -> None:
        """The last one stays."""
        self.traces = [trace for trace in self.traces[:-1] if trace.end_s >= t_s] + self.traces[-1:]
