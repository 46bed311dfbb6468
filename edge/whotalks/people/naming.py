"""Which enrolled person a profile is."""

import math

import numpy as np

from whotalks.people.gallery import KEPT_LOG_ODDS, SURE_LOG_ODDS, Gallery
from whotalks.people.person import Person
from whotalks.people.profiles import Profile


def likeliest_name(profile: Profile, gallery: Gallery) -> Person | None:
    """The one person that its face and voice leave no doubt of. Notes the log-odds in the profile."""
    if not (odds := name_log_odds(profile, gallery)):
        profile.name_log_odds = -math.inf
        return None
    best = gallery.people[max(odds, key=odds.__getitem__)]
    rivals = [odds[person] for person in odds.keys() - {best.id} - profile.company]
    profile.name_log_odds = odds[best.id] - float(np.logaddexp.reduce([0.0, *sorted(rivals)]))
    needed = KEPT_LOG_ODDS if profile.person is best else SURE_LOG_ODDS
    return best if profile.name_log_odds >= needed else None


def name_log_odds(profile: Profile, gallery: Gallery) -> dict[str, float]:
    if profile.guest_id in gallery.people:
        return {profile.guest_id: math.inf}  # The user has named this very guest.
    return gallery.log_odds(profile.face, profile.voice, ruled_out=len(profile.company))
