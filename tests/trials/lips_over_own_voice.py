"""A device that has only announced its voice talks to one person at a time from the real conversations.

The others are blacked out, and the sound is the device's alone, so only lips can interrupt it.
Since those hold few turns, it also talks to each person who speaks one sentence in a studio.
Usage: PYTHONPATH=tests python tests/trials/lips_over_own_voice.py SHARED [CLIP...]
"""

import json
import sys
from pathlib import Path

import numpy as np

from rigs.clip import only
from rigs.scene import sound_of
from whotalks.base.frames import BgrFrame
from whotalks.base.messages import Speaker
from whotalks.base.signals import RATE_HZ, Sound
from whotalks.config.schema import Config
from whotalks.devices.media import Recording
from whotalks.models.folder import open_models
from whotalks.pipeline.pipeline import Pipeline

RIG = Config(camera={"fov_deg": 66})
# A turn counts if its talker has been in view for this long, and quiet for this long before it.
WATCHED_S, QUIET_S, SHORTEST_S = 2, 2, 1


def stops_s(clip, seats_deg, own_voice):
    """For each person, the times of the messages that would stop the device."""
    pipelines, found = (
        {who: Pipeline(RIG, open_models()) for who in seats_deg},
        {who: [] for who in seats_deg},
    )
    for pipeline in pipelines.values():
        pipeline.set_self_speaking(np.inf)
    with Recording(clip, RIG) as recording:
        for signal in recording:
            for index, (who, pipeline) in enumerate(pipelines.items()):
                if isinstance(signal, Sound):
                    start = round(signal.t_s * RATE_HZ) % (len(own_voice) - RATE_HZ)
                    found[who] += pipeline.hear(
                        Sound(signal.t_s, own_voice[start:][: len(signal.samples), :1])
                    )
                elif pipeline.wants_frame(signal.t_s):
                    found[who] += pipeline.see(alone(signal, list(seats_deg.values()), index))
    return {
        who: np.array([each.t for each in only(Speaker, found[who]) if each.interrupting]) for who in found
    }


def alone(frame, seats_deg, index):
    pixels, width = frame.bgr(), frame.size[0]
    seats_px = width / 2 * (1 - np.tan(np.radians(seats_deg)) / np.tan(np.radians(RIG.camera.fov_deg / 2)))
    own = np.flatnonzero(np.abs(np.arange(width)[:, None] - seats_px).argmin(axis=1) == index)
    pixels[:, : own[0]] = pixels[:, own[-1] + 1 :] = 0
    return BgrFrame(frame.t_s, pixels)


def main(shared, clips):
    own_voice = sound_of(max((shared / "data/voices/ls1688").iterdir(), key=lambda each: each.stat().st_size))
    waits_s, false_stops, listened_s = [], 0, 0
    for clip in clips or sorted(shared.glob("real/talk_*.mkv")):
        truth = json.loads(clip.with_suffix(".json").read_text())
        seats_deg = {
            who: np.median([each[1] for each in person["path"]]) for who, person in truth["people"].items()
        }
        for who, times_s in stops_s(clip, seats_deg, own_voice).items():
            turns = [each["spans"] for each in truth["turns"] if each["person"] == who]
            turns_s = [(spans[0][0], spans[-1][1]) for spans in turns]

            def quiet(t_s, turns_s=turns_s):
                return not any(start_s - 0.5 < t_s < end_s + QUIET_S for start_s, end_s in turns_s)

            for start_s, end_s in turns_s:
                if start_s > WATCHED_S and end_s - start_s > SHORTEST_S and quiet(start_s - 0.51):
                    during_s = times_s[(times_s > start_s) & (times_s < end_s + 0.5)]
                    waits_s.append(min(during_s, default=np.inf) - start_s)
            false_stops += sum(map(quiet, times_s[np.diff(times_s, prepend=-1) > 0.5]))
            listened_s += sum(map(quiet, np.arange(WATCHED_S, truth["seconds"])))
    print("Seconds until each turn stopped the device:", np.sort(waits_s).round(2))
    print(f"{false_stops} stops in {listened_s} s of listening")
    if not clips:
        waits_s = np.array([*studio_waits_s(shared / "data/people", own_voice)])
        print(
            f"Studio: {(waits_s < 1).sum()} of {len(waits_s)} within 1 s, half in {np.median(waits_s):.2f} s"
        )


def studio_waits_s(people, own_voice):
    index = json.loads((people / "index.json").read_text())
    for clip in sorted(min(each.iterdir()) for each in people.glob("*/")):
        times_s = stops_s(clip, {"talker": 0}, own_voice)["talker"]
        yield min(times_s, default=np.inf) - index[f"{clip.parent.name}/{clip.name}"]["speech_s"][0]


if __name__ == "__main__":
    main(Path(sys.argv[1]), [Path(each) for each in sys.argv[2:]])
