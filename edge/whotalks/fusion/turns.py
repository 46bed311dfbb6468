"""The turn tracker: the one place that gathers the model's runs of talk into each person's utterances."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from whotalks.base.messages import Event, Message, Utterance
from whotalks.fusion.addressee import addressed
from whotalks.fusion.talk_over import OwnVoiceState
from whotalks.people.places import same_place

HINDSIGHT_S = 0.8
"""Talk this old is settled. More is surer, and would deliver an utterance over a second after its end."""
SHORTEST_S = 0.17
"""Less talk than this is no utterance. More drops short words; less reports stray blocks."""
LONGEST_BACKCHANNEL_S = 1
UNCONTESTED = 0.75
# From this length on a monologue is cut at a pause, and at an ever shorter one as it nears the longest.
LONG_S, LONGEST_S, GOOD_PAUSE_S = 10, 19, 0.4
# The speech detector starts about this late, and stops about this late.
ONSET_LAG_S, OFFSET_LAG_S = 0.05, 0.03


class Talk(NamedTuple):
    """An unbroken run of one candidate's voice."""

    key: int
    start_s: float
    end_s: float
    probability: float
    overlap: bool


class Who(NamedTuple):
    """What is known now of the one who talked at some moment."""

    track: int | None
    person: str | None = None
    name: str | None = None
    room_bearing_deg: float | None = None
    room_elevation_deg: float | None = None
    distance_m: float | None = None
    facing_deg: float | None = None
    look_evidence: float | None = None
    company: bool = False
    """Whether anyone else was in view."""
    own_voice: OwnVoiceState = OwnVoiceState.SILENT

    def is_same(self, other: "Who") -> bool:
        """A voice out of sight is nobody's until it has been judged."""
        if self.person and other.person:
            return self.person == other.person
        return self.track is None and other.track is None


@dataclass
class _Mean:
    total: float = 0
    seconds: float = 0

    def add(self, value: float | None, seconds: float) -> None:
        if value is not None:
            self.total, self.seconds = self.total + value * seconds, self.seconds + seconds

    @property
    def value(self) -> float | None:
        return self.total / self.seconds if self.seconds else None


@dataclass(eq=False)
class _Turn:
    who: Who
    source: tuple[int, float]
    """A key and a time by which to ask again who it is."""
    id: int | None = None
    """Given when it is announced."""
    start_s: float = math.inf
    end_s: float = -math.inf
    unsettled: list[Talk] = field(default_factory=list)
    confidence: _Mean = field(default_factory=_Mean)
    facing_deg: _Mean = field(default_factory=_Mean)
    looks: _Mean = field(default_factory=_Mean)
    unsettled_looks: _Mean = field(default_factory=_Mean)
    overlap_s: float = 0
    own_voice: set[OwnVoiceState] = field(default_factory=set)
    """Each state that it has met."""

    def settle(self, talk: Talk, who: Who) -> None:
        seconds = talk.end_s - talk.start_s
        self.start_s, self.end_s = min(self.start_s, talk.start_s), max(self.end_s, talk.end_s)
        self.confidence.add(talk.probability, seconds)
        self.facing_deg.add(who.facing_deg, seconds)
        self.overlap_s += seconds * talk.overlap
        self.looks.add(who.look_evidence, seconds)
        self.own_voice.add(who.own_voice)
        # A voice that has leapt elsewhere may yet prove to be another's, who must not get the whole turn.
        stays = who.track is not None or same_place(self.who.room_bearing_deg, who.room_bearing_deg)
        if (who.person and stays) or not self.who.person:
            self.who, self.source = who, (talk.key, (talk.start_s + talk.end_s) / 2)

    @property
    def span_s(self) -> tuple[float, float]:
        """With the talk that is not settled yet."""
        if not self.unsettled:
            return self.start_s, self.end_s
        return min(self.start_s, self.unsettled[0].start_s), self.unsettled[-1].end_s

    @property
    def credible(self) -> bool:
        """An announcement cannot be taken back, so doubtful talk must last longer first."""
        likely_s = sum((each.end_s - each.start_s) * each.probability**2 for each in self.unsettled)
        return self.confidence.seconds + likely_s >= SHORTEST_S

    def breaks_before(self, talk: Talk) -> bool:
        length_s = self.end_s - self.start_s
        needed_s = GOOD_PAUSE_S * (LONGEST_S - length_s) / (LONGEST_S - LONG_S)
        return not self.unsettled and length_s > LONG_S and talk.start_s - self.end_s > needed_s


