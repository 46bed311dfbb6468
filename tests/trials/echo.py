"""A device talks, 10 dB louder than the people, and tells whotalks what it plays.

Each take draws the device's voice, its room, the echo's delay, drift and distortion, and its stamps' errors.
Usage: PYTHONPATH=tests python tests/trials/echo.py SHARED [PART...]
"""

import json
import sys
import time
import tomllib
from pathlib import Path

import numpy as np

from rigs.clip import only
from rigs.loudspeaker import PAIR_MM, RATE_HZ, Loudspeaker, responses, through
from rigs.scene import sound_of
from whotalks.api.engine import Engine
from whotalks.api.utterance_sound import MARGIN_S, UtteranceSound
from whotalks.base.messages import Speaker, Utterance
from whotalks.base.payloads import plain
from whotalks.base.signals import Sound
from whotalks.base.sink import Sink
from whotalks.config.schema import Config
from whotalks.devices.media import Recording
from whotalks.models.folder import open_models
from whotalks.pipeline.pipeline import Pipeline

TAKE_S, SENTENCE_S, PAUSE_S = 60, 9, 1
PEOPLE_SD = 0.016
BLOCK = 512
RIG = Config(microphones={"positions_mm": PAIR_MM}, camera={"fov_deg": 66})


class Kept(Sink, list):
    take = list.append


def talk_over(shared, rng, people, frames=(), silent=False):
    """The messages, and the CPU time that they took. The people's speech has a deviation of PEOPLE_SD."""
    engine, messages = Engine(RIG), Kept()
    engine.pipeline, engine.steering = Pipeline(RIG, open_models()), False
    engine.sinks.append(UtteranceSound(RIG, engine.pipeline, messages))
    played, echo = own_voice(shared, rng, len(people))
    captured = (people + echo * (not silent) + rng.normal(0, 3e-4, people.shape)).astype(np.float32)
    frames, began_s = iter(frames), time.process_time()
    frame, sentences = (
        next(frames, None),
        [] if silent else list(range(0, len(people), (SENTENCE_S + PAUSE_S) * RATE_HZ)),
    )
    for end in range(BLOCK, len(captured), BLOCK):
        if sentences and sentences[0] < end + RATE_HZ:
            start = sentences.pop(0)
            stamp_s = start / RATE_HZ + rng.uniform(-0.015, 0.015)
            engine.pipeline.push_playback(played[start:][: SENTENCE_S * RATE_HZ], stamp_s)
        while frame and frame.t_s < end / RATE_HZ:
            engine.feed(frame)
            frame = next(frames, None)
        engine.feed(Sound(end / RATE_HZ, captured[end - BLOCK : end]))
    engine.finish()
    return messages, time.process_time() - began_s


def own_voice(shared, rng, length):
    folder = rng.choice(sorted((shared / "data/voices").glob("ls*")))
    played = np.resize(np.concatenate([sound_of(path)[:, 0] for path in sorted(folder.iterdir())]), length)
    played *= np.arange(length) / RATE_HZ % (SENTENCE_S + PAUSE_S) < SENTENCE_S
    played *= 0.07 / played.std()
    [response] = responses(rng.uniform(0.25, 0.6), (rng.uniform(-180, 180), rng.uniform(0.1, 0.6)))
    loudspeaker = Loudspeaker(rng.uniform(0.03, 0.48), rng.uniform(-100, 100), rng.uniform(0, 2))
    echo = through(response, loudspeaker.sound_of(played)[:length])
    return played, PEOPLE_SD * 10 ** (10 / 20) * echo / echo.std()


def openings(shared):
    """The first two seconds of each long span of speech in the real conversations."""
    for path in sorted(shared.glob("real/talk_*.mkv")):
        channels = tomllib.loads(path.with_suffix(".toml").read_text())["microphones"].get("channels", [0, 1])
        sound = sound_of(path)[:, channels]
        for turn in json.loads(path.with_suffix(".json").read_text())["turns"]:
            for start_s, end_s in turn["spans"]:
                piece = sound[round(start_s * RATE_HZ) :][: 2 * RATE_HZ]
                if end_s - start_s > 1:
                    yield PEOPLE_SD * piece / piece.std()


