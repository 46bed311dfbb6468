"""Time, place and clothes as the prior of a link. Odds are against the trace being a newcomer."""

import bisect
import math

import numpy as np

from whotalks.base.lens import wrap_deg
from whotalks.people.profiles import START, Profile, Trace
from whotalks.seeing.appearance import CLOTHES_STEP, clothes_distance

SAME_PLACE_DEG = 15.0
"""Raising it takes more neighbours for one talker. Lowering it splits a voice whose bearing wavers."""
UNBROKEN_ODDS = 20.0
"""That a doubted track is still on its person. Raising it keeps names through head turns, and cuts."""
RETURN_ODDS, RETURN_S, WALKING_DEG_S = 2.0, 20.0, 15.0
"""For whoever was lately within walking reach. Raising them gives fewer arrivals, and more inherited ids."""
MISSING_FACTOR = 5.0
"""For a guest who was lost inside the picture, and so cannot have left it. At this value other clothes alone
make no newcomer. Raising it gives their id to whoever next comes through a door that is in view."""
SEATED_ODDS, SEATED_S = 9.0, 1800.0
"""For a voice from where someone last was. Raising them gives their id to the next person in that seat."""
MOVING_S = 60.0
"""How long a voice out of sight stays in one place. Raising it gives a new id to more of those who move."""
TURN_FACTOR, TURN_PAUSE_S = 4.0, 1.0
"""For a voice that goes on after a shorter pause. Raising them loses quick answers, and mends split turns."""
EVEN_CLOTHES, MOST_CLOTHES_LOG_ODDS = 8.0, 2.0
"""The distance between clothes that says nothing, and the most they say. One person's is mostly under 5."""


def same_place(one_deg: float | None, other_deg: float | None) -> bool:
    """Whether voices from these two bearings may be one."""
    return one_deg is None or other_deg is None or abs(wrap_deg(one_deg - other_deg)) <= SAME_PLACE_DEG


def same_turn(earlier: Trace, later: Trace) -> bool:
    return later.start_s - earlier.end_s < TURN_PAUSE_S and same_place(earlier.last_deg, later.first_deg)


def expected_odds(trace: Trace, profile: Profile, anywhere: float) -> float:
    """By the profile's traces just before this one, and in hindsight the one after it.

    `anywhere` is the odds of someone whose place is not known.
    """
    traces = profile.traces
    index = bisect.bisect(traces, trace.start_s, key=START)
    earlier = [each for each in traces[max(index - 3, 0) : index] if each is not trace]
    before = [_passed_on(each, _follows(each, trace)) for each in earlier]
    after = [
        _passed_on(each, _follows(trace, each))
        for each in traces[index : index + 1]
        if each.track != trace.track or not each.track
    ]
    seen = profile.last_seen(before=trace) if trace.track else None
    if seen and seen.start_s <= trace.start_s:
        before.append(_follows(seen, trace))
    return max(before + after, default=0.0) + anywhere * (_free_to_move(earlier[-1], trace) if earlier else 1)


def _passed_on(neighbour: Trace, odds: float) -> float:
    """A voice that may be someone else's speaks for that other person too, so its doubt is inherited."""
    if neighbour.track or neighbour.founding:
        return odds
    doubt = math.exp(-float(np.logaddexp(0, neighbour.margin)))
    return (1 - doubt) * odds / (1 + doubt * odds)


def _free_to_move(earlier: Trace, later: Trace) -> float:
    """How far a voice that was lately heard in one place may by now be anywhere."""
    if earlier.track or later.track or None in (earlier.last_deg, later.last_deg):
        return 1.0
    return -math.expm1(-max(later.start_s - earlier.end_s, TURN_PAUSE_S) / MOVING_S)


def _follows(earlier: Trace, later: Trace) -> float:
    away_s = max(later.start_s - earlier.end_s, 0.0)
    if later.track is None:
        goes_on = max(1 - away_s / TURN_PAUSE_S, 0) * (earlier.track in (None, later.after_track))
        return _voice_odds(earlier, later, away_s) * (1 + TURN_FACTOR * goes_on)
    if later.track == earlier.track and later.unbroken and not away_s:
        return UNBROKEN_ODDS
    # A lost track drifts, so where the tracker has found its person again says nothing.
    way_deg = (0.0, 0.0) if later.track == earlier.track else (earlier.last_deg, later.first_deg)
    # A name must rest on more than having been missed.
    factor = MISSING_FACTOR if earlier.missing and not earlier.profile.person else 1
    return factor * _walking_odds(*way_deg, away_s)


def _voice_odds(earlier: Trace, later: Trace, away_s: float) -> float:
    staying = math.exp(-away_s / SEATED_S)
    if earlier.last_deg is None or later.last_deg is None:
        # Someone who is in the picture is no voice from outside it, unless it sounds like them.
        return RETURN_ODDS * staying * (earlier.track is None or away_s > 0)
    seated = SEATED_ODDS * staying * same_place(earlier.last_deg, later.last_deg)
    # One who was seen to go is walking. Of one who was only heard, the chance is spread over all their reach.
    spread = 1 if earlier.track else _reach_deg(away_s) / SAME_PLACE_DEG
    return seated + _walking_odds(earlier.last_deg, later.last_deg, away_s) / spread


def _reach_deg(away_s: float) -> float:
    return SAME_PLACE_DEG + WALKING_DEG_S * away_s


def _walking_odds(from_deg: float | None, to_deg: float | None, away_s: float) -> float:
    if from_deg is None or to_deg is None:
        return 0.0
    return RETURN_ODDS * math.exp(
        -((away_s / RETURN_S) ** 2) - (wrap_deg(to_deg - from_deg) / _reach_deg(away_s)) ** 2 / 2
    )


def clothes_log_ratio(trace: Trace, profile: Profile) -> float:
    """Against what the profile's person last wore."""
    if trace.clothes is None or not (seen := profile.last_seen(before=trace)) or seen.clothes is None:
        return 0.0
    distance = clothes_distance(trace.clothes, seen.clothes)
    alike = 0.0 if distance is None else (EVEN_CLOTHES - distance) / CLOTHES_STEP
    return min(max(alike, -MOST_CLOTHES_LOG_ODDS), MOST_CLOTHES_LOG_ODDS)
