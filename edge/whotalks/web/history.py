"""The last few minutes of utterances, and the guests' numbers, for the page. They are kept in memory only."""

from collections.abc import Iterable
from dataclasses import dataclass

from whotalks.base.aliases import Aliases, guest_labels, is_scrap
from whotalks.base.messages import Event, Message, Speaker, Utterance
from whotalks.people.person import Enrolled

KEPT_S = 300.0
SILENT_GUEST_KEPT_S = 60.0
"""After this long, the number of a guest who never spoke is free again, so that the numbers stay small."""
MOST_ALIASES = 64


@dataclass
class Turn:
    start_t: float
    end_t: float
    track: int | None
    person: str | None
    backchannel: bool = False


class TurnHistory:
    def __init__(self) -> None:
        self.aliases = Aliases(MOST_ALIASES)
        self._turns: dict[int, Turn] = {}
        """By utterance id. Different people's may overlap."""
        self._open: set[int] = set()
        self._names: dict[str, str] = {}
        self._guests: dict[str, tuple[str, float]] = {}
        """Each guest's label, and when it was last needed."""
        self._forgotten: set[str] = set()
        self._erased: set[int] = set()
        """Utterances that were going on when their talker was forgotten."""

    def turns(self) -> list[tuple[int, Turn]]:
        turns = [*self._turns.values()]
        listed = (item for item in self._turns.items() if not is_scrap(item[1], turns))
        return sorted(listed, key=lambda item: item[1].start_t)

    def labels(self, people: Iterable[str | None], t_s: float) -> dict[str, str]:
        """What to call each of these. A guest gets the lowest free number, and keeps it."""
        return {person: self._label(person, t_s) for person in people if person}

    def take(self, message: Message) -> None:
        match message:
            case Event(kind="turn_started", utterance=int(number), start_t=start_t) if start_t is not None:
                self._open.add(number)
                self._put(number, Turn(start_t, message.t, message.track, message.person))
            case Event(kind="turn_ended", utterance=int(number), start_t=None):  # Hindsight took it back.
                self._open.discard(number)
                self._turns.pop(number, None)
            case Event(kind="person_identified"):
                self._identify(message)
            case Speaker():
                self._follow(message)
            case Utterance():
                self._open.discard(message.id)
                turn = Turn(
                    message.start_t, message.end_t, message.track, message.person, message.backchannel
                )
                self._put(message.id, turn)

    def set_enrolled(self, enrolled: Enrolled) -> None:
        before, self._names = self._names, {person.id: person.name for person in enrolled.people}
        self._forgotten = (self._forgotten | before.keys()) - self._names.keys()
        theirs = {number for number, turn in self._turns.items() if turn.person in self._forgotten}
        self._erased = (self._erased | theirs) & self._open
        # A scrap at one of their turns is probably theirs too, and would otherwise come to light.
        erased = [self._turns.pop(number) for number in theirs]
        self._turns = {
            number: turn
            for number, turn in self._turns.items()
            if number in self._open or not is_scrap(turn, erased)
        }
        names = {name.casefold() for name in self._names.values()}
        self._guests = {
            guest: (label, needed_s)
            for guest, (label, needed_s) in self._guests.items()
            if guest not in self._names and label.casefold() not in names
        }

    def _put(self, number: int, turn: Turn) -> None:
        turn.person = self.aliases.now(turn.person)
        if number in self._erased or turn.person in self._forgotten:
            self._turns.pop(number, None)
        else:
            self._turns[number] = turn
            self.labels([turn.person], turn.end_t)

    def _label(self, person: str, t_s: float) -> str:
        if person in self._names:
            return self._names[person]
        if person in self._guests:
            label = self._guests[person][0]
        else:
            talkers = {turn.person for turn in self._turns.values()}
            self._guests = {
                guest: (label, needed_s)
                for guest, (label, needed_s) in self._guests.items()
                if guest in talkers or t_s - needed_s < SILENT_GUEST_KEPT_S
            }
            label = next(guest_labels([*self._names.values(), *(each for each, _ in self._guests.values())]))
        self._guests[person] = label, t_s
        return label

    def _identify(self, event: Event) -> None:
        self.aliases.identify(event)
        for turn in self._turns.values():
            if turn.person == event.was:
                turn.person = event.person
        # Of two numbers for one guest, the one that has been on the page for longer stays.
        both = [guest for guest in self._guests if guest in (event.was, event.person)]
        kept = [self._guests.pop(guest) for guest in both]
        if kept and event.person and event.person not in self._names:
            self._guests[event.person] = kept[0][0], event.t

    def _follow(self, speaker: Speaker) -> None:
        others = {other.person for other in speaker.also if other.person}
        for number in self._open & self._turns.keys():
            turn = self._turns[number]
            if turn.person in others:
                turn.end_t = speaker.t
            elif number == speaker.utterance:
                turn.end_t = max(turn.end_t, speaker.t - speaker.pause_s)
                # The speaker may already be a guess at the next turn, which is not this one's talker.
                if speaker.person and speaker.track == turn.track and (turn.track or not turn.person):
                    turn.person = speaker.person
        while self._turns and self._turns[oldest := next(iter(self._turns))].end_t < speaker.t - KEPT_S:
            del self._turns[oldest]
            self._open.discard(oldest)
