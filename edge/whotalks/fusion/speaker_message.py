"""Puts the fusion's posterior into a speaker message."""

import math
from collections.abc import Callable
from typing import Any

from whotalks.base.lens import turned, wrap_deg
from whotalks.base.messages import Speaker, Talker
from whotalks.base.signals import Pose
from whotalks.cues.posterior import Posterior
from whotalks.fusion.talk_over import OwnVoiceState
from whotalks.fusion.turns import Who
from whotalks.fusion.unseen_bearing_kernel import UnseenBearing
from whotalks.hearing.rig_estimate import RigEstimate
from whotalks.seeing.track import Tracked

ONE_SENSE_CONFIDENCE = 0.7
"""With no sound, a moving mouth may be chewing. And a voice in line with a still mouth may be behind a mask,
or behind the device."""


def compose(
    posterior: Posterior,
    *,
    who: Who,
    locate: Callable[[int], UnseenBearing | None],
    rig: RigEstimate | None,
    camera: Pose,
    utterance: int | None,
    spoken_s: float | None,
    addressed: float,
) -> Speaker:
    """`locate` gives the bearing of a key that is out of sight."""
    audio, candidates = posterior.audio, posterior.candidates
    confidence = min(posterior.talking[posterior.floor], 1) * (ONE_SENSE_CONFIDENCE if audio.by_lips else 1)
    place: dict[str, Any] = {}
    if track := candidates.by_key.get(posterior.floor):
        place = _seen_at(track, camera)
        if rig and posterior.lips_hidden:
            confidence = min(confidence, ONE_SENSE_CONFIDENCE)
            place["front_back_ambiguous"] = rig.geometry.line_deg is not None
    elif unseen := locate(posterior.floor):
        place, confidence = _unseen_at(unseen, camera), confidence * unseen.probability
    also = tuple(
        _talker(posterior, key, locate, camera) for key in posterior.also if key not in candidates.ignored
    )
    return Speaker(
        audio.t_s,
        speaking=True,
        person=who.person,
        name=who.name,
        confidence=confidence,
        overlap=bool(also),
        pause_s=audio.pause_s,
        cues=_shares(posterior),
        utterance=utterance,
        interrupting=who.own_voice is OwnVoiceState.INTERRUPTED,
        addressed=addressed,
        spoken_s=spoken_s,
        also=also,
        **place,
    )


def _from_axis(track: Tracked, camera: Pose) -> tuple[float, float]:
    return turned(
        wrap_deg(track.room_bearing_deg - camera.pan_deg), track.room_elevation_deg, -camera.tilt_deg
    )


def _seen_at(track: Tracked, camera: Pose) -> dict[str, Any]:
    bearing_deg, elevation_deg = _from_axis(track, camera)
    return {
        "track": track.id,
        "visible": track.in_view,
        "bearing_deg": bearing_deg,
        "elevation_deg": elevation_deg,
        "bearing_sd_deg": track.sd_deg,
        "room_bearing_deg": track.room_bearing_deg,
        "room_elevation_deg": track.room_elevation_deg,
        "distance_m": track.distance_m,
        "face_width_deg": track.face_width_deg,
        "facing_deg": track.facing_deg,
    }


def _unseen_at(unseen: UnseenBearing, camera: Pose) -> dict[str, Any]:
    return {
        "bearing_deg": wrap_deg(unseen.room_deg - camera.pan_deg),
        "bearing_sd_deg": unseen.sd_deg,
        "room_bearing_deg": unseen.room_deg,
        "front_back_ambiguous": unseen.mirror_deg is not None,
        "mirror_bearing_deg": unseen.mirror_deg,
    }


def _talker(
    posterior: Posterior, key: int, locate: Callable[[int], UnseenBearing | None], camera: Pose
) -> Talker:
    confidence = min(posterior.talking[key], 1)
    if track := posterior.candidates.by_key.get(key):
        identity = posterior.candidates.identities[key]
        return Talker(
            key,
            identity.person,
            identity.name,
            *_from_axis(track, camera),
            track.room_bearing_deg,
            confidence,
        )
    room_deg = unseen.room_deg if (unseen := locate(key)) else None
    bearing_deg = None if room_deg is None else wrap_deg(room_deg - camera.pan_deg)
    return Talker(None, None, None, bearing_deg, None, room_deg, confidence)


def _shares(posterior: Posterior) -> dict[str, float]:
    """Each cue's part in the lead of the one who holds the floor over their strongest rival."""
    floor, talking = posterior.floor, posterior.talking
    rival = max(talking.keys() - {floor, *posterior.also}, key=talking.__getitem__, default=None)
    if rival is None:
        return {}
    leads = {
        cue: math.log((each[floor] + 1e-6) / (each[rival] + 1e-6)) for cue, each in posterior.alone.items()
    }
    total = sum(lead for lead in leads.values() if lead > 0)
    return {cue: lead / total for cue, lead in leads.items() if lead > 0}
