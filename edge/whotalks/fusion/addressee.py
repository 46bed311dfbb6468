"""The probability that speech is said to the device: where the talker looks, against the odds beforehand.

Someone who talks to the device mostly looks at it. Someone who does not looks at another person, or anywhere.
"""

import cmath
import math
from collections.abc import Sequence

from whotalks.seeing.track import Tracked

# How far from the device a look at it is measured: by the eyes, by the head alone, and up or down.
# Raising them accepts more of those who talk to the device, and more who talk to someone beside it.
EYES_SD_DEG = 8
HEAD_SD_DEG = 10
PITCH_SD_DEG = 14
# The eyes of a head this wide are read about as well as the head's own turn, and a wider one's better.
SMALLEST_EYES_PX = 40
# The same for a look at a person, whose place is less sure, and for a look at nothing that is known.
PERSON_SD_DEG = 20
ANYWHERE_SD_DEG = 35
# Someone whom the talker faces is mostly out of the picture, about this far to either side of the device.
BESIDE_DEG, BESIDE_SD_DEG = 20, 12
# Such a listener counts as this many in view. Raising it demands a straighter look at the device.
BESIDE_WEIGHT = 4
# One look in this many wanders from the addressee. Raising it forgives fewer glances away.
WANDERS_ONE_IN = 5
# Looks within this time are one observation, and an utterance counts as at most this many, because a face's
# own errors do not average out. Lowering the first or raising the second lets the looks outweigh the odds.
LOOK_S = 1
MOST_LOOKS = 3
# The odds beforehand. Raising them accepts more doubtful looks.
ALONE_ODDS, COMPANY_ODDS = 2, 1 / 4
# Speech over the device's voice, or straight after it, multiplies them by this.
ANSWER_ODDS = 8


def look_evidence(talker: Tracked, present: Sequence[Tracked]) -> float | None:
    """The log-likelihood ratio of one look, for the device. None if it cannot be told where they look."""
    if talker.yaw_deg is None:
        turned_away = talker.in_view and talker.mouth is None
        return -math.log(WANDERS_ONE_IN) if turned_away else None
    yaw_deg, sd_deg = talker.yaw_deg, HEAD_SD_DEG
    if talker.gaze_deg is not None and talker.head.width > SMALLEST_EYES_PX:
        yaw_deg, sd_deg = talker.gaze_deg, EYES_SD_DEG
    anywhere = _density(yaw_deg, ANYWHERE_SD_DEG)
    at_device = _density(yaw_deg, sd_deg)
    if talker.pitch_deg is not None:
        at_device *= _density(talker.pitch_deg, PITCH_SD_DEG) / _density(talker.pitch_deg, ANYWHERE_SD_DEG)
    at_people = [
        _density(yaw_deg - _yaw_toward_deg(talker, other), PERSON_SD_DEG)
        for other in present
        if other is not talker
    ]
    beside = sum(_density(yaw_deg - side * BESIDE_DEG, BESIDE_SD_DEG) for side in (-1, 1)) / 2
    at_someone = (anywhere + BESIDE_WEIGHT * beside + sum(at_people)) / (1 + BESIDE_WEIGHT + len(at_people))
    # A look that wanders from a person may well fall on the device.
    on_addressee = WANDERS_ONE_IN - 1
    return math.log(
        (on_addressee * at_device + anywhere) / (on_addressee * at_someone + (anywhere + at_device) / 2)
    )


def addressed(mean_evidence: float | None, watched_s: float, *, alone: bool, answering: bool) -> float:
    """`mean_evidence` is that of the looks, over the `watched_s` of talk for which there were any."""
    odds = (ALONE_ODDS if alone else COMPANY_ODDS) * (ANSWER_ODDS if answering else 1)
    odds *= math.exp((mean_evidence or 0) * min(1 + watched_s / LOOK_S, MOST_LOOKS))
    return odds / (1 + odds)


def _density(off_deg: float, sd_deg: float) -> float:
    return math.exp(-((off_deg / sd_deg) ** 2) / 2) / sd_deg


def _yaw_toward_deg(talker: Tracked, other: Tracked) -> float:
    """The yaw with which the talker would face the other."""
    apart_rad = math.radians(other.room_bearing_deg - talker.room_bearing_deg)
    return math.degrees(cmath.phase(1 - cmath.rect(other.distance_m / talker.distance_m, apart_rad)))