def spoken_over(shared, rng, pieces):
    """Yields each piece, its start inside one of the device's sentences, and the messages from then."""
    while pieces:
        people, placed = np.zeros((TAKE_S * RATE_HZ, 2)), []
        for sentence_s in range(0, TAKE_S, SENTENCE_S + PAUSE_S)[: len(pieces)]:
            placed.append((piece := pieces.pop(), start_s := sentence_s + rng.uniform(1, SENTENCE_S - 2)))
            people[round(start_s * RATE_HZ) :][: len(piece)] = piece
        messages, _ = talk_over(shared, rng, people[: (sentence_s + SENTENCE_S + PAUSE_S) * RATE_HZ])
        for piece, start_s in placed:
            yield piece, start_s, [each for each in messages if start_s < each.t < start_s + 3.5]


def interruptions(shared, rng):
    waits_s, lost_s, clean_db = [], [], []
    for piece, start_s, messages in spoken_over(shared, rng, list(openings(shared)) * 3):
        flagged = (each.t for each in only(Speaker, messages) if each.interrupting)
        waits_s.append(next(flagged, np.inf) - start_s)
        first = next(iter(only(Utterance, messages)), None)
        lost_s.append(first.start_t - MARGIN_S - start_s if first else np.inf)
        if first:
            said = np.pad(piece[:, 0], RATE_HZ * 4)[round((lost_s[-1] + 4) * RATE_HZ) :][: len(first.sound)]
            clean_db.append(10 * np.log10(said.var() / (first.sound - said).var()))
    print(
        f"{np.sum(np.array(waits_s) <= 0.5)} of {len(waits_s)} flagged within 0.5 s:",
        np.sort(waits_s).round(2),
    )
    print("Seconds lost from the start of the utterance's sound:", np.sort(lost_s).clip(0).round(2))
    print("The talker over all else in that sound, in dB, from -10:", np.sort(clean_db).round())


def backchannels(shared, rng):
    for length_s in (0.3, 0.5):
        fade = np.hanning(round(length_s * RATE_HZ))[:, None] ** 0.25
        words = [fade * each[: len(fade)] for each in openings(shared)]
        stops = [
            any(each.interrupting for each in only(Speaker, messages))
            for *_, messages in spoken_over(shared, rng, words)
        ]
        print(f"{sum(stops)} of {len(stops)} words of {length_s} s were taken for an interruption")


def listeners(shared, rng):
    takes = [talk_over(shared, rng, np.zeros((TAKE_S * RATE_HZ, 2)))[0] for _ in range(10)]
    speakers = [each for take in takes for each in only(Speaker, take)]
    print(
        f"With silent listeners, {sum(each.speaking for each in speakers)} messages had a speaker,",
        f"and {sum(each.interrupting for each in speakers)} an interruption",
    )


def table(shared, rng):
    """The first 40 s of a composite, with its picture, scored as the acceptance checks do."""
    sys.path.append(str(shared / "acceptance"))
    from score import score

    path, seconds = shared / "scenes/table.mkv", 40
    truth, people = json.loads(path.with_suffix(".json").read_text()), sound_of(path)[: seconds * RATE_HZ]
    truth |= {"seconds": seconds, "turns": [each for each in truth["turns"] if each["spans"][0][0] < seconds]}
    for silent in (True, False, False, False):
        with Recording(path, RIG) as recording:
            frames = (each for each in recording if not isinstance(each, Sound))
            messages, cpu_s = talk_over(shared, rng, PEOPLE_SD * people / people.std(), frames, silent)
        got = score([plain(each) for each in only(Speaker, messages)], truth)
        figures = ", ".join(f"{key} {got[key]:.2f}" for key in ("who", "switch_s", "false"))
        print(
            f"The device {'is silent' if silent else 'talks'}: {figures}, {cpu_s:.1f} s of CPU with decoding"
        )


if __name__ == "__main__":
    for seed, part in enumerate((interruptions, backchannels, listeners, table)):
        if part.__name__ in sys.argv[2:] or not sys.argv[2:]:
            part(Path(sys.argv[1]), np.random.default_rng(seed))
