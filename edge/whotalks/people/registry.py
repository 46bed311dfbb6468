"""The one place that decides who is who.

Whenever a trace gains evidence, three steps follow, each a comparison of log-odds: the trace is linked to a
profile, that profile is joined with any other that has proved to be the same person, and it is named.
"""

import hashlib
import math
from collections.abc import Sequence

import numpy as np

from whotalks.people.gallery import KEPT_LOG_ODDS, SURE_LOG_ODDS, Gallery
from whotalks.people.links import (
    FRESH_S,
    choose,
    join_log_odds,
    link_log_odds,
    margin,
    match,
    may_take,
    newness,
    note_link,
)
from whotalks.people.naming import likeliest_name, name_log_odds
from whotalks.people.person import Identity, Person
from whotalks.people.places import UNBROKEN_ODDS
from whotalks.people.prints import NO_PRINTS, Prints, model
from whotalks.people.profiles import Profile, Trace

MOST_PROFILES = 200
"""Raising it knows guests again after more others have passed, for memory and time."""
FOUNDING_S, ENOUGH_S = 1.0, 3.0
"""The speech that makes a new guest, of a plainly new voice and of any. Raising them delays an id."""


class Registry:
    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self.gallery = Gallery(())
        self.profiles: dict[Profile, None] = {}
        self.tracks: dict[int, Trace] = {}
        """The open trace of each live track."""
        self.still: frozenset[int] = frozenset()
        """The tracks that may be pictures."""
        self.identified: list[tuple[str, Profile]] = []
        """Published guest ids, with whom each has proved to be, for the caller to take."""
        self.version = 0

    def begin(self, track: int | None, t_s: float, bearing_deg: float | None) -> Trace:
        """A trace with a profile of its own, to be given to `decide`."""
        profile = self._found(track, bearing_deg)
        profile.add(trace := Trace(profile, track, t_s, t_s, bearing_deg, bearing_deg))
        if track is not None:
            self.tracks[track] = trace
        return trace

    def end(self, track: int, was_alive: bool) -> None:
        """A face that never showed life leaves no profile for anyone else to inherit."""
        trace = self.tracks.pop(track)
        if not was_alive and trace.profile.holds_only(trace):
            self._drop(trace.profile)

    def end_reflection(self, track: int, original: int) -> None:
        """Two faces that move alike and look alike are one person, although they were seen at once."""
        copy, real = self.tracks.pop(track).profile, self.tracks[original].profile
        alike = model("face").compare(copy.face, real.face).log_ratio > SURE_LOG_ODDS
        if alike and len({copy.person, real.person} - {None}) < 2:
            self._join(copy, real)
            self.decide(self.tracks[original])

    def split(self, trace: Trace, t_s: float) -> Trace:
        """A track may have passed to someone else, so what follows is judged apart."""
        assert trace.track is not None
        trace.end_s = t_s = max(t_s, trace.start_s)
        later = Trace(trace.profile, trace.track, t_s, t_s, trace.last_deg, trace.last_deg, unbroken=True)
        later.log_odds = later.margin = math.log(UNBROKEN_ODDS)
        trace.profile.add(later)
        self.tracks[trace.track] = later
        return later

    def add(self, trace: Trace, face: Prints = NO_PRINTS, voice: Prints = NO_PRINTS) -> None:
        trace.profile.count(trace, False)
        trace.face, trace.voice = trace.face + face, trace.voice + voice
        self.decide(trace)

    def decide(self, trace: Trace) -> None:
        # A print may come after its profile has been dropped.
        if trace.profile not in self.profiles or trace not in reversed(trace.profile.traces):
            return
        self.version += 1
        displaced = self._link(trace)
        for witness in trace.witnesses if trace.voice else ():
            trace.profile.set_apart(witness.profile)
        if trace.counted and (trace.face or trace.voice):
            self._join_likeliest(trace.profile)
        self.name(trace.profile)
        for each in displaced:
            self.decide(each)

    def decide_all(self, traces: Sequence[Trace]) -> None:
        """The surest first, so that of faces that appear together the best placed gets a waiting voice."""

        def best_log_odds(trace: Trace) -> float:
            return max(link_log_odds(trace, self.profiles, self.gallery).values(), default=-math.inf)

        for trace in sorted(traces, key=best_log_odds, reverse=True) if len(traces) > 1 else traces:
            self.decide(trace)

    def reconsider(self, segment: Trace) -> None:
        """Decides again with hindsight, also for a scrap that has been dropped."""
        if segment.profile not in self.profiles and not segment.profile.established:
            segment.counted = False
            self._found(None, segment.last_deg).add(segment)
        self.decide(segment)

    def settle(self, segment: Trace) -> None:
        """No more will come of a voice that is still too short to judge: it is the likeliest guest's."""
        if (scrap := segment.profile).established or scrap not in self.profiles:
            return
        odds = join_log_odds(scrap, self._joinable(scrap), self.gallery)
        best = max(odds, key=odds.__getitem__, default=None)
        if best and not best.person and odds[best] > -SURE_LOG_ODDS:
            self._join(scrap, best)
        else:
            scrap.established = bool(scrap.voice) and newness(scrap, odds) > SURE_LOG_ODDS

    def holders(self) -> dict[Profile, Trace]:
        return {trace.profile: trace for trace in self.tracks.values()}

    def _link(self, trace: Trace) -> list[Trace]:
        """Returns the trace of another track, if that has lost its profile to this one."""
        own, holders = trace.profile, self.holders() if trace in self.tracks.values() else {}
        own.count(trace, False)
        odds = link_log_odds(trace, self.profiles, self.gallery)
        odds = {each: it for each, it in odds.items() if may_take(trace, it, holders.get(each, trace))}
        chosen = choose(trace, odds)
        note_link(trace, chosen, odds)
        fits = not chosen or match(trace, chosen, self.gallery).log_ratio > -KEPT_LOG_ODDS
        holder = holders.get(chosen or own, trace)
        displaced = [] if holder is trace else [self._displace(holder, trace.end_s)]
        self._move(trace, chosen, odds.get(own, -math.inf))
        trace.profile.count(trace, fits and (trace.sure or not trace.profile.person))
        return displaced

    def _displace(self, holder: Trace, t_s: float) -> Trace:
        """What its track showed some time ago stays with the profile."""
        if t_s - holder.printed_s > FRESH_S:
            holder = self.split(holder, t_s)
        holder.profile.count(holder, False)
        holder.profile.traces.remove(holder)
        holder.unbroken = False
        self._found(holder.track, holder.last_deg).add(holder)
        return holder

    def _move(self, trace: Trace, chosen: Profile | None, own_log_odds: float) -> None:
        own = trace.profile
        # The track that a profile began with is no newcomer to it, whatever has been linked to it since.
        if chosen is own or (chosen is None and (own.holds_only(trace) or (trace.founding and trace.track))):
            return
        # A track that fits both its own profile and another shows that the two are one.
        fits_both = trace.unbroken and own_log_odds > KEPT_LOG_ODDS
        if chosen and (own.holds_only(trace) or (fits_both and chosen in self._joinable(own))):
            self._join(own, chosen)
        else:
            own.traces.remove(trace)
            (chosen or self._found(trace.track, trace.last_deg)).add(trace)
            trace.unbroken = False
            self.name(own)

    def _join_likeliest(self, profile: Profile) -> None:
        """Also decides whether a voice that is nobody else's has become a guest."""
        odds = join_log_odds(profile, self._joinable(profile), self.gallery)
        best = max(odds, key=odds.__getitem__, default=None)
        needed = SURE_LOG_ODDS if profile.established or (best and best.person) else 0
        if best and margin(best, odds) > needed:
            self._join(profile, best)
        else:
            plainly_new = newness(profile, odds) > KEPT_LOG_ODDS
            profile.established |= profile.voice.seconds >= (FOUNDING_S if plainly_new else ENOUGH_S)

    def _joinable(self, profile: Profile) -> list[Profile]:
        holders = self.holders()
        excluded = {
            profile,
            *filter(profile.is_apart, self.profiles),
            *(holders if profile in holders else ()),
        }
        return [
            each
            for each in self.profiles
            if each.established and each not in excluded and len({profile.person, each.person} - {None}) < 2
        ]

    def _join(self, *pair: Profile) -> None:
        gone, kept = sorted(pair, key=_standing)
        kept.absorb(gone)
        self._drop(gone)
        self.identified = [(was, kept if each is gone else each) for was, each in self.identified]
        if gone.published and not gone.person:
            self.identified.append((gone.guest_id, kept))

    def name(self, profile: Profile) -> None:
        """A name is never on two tracks. A living face takes it from a picture, and a better from a worse."""
        holders = self.holders()
        person = likeliest_name(profile, self.gallery)
        namesakes = [
            each for each in self.profiles if person and each.person is person and each is not profile
        ]
        if profile not in holders:
            was_seen = profile.person is person and profile.face
            person = person if was_seen or profile.apart.isdisjoint(namesakes) else None
        elif rival := next((each for each in namesakes if each in holders), None):
            if self._claim(holders[profile]) > self._claim(holders[rival]):
                self._label(rival, None)
            else:
                person = None
        self._label(profile, person)

    def _claim(self, trace: Trace) -> tuple[bool, float]:
        profile = trace.profile
        return trace.track not in self.still, profile.name_log_odds + KEPT_LOG_ODDS * bool(profile.person)

    def _label(self, profile: Profile, person: Person | None) -> None:
        if profile.person and not person:
            profile.guest_id, profile.published = self._new_id(None), False
        elif person and not profile.person and profile.published and profile.guest_id != person.id:
            self.identified.append((profile.guest_id, profile))
        self.version += profile.person is not person
        profile.person = person
        profile.established |= person is not None

    def set_people(self, people: Sequence[Person]) -> bool:
        """Returns whether anyone was forgotten."""
        forgotten = self.gallery.people.keys() - {each.id for each in people}
        for person in forgotten:
            self._forget(self.gallery.people[person])
        added = {each.id for each in people} - self.gallery.people.keys()
        for profile, trace in self.holders().items():
            if profile.guest_id in added:  # The user vouches for this track, however doubtful its link was.
                self.split(trace, trace.end_s)
        self.gallery = Gallery(people)
        for profile in self.profiles:
            profile.person = profile.person and self.gallery.people[profile.person.id]
        for profile in sorted(self.profiles, key=lambda each: each.guest_id not in self.gallery.people):
            self.name(profile)
        self.version += 1
        return bool(forgotten)

    def _forget(self, person: Person) -> None:
        """Erases her profiles, and any guest who is probably her and was never beside her."""
        hers = {each for each in self.profiles if each.person is person}
        hers |= {
            each
            for each in self.profiles
            if not each.person and each.apart.isdisjoint(hers)
            if name_log_odds(each, self.gallery).get(person.id, 0) > 0
        }
        for profile in hers:
            profile.erase()
            profile.person, profile.guest_id, profile.published = None, self._new_id(None), False
            if profile not in self.holders():
                self._drop(profile)
        self.identified = [(was, each) for was, each in self.identified if each not in hers]

    def _found(self, track: int | None, bearing_deg: float | None) -> Profile:
        if len(self.profiles) >= MOST_PROFILES:
            absent = self.profiles.keys() - self.holders().keys()
            self._drop(min(absent, key=lambda each: (each.established, each.last_s, each.guest_id)))
        seen = track is not None
        self.profiles[profile := Profile(self._new_id(bearing_deg), established=seen, vouched=seen)] = None
        return profile

    def _new_id(self, bearing_deg: float | None) -> str:
        # The place keeps the ids of two recordings apart even if they open alike, and so share a seed.
        digest = hashlib.sha256(self._rng.bytes(8) + f"{bearing_deg or 0:.2f}".encode()).hexdigest()
        return f"g{digest[:10]}"

    def _drop(self, profile: Profile) -> None:
        self.profiles.pop(profile, None)
        for other in profile.apart:
            other.apart.discard(profile)
        profile.apart, profile.traces = set(), []

    def drop_before(self, t_s: float) -> None:
        """Lets go of old traces. Their prints stay in their profiles."""
        for profile in self.profiles:
            older, latest = profile.traces[:-2], profile.traces[-2:]
            profile.traces = [trace for trace in older if trace.end_s >= t_s] + latest

    def drop_scraps(self, before_s: float) -> None:
        """Of speech that never became anybody."""
        for profile in [each for each in self.profiles if not each.established and each.last_s < before_s]:
            self._drop(profile)

    def take_identified(self) -> list[tuple[str, Identity, int | None]]:
        """Each guest id that has been replaced, by whom, and their track."""
        identified, self.identified, holders = self.identified, [], self.holders()
        for _, profile in identified:
            profile.published = True
        return [
            (was, each.identity, holders[each].track if each in holders else None) for was, each in identified
        ]


def _standing(profile: Profile) -> tuple[bool, bool, bool, bool, float]:
    """Of two that are joined, the id that lasts: a name's, one that was published, a face's, the older."""
    seen = any(trace.track for trace in profile.traces)
    return bool(profile.person), profile.established, profile.published, seen, -profile.traces[0].start_s
