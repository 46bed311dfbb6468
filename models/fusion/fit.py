"""Fit the fusion's weights to recorded evidence, through the product's own filter and smoother.

Usage: fit.py EVIDENCE OUT.json

The loss is minus the log of the posterior of the true talkers, as filtered and in hindsight, with a pull
toward START. Each fold of people is scored with weights fitted to the other, and then both are fitted. Any
term that the evidence holds is fitted, so a new cue needs no change here.
"""

import json
import pickle
import sys
from dataclasses import asdict, fields, replace
from pathlib import Path

import numpy as np

from whotalks.cues.evidence import DirectionEvidence, Kind
from whotalks.cues.observation import SECOND_UNSEEN
from whotalks.fusion.model import Model
from whotalks.fusion.states import Sounding
from whotalks.fusion.weights import UNFITTED, Response, Weights

START = Weights(
    terms={
        "mouth.motion": Response(8, -0.65, 12, 5),
        "mouth.syllables": Response(7, 0, 12, 12),
        "mouth.phrases": Response(2, 0, 8, 8),
        "mouth.network": Response(2, 1.05, 8, 12),
        "mouth.network_start": Response(2, 0.9, 8, 8),
        "matcher": Response(1.8, 0, 6, 5),
        "voiceprint": Response(2.5, 0, 10, 8),
        "overlap": Response(4, 1, 12, 8),
        "body": Response(0.8, 0, 2, 2),
    },
    unseen_prior=0.25,
    faceless_prior=0.6,
    second_prior=0.35,
    interruptions_per_s=0.27,
    pause_changes_per_s=7,
    pause_fade_s=0.4,
    joins_per_s=0.55,
    overlap_ends_per_s=1.9,
    spectrum_weight=1.6,
    spectrum_floor=0.012,
    ownership_power=1.6,
    renewals_per_s=1.5,
    louder_share=0.75,
    hidden_prior=0.03,
    hidden_per_s=1,
    fidgeting_prior=0.02,
    fidgeting_per_s=0.9,
    habit_per_s=0.25,
    pause_share=0.5,
)
# No scene has two talkers out of sight.
SCALARS = [field.name for field in fields(Weights) if field.name not in ("terms", "second_prior")]
ITERATIONS, PULL_TO_START, MISLABELLED = 1, 0.1, 0.003


class Run:
    """One recording, laid on a trellis once. Only its scores are weighed again for other weights."""

    def __init__(self, name, steps, labels, dropped):
        self.name, self.fold, self.terms = name, int(name.partition("+")[0][-3:]) % 2, {}
        model, slots = Model(START, rows=len(labels) + 2, slots=16), []
        for step in steps:
            kept = [each for said in step.evidence.values() for each in said if not dropped(each)]
            directions = [each for each in kept if isinstance(each, DirectionEvidence)]
            if dropped(DirectionEvidence):
                step = replace(step, present={k: v for k, v in step.present.items() if k != SECOND_UNSEEN})
            model.take(step, directions)
            slots += [dict(model.slots) if sounding == Sounding.VOICED else {} for _, sounding in step.blocks]
            for each in (each for each in kept if not isinstance(each, DirectionEvidence)):
                self.terms.setdefault((each.term, each.kind), []).extend(
                    (model.slots[key], each.start_s, each.end_s, each.share, score)
                    for key, score in each.scores.items()
                    if key in model.slots
                )
        self.trellis = model.trellis
        known = [
            (row, [slots[row].get(key) for key in keys])
            for row, keys in enumerate(labels)
            if 0 < len(keys) < 3
        ]
        self.truth = tuple(np.array([(row, min(at), max(at)) for row, at in known if None not in at]).T)

    def posteriors(self, weights):
        """The joint tables of the labelled blocks: as filtered, and in hindsight."""
        self.trellis.clear_evidence()
        for (term, kind), scores in self.terms.items():
            response = weights.terms.get(term, UNFITTED)
            for slot, start_s, end_s, share, score in scores:
                self.trellis.add(kind, slot, start_s, end_s, share * response(score))
        self.trellis.tune(weights)
        return self.trellis.joints()

    def losses(self, weights):
        return np.concatenate([-np.log(each[self.truth] + MISLABELLED) for each in self.posteriors(weights)])

    def right(self, weights):
        """The shares of blocks whose likeliest state is the true one: filtered, and in hindsight."""
        rows, one, other = self.truth
        tables = (each[rows] for each in self.posteriors(weights))
        return [
            np.mean(each.reshape(len(rows), -1).argmax(axis=1) == one * each.shape[1] + other)
            for each in tables
        ]


