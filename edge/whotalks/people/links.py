"""The log-odds that a trace is a profile's person, or that two profiles are one, against a newcomer."""

import math
from collections.abc import Collection

import numpy as np

from whotalks.people.gallery import HOARSE_LOG_ODDS, KEPT_LOG_ODDS, SURE_LOG_ODDS, USUAL_CAST, Gallery
from whotalks.people.places import UNBROKEN_ODDS, clothes_log_ratio, expected_odds
from whotalks.people.prints import Match, model
from whotalks.people.profiles import Profile, Trace

CONFIRMING_WEIGHT = 4.5
"""Of the faceprints that can end a link: about two fair ones. Raising it leaves a wrong name for longer."""
FRESH_S = 1.0
"""For so long a faceprint defends its track's person against another track. Raising it slows a correction."""


def match(evidence: Trace | Profile, profile: Profile, gallery: Gallery) -> Match:
    enrolled = profile.person.id if profile.person else ""
    by_face = model("face").compare(evidence.face, profile.face, gallery.faces.get(enrolled))
    by_voice = model("voice").compare(evidence.voice, profile.voice, gallery.voices.get(enrolled))
    least = HOARSE_LOG_ODDS if any(by_face) else -math.inf
    return Match(by_face[0] + max(by_voice[0], least), by_face[1] + max(by_voice[1], least))


def link_log_odds(trace: Trace, profiles: Collection[Profile], gallery: Gallery) -> dict[Profile, float]:
    """For each profile that the trace may belong to. Its prints must not be counted in any."""
    own, excluded = trace.profile, {each.profile for each in trace.witnesses}
    silent = {each.person for each in excluded} - {None}
    if own.holds_only(trace):
        excluded |= {own, *filter(own.is_apart, profiles)}
    return {
        each: _linked(trace, each, prior, match(trace, each, gallery))
        for each, prior in _log_priors(trace, profiles).items()
        if each not in excluded and each.person not in silent
    }


def _linked(trace: Trace, profile: Profile, prior: float, by_prints: Match) -> float:
    # Clothes count as far as the faces are too unclear to compare.
    unclear = 1 - model("face").clarity(trace.face) * model("face").clarity(profile.face)
    odds = prior + by_prints.log_ratio + unclear * clothes_log_ratio(trace, profile)
    if not (trace.unbroken and profile is trace.profile):
        return odds
    # The mesh often fits badly after a cut or in a turn, so it takes good faceprints to end a link.
    if not confirmed(trace):
        return max(odds, min(prior + clothes_log_ratio(trace, profile), KEPT_LOG_ODDS))
    # Whoever takes a named person's place may well be a relative.
    return prior + min(by_prints) if profile.person else odds


def confirmed(evidence: Trace | Profile) -> bool:
    return evidence.face.count > 1 and evidence.face.weight >= CONFIRMING_WEIGHT


def join_log_odds(profile: Profile, others: Collection[Profile], gallery: Gallery) -> dict[Profile, float]:
    """A join is for good, so time and place alone never make one."""
    # Any scrap of a voice that is nobody yet may be the one whose time and place tell whose it is.
    traces = profile.traces[:1] if profile.established else profile.traces
    priors = [_log_priors(trace, others) for trace in traces]
    return {
        other: min(max(each[other] for each in priors), 1)
        + (match(other, profile, gallery) if profile.person else match(profile, other, gallery)).log_ratio
        for other in others
    }


def _log_priors(trace: Trace, profiles: Collection[Profile]) -> dict[Profile, float]:
    """With nothing else to go by, a newcomer is as likely as all recent people, or as all earlier guests."""
    recent = {each for each in profiles if each.is_recent(trace.start_s)}
    return {
        each: math.log(
            expected_odds(trace, each, 1 / max(len(recent if each in recent else profiles), USUAL_CAST))
        )
        for each in profiles
    }


def newness(profile: Profile, odds: dict[Profile, float]) -> float:
    """The log-odds that it is nobody who is here. A guest from long ago can still be joined later."""
    return margin(None, {each: it for each, it in odds.items() if each.is_recent(profile.last_s)})


def may_take(trace: Trace, log_odds: float, holder: Trace) -> bool:
    """A profile is on one track at a time. Only a fresh faceprint takes it from another."""
    if holder is trace:
        return True
    if trace.end_s - holder.printed_s > FRESH_S:
        claim = math.log(UNBROKEN_ODDS)
    else:
        claim = math.inf if holder.profile.holds_only(holder) else holder.log_odds + KEPT_LOG_ODDS
    return trace.end_s - trace.printed_s <= FRESH_S and log_odds > max(claim, SURE_LOG_ODDS)


def choose(trace: Trace, odds: dict[Profile, float]) -> Profile | None:
    """None is a newcomer. A track needs an id at once, so it stays a guest until a name is sure."""
    own = trace.profile
    best = max(odds, key=odds.__getitem__, default=None)
    to_name = KEPT_LOG_ODDS if best is own else SURE_LOG_ODDS
    if best and best.person and trace.track and margin(best, odds) < to_name:
        return choose(trace, {each: it for each, it in odds.items() if each is not best})
    needed = 0.0
    if own.holds_only(trace) and (own.published or own.person):  # Its own id would be given up.
        needed = SURE_LOG_ODDS if own.person else KEPT_LOG_ODDS
    return best if best and odds[best] > needed else _kept(trace, odds)


def _kept(trace: Trace, odds: dict[Profile, float]) -> Profile | None:
    """A guest's track keeps the id that it has shown through a passing doubt, such as a change of light."""
    own = trace.profile
    return own if trace.shown and not own.person and odds.get(own, -math.inf) > -KEPT_LOG_ODDS else None


def note_link(trace: Trace, chosen: Profile | None, odds: dict[Profile, float]) -> None:
    kept = trace.sure and chosen is trace.profile
    trace.log_odds = odds[chosen] if chosen else 0.0
    # Another faceprint would not tell a face from those who are known by their voices alone.
    rivals = {each: it for each, it in odds.items() if each.face or each is chosen or not trace.face}
    trace.margin = margin(chosen, rivals)
    trace.sure = not chosen or trace.margin >= (KEPT_LOG_ODDS if kept else SURE_LOG_ODDS)


def margin(chosen: Profile | None, odds: dict[Profile, float]) -> float:
    """The log-odds of a profile, or of a newcomer, against all other people."""
    if chosen is None:
        return -float(np.logaddexp.reduce([-math.inf, *odds.values()]))
    rivals = (
        it
        for each, it in odds.items()
        if each is not chosen and not (each.person and each.person is chosen.person)
    )
    return odds[chosen] - float(np.logaddexp.reduce([0.0, *rivals]))
