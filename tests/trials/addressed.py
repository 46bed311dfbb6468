"""How well `addressed` tells speech to the camera from the rest, on utterances of a second or more.

The labels are model-labelled, from ten stills of each utterance: it is said to the camera if the eyes are on
the lens in most of them. The studio recordings of one person count as said to the camera.
Usage: python tests/trials/addressed.py SHARED [CLIP...]
"""

import logging
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import whotalks

TO_CAMERA = {"avobjects_panel", "news_three_way_split", "two_anchors", "visualvoice_interview"}
# Those that differ from their clip: the talker's bearing, a moment, and the label, or None for a doubt.
EXCEPTIONS = {
    "avobjects_panel": [(13, 11, False)],
    "news_three_way_split": [(21, 4.5, None)],
    "stand_up": [(-16, 12.2, None)],
    "talk_022": [(-24, 19.9, None)],
}


def groups(shared):
    data = shared / "data"
    return {
        "real and crosstalk": [*shared.glob("real/talk_*.mkv"), *shared.glob("crosstalk/*.mkv")],
        # In this one, nobody's eyes can be made out.
        "conversations": [each for each in data.glob("conversations/*") if "av163" not in each.name],
        "one person": [*data.glob("strangers/*"), *(min(each.iterdir()) for each in data.glob("people/*/"))],
    }


def label(clip, utterance):
    for bearing_deg, t_s, to_camera in EXCEPTIONS.get(clip.stem, ()):
        if (
            utterance.start_t < t_s < utterance.end_t
            and abs((utterance.room_bearing_deg or 0) - bearing_deg) < 8
        ):
            return to_camera
    return clip.stem in TO_CAMERA


def utterances(clip):
    rig = clip.with_suffix(".toml")
    with tempfile.TemporaryDirectory() as state:
        messages = whotalks.replay(
            clip, rig if rig.exists() else whotalks.Config(camera={"fov_deg": 66}), state
        )
        return [
            each
            for each in messages
            if isinstance(each, whotalks.Utterance) and each.end_t - each.start_t >= 1
        ]


def main(shared, names):
    for group, clips in groups(shared).items():
        verdicts = defaultdict(list)
        for clip in sorted(each for each in clips if each.stem in names or not names):
            for each in utterances(clip):
                to_camera = group == "one person" or label(clip, each)
                facing = each.facing_deg is not None and each.facing_deg < 30
                verdicts[to_camera].append((each.addressed > 0.5, facing))
                print(f"  {clip.stem:22} {each.start_t:5.1f} s  {to_camera!s:5}  {each.addressed:.2f}")
        for to_camera, title in ((True, "to the camera"), (False, "to others")):
            if rows := verdicts[to_camera]:
                accepted, facing = map(sum, zip(*rows, strict=True))
                print(f"{group}, {title}: {accepted} of {len(rows)} accepted; by facing_deg < 30, {facing}")


if __name__ == "__main__":
    logging.disable()
    main(Path(sys.argv[1]), sys.argv[2:])
