"""Champion against challenger: trains a model on site, a few milliseconds at a time, and keeps the better
one.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Generic, TypeVar

from whotalks.cues.cue import Context
from whotalks.cues.posterior import Posterior

STEP_MS, STEP_WORTH = 4, 0.7
# Between steps, while it is in doubt who talks, and while the model has nothing to add. Longer saves CPU, and
# leaves the model less ready when the direction fails.
NEEDED_EVERY_S, SPARE_EVERY_S = 1, 6

Model = TypeVar("Model")
Loss = Callable[[Model | None], float]


class Trainer(Generic[Model]):
    """A subclass says when a round is due, and how to fit a challenger and test it on held-out turns."""

    def __init__(self, champion: Model | None = None) -> None:
        self.champion = champion
        self._round: Iterator[tuple[Model, Loss[Model]] | None] | None = None

    @property
    def due(self) -> bool:
        raise NotImplementedError

    def challenge(self) -> Iterator[tuple[Model, Loss[Model]] | None]:
        """Yields None after each few milliseconds of work, and last a challenger with its held-out loss."""
        raise NotImplementedError

    @property
    def has_work(self) -> bool:
        return self._round is not None or self.due

    def step(self) -> Model | None:
        """The new champion, if this step crowned one. A step that raises ends its round, and no more."""
        if not self.has_work:
            return None
        running, self._round = self._round or self.challenge(), None
        for outcome in running:
            if outcome is None:
                self._round = running
            elif outcome[1](outcome[0]) < outcome[1](self.champion) - 1e-3:
                self.champion = outcome[0]
                return self.champion
            break
        return None


class OnlineTraining(Generic[Model]):
    """Runs a trainer's steps as jobs, as far as the budget grants them. Only those jobs touch the trainer."""

    def __init__(self, context: Context, trainer: Trainer[Model]) -> None:
        self._jobs, self._budget, self._trainer = context.jobs, context.budget, trainer
        self._stepped_s = -math.inf
        self._examples: list[Callable[[], None]] = []
        self.model = trainer.champion

    def add(self, example: Callable[[], None]) -> None:
        """`example` gives the trainer something to learn, and is called in its next job."""
        self._examples = [*self._examples[-255:], example]

    def advance(self, posterior: Posterior) -> None:
        t_s, needed = posterior.audio.t_s, posterior.contested
        if t_s - self._stepped_s < (NEEDED_EVERY_S if needed else SPARE_EVERY_S) or not self._jobs.idle(
            "learning"
        ):
            return
        self._stepped_s = t_s
        if (self._examples or self._trainer.has_work) and self._budget.grants(STEP_MS, STEP_WORTH):
            examples, self._examples = self._examples, []
            self._jobs.submit("learning", partial(self._step, examples), self._adopt)

    def _step(self, examples: list[Callable[[], None]]) -> Model | None:
        for example in examples:
            example()
        return self._trainer.step()

    def _adopt(self, model: Model | None) -> None:
        self.model = model or self.model
