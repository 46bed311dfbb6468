"""Embeds public recordings as a room would spoil them, for fit.py.

Usage: prints.py DATA OUT.pickle    (DATA has voices/ and people/, with a folder for each person)

A sitting is a few embeddings of one person under one condition: a room and mood, or a size and cover.
"""

import pickle
import sys
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from whotalks.base.frames import BgrFrame
from whotalks.base.signals import RATE_HZ, Box, Sound
from whotalks.devices.media import Recording
from whotalks.enrolment.augmentation import in_a_room, reverberated, steady_noise
from whotalks.enrolment.portraits import Portrait, Portraits
from whotalks.enrolment.speaking import Speech
from whotalks.hearing.silero import SpeechModel
from whotalks.models.folder import open_models
from whotalks.people.embeddings import Faceprints, Voiceprints
from whotalks.seeing.crop import HALVED_HEADS

PIECES_S, ENROLLED_PIECES, ENROLLED_PIECE_S = (0.55, 0.9, 0.9), 3, 2.0
# Nobody speaks at one pitch and pace all day, though the readers of these recordings do.
MOOD_SD = 0.025
COVERS = ("none", "none", "none", "small", "small", "mask", "mask", "edge", "patch")
FRAMES_A_SITTING = 4


def speech_of(path, speech_model):
    with Recording(path) as recording:
        return Speech.of([each for each in recording if isinstance(each, Sound)], speech_model).samples()


def voice_sitting(speech, voiceprints, rng):
    steps = np.arange(0, len(speech) - 1, np.exp(rng.normal(0, MOOD_SD)))
    sound = reverberated(np.interp(steps, np.arange(len(speech)), speech), rng)
    # Everyone has the same noise behind them, as people in one room do.
    sound += steady_noise(len(sound), np.random.default_rng(0)) * sound.std() * 10 ** -rng.uniform(0.4, 1.4)
    ends = np.cumsum(PIECES_S) * RATE_HZ
    pieces = np.split(np.resize(sound, int(ends[-1])), ends[:-1].astype(int))
    return [{"embedding": voiceprints.of(each), "seconds": len(each) / RATE_HZ} for each in pieces]


def voices(folder, models, rng):
    """The first part of the speech is enrolled, and the rest makes the sittings."""
    speech_model, voiceprints = SpeechModel(models), Voiceprints(models)
    clips = [speech_of(path, speech_model)[: 12 * RATE_HZ] for path in sorted(folder.iterdir())[:16]]
    speech, size = np.concatenate(clips), int(sum(PIECES_S) * RATE_HZ)
    enrolled_size = min(int(ENROLLED_PIECES * ENROLLED_PIECE_S * RATE_HZ), len(speech) - 2 * size)
    if enrolled_size < ENROLLED_PIECE_S * RATE_HZ:
        return None
    pieces = np.array_split(speech[:enrolled_size], round(enrolled_size / ENROLLED_PIECE_S / RATE_HZ))
    count = min((len(speech) - enrolled_size) // size, 8 if len(clips) > 1 else 2)
    starts = np.linspace(enrolled_size, len(speech) - size, count).astype(int)
    return {
        "enrolled": np.array(
            [voiceprints.of(each) for each in (pieces[0], *(in_a_room(each, rng) for each in pieces))]
        ),
        "sittings": [voice_sitting(speech[start : start + size], voiceprints, rng) for start in starts],
    }


def covered(portrait, cover, rng):
    """With a mask of any colour and height, or a patch such as a hand or a cup."""
    pixels, head = portrait.frame.pixels.copy(), portrait.mesh.head
    (x, y), side, colour = head.centre, head.width, rng.uniform(20, 250) * rng.uniform(0.75, 1, 3)
    if cover == "mask":
        top, bulge = rng.uniform(-0.15, 0.1), rng.uniform(0, 0.12)
        outline = [
            (-0.43, top + bulge),
            (0, top),
            (0.43, top + bulge),
            (0.42 - bulge, 0.5),
            (bulge - 0.42, 0.5),
        ]
        cv2.fillPoly(pixels, [np.int32(np.array(outline) * side + (x, y))], colour.tolist())
    if cover == "patch":
        middle = np.int32((x, y) + side * rng.uniform((-0.3, 0), (0.3, 0.4)))
        cv2.circle(pixels, middle.tolist(), int(side * rng.uniform(0.15, 0.3)), colour.tolist(), -1)
    return Portrait(BgrFrame(0.0, pixels), portrait.mesh, portrait.head)


def spoilt(portrait, cover, portraits, rng):
    far = portraits.from_afar(covered(portrait, cover, rng), rng)
    pixels, head = far.frame.pixels, far.mesh.head
    if cover == "small":
        scale = rng.uniform(14, 30) / far.mesh.width_px
        pixels = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        head = Box(head.x * scale, head.y * scale, head.width * scale, head.height * scale)
    if cover == "edge":
        pixels = pixels[
            :, : int(head.centre[0] + rng.uniform(-HALVED_HEADS, HALVED_HEADS) * head.width)
        ].copy()
    frame = BgrFrame(0.0, pixels)
    return frame, portraits.mesh.read(frame, head, far.mesh.roll_rad)


def faces(folder, models, rng):
    """The first clip is enrolled, and the last makes the sittings."""
    portraits, faceprints, found = Portraits(models), Faceprints(models), []
    for path, first in (min(folder.iterdir()), 0), (max(folder.iterdir()), 30):
        with Recording(path) as recording:
            frames = (each for each in recording if not isinstance(each, Sound))
            showing = (
                face for each in islice(frames, first, None, 10) for face in portraits.foreground(each)[:1]
            )
            found.append(list(islice(showing, FRAMES_A_SITTING)))
    sittings = []
    for cover in COVERS:
        seed = rng.integers(2**32)
        views = [spoilt(each, cover, portraits, np.random.default_rng(seed)) for each in found[1]]
        sittings.append([
            {"embedding": faceprints.unscaled(frame, mesh), "width_px": mesh.width_px,  "cover": cover}
            for frame, mesh in views
        ])  # fmt: skip
    enrolled = [*found[0], portraits.from_afar(found[0][0], rng)]
    return {
        "enrolled": np.array([faceprints.of(each.frame, each.mesh) for each in enrolled]),
        "sittings": sittings,
    }


def main(data, out):
    models, rng = open_models(), np.random.default_rng(0)
    people = sorted(data.glob("people/*/"))
    talkers = [
        each
        for index, each in enumerate(sorted(data.glob("voices/*/")))
        if index % 2 or len(list(each.iterdir())) > 1
    ]
    prints = {
        "face": {each.name: faces(each, models, rng) for each in people},
        "voice": {each.name: found for each in talkers + people if (found := voices(each, models, rng))},
    }
    out.write_bytes(pickle.dumps(prints))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
