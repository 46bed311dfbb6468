"""Runs the vision front end on a recording, and scores its tracks against labelled heads."""

import json
import math
import time
from dataclasses import dataclass
from itertools import groupby, takewhile
from pathlib import Path

import numpy as np

from whotalks.base.budget import Budget
from whotalks.base.lens import Lens
from whotalks.base.viewpoint import Viewpoint
from whotalks.config.schema import Config
from whotalks.devices.media import Recording
from whotalks.seeing.vision_front_end import VisionFrontEnd, VisionRequest

WALKERS = json.loads(Path(__file__).with_name("walkers.json").read_text())
FOV_DEG, WITHIN_DEG, FIRST_S = 66, 5, 1.0


@dataclass(frozen=True)
class Score:
    recall: float
    """The share of labelled heads, after the first second, that have a track on them."""
    phantoms: int
    """Tracks that are on nobody for most of their life."""
    switches: int
    error: float
    """The median distance from the label, as a share of what is allowed."""


def track(models, path, from_s=0, until_s=math.inf, reading_lips=False):
    """The result of each look, at the usual pace during speech, and the CPU seconds that they took."""
    vision, budget, results, cpu_s = VisionFrontEnd(models), Budget(), [], 0
    with Recording(path, Config(microphones={"enabled": False})) as recording:
        for frame in takewhile(lambda each: each.t_s <= until_s, recording):
            last = results[-1] if results else None
            pause_s = 0.06 if reading_lips else 0.1 if last and last.lively else 0.3
            if frame.t_s < (last.t_s + pause_s if last else from_s):
                continue
            faces = [each.id for each in last.tracks][:2] if last and reading_lips else []
            budget.advance(frame.t_s)
            request = VisionRequest(
                Viewpoint(Lens(frame.size, FOV_DEG)),
                lips=frozenset(faces),
                least_worth=budget.least_worth,
            )
            started_s = time.thread_time()
            results.append(vision.process(frame, request))
            cpu_s += time.thread_time() - started_s
            budget.spend(results[-1].cost_ms)
    return results, cpu_s


def score_real(results, path):
    """Against the truth beside a clip of shared/real, which has each face's centre as angles."""
    people = json.loads(path.with_suffix(".json").read_text())["people"].values()

    def miss(each, label):
        return math.dist((each.room_bearing_deg, each.room_elevation_deg), label) / WITHIN_DEG

    return _score(results, [person["path"] for person in people], miss)


def score_walkers(results, path):
    return _score(results, WALKERS[path.stem], lambda each, at: math.dist(each.head.centre, at[:2]) / at[2])


def _score(results, paths, miss):
    times_s = np.array([result.t_s for result in results])
    errors, switches, shown, placed = [], 0, {}, {}
    for path in paths:
        ids = []
        for t_s, *label in (each for each in path if times_s[0] + FIRST_S <= each[0] <= times_s[-1]):
            tracks = results[np.abs(times_s - t_s).argmin()].tracks
            for each in tracks:
                shown.setdefault(each.id, set()).add(t_s)
            error, number = min(((miss(each, label), each.id) for each in tracks), default=(math.inf, None))
            errors.append(error)
            if error < 1:
                ids.append(number)
                placed.setdefault(number, set()).add(t_s)
        switches += max(len(list(groupby(ids))) - 1, 0)
    phantoms = sum(len(placed.get(number, ())) < len(at_s) / 2 for number, at_s in shown.items())
    return Score(np.mean(np.array(errors) < 1), phantoms, switches, np.median(errors))
