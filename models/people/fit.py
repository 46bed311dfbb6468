"""Fits people/likeness.json: how alike the embeddings of one person, and of two, usually are.

Usage: fit.py PRINTS.pickle    (from prints.py; a few seconds)

It prints its errors on folds that leave people out, and on the corpora that may only be measured on.
"""

import itertools
import json
import pickle
import re
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from whotalks.people.embeddings import centre, unit
from whotalks.people.gallery import SURE_LOG_ODDS, name_prior
from whotalks.people.prints import LIKENESS, Model, Prints, face_features, log_ratio, voice_features
from whotalks.people.voices import average_voice, enrolled_voice

# GRID, LibriSpeech and speechocean762, which are CC BY 4.0.
FITTED_ON, FOLDS = ("grid", "ls", "so"), 3
FIRST_SLOPES = {"face": [1.0, 0.0, 0.0, 0.0], "voice": [-1.0, 1.0]}


def corpus_of(person):
    return re.match("[a-z]+", person).group()


def described(kind, row):
    """An embedding as the product sums it, and the features of its weight."""
    if kind == "voice":
        return row["embedding"] - average_voice(), voice_features(row["seconds"])
    length = np.linalg.norm(row["embedding"])
    return unit(row["embedding"]), face_features(length, row["width_px"], row["cover"] == "edge")


def samples_of(kind, person):
    """Sets of embeddings, with the sittings that each draws on: the start of one, all of one, or three."""
    sittings = [[described(kind, row) for row in sitting] for sitting in person["sittings"]]
    samples = [({index}, rows[:count]) for index, rows in enumerate(sittings) for count in (1, len(rows))]
    groups = [range(start, start + 3) for start in range(0, len(sittings) - 2, 3)]
    return samples + [(set(group), [row for index in group for row in sittings[index]]) for group in groups]


class Trials:
    """Pairs of a sample with an enrolment or with another sample, within each corpus."""

    def __init__(self, kind, people):
        self.kind, samples = kind, [(who, *each) for who in people for each in samples_of(kind, people[who])]
        self.enrolled = np.array([
            (enrolled_voice if kind == "voice" else centre)(each["enrolled"]) for each in people.values()
        ])  # fmt: skip
        rows = [(index, *row) for index, (*_, sample) in enumerate(samples) for row in sample]
        self.sample_of, self.embeddings, self.features = map(np.array, zip(*rows, strict=True))
        self.counts = np.bincount(self.sample_of)
        self.groups = defaultdict(list)
        for index, (who, sittings, _) in enumerate(samples):
            corpus = corpus_of(who)
            for number, other in enumerate(people):
                if corpus_of(other) == corpus:
                    self.groups["to_enrolment", corpus, who == other].append((index, number))
            for number, (other, others, _) in enumerate(samples[:index]):
                if corpus_of(other) == corpus and not (who == other and sittings & others):
                    self.groups["in_room", corpus, who == other].append((index, number))
        self.groups = {key: np.array(pairs).T for key, pairs in self.groups.items()}

    def prints(self, fitted):
        weights = np.exp(self.features @ fitted["log_weight"])
        totals = np.add.reduceat(self.embeddings * weights[:, None], np.cumsum(self.counts) - self.counts)
        return list(map(Prints, totals, np.bincount(self.sample_of, weights), self.counts.tolist()))

    def compared(self, fitted):
        """For each group, the cosines of its pairs and their clarities."""
        model, prints = Model(self.kind, fitted), self.prints(fitted)
        vectors = np.array([each.direction for each in prints])
        clarities = np.array([model.clarity(each) for each in prints])
        cosines = {"to_enrolment": vectors @ self.enrolled.T, "in_room": vectors @ vectors.T}
        for key, (ones, others) in self.groups.items():
            clarity = clarities[ones] * (clarities[others] if key[0] == "in_room" else 1)
            yield key, cosines[key[0]][ones, others], clarity


def likenesses(trials, slopes):
    """By least squares, in which each corpus and each answer counts alike."""
    fitted = {"to_enrolment": [1, 0, 1], "in_room": [1, 0, 1], "log_weight": list(slopes)}
    groups = list(trials.compared(fitted))
    for against in "to_enrolment", "in_room":
        means, squares = [], []
        for same in True, False:
            chosen = [each for key, *each in groups if key[::2] == (against, same)]
            products = np.sum(
                [[np.mean(cosine * clarity), np.mean(clarity**2)] for cosine, clarity in chosen], 0
            )
            means.append(min(products[0] / products[1], 1))
            squares += [np.mean((cosine - means[-1] * clarity) ** 2) for cosine, clarity in chosen]
        fitted[against] = [*means, np.sqrt(np.mean(squares))]
    return fitted


def fit(trials):
    """The slopes of the weights that leave the least spread."""

    def surprise(slopes):
        fitted = likenesses(trials, slopes)
        return np.log(fitted["to_enrolment"][2] * fitted["in_room"][2])

    slopes = minimize(surprise, FIRST_SLOPES[trials.kind], method="L-BFGS-B", tol=1e-3).x
    return {key: np.round(each, 3).tolist() for key, each in likenesses(trials, slopes).items()}


def answers(trials, fitted):
    """For each group, whether each pair would be named, or joined for good."""
    model = Model(trials.kind, fitted)
    for key, cosines, clarities in trials.compared(fitted):
        likeness, prior = (model.in_room, 0) if key[0] == "in_room" else (model.to_enrolment, name_prior(1))
        ratios = np.array(list(map(likeness.log_ratios, cosines, clarities)))
        yield key, log_ratio(*ratios.T) + prior > SURE_LOG_ODDS


def main(path):
    result = {}
    for kind, people in pickle.loads(path.read_bytes()).items():
        free = [who for who in people if corpus_of(who) in FITTED_ON]

        def trials(chosen, kind=kind, people=people):
            return Trials(kind, {who: people[who] for who in people if who in chosen})

        result[kind] = fit(trials(free))
        tests = [answers(trials(people.keys() - free), result[kind])]
        for left_out in (free[fold::FOLDS] for fold in range(FOLDS)):
            tests.append(answers(trials(left_out), fit(trials(set(free) - set(left_out)))))
        said = defaultdict(list)
        for key, answer in itertools.chain(*tests):
            said[key].extend(answer)
        for against, corpus in sorted({key[:2] for key in said}):
            right, wrong = said[against, corpus, True], said[against, corpus, False]
            print(
                f"{kind} {against}, {corpus}: accepts {np.mean(right):.0%} of {len(right)} of one person, "
                f"{np.mean(wrong):.2%} of {len(wrong)} of two"
            )
    LIKENESS.write_text(json.dumps(result, indent=2) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
