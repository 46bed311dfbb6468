"""Who spoke when in a whole recording: the turn tracker's utterances, gathered by person in hindsight."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from whotalks.base.aliases import Aliases, guest_labels, is_scrap
from whotalks.base.arrays import Pixels
from whotalks.base.messages import Event, Message, People, Seen, Utterance
from whotalks.base.signals import Frame
from whotalks.base.sink import Sink

PORTRAIT_PX, PORTRAIT_HEADS = 56, 1.5
BETTER = 1.15
MOST_PORTRAITS = 1000
CONFIRMING_S = 0.5
"""A head's place is older than the frame that is cut, so the face must go on showing for this long."""
NEIGHBOURS = 32
"""How many turns away one that touches a scrap is looked for."""


@dataclass(eq=False)
class Participant:
    label: str
    """Their name, "Guest 1" and so on in the order of first speaking, or "Unknown"."""
    person: str | None
    name: str | None
    turns: list[Utterance] = field(default_factory=list)
    """In order, and never overlapping each other. Back-channels are among them."""
    portrait: Pixels | None = None
    """RGB."""

    @property
    def spoken_s(self) -> float:
        return sum(turn.end_t - turn.start_t for turn in self.turns)

    def add(self, turn: Utterance) -> None:
        """Two ids that proved to be one person may have talked at once, which must count once."""
        start_t = max(turn.start_t, self.turns[-1].end_t) if self.turns else turn.start_t
        if start_t < turn.end_t:
            self.turns.append(replace(turn, start_t=start_t))


def in_order(participants: list[Participant]) -> list[tuple[Utterance, Participant]]:
    return sorted(
        ((turn, who) for who in participants for turn in who.turns), key=lambda pair: pair[0].start_t
    )


class Minutes(Sink):
    def __init__(self, portraits: bool = False) -> None:
        self.duration_s = 0.0
        self._turns: list[Utterance] = []
        self._aliases = Aliases()
        self._names: dict[str | None, str] = {}
        self._wants_portraits = portraits
        self._portraits: dict[str, tuple[float, Pixels]] = {}
        self._unconfirmed: dict[str, tuple[float, float, Pixels]] = {}
        """By person: when a better portrait was cut, its quality and its pixels."""
        self._frame: Frame | None = None

    def take(self, message: Message) -> None:
        self.duration_s = message.t
        if isinstance(message, Utterance | Event) and message.name:
            self._names[message.person] = message.name
        if isinstance(message, Utterance) and message.end_t > message.start_t:
            self._turns.append(message)
        elif isinstance(message, Event):
            self._aliases.identify(message)
        elif isinstance(message, People) and self._frame:
            self._keep_portraits(message, self._frame)

    def revise(self, utterances: list[Utterance]) -> None:
        """Takes these in place of the utterances so far."""
        self._turns = utterances
        self._names |= {each.person: each.name for each in utterances if each.name}

    def frame(self, frame: Frame) -> None:
        if self._wants_portraits:
            self._frame = frame

    def participants(self) -> list[Participant]:
        """In the order in which they first spoke."""
        found: dict[str | None, Participant] = {}
        guests = guest_labels(self._names.values())
        # Utterances arrive in the order of their ends.
        turns = sorted(self._turns, key=lambda turn: turn.start_t)
        for index, turn in enumerate(turns):
            if is_scrap(turn, turns[max(index - NEIGHBOURS, 0) : index + NEIGHBOURS]):
                continue
            person = self._aliases.now(turn.person)
            if person not in found:
                name = self._names.get(person)
                found[person] = Participant(name or (next(guests) if person else "Unknown"), person, name)
            found[person].add(turn)
        for person, (_, portrait) in sorted(self._portraits.items(), key=lambda item: item[1][0]):
            if who := found.get(self._aliases.now(person)):
                who.portrait = portrait
        return list(found.values())

    def _keep_portraits(self, people: People, frame: Frame) -> None:
        waiting, self._unconfirmed = self._unconfirmed, {}
        for seen in (each for each in people.people if each.face_visible):
            if cut := waiting.get(seen.person):
                if people.t - cut[0] < CONFIRMING_S:
                    self._unconfirmed[seen.person] = cut
                    continue
                self._portraits[seen.person] = cut[1:]
            quality, best = _quality(seen), self._portraits.get(seen.person, (0.0,))[0]
            if quality > BETTER * best and (seen.speaking or len(self._portraits) < MOST_PORTRAITS):
                self._unconfirmed[seen.person] = people.t, quality, _portrait(frame, seen)


def _quality(seen: Seen) -> float:
    """While they talk, it is surest that this face is the one whose turns these are."""
    turned_deg = 80 if seen.facing_deg is None else min(seen.facing_deg, 80)  # None for half a face.
    return seen.head.width * math.cos(math.radians(turned_deg)) * (1 + seen.speaking)


def _portrait(frame: Frame, seen: Seen) -> Pixels:
    (x, y), scale = seen.head.centre, 2 * PORTRAIT_PX / (PORTRAIT_HEADS * seen.head.width)
    to_crop = np.array([[scale, 0, PORTRAIT_PX - scale * x], [0, scale, 1.1 * PORTRAIT_PX - scale * y]])
    large = frame.rgb(to_crop, (2 * PORTRAIT_PX,) * 2).reshape(PORTRAIT_PX, 2, PORTRAIT_PX, 2, 3)
    small: Pixels = large.mean(axis=(1, 3)).astype(np.uint8)
    return small