class TurnTracker:
    def __init__(self, describe: Callable[[int, float], Who | None]) -> None:
        """`describe` tells who a key was at a time, or None for someone whose talk is not to be told."""
        self._describe = describe
        self._turns: list[_Turn] = []
        self._ended: list[_Turn] = []
        self._count, self._settled_s = 0, -math.inf

    def open_turn(self, who: Who) -> tuple[int | None, float | None]:
        """The id of someone's utterance, once announced, and its length so far, unless it is contested."""
        for turn in self._turns:
            if turn.id and turn.unsettled and turn.who.is_same(who):
                return turn.id, None if self._contested(turn) else turn.span_s[1] - turn.span_s[
                    0
                ] + ONSET_LAG_S
        return None, None

    def addressed(self, who: Who) -> float:
        """For the utterance so far of someone who talks now, or for this moment if it has not begun."""
        turn = next((turn for turn in self._turns if turn.who.is_same(who)), None)
        if turn is None:
            turn = _Turn(who, (0, 0), looks=_Mean((who.look_evidence or 0) * SHORTEST_S, SHORTEST_S))
        return self._addressed(turn, turn.own_voice | {who.own_voice})

    def _addressed(self, turn: _Turn, own_voice: set[OwnVoiceState]) -> float:
        settled, unsettled = turn.looks, turn.unsettled_looks
        looks = _Mean(settled.total + unsettled.total, settled.seconds + unsettled.seconds)
        others = (each for each in self._turns + self._ended if each.id and not each.who.is_same(turn.who))
        heard = any(each.span_s[1] > self._settled_s - LONGEST_S for each in others)
        return addressed(
            looks.value,
            looks.seconds,
            alone=not (turn.who.company or heard),
            answering=bool(own_voice - {OwnVoiceState.SILENT}),
        )

    def _contested(self, turn: _Turn) -> bool:
        """Whether it is unsure against another's, or has only just followed that."""
        others = [talk for other in self._turns if other is not turn for talk in other.unsettled]
        since_s = max((talk.end_s for talk in others if not talk.overlap), default=-math.inf)
        last = turn.unsettled[-1]
        return bool(others) and (last.probability < UNCONTESTED or last.end_s - since_s < SHORTEST_S)

    def update(
        self,
        t_s: float,
        speaking: bool,
        talk: Callable[[float, float], Iterable[tuple[int, float, float, float, bool]]],
    ) -> list[Message]:
        """`talk` gives the runs between two times, as the model now sees them."""
        since_s, self._settled_s = self._settled_s, max(self._settled_s, t_s - HINDSIGHT_S * speaking)
        messages: list[Message] = []
        for turn in self._turns:
            turn.who, turn.unsettled = self._describe(*turn.source) or turn.who, []
            turn.unsettled_looks = _Mean()
        for settled, runs in ((True, talk(since_s, self._settled_s)), (False, talk(self._settled_s, t_s))):
            for run in runs:
                messages += self._place(t_s, Talk(*run), settled)
        for turn in self._turns:
            if turn.id is None and turn.credible:
                messages.append(self._announce(t_s, turn))
        for turn in sorted(self._turns, key=lambda turn: turn.end_s):
            if not (speaking and self._goes_on(turn)):
                messages += self._end(t_s, turn)
        return messages

    def _place(self, t_s: float, talk: Talk, settled: bool) -> list[Message]:
        middle_s = (talk.start_s + talk.end_s) / 2
        if (who := self._describe(talk.key, middle_s)) is None:
            return []
        # A voice out of sight that only ever sounds under another's cannot be told from an echo of it.
        if talk.overlap and not who.person and not any(turn.source[0] == talk.key for turn in self._turns):
            return []
        turn, messages = next((turn for turn in self._turns if turn.who.is_same(who)), None), []
        if turn and turn.breaks_before(talk):
            messages, turn = self._end(t_s, turn), None
        if turn is None:
            self._turns.append(turn := _Turn(who, (talk.key, middle_s)))
        if settled:
            turn.settle(talk, who)
        else:
            turn.unsettled.append(talk)
            turn.unsettled_looks.add(who.look_evidence, talk.end_s - talk.start_s)
        return messages

    def _goes_on(self, turn: _Turn) -> bool:
        """Through a pause it does, unless someone else has talked since."""
        if turn.unsettled:
            return True
        others = (other for other in self._turns if other is not turn and other.id)
        return turn.end_s > turn.start_s and not any(other.span_s[1] > turn.end_s for other in others)

    def _announce(self, t_s: float, turn: _Turn) -> Event:
        self._count = turn.id = self._count + 1
        return self._event("turn_started", t_s, turn, self._start_s(turn), None)

    def _start_s(self, turn: _Turn) -> float:
        """One person's utterances never overlap."""
        ends_s = [each.end_s for each in self._ended if each.who.is_same(turn.who)]
        return max(turn.span_s[0] - ONSET_LAG_S, 0, *ends_s)

    def _end(self, t_s: float, turn: _Turn) -> list[Message]:
        self._turns.remove(turn)
        if turn.id is None:
            return []
        start_s, end_s, who = self._start_s(turn), turn.end_s - OFFSET_LAG_S, turn.who
        if not start_s < end_s:  # Hindsight has given all of it to someone else.
            return [self._event("turn_ended", t_s, turn, None, None)]
        within = any(
            each.start_s < start_s and each.span_s[1] > turn.end_s for each in self._turns + self._ended
        )
        self._ended = [each for each in self._ended if each.end_s > t_s - LONGEST_S] + [turn]
        interrupting = OwnVoiceState.INTERRUPTED in turn.own_voice
        inside = within or (not interrupting and self._under_own_voice(t_s, turn))
        utterance = Utterance(
            t_s,
            turn.id,
            start_s,
            end_s,
            track=who.track,
            person=who.person,
            name=who.name,
            room_bearing_deg=who.room_bearing_deg,
            room_elevation_deg=who.room_elevation_deg,
            distance_m=who.distance_m,
            confidence=turn.confidence.value,
            facing_deg=turn.facing_deg.value,
            interrupting=interrupting,
            overlap=turn.overlap_s >= SHORTEST_S / 2 or within,
            backchannel=inside and end_s - start_s < LONGEST_BACKCHANNEL_S,
            addressed=self._addressed(turn, turn.own_voice),
        )
        return [utterance, self._event("turn_ended", t_s, turn, start_s, end_s)]

    def _under_own_voice(self, t_s: float, turn: _Turn) -> bool:
        """The device talked all through it, and still does: a quick answer to its last words is not that."""
        now = self._describe(turn.source[0], t_s) or turn.who
        return turn.own_voice | {now.own_voice} == {OwnVoiceState.TALKING}

    @staticmethod
    def _event(
        kind: Literal["turn_started", "turn_ended"],
        t_s: float,
        turn: _Turn,
        start_s: float | None,
        end_s: float | None,
    ) -> Event:
        who = turn.who
        return Event(
            t_s,
            kind,
            who.track,
            person=who.person,
            name=who.name,
            utterance=turn.id,
            start_t=start_s,
            end_t=end_s,
            room_bearing_deg=who.room_bearing_deg,
        )
