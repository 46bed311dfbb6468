"""The interface of a cue.

To add one, write `cues/<name>.py` with a class called `CUE`, and name it in `CueName`.
"""

import importlib
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

import numpy as np

from whotalks.base.budget import Budget
from whotalks.base.jobs import Jobs
from whotalks.config.schema import Config
from whotalks.cues.evidence import DirectionEvidence, Evidence
from whotalks.cues.observation import LabelledSegment, Observation
from whotalks.cues.posterior import Posterior
from whotalks.models.folder import Models
from whotalks.people.person import Enrolled
from whotalks.people.speech import Voiceprint, VoiceScores


@dataclass(frozen=True, slots=True)
class Work:
    """What a cue would like from vision, by track."""

    lips: frozenset[int] = frozenset()
    bodies: frozenset[int] = frozenset()
    every_frame: bool = False
    """Whether it reads the frames themselves."""


NO_WORK = Work()


@dataclass(frozen=True)
class Context:
    config: Config
    models: Models
    jobs: Jobs
    budget: Budget
    rng: np.random.Generator
    score_voice: Callable[[Voiceprint, Collection[int]], VoiceScores]
    """Scores a voiceprint against these tracks, with what is known by then."""
    rationed: bool = True
    """Off asks for every model on every face."""

    def fresh_rng(self) -> np.random.Generator:
        """For a trainer, whose jobs run on another thread."""
        return np.random.default_rng(self.rng.integers(2**63))


class Cue:
    """At each decision the pipeline calls `weigh`, then `learn` if there is a label, then `plan`."""

    def __init__(self, context: Context) -> None:
        self._context = context

    def weigh(self, observation: Observation) -> Iterable[Evidence | DirectionEvidence]:
        raise NotImplementedError

    def learn(self, segment: LabelledSegment) -> None:
        """A label never goes back to the cue that gave it."""

    def plan(self, posterior: Posterior) -> Work:
        """Starts this cue's own jobs, as far as the budget grants them, and asks for work from vision."""
        return NO_WORK

    def reset(self, enrolled: Enrolled, forget: bool) -> None:
        """Takes the enrolled people.

        With `forget`, someone was removed, and nothing learned on site may stay.
        """


def make_cues(context: Context) -> dict[str, Cue]:
    names = dict.fromkeys(context.config.fusion.cues)
    return {name: importlib.import_module(f"{__package__}.{name}").CUE(context) for name in names}