def runs_in(folder):
    """Each recording as it was, as if with one microphone, and for some also without the lip network."""

    def directed(each):
        return each is DirectionEvidence or isinstance(each, DirectionEvidence)

    for number, file in enumerate(sorted(folder.glob("*.pickle"))):
        steps, labels = pickle.loads(file.read_bytes())
        yield Run(file.stem, steps, labels, lambda each: False)
        yield Run(f"{file.stem}+one_mic", steps, labels, directed)
        if number // 2 % 2:
            yield Run(
                f"{file.stem}+no_network",
                steps,
                labels,
                lambda each: directed(each) or "network" in each.term,
            )


def free_parameters(runs):
    """Evidence of synchrony stays symmetric: the lips of people who read commands follow the sound better
    than in talk, and a free fit would learn to demand that of real talkers."""
    terms = sorted({term for run in runs for term in run.terms})
    names = {Kind.SYNCHRONY: ("slope",), Kind.VOICE: ("slope", "cap_for", "cap_against")}
    everything = [field.name for field in fields(Response)]
    return [(term, name) for term, kind in terms for name in names.get(kind, everything)] + [
        (None, name) for name in SCALARS
    ]


def weights_of(free, moves):
    """`moves` are steps from START: in scores for neutral points, and else in logs."""
    weights = START
    for (term, name), move in zip(free, moves, strict=True):
        owner = weights.terms.get(term, UNFITTED) if term else weights
        value = getattr(owner, name)
        moved = replace(owner, **{name: value + move / 4 if name == "neutral" else value * np.exp(move)})
        weights = replace(weights, terms={**weights.terms, term: moved}) if term else moved
    return weights


def fitted(runs, free, moves):
    """Fisher scoring, with each block's gradient by finite differences, and a line search."""

    def losses(moves):
        weights = weights_of(free, moves)
        return np.concatenate([run.losses(weights) for run in runs])

    def total(moves):
        return losses(moves).mean() + PULL_TO_START * moves @ moves / 2

    for _ in range(ITERATIONS):
        now, steps = losses(moves), 0.02 * np.eye(len(free))
        gradients = np.array([(losses(moves + step) - now) / 0.02 for step in steps])
        curvature = gradients @ gradients.T / len(now) + PULL_TO_START * np.eye(len(free))
        step = np.linalg.solve(curvature, gradients.mean(axis=1) + PULL_TO_START * moves)
        moves = min((moves - share * step for share in (0, 0.5, 1, 2)), key=total)
        print(f"  loss {total(moves):.4f}", flush=True)
    return moves


def report(title, runs, weights_for):
    print(title)
    for rig in sorted({run.name.rpartition("+")[2] for run in runs}):
        right = [run.right(weights_for(run)) for run in runs if run.name.endswith(f"+{rig}")]
        print("  {:12} filtered {:.1%}, in hindsight {:.1%}".format(rig, *np.mean(right, axis=0)))


def rounded(value):
    return (
        {key: rounded(each) for key, each in value.items()}
        if isinstance(value, dict)
        else float(f"{value:.3g}")
    )


if __name__ == "__main__":
    runs = list(runs_in(Path(sys.argv[1])))
    free = free_parameters(runs)
    report("Starting values", runs, lambda run: START)
    blind = [fitted([run for run in runs if run.fold != fold], free, np.zeros(len(free))) for fold in (0, 1)]
    report("Each fold by the other's weights", runs, lambda run: weights_of(free, blind[run.fold]))
    weights = weights_of(free, fitted(runs, free, np.mean(blind, axis=0)))
    Path(sys.argv[2]).write_text(json.dumps(rounded(asdict(weights)), indent=1) + "\n")
