"""Made-up observations, for the fusion and the cues on their own."""

import math

import numpy as np

from whotalks.base.budget import Budget
from whotalks.base.jobs import DelayedJobs
from whotalks.base.lens import Lens
from whotalks.base.signals import Box
from whotalks.base.viewpoint import Viewpoint
from whotalks.calibration.places import Segment
from whotalks.config.schema import Config
from whotalks.cues.cue import Context
from whotalks.cues.observation import Candidates
from whotalks.hearing.array_geometry import off_deg
from whotalks.hearing.audio_front_end import AudioFeatures
from whotalks.hearing.silero import BLOCK_S
from whotalks.people.person import Identity
from whotalks.seeing.track import Tracked

PAIR_MM = [[0, 29], [0, -29]]
SIZE = (1280, 720)


def seated(*bearings_deg, fov_deg=66, first=1, yaw_deg=None):
    lens = Lens(SIZE, fov_deg)
    tracks = tuple(
        Tracked(
            number,
            bearing_deg,
            0.0,
            0.8,
            1.5,
            Box.around(*lens.pixel(bearing_deg), 120, 120),
            True,
            True,
            0.0,
            (0.0, 0.25),
            yaw_deg=yaw_deg,
        )
        for number, bearing_deg in enumerate(bearings_deg, first)
    )
    return Candidates(tracks, {track.id: Identity(f"g{track.id}") for track in tracks}, Viewpoint(lens))


def speech(start_s, seconds, pause_s=5.0):
    """Blocks of unbroken speech that follow a pause."""
    return [
        AudioFeatures(start_s + BLOCK_S * (block + 1), 1.0, True, True, True, 0.0, None if block else pause_s)
        for block in range(math.ceil(seconds / BLOCK_S))
    ]


def peak_at(bearing_deg):
    """One block's angular spectrum at a pair, with the mirror image behind."""
    apart_deg2 = np.minimum(off_deg(bearing_deg) ** 2, off_deg(180 - bearing_deg) ** 2)
    return -np.minimum(apart_deg2 / 60, 4).astype(np.float32)


def context(models=None, rationed=True, **sections):
    rng = np.random.default_rng(0)
    return Context(
        Config(**sections), models, DelayedJobs(), Budget(), rng, score_voice=None, rationed=rationed
    )


def segment(geometry, heard_deg, seats_deg, lips_deg, rng, fov_deg=66):
    """A second of a voice from one bearing, while the lips at another move. None stands for no lips."""

    def unit(bearing_deg):
        return np.stack([np.cos(np.radians(bearing_deg)), np.sin(np.radians(bearing_deg))], axis=-1)

    delays_s = (
        0.95 * geometry.slopes_s @ unit(heard_deg)
        + geometry.skews_s
        + rng.normal(0, 2e-6, len(geometry.skews_s))
    )
    pixels = np.array([Lens(SIZE, fov_deg).pixel(seat_deg) for seat_deg in seats_deg])
    return Segment(
        1.0, delays_s, unit(np.array(seats_deg)), pixels, np.where(np.array(seats_deg) == lips_deg, 2.0, -3.0)
    )
