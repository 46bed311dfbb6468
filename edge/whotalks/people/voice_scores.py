"""A voiceprint against everyone who may be talking, as evidence for the fusion."""

import math
from collections.abc import Mapping

import numpy as np

from whotalks.base.arrays import Floats
from whotalks.people.prints import NO_PRINTS, model
from whotalks.people.profiles import Profile
from whotalks.people.registry import Registry
from whotalks.people.speech import Voiceprint, VoiceScores

SOUNDALIKE_SHARE = 0.15
"""How often an unlearned voice sounds like the best learned match. Raising it weakens the cue."""


def unlearned_log_ratio(best_log_ratio: float) -> float:
    """For someone whose voice has not been learned, given the best match among those that have."""
    return float(np.logaddexp(math.log(1 - SOUNDALIKE_SHARE), math.log(SOUNDALIKE_SHARE) + best_log_ratio))


def voice_scores(registry: Registry, voiceprint: Voiceprint, tracks: Mapping[int, Profile]) -> VoiceScores:
    here = [each for each in registry.profiles if each in tracks.values() or each.is_recent(voiceprint.end_s)]
    ratios = _log_ratios(here, registry.gallery.voices, voiceprint)
    unlearned = unlearned_log_ratio(max(ratios.values(), default=0.0))
    by_track = {track: ratios.pop(profile.identity.person, unlearned) for track, profile in tracks.items()}
    # A voice from outside the picture is as often a new one as one of those who are absent.
    absent = np.logaddexp.reduce([*ratios.values()]) - math.log(len(ratios)) if ratios else 0.0
    unseen = float(np.logaddexp(0, absent)) - math.log(2)
    return VoiceScores(voiceprint.end_s - voiceprint.seconds, voiceprint.end_s, by_track, unseen, voiceprint)


def _log_ratios(
    profiles: list[Profile], enrolled: dict[str, Floats], voiceprint: Voiceprint
) -> dict[str, float]:
    """By person id, for each voice that is enrolled or that one of the profiles has learned."""
    prints, learner = voiceprint.prints, voiceprint.learned_by
    known = dict.fromkeys(enrolled, NO_PRINTS)
    for profile in (each for each in profiles if each.vouched):
        is_part = learner and learner.profile is profile and learner.counted and learner.voice
        if voice := profile.voice - prints if is_part else profile.voice:
            person = profile.identity.person
            known[person] = known.get(person, NO_PRINTS) + voice
    return {
        person: model("voice").compare(prints, voice, enrolled.get(person)).against_stranger
        for person, voice in known.items()
    }
